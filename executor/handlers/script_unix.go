//go:build unix

package handlers

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

const systemShell = "/bin/sh"

func buildShellCommand(line, contextJSON string) []string {
	return []string{systemShell, "-c", line, "sh", contextJSON}
}

// processGroup contains a script and its descendant processes.
//
// Its leader is a watchdog: a shell that reads a pipe which only this process can write to, and
// kills the group when the pipe closes. The kernel closes it however this process dies. Until
// the watchdog is reaped and the group is empty, no unrelated process can reuse the group's id.
type processGroup struct {
	id       int // 0 once the group is known to be empty
	script   *os.Process
	watchdog *exec.Cmd // nil on a system without a shell
}

func startProcessGroup(cmd *exec.Cmd) (*processGroup, error) {
	group := &processGroup{}
	switch watchdog, err := startWatchdog(0); {
	case err == nil:
		group.watchdog, group.id = watchdog, watchdog.Process.Pid
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group.id}
	setParentDeathSignal(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		group.close()
		return nil, err
	}
	group.script = cmd.Process
	group.id = cmp.Or(group.id, cmd.Process.Pid) // without a watchdog, the script leads the group
	return group, nil
}

// startWatchdog returns once the watchdog ignores the signals that may be sent to its group. It guards the group with groupID, or if
// that is 0 its own.
func startWatchdog(groupID int) (*exec.Cmd, error) {
	const line = `trap '' HUP INT QUIT TERM USR1 USR2 PIPE; echo; read line; kill -s KILL -- "$1"`
	watchdog := exec.Command(systemShell, "-c", line, "shardcron-guard", strconv.Itoa(-groupID))
	watchdog.Env, watchdog.Dir = []string{}, "/"
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := watchdog.StdinPipe(); err != nil { // watchdog keeps the pipe open until Wait
		return nil, err
	}
	readyPipe, err := watchdog.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := watchdog.Start(); err != nil {
		return nil, err
	}
	if _, err := readyPipe.Read(make([]byte, 1)); err != nil {
		return nil, errors.Join(err, watchdog.Process.Kill(), watchdog.Wait())
	}
	return watchdog, nil
}

func (g *processGroup) terminate() { g.signal(syscall.SIGTERM) }

func (g *processGroup) kill() { g.signal(syscall.SIGKILL) }

// signal ignores errors: they mean that the processes have exited (ESRCH) or belong to another user (EPERM).
func (g *processGroup) signal(signal syscall.Signal) {
	if g.id != 0 {
		_ = syscall.Kill(-g.id, signal)
	}
	// A program such as timeout(1) moves to a new process group.
	if g.script != nil && g.script.Signal(syscall.Signal(0)) == nil {
		if scriptGroupID, err := syscall.Getpgid(g.script.Pid); err == nil && scriptGroupID != g.id && scriptGroupID == g.script.Pid {
			_ = syscall.Kill(-scriptGroupID, signal)
		}
	}
}

// removeWatchdog takes the watchdog out of the group after the script has exited, so that isEmpty sees only the script's
// descendants. If there are any, a watchdog outside the group replaces it.
func (g *processGroup) removeWatchdog() {
	if g.watchdog == nil {
		return
	}
	if g.stopWatchdog(); !g.isEmpty() {
		g.watchdog, _ = startWatchdog(g.id) // on error, the group is unguarded until close
	}
}

// isEmpty reports whether every process of the group has exited.
func (g *processGroup) isEmpty() bool {
	if g.id != 0 && errors.Is(syscall.Kill(-g.id, 0), syscall.ESRCH) {
		g.id = 0
	}
	return g.id == 0 || hasOnlyZombies(g.id)
}

func (g *processGroup) stopWatchdog() {
	if g.watchdog != nil {
		_ = g.watchdog.Process.Kill() // it may have been killed with the group
		_ = g.watchdog.Wait()         // the error only reports SIGKILL
		g.watchdog = nil
	}
}

// close kills the remaining processes and reaps the watchdog.
func (g *processGroup) close() {
	g.kill()
	g.stopWatchdog()
}
