package cluster

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func TestAttempt_Outcomes(t *testing.T) {
	errBroken := errors.New("broken")
	for name, tc := range map[string]struct {
		handler  shardcron.Handler
		expected []string // attempt, outcome and reason
	}{
		"error": {
			func(context.Context, shardcron.Run) error { return errBroken },
			[]string{"1 retrying broken", "2 retrying broken", "3 failed broken"},
		},
		"panic": {func(_ context.Context, run shardcron.Run) error {
			if run.Attempt == 1 {
				panic("oops")
			}
			return nil
		}, []string{"1 retrying panic: oops", "2 succeeded "}},
		"no retry": {
			func(context.Context, shardcron.Run) error {
				return fmt.Errorf("%w: %w", errBroken, shardcron.ErrNoRetry)
			},
			[]string{"1 failed broken: not retried"},
		},
		"timeout": {func(ctx context.Context, _ shardcron.Run) error {
			<-ctx.Done()
			return errors.Join(context.Cause(ctx), shardcron.ErrNoRetry)
		}, []string{"1 failed " + shardcron.ErrTimeout.Error() + "\nnot retried"}},
		"veto": {
			shardcron.Veto(func(context.Context, shardcron.Run) string { return "a holiday" })(nil),
			[]string{"1 skipped skipped: a holiday"},
		},
		"goexit": {func(_ context.Context, run shardcron.Run) error {
			if run.Attempt == 1 {
				runtime.Goexit()
			}
			return nil
		}, []string{"1 retrying the handler ended its goroutine without returning", "2 succeeded "}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			job := newOneShotJob("j", 1, tc.handler)
			job.Retry = shardcron.Retry{Max: 2, Backoff: 50 * time.Millisecond}
			if name == "timeout" {
				job.Timeout = 50 * time.Millisecond
			}
			node := f.startNode("a", job)
			isFinish := func(e shardcron.Event) bool { return e.Kind == shardcron.RunFinished }
			f.waitForEvents("the last attempt", 1, func(e shardcron.Event) bool { return isFinish(e) && e.Outcome != shardcron.Retrying })
			require.NoError(t, node.Stop())
			var actual []string
			events := f.waitForEvents("the attempts", 1, isFinish)
			for i, e := range events {
				actual = append(actual, fmt.Sprint(e.Run.Attempt, " ", e.Outcome, " ", e.Reason))
				if i > 0 {
					require.GreaterOrEqual(t, e.Started.Sub(events[i-1].Time), job.Retry.Backoff<<(i-1), "delay before attempt %d", i+1)
				}
			}
			require.Equal(t, tc.expected, actual)
		})
	}
}

func TestRetry_BackoffDoesNotBlockDrain(t *testing.T) {
	f := newFixture(t)
	job := newOneShotJob("j", 1, func(context.Context, shardcron.Run) error { return errors.New("broken") })
	job.Retry = shardcron.Retry{Max: 1, Backoff: time.Hour}
	f.runNodeUntil(0, func() bool { return len(f.Calls()) == 1 }, job)
	f.runNodeUntil(2*time.Hour, func() bool { return len(f.Calls()) == 2 }, job)
	require.Equal(t, 2, f.Calls()[1].Attempt)
}

func TestMiddleware_NodeRunsBeforeJob(t *testing.T) {
	f := newFixture(t)
	order := make(chan string, 3)
	newMiddleware := func(name string) shardcron.Middleware {
		return func(next shardcron.Handler) shardcron.Handler {
			return func(ctx context.Context, run shardcron.Run) error {
				order <- name
				return next(ctx, run)
			}
		}
	}
	job := newOneShotJob("j", 1, nil)
	job.Middleware = []shardcron.Middleware{newMiddleware("first"), newMiddleware("second")}
	f.Config.Middleware = []shardcron.Middleware{newMiddleware("node")}
	f.startNode("a", job)
	require.Equal(t, []string{"node", "first", "second"}, []string{<-order, <-order, <-order})
}

func TestMaxConcurrent_HoldsAndStarvesNoShard(t *testing.T) {
	f := newFixture(t)
	assertConcurrency := func(limit int32, next shardcron.Handler) shardcron.Handler {
		var runningCount atomic.Int32
		return func(ctx context.Context, run shardcron.Run) error {
			defer runningCount.Add(-1)
			assert.LessOrEqual(t, runningCount.Add(1), limit, "concurrent runs")
			return next(ctx, run)
		}
	}
	slowHandler := assertConcurrency(3, func(context.Context, shardcron.Run) error {
		time.Sleep(tickInterval) // so that more runs are due than the limit allows
		return nil
	})
	f.Config.MaxConcurrent = 3
	f.startNode("a",
		testJob{Name: "limited", Cron: every100ms, Shards: 4, MaxConcurrent: 1, handler: assertConcurrency(1, slowHandler)},
		testJob{Name: "unlimited", Cron: every100ms, Shards: 8, handler: slowHandler})
	for range 2 {
		f.waitForCatchUp("limited", 4)
		f.waitForCatchUp("unlimited", 8)
	}
}

func TestYield_ResumesFromCheckpointOnNextOwner(t *testing.T) {
	f := newFixture(t)
	loadedCheckpoints := make(chan string, 1)
	job := newOneShotJob("j", 1, func(ctx context.Context, run shardcron.Run) error {
		checkpoint, err := run.Checkpoint(ctx)
		if checkpoint != nil || err != nil {
			loadedCheckpoints <- string(checkpoint)
			return err
		}
		<-run.Wanted()
		return errors.Join(run.SaveCheckpoint(ctx, []byte("row 500")), shardcron.ErrYield)
	})
	a := f.startNode("a", job)
	f.WaitForCall("the run", matchAny)
	f.startNode("b", job)
	require.NoError(t, a.Stop())
	f.waitForEvents("the run to succeed", 1, isRunSuccess)
	require.Equal(t, "row 500", <-loadedCheckpoints)
	calls := f.Calls()
	require.Len(t, calls, 2)
	require.Equal(t, calls[0].Key, calls[1].Key)
	require.True(t, calls[1].Recovered)
}

func TestCheckpoint_IsScopedToShardEpoch(t *testing.T) {
	f := newFixture(t)
	job := newPeriodicJob("j", 1)
	job.handler = func(ctx context.Context, run shardcron.Run) error {
		checkpoint, err := run.Checkpoint(ctx)
		run.SetOutput(string(checkpoint))
		return errors.Join(err, run.SaveCheckpoint(ctx, fmt.Append(nil, run.Shards)))
	}
	node := f.startNode("a", job)
	waitForOutput := func(match func(shardcron.Run) bool) string {
		return f.waitForEvents("a run", 1, func(e shardcron.Event) bool { return isRunSuccess(e) && e.Run.Shard == 0 && match(e.Run) })[0].Output
	}
	f.waitForCatchUp("j", 1)
	job.Param = "changed"
	declareJobs(node, job)
	require.Equal(t, "1", waitForOutput(func(run shardcron.Run) bool { return run.Param != "" }), "checkpoint after a change of Param")
	job.Shards = 2
	declareJobs(node, job)
	require.Empty(t, waitForOutput(func(run shardcron.Run) bool { return run.Shards == 2 }), "checkpoint after a change of Shards")
	testutil.WaitUntil(t, "one checkpoint per shard", func() bool { return len(f.ReadKeys("checkpoints/")) == 2 })
}

func TestAtMostOnce_AbandonsTickAfterCrash(t *testing.T) {
	f := newFixture(t)
	job := newPeriodicJob("j", 1)
	job.Delivery = shardcron.AtMostOnce
	job.handler = f.newLatch().blockRun
	a := f.startNode("a", job)
	first := f.WaitForCall("the run", matchAny)
	a.Crash()
	job.handler = nil
	f.startNode("b", job)
	next := f.WaitForCall("the next run", matchNode("b"))
	require.Equal(t, tickInterval, next.Scheduled.Sub(first.Scheduled))
	require.False(t, next.Recovered)
	f.waitForEvents("the abandoned tick", 1, func(e shardcron.Event) bool { return e.Outcome == shardcron.Abandoned && e.Run.Key == first.Key })
}
