package executor

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

func TestTakeoverDelay_GrowsWithElapsedTime(t *testing.T) {
	for name, test := range map[string]struct {
		takeoverDelay      time.Duration
		elapsed, doubt     int // in seconds
		isClaimUncommitted bool
		expectsCancel      bool
	}{
		"short run":             {elapsed: 9, doubt: 0, expectsCancel: true},
		"90 s, 15 s outage":     {elapsed: 90, doubt: 15},
		"90 s, 19 s outage":     {elapsed: 90, doubt: 19, expectsCancel: true},
		"an hour, 5 min outage": {elapsed: 3600, doubt: 295},
		"an hour, longer":       {elapsed: 3600, doubt: 300, expectsCancel: true},
		"turned off":            {takeoverDelay: job.NoTakeoverDelay, elapsed: 3600, expectsCancel: true},
		"fixed":                 {takeoverDelay: time.Minute, elapsed: 3, doubt: 55},
		"claim not committed":   {elapsed: 3600, isClaimUncommitted: true, expectsCancel: true},
	} {
		t.Run(name, func(t *testing.T) {
			var isCancelled atomic.Bool
			handler := func(ctx context.Context, _ job.Run) error {
				<-ctx.Done()
				isCancelled.Store(true)
				return ctx.Err()
			}
			runFixture(t, 0, handler, func(t *testing.T, f *fixture) {
				go f.host.RunWatchdog(t.Context())
				outageGate := make(chan struct{})
				defer close(outageGate)
				if test.isClaimUncommitted {
					f.commitGate = outageGate
				}
				assignment := f.newAssignment(job.Job{TakeoverDelay: test.takeoverDelay})
				assignment.Spec.Format = state.Format2
				f.Assign("j", assignment)
				f.sleepUntil(10 + test.elapsed)
				f.getWorker("j").withLock(func(*worker) { f.commitGate = outageGate }) // CommitReport is called under that lock
				f.isLeaseInDoubt.Store(true)
				f.leaseDoubtTime.Store(new(time.Now()))
				f.CancelUnprotectedRuns()
				f.sleepUntil(10 + test.elapsed + test.doubt)
				require.Equal(t, test.expectsCancel, isCancelled.Load())
			})
		})
	}
}

func TestQuarantine_EndsUnderAnotherBuild(t *testing.T) {
	runFixture(t, 0, nil, func(t *testing.T, f *fixture) {
		assignment := f.newAssignment(job.Job{Shards: 2})
		assignment.Grants[0].State.Quarantine = state.Quarantine{Since: 1, Build: computeExecutableDigest() + assignment.Spec.Definition.Digest()}
		assignment.Grants[1].State.Quarantine = state.Quarantine{Since: 1, Build: "other"}
		f.Assign("j", assignment)
		f.sleepUntil(11)
		require.Equal(t, []string{"shard 1 tick 10s at 10s"}, f.formatRuns())
	})
}

func TestIsolation_RunsSuspectsOneAtATime(t *testing.T) {
	sleep := func(context.Context, job.Run) error { time.Sleep(time.Second); return nil }
	runFixture(t, 0, sleep, func(t *testing.T, f *fixture) {
		assignment := f.newAssignment(job.Job{Shards: 3})
		assignment.Grants[0].State.Crashes.Count, assignment.Grants[1].State.Crashes.Count = 1, 2
		f.Assign("j", assignment)
		f.sleepUntil(19)
		require.Equal(t, []time.Duration{10 * time.Second, 10 * time.Second, 11 * time.Second}, f.startTimes)
	})
}
