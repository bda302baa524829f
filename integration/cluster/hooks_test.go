package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

// addHooks gives job both hooks. The returned map holds the after hook's results by the tick's UnixMilli.
func addHooks(job *testJob) *sync.Map {
	resultsByTick := &sync.Map{}
	job.Before = noopHandler
	job.After = func(_ context.Context, run shardcron.Run, results []shardcron.Result) error {
		resultsByTick.Store(run.Scheduled.UnixMilli(), fmt.Sprint(results))
		return nil
	}
	return resultsByTick
}

func TestHooks_RunOncePerTickAroundItsShards(t *testing.T) {
	f := newFixture(t)
	job := newPeriodicJob("j", 3)
	job.handler = func(_ context.Context, run shardcron.Run) error {
		if run.Shard == 1 && run.Scheduled.UnixMilli()%200 == 0 {
			return errors.New("even")
		}
		return nil
	}
	resultsByTick := addHooks(&job)
	a := f.startNode("a", job)
	f.startNode("b", job)
	f.startNode("c", job)
	f.waitForCalls("the last node to run", 3, matchNode("c"))
	require.NoError(t, a.Stop())
	f.requireEveryTickRan("j", 3)
	afterCalls := f.waitForCalls("12 ticks", 12, func(call testutil.Call) bool {
		return call.Shard == shardcron.AfterHook && !call.End.IsZero()
	})
	for i, after := range afterCalls {
		require.Equal(t, time.Duration(i)*tickInterval, after.Scheduled.Sub(afterCalls[0].Scheduled))
		calls := f.FilterCalls(func(call testutil.Call) bool { return call.Scheduled.Equal(after.Scheduled) })
		require.Len(t, calls, 5)
		require.Equal(t, shardcron.BeforeHook, calls[0].Shard)
		require.Equal(t, shardcron.AfterHook, calls[4].Shard)
		for _, call := range calls[1:4] {
			require.False(t, call.Start.Before(calls[0].End) || call.End.After(after.Start), "%v ran outside its hooks", call)
		}
		expected := "[{0 succeeded  []} {1 succeeded  []} {2 succeeded  []}]"
		if after.Scheduled.UnixMilli()%200 == 0 {
			expected = "[{0 succeeded  []} {1 failed even []} {2 succeeded  []}]"
		}
		actual, _ := resultsByTick.Load(after.Scheduled.UnixMilli())
		require.Equal(t, expected, actual, "results passed to %v", after)
	}
}

func TestHooks_FailedBeforeHookSkipsTick(t *testing.T) {
	f := newFixture(t)
	job := newOneShotJob("j", 2, nil)
	addHooks(&job)
	job.Before = func(context.Context, shardcron.Run) error { return errors.New("no input") }
	node := f.startNode("a", job)
	f.waitForEvents("both shards to skip", 2, func(e shardcron.Event) bool {
		return e.Outcome == shardcron.Skipped && e.Reason == "the before hook failed: no input"
	})
	require.NoError(t, node.Stop())
	require.Len(t, f.Calls(), 1)
}

func TestHooks_RepeatAsRecoveredAfterCrash(t *testing.T) {
	for name, hook := range map[string]int{"before": shardcron.BeforeHook, "after": shardcron.AfterHook} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			healthy := newOneShotJob("j", 2, nil)
			addHooks(&healthy)
			blocked, blockRun := healthy, f.newLatch().blockRun
			if hook == shardcron.BeforeHook {
				blocked.Before = blockRun
			} else {
				blocked.After = func(ctx context.Context, run shardcron.Run, _ []shardcron.Result) error { return blockRun(ctx, run) }
			}
			dependent := testJob{Name: "dependent", DependsOn: "j"}
			a := f.startNode("a", blocked, dependent)
			f.WaitForCall("the hook", matchShard(hook))
			a.Crash()
			b := f.startNode("b", healthy, dependent)
			hookCalls := f.waitForCalls("the repeat", 2, matchShard(hook))
			f.waitForEvents("the after hook to end", 1, func(e shardcron.Event) bool { return isRunSuccess(e) && e.Run.Shard == shardcron.AfterHook })
			dependentCall := f.WaitForCall("the dependent", matchJob("dependent"))
			require.NoError(t, b.Stop())
			require.True(t, hookCalls[1].Recovered)
			require.Equal(t, hookCalls[0].Key, hookCalls[1].Key)
			require.Len(t, f.FilterCalls(matchJob("j")), 5)
			for _, repeat := range f.FilterCalls(matchJob("dependent"))[1:] {
				require.True(t, repeat.Recovered, "%v is an unmarked repeat", repeat)
				require.Equal(t, dependentCall.Key, repeat.Key)
			}
		})
	}
}

func TestDependent_RunsOncePerFullySucceededTick(t *testing.T) {
	f := newFixture(t)
	isFailingTick := func(scheduled time.Time) bool { return scheduled.UnixMilli()%300 == 0 }
	parent := newPeriodicJob("parent", 3)
	parent.handler = func(_ context.Context, run shardcron.Run) error {
		if run.Shard == 2 && isFailingTick(run.Scheduled) {
			return errors.New("broken")
		}
		return nil
	}
	jobs := []testJob{parent, {Name: "child", DependsOn: "parent", Shards: 2}, {Name: "grandchild", DependsOn: "child"}}
	node := f.startNode("", jobs...)
	for range 3 {
		successor := f.startNode("", jobs...)
		f.waitForCatchUp("grandchild", 1)
		node.Crash()
		node = successor
	}
	until := f.waitForCatchUp("grandchild", 1)
	for tick := f.FilterCalls(matchJob("parent"))[0].Scheduled; tick.Before(until); tick = tick.Add(tickInterval) {
		calls := f.FilterCalls(func(call testutil.Call) bool { return call.Job == "grandchild" && call.Scheduled.Equal(tick) })
		require.Equal(t, isFailingTick(tick), len(calls) == 0, "calls for %s: %v", tick, calls)
		unmarked := slices.DeleteFunc(calls, func(call testutil.Call) bool { return call.Recovered })
		require.LessOrEqual(t, len(unmarked), 1, "unmarked calls: %v", unmarked)
	}
}
