package executor

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// requireStuckAt requires that shard 0 is not stuck shortly before seconds and is stuck shortly after, and returns its status.
func (f *fixture) requireStuckAt(t *testing.T, seconds int) state.AttemptStatus {
	t.Helper()
	f.sleepUntil(seconds - 1)
	require.Zero(t, f.host.StuckCount())
	require.Zero(t, f.getEntry(0).State.InFlight.StuckSince)
	f.sleepUntil(seconds + 2)
	require.Equal(t, 1, f.host.StuckCount())
	status := f.getEntry(0).State.InFlight.AttemptStatus
	require.NotZero(t, status.StuckSince)
	return status
}

// sleepInRun returns a handler that ignores its context and sleeps for each of durations in turn, one per run.
func sleepInRun(durations ...time.Duration) job.Handler {
	return func(context.Context, job.Run) error {
		if len(durations) > 0 {
			duration := durations[0]
			durations = durations[1:]
			time.Sleep(duration)
		}
		return nil
	}
}

func TestWatchdog_DetectsIgnoredCancellation(t *testing.T) {
	runFixture(t, 0, sleepInRun(25*time.Second), func(t *testing.T, f *fixture) {
		go f.host.RunWatchdog(t.Context())
		f.Assign("j", f.newAssignment(job.Job{Timeout: 2 * time.Second}))
		require.True(t, f.requireStuckAt(t, 10+2+10).IsCancelled)
		f.sleepUntil(37)
		require.Zero(t, f.host.StuckCount())
		require.Equal(t, job.Counts{Succeeded: 2, Coalesced: 1}, f.getEntry(0).State.Counts, "the stuck run is not killed")
	})
}

func TestWatchdog_DetectsInactivity(t *testing.T) {
	for name, test := range map[string]struct {
		cron            string
		durations       []time.Duration
		expectedSeconds int
	}{
		"one minute":                   {"@every 10s", []time.Duration{time.Hour}, 10 + 60},
		"three ticks":                  {"@every 100s", []time.Duration{time.Hour}, 100 + 300},
		"ten times the usual duration": {"@every 10s", []time.Duration{8500 * time.Millisecond, time.Hour}, 20 + 85},
	} {
		t.Run(name, func(t *testing.T) {
			runFixture(t, 0, sleepInRun(test.durations...), func(t *testing.T, f *fixture) {
				time.Sleep(watchdogInterval / 2) // so that no poll coincides with a tick
				go f.host.RunWatchdog(t.Context())
				assignment := f.newAssignment(job.Job{})
				assignment.Spec.Definition.Cron = test.cron
				f.Assign("j", assignment)
				require.False(t, f.requireStuckAt(t, test.expectedSeconds).IsCancelled)
			})
		})
	}
}

func TestWatchdog_CountsInactivityFromLastActivity(t *testing.T) {
	for name, recordActivity := range map[string]job.Handler{
		"progress":   func(_ context.Context, run job.Run) error { run.SetProgress(1, 2); return nil },
		"checkpoint": func(ctx context.Context, run job.Run) error { return run.SaveCheckpoint(ctx, []byte("1")) },
		"batch":      func(_ context.Context, run job.Run) error { job.RecordActivity(run); return nil },
	} {
		handler := func(ctx context.Context, run job.Run) error {
			for range 4 {
				time.Sleep(50 * time.Second)
				if err := recordActivity(ctx, run); err != nil {
					return err
				}
			}
			return waitForCancellation(ctx, run)
		}
		t.Run(name, func(t *testing.T) {
			runFixture(t, 0, handler, func(t *testing.T, f *fixture) {
				go f.host.RunWatchdog(t.Context())
				f.Assign("j", f.newAssignment(job.Job{}))
				f.requireStuckAt(t, 10+4*50+60)
			})
		})
	}
}

func TestWatchdog_IgnoresInactivityWithinTimeout(t *testing.T) {
	runFixture(t, 0, waitForCancellation, func(t *testing.T, f *fixture) {
		go f.host.RunWatchdog(t.Context())
		f.Assign("j", f.newAssignment(job.Job{Timeout: time.Hour}))
		f.sleepUntil(3000)
		require.True(t, f.getEntry(0).State.InFlight.Exists())
		require.Zero(t, f.host.StuckCount())
	})
}
