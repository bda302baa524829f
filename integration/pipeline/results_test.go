package pipeline

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
)

// reportResults returns a handler whose output is the results of the named jobs.
func reportResults(names ...string) shardcron.Handler {
	return func(ctx context.Context, run shardcron.Run) error {
		var parts []string
		for _, name := range names {
			results, err := run.GetUpstreamResults(ctx, name)
			if err != nil {
				return err
			}
			for _, result := range results {
				parts = append(parts, fmt.Sprintf("%d=%s", result.Shard, result.Value))
			}
		}
		run.SetOutput(strings.Join(parts, " "))
		return nil
	}
}

func setHourResult(_ context.Context, run shardcron.Run) error {
	return run.SetResult(fmt.Appendf(nil, "%s@%d", run.Job, run.Scheduled.Hour()))
}

func (f *fixture) getLastAttempt(name string) (output, reason string) {
	attempts := f.Attempts(name)
	return attempts[len(attempts)-1].Output, attempts[len(attempts)-1].Reason
}

func TestResults_StayWhileBlockedAndAreThenGone(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.handlers = map[string]shardcron.Handler{"a": setHourResult, "b": setHourResult, "c": reportResults("a", "b")}
		f.failingKeys.Store("a/"+f.formatTick(3)+"/1", true)
		f.addNodes(2, shardcron.Job{Name: "a", Cron: "0 * * * *", Shards: 2}, shardcron.Job{Name: "b", Cron: "0 1-23/6 * * *"},
			shardcron.Job{Name: "c", DependsOn: "a", WaitFor: []string{"b"}})
		f.advanceToHour(9 * 24)
		f.repair("a")
		output, _ := f.getLastAttempt("c")
		require.Equal(t, "0=a@3 1=a@3 0=b@1", output)

		rerun := func(name string, shards ...int) {
			_, err := f.Client().Rerun(t.Context(), name, shardcron.RerunOptions{At: f.getTime(100), Shards: shards})
			require.NoError(t, err)
			f.Advance(time.Second)
		}
		_, err := f.Client().GetResults(t.Context(), "a", f.formatTick(100))
		require.ErrorIs(t, err, shardcron.ErrResultGone)
		rerun("a", 0)
		rerun("c")
		_, reason := f.getLastAttempt("c")
		require.Contains(t, reason, `the results of job "a" at the tick `+f.formatTick(100)+" are no longer stored")
		rerun("a")
		output, _ = f.getLastAttempt("c")
		require.Equal(t, "0=a@4 1=a@4 0=b@1", output)
	})
}

func TestResults_PassThroughHooks(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.handlers["fan"] = func(ctx context.Context, run shardcron.Run) error {
			results, err := run.GetUpstreamResults(ctx, "fan")
			if err != nil || run.Shard == 1 {
				return err
			}
			return run.SetResult(bytes.Repeat(results[0].Value, 4096))
		}
		var collected []shardcron.Result
		var readErr, sizeErr, sourceErr error
		after := func(ctx context.Context, run shardcron.Run, _ []shardcron.Result) error {
			collected, readErr = run.GetUpstreamResults(ctx, "fan")
			_, sourceErr = run.GetUpstreamResults(ctx, "other")
			sizeErr = run.SetResult(make([]byte, 64<<10+1))
			return nil
		}
		f.addNodes(2, shardcron.Job{Name: "fan", Cron: "0 * * * *", Shards: 200, Before: setHourResult, After: after})
		f.advanceToHour(1)
		require.NoError(t, readErr)
		require.Len(t, collected, 199)
		require.Equal(t, shardcron.Result{Shard: 2, Outcome: shardcron.Succeeded, Value: bytes.Repeat([]byte("fan@1"), 4096)}, collected[1])
		require.ErrorContains(t, sourceErr, `only of ["fan"]`)
		require.ErrorContains(t, sizeErr, "65537 bytes: the limit is 65536")
	})
}

func TestRestore_KeepsBlockedTicksAndTheirResults(t *testing.T) {
	t.Parallel()
	var dump bytes.Buffer
	jobs := []shardcron.Job{{Name: "a", Cron: "0 * * * *", Shards: 2}, {Name: "c", DependsOn: "a"}}
	handlers := map[string]shardcron.Handler{"a": setHourResult, "c": reportResults("a")}
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.handlers = handlers
		f.failingKeys.Store("a/"+f.formatTick(1)+"/1", true)
		node := f.addNodes(1, jobs...)[0]
		f.advanceToHour(2)
		require.NoError(t, node.Stop())
		_, err := f.Client().Dump(t.Context(), &dump)
		require.NoError(t, err)
	})
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.handlers = handlers
		f.advanceToHour(2)
		_, err := f.Client().Restore(t.Context(), &dump)
		require.NoError(t, err)
		f.addNodes(1, jobs...)
		f.repair("a")
		require.Equal(t, []string{"1"}, f.listHours("c"))
		output, _ := f.getLastAttempt("c")
		require.Equal(t, "0=a@1 1=a@1", output)
	})
}

func TestResults_OwnAndInheritedTickOfOneTimeAreSeparate(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		setCause := func(_ context.Context, run shardcron.Run) error { return run.SetResult([]byte(run.Cause)) }
		f.handlers["both"] = func(ctx context.Context, run shardcron.Run) error {
			results, err := run.GetUpstreamResults(ctx, run.Job)
			if err != nil {
				return err
			}
			return run.SetResult(results[0].Value)
		}
		f.addNodes(1, billingJobs[0], shardcron.Job{Name: "both", Cron: "0 * * * *", DependsOn: "orders", Before: setCause})
		f.advanceToHour(1)
		for tick, expected := range map[string]string{f.formatTick(1): "schedule", "after-" + f.formatTick(1): "dependency"} {
			actual, err := f.Client().GetResults(t.Context(), "both", "both/"+tick+"/0")
			require.NoError(t, err)
			require.Len(t, actual.Results, 2)
			for _, result := range actual.Results {
				require.Equal(t, expected, string(result.Value), "shard %d at %s", result.Shard, tick)
			}
		}
	})
}

func TestResults_OfTickThatNeverRanAreAnError(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.handlers["totals"] = func(ctx context.Context, run shardcron.Run) error {
			_, err := run.GetUpstreamResults(ctx, "orders")
			return err
		}
		f.addNodes(1, billingJobs[0], shardcron.Job{Name: "totals", DependsOn: "orders"})
		_, err := f.Client().Trigger(t.Context(), "totals", shardcron.TriggerOptions{})
		require.NoError(t, err)
		f.Advance(time.Second)
		require.Contains(t, f.listFailures("totals", false)[0], `job "orders" is not known to have succeeded`)
	})
}
