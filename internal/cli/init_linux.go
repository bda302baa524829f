package cli

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// runAsInit runs the command line in a child process and returns its exit code. Meanwhile it does the work of PID 1: it forwards
// signals to the child, and reaps orphaned processes. One process could not do both, since its wait for any child would take the
// exit status of a script from os/exec.
func runAsInit() (exitCode int, err error) {
	executable, err := os.Executable()
	if err != nil {
		return 0, fmt.Errorf("as PID 1, shardcron needs /proc to start itself: %w", err)
	}
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	child, err := os.StartProcess(executable, os.Args, &os.ProcAttr{
		Files: []*os.File{os.Stdin, os.Stdout, os.Stderr},
		// In this session the child would get Ctrl-C twice, from the terminal and from this process, and skip its drain.
		Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return 0, err
	}
	go func() { // ends with the process
		for received := range signals {
			_ = child.Signal(received) // fails only if the child has exited
		}
	}()
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
		case err != nil && !errors.Is(err, syscall.EINTR):
			return 0, fmt.Errorf("wait for the child of PID 1: %w", err)
		case pid == child.Pid && status.Signaled():
			return 128 + int(status.Signal()), nil
		case pid == child.Pid:
			return status.ExitStatus(), nil
		}
	}
}
