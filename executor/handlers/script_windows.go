package handlers

import (
	"errors"
	"os/exec"
	"unsafe"

	"golang.org/x/sys/windows"
)

// buildShellCommand avoids cmd.exe, which reads the value of %VARIABLE% as part of the command. PowerShell would read a
// further argument that way, so the context is in the environment only.
func buildShellCommand(line, _ string) []string {
	return []string{"powershell.exe", "-NoProfile", "-NonInteractive", "-Command", line}
}

// processGroup is a job object that contains a script and its descendant processes. Windows kills them when handle is
// closed, which also happens if this process dies.
type processGroup struct{ handle windows.Handle }

func startProcessGroup(cmd *exec.Cmd) (*processGroup, error) {
	handle, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	group := &processGroup{handle}
	if err := group.start(cmd); err != nil {
		group.close()
		return nil, err
	}
	return group, nil
}

func (g *processGroup) start(cmd *exec.Cmd) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(g.handle, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	var assignErr error
	err := cmd.Process.WithHandle(func(process uintptr) {
		assignErr = windows.AssignProcessToJobObject(g.handle, windows.Handle(process))
	})
	if err = errors.Join(err, assignErr); err != nil {
		// A script that has already exited cannot be assigned, and need not be.
		var status uint32
		_ = cmd.Process.WithHandle(func(process uintptr) { status, _ = windows.WaitForSingleObject(windows.Handle(process), 0) })
		if status != windows.WAIT_OBJECT_0 {
			return errors.Join(err, cmd.Process.Kill(), cmd.Wait())
		}
	}
	return nil
}

// terminate kills, since Windows has no equivalent of SIGTERM.
func (g *processGroup) terminate() { g.kill() }

func (g *processGroup) kill() { _ = windows.TerminateJobObject(g.handle, 1) }

// removeWatchdog does nothing, because a job object needs none.
func (g *processGroup) removeWatchdog() {}

// isEmpty reports whether every process of the group has exited.
func (g *processGroup) isEmpty() bool {
	var accounting struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		_               [4]int64
		_               [2]uint32
		activeProcesses uint32
		_               uint32
	}
	err := windows.QueryInformationJobObject(g.handle, windows.JobObjectBasicAccountingInformation,
		uintptr(unsafe.Pointer(&accounting)), uint32(unsafe.Sizeof(accounting)), nil)
	return err == nil && accounting.activeProcesses == 0
}

func (g *processGroup) close() { _ = windows.CloseHandle(g.handle) }
