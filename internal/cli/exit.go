package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// The exit codes. docs/cli.md and the root command's help list them.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitUnreachable = 3
	exitUnhealthy   = 4
	exitTimeout     = 5
	exitInterrupted = 130
)

const exitCodesHelp = `Exit codes:
  0    success
  1    rejected or failed: no such job, an invalid file, a conflicting edit
  2    invalid command line
  3    etcd is unreachable, or authentication failed
  4    a waited-for run did not succeed, or "verify", "why" or "doctor" found a fault
  5    the wait timed out; the runs stay queued
  130  interrupted`

type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

func newExitError(code int, format string, args ...any) error {
	return exitError{fmt.Errorf(format, args...), code}
}

func newUsageError(format string, args ...any) error { return newExitError(exitUsage, format, args...) }

var errInterrupted = exitError{errors.New("interrupted"), exitInterrupted}

// stopSignals cancels a context on the first SIGINT or SIGTERM. A second signal terminates the process.
type stopSignals chan os.Signal

func (s stopSignals) subscribe()   { signal.Notify(s, os.Interrupt, syscall.SIGTERM) }
func (s stopSignals) unsubscribe() { signal.Stop(s) }

// runWithContext calls run with a context that the first signal cancels.
func (s stopSignals) runWithContext(run func(ctx context.Context)) {
	ctx, cancel := context.WithCancelCause(context.Background())
	s.subscribe()
	var wg sync.WaitGroup
	wg.Go(func() {
		select {
		case <-s:
		case <-ctx.Done():
		}
		s.unsubscribe() // before cancel, or a second signal sent in response to the "draining" log line could be lost
		cancel(errInterrupted)
	})
	run(ctx)
	cancel(nil)
	wg.Wait()
}
