package handlers

import (
	"bytes"
	"os"
	"strconv"
	"syscall"
)

// setParentDeathSignal kills, when the node dies, a script that has no watchdog or has left its process group.
func setParentDeathSignal(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }

// hasOnlyZombies reports whether /proc shows members of the group, all of which have exited. In a container whose PID 1 does not
// reap orphans, they stay in the group for ever.
func hasOnlyZombies(groupID int) (hasZombie bool) {
	entries, _ := os.ReadDir("/proc") // on error, no member is known to have exited
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if id, err := syscall.Getpgid(pid); err != nil || id != groupID {
			continue
		}
		// The state follows the command's name, which is in parentheses and may contain any character.
		stat, err := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if err != nil || !bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" Z")) {
			return false
		}
		hasZombie = true
	}
	return hasZombie
}
