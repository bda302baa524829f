//go:build unix && !linux

package handlers

import "syscall"

// setParentDeathSignal does nothing, because only Linux has Pdeathsig. The watchdog alone kills the script.
func setParentDeathSignal(*syscall.SysProcAttr) {}

// hasOnlyZombies returns false, because init reaps orphans on these systems.
func hasOnlyZombies(int) bool { return false }
