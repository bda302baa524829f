package executor

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/job"
)

func TestExecutor_StartsEachShardOnTimeWithoutStore(t *testing.T) {
	runFixture(t, 0, nil, func(t *testing.T, f *fixture) {
		f.commitGate = make(chan struct{})
		defer close(f.commitGate)
		f.Assign("j", f.newAssignment(job.Job{Shards: 2}))
		f.sleepUntil(25)
		require.Equal(t, []string{
			"shard 0 tick 10s at 10s", "shard 0 tick 20s at 20s", "shard 1 tick 10s at 10s", "shard 1 tick 20s at 20s",
		}, f.formatRuns())
		require.Len(t, f.BuildReport("j").Entries, 1, "equal states share an entry")
	})
}

func TestExecutor_CommitsAtMostOnceStartBeforeHandler(t *testing.T) {
	runFixture(t, 0, nil, func(t *testing.T, f *fixture) {
		f.commitGate = make(chan struct{})
		f.Assign("j", f.newAssignment(job.Job{Delivery: job.AtMostOnce}))
		f.sleepUntil(13)
		close(f.commitGate)
		f.sleepUntil(14)
		require.Equal(t, []string{"shard 0 tick 10s at 13s"}, f.formatRuns())
	})
}

func TestExecutor_StartsNothingWhileLeaseIsInDoubt(t *testing.T) {
	runFixture(t, 0, nil, func(t *testing.T, f *fixture) {
		f.isLeaseInDoubt.Store(true)
		f.Assign("j", f.newAssignment(job.Job{}))
		f.sleepUntil(15)
		f.isLeaseInDoubt.Store(false)
		f.WakeWorkers()
		f.sleepUntil(16)
		require.Equal(t, []string{"shard 0 tick 10s at 15s"}, f.formatRuns())
	})
}

func TestExecutor_ClassifiesHandlerResults(t *testing.T) {
	returnError := func(err error) job.Handler { return func(context.Context, job.Run) error { return err } }
	for name, test := range map[string]struct {
		handler          job.Handler
		expected         job.Outcome
		expectedReason   string
		expectedRunCount int
	}{
		"nil":      {nil, job.Succeeded, "", 1},
		"error":    {returnError(errors.New("no funds")), job.Failed, "no funds", 2},
		"no retry": {returnError(job.ErrNoRetry), job.Failed, job.ErrNoRetry.Error(), 1},
		"skip":     {returnError(job.ErrSkip), job.Skipped, job.ErrSkip.Error(), 1},
		"timeout":  {waitForCancellation, job.Failed, job.ErrTimeout.Error(), 2},
		"panic":    {func(context.Context, job.Run) error { panic("bad index") }, job.Failed, "panic: bad index", 2},
		"goexit":   {func(context.Context, job.Run) error { runtime.Goexit(); return nil }, job.Failed, errGoexit.Error(), 2},
	} {
		t.Run(name, func(t *testing.T) {
			runFixture(t, 0, test.handler, func(t *testing.T, f *fixture) {
				f.Assign("j", f.newAssignment(job.Job{Timeout: time.Second, Retry: job.Retry{Max: 1}}))
				f.sleepUntil(19)
				last := f.getEntry(0).State.LastRun
				require.Equal(t, test.expected, last.Outcome)
				require.Equal(t, test.expectedReason, last.Reason)
				require.Len(t, f.formatRuns(), test.expectedRunCount)
			})
		})
	}
}

func TestExecutor_RetriesWithExponentialBackoff(t *testing.T) {
	runFixture(t, 0, func(context.Context, job.Run) error { return assert.AnError }, func(t *testing.T, f *fixture) {
		f.Assign("j", f.newAssignment(job.Job{Retry: job.Retry{Max: 2}}))
		f.sleepUntil(19)
		require.Equal(t, []string{"shard 0 tick 10s at 10s", "shard 0 tick 10s at 11s attempt 2", "shard 0 tick 10s at 13s attempt 3"}, f.formatRuns())
	})
}

func TestExecutor_ReleasesRevokedShardAfterYield(t *testing.T) {
	yield := func(_ context.Context, run job.Run) error {
		<-run.Wanted()
		time.Sleep(2 * time.Second)
		return job.ErrYield
	}
	runFixture(t, 0, yield, func(t *testing.T, f *fixture) {
		f.Assign("j", f.newAssignment(job.Job{}))
		f.sleepUntil(11)
		revoked := f.newAssignment(job.Job{})
		revoked.Grants[0].Revoked = true
		f.Assign("j", revoked)
		f.sleepUntil(12)
		require.False(t, f.getEntry(0).Released, "the handler is still running")
		f.sleepUntil(30)
		entry := f.getEntry(0)
		require.True(t, entry.Released)
		require.True(t, entry.State.InFlight.Suspended)
		require.Len(t, f.formatRuns(), 1)
	})
}

func TestExecutor_StragglerBlocksNewGrantOfItsShard(t *testing.T) {
	ignoreCancellation := func(ctx context.Context, run job.Run) error {
		if run.Fence == 1 {
			time.Sleep(5 * time.Second)
			assert.ErrorIs(t, context.Cause(ctx), job.ErrShardLost)
			assert.ErrorIs(t, run.SaveCheckpoint(context.WithoutCancel(ctx), []byte("stale")), job.ErrShardLost)
		}
		return nil
	}
	runFixture(t, 0, ignoreCancellation, func(t *testing.T, f *fixture) {
		f.Assign("j", f.newAssignment(job.Job{}))
		f.sleepUntil(11)
		regranted := f.newAssignment(job.Job{})
		regranted.Grants[0].Fence = 2
		f.Assign("j", regranted)
		require.Len(t, f.host.ListStragglers(), 1)
		f.sleepUntil(16)
		require.Equal(t, []string{"shard 0 tick 10s at 10s", "shard 0 tick 10s at 15s"}, f.formatRuns())
		require.Empty(t, f.checkpoint)
	})
}

func TestExecutor_InterruptFinalizesWithoutRetry(t *testing.T) {
	runFixture(t, 0, waitForCancellation, func(t *testing.T, f *fixture) {
		f.Assign("j", f.newAssignment(job.Job{Shards: 2, Retry: job.Retry{Max: 3}}))
		f.sleepUntil(11)
		f.Interrupt("j", []string{job.FormatKey("j", job.FormatTickName(job.DefaultTrigger, f.toMillis(10)), 1)})
		f.sleepUntil(19)
		require.Zero(t, f.getEntry(0).State.Counts)
		require.Equal(t, job.Counts{Interrupted: 1}, f.getEntry(1).State.Counts)
	})
}

func TestExecutor_LimitsConcurrentRuns(t *testing.T) {
	sleep := func(context.Context, job.Run) error { time.Sleep(time.Second); return nil }
	for _, limits := range [][2]int{{2, 0}, {0, 2}} {
		runFixture(t, limits[0], sleep, func(t *testing.T, f *fixture) {
			f.Assign("j", f.newAssignment(job.Job{Shards: 3, MaxConcurrent: limits[1]}))
			f.sleepUntil(19)
			require.Equal(t, []time.Duration{10 * time.Second, 10 * time.Second, 11 * time.Second}, f.startTimes, "node and job limits %v", limits)
		})
	}
}

func TestCheckpoint_IsLoadedOncePerGrant(t *testing.T) {
	appendByte := func(ctx context.Context, run job.Run) error {
		value, err := run.Checkpoint(ctx)
		return errors.Join(err, run.SaveCheckpoint(ctx, append(value, 'x')))
	}
	runFixture(t, 0, appendByte, func(t *testing.T, f *fixture) {
		f.Assign("j", f.newAssignment(job.Job{}))
		f.sleepUntil(35)
		require.Equal(t, "xxx", string(f.checkpoint))
		require.Equal(t, 1, f.loadCount)
	})
}
