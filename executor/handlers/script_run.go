package handlers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/job"
)

const (
	// gracePeriod is the delay between SIGTERM and SIGKILL.
	gracePeriod = 5 * time.Second
	// shortGracePeriod applies when another node may be about to start the shard. It fits in the safety margin between the
	// local lease deadline and the lease's expiry in etcd.
	shortGracePeriod = 500 * time.Millisecond
	// childWaitDelay is how long child processes may keep running, or keep the output pipe open, after the script exits.
	childWaitDelay = 2 * time.Second
)

// execute omits the command from its errors, because errors are stored in etcd.
func (s Script) execute(ctx context.Context, run job.Run) error {
	output := &progressFilter{output: newOutputWriter(run, s.Secrets)}
	defer output.flush()
	if s.Stdin != "" && len(run.Payload) > 0 {
		return errors.New("the task's payload cannot be passed, since Script.Stdin is set")
	}
	if run.TaskID != "" { // a task has no results
		return runProcess(ctx, s.buildCommand(run), output)
	}
	files := createResultFiles()
	defer files.remove()
	cmd := s.buildCommand(run)
	cmd.Env = append(cmd.Env, files.prepare(ctx, run, output)...)
	if err := runProcess(ctx, cmd, output); err != nil {
		if files.createErr != nil {
			fmt.Fprintf(output, "\nshardcron: scripts cannot use results on this node; set TMPDIR to a writable directory: %v\n", files.createErr)
		}
		return err
	}
	return files.storeResult(run)
}

// runProcess runs cmd until it and its child processes have exited, or ctx ends.
func runProcess(ctx context.Context, cmd *exec.Cmd, output io.Writer) error {
	if ctx.Err() != nil {
		return fmt.Errorf("the script was not started: %w", context.Cause(ctx))
	}
	cmd.Stdout = output
	cmd.Stderr = output
	cmd.WaitDelay = childWaitDelay

	// Linux kills the child when the thread that started it ends, so the goroutine stays locked to that thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	group, err := startProcessGroup(cmd)
	if err != nil {
		fmt.Fprintln(output, err)
		return fmt.Errorf("the script could not start: %s", describeSystemError(err))
	}
	defer group.close()
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		err = cmd.Wait()
	}()

	select {
	case <-exited:
	case <-ctx.Done():
		stopProcessGroup(group, context.Cause(ctx), exited)
		// Even if it then exits with 0, its work may be unfinished.
		return fmt.Errorf("the script was stopped: %w", context.Cause(ctx))
	}
	switch exitErr, isExitError := errors.AsType[*exec.ExitError](err); {
	case isExitError:
		return fmt.Errorf("the script failed: %w", exitErr)
	case errors.Is(err, exec.ErrWaitDelay):
		if err = waitForChildren(ctx, group, 0); err == nil {
			fmt.Fprintln(output, "\nshardcron: a process that left the script's group is still running, and its output is no longer read")
		}
		return err
	case err != nil:
		fmt.Fprintln(output, err)
		return fmt.Errorf("the script failed: %s", describeSystemError(err))
	}
	return waitForChildren(ctx, group, childWaitDelay)
}

// waitForChildren returns an error if group still has processes after timeout. Closing group kills them, with their work unfinished.
func waitForChildren(ctx context.Context, group *processGroup, timeout time.Duration) error {
	group.removeWatchdog()
	for deadline := time.Now().Add(timeout); !group.isEmpty(); {
		if !time.Now().Before(deadline) {
			return errors.New("the script exited with status 0 but left processes running, which were killed; make it wait for them")
		}
		if !retryutil.Sleep(ctx, 50*time.Millisecond) {
			return fmt.Errorf("the script was stopped: %w", context.Cause(ctx))
		}
	}
	return nil
}

// stopProcessGroup terminates group, kills it after the grace period, and waits until exited is closed.
func stopProcessGroup(group *processGroup, cause error, exited <-chan struct{}) {
	killDelay := gracePeriod
	if errors.Is(cause, job.ErrShardLost) || errors.Is(cause, job.ErrShutdown) {
		killDelay = shortGracePeriod
	}
	group.terminate()
	select {
	case <-exited:
	case <-time.After(killDelay):
		group.kill()
		<-exited
	}
}

// describeSystemError describes err without the path or address that err.Error() contains.
func describeSystemError(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if errors.Is(err, exec.ErrNotFound) {
		return exec.ErrNotFound.Error()
	}
	return "see the run's output"
}
