package stored

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
)

func TestFinishedJob_HoldsNoShardUntilItHasWork(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.addNodes(2)
		f.createJobs(f.newOneTimeJob("once", 0))
		require.Equal(t, []int{1, 1}, f.listShardCounts())
		requireFinished := func(expectedAttemptCount int) {
			t.Helper()
			f.Advance(time.Minute)
			require.Len(t, f.Attempts("once"), expectedAttemptCount)
			require.Equal(t, []int{0, 0}, f.listShardCounts())
			detail := f.describeJob("once")
			require.Equal(t, shardcron.StateFinished, detail.State)
			require.Equal(t, shardcron.StateFinished, detail.ShardStates[0].State)
			verification, err := f.client.VerifyTicks(f.ctx, "once", shardcron.VerifyOptions{From: f.startTime})
			require.NoError(t, err)
			require.True(t, verification.Complete)
		}
		f.advanceToHour(1)
		requireFinished(2)

		_, err := f.client.Trigger(f.ctx, "once", shardcron.TriggerOptions{Shards: []int{1}})
		require.NoError(t, err)
		requireFinished(3)

		_, err = f.client.Rerun(f.ctx, "once", shardcron.RerunOptions{Tick: f.Attempts("once")[0].Key})
		require.NoError(t, err)
		requireFinished(4)

		f.Nodes()[0].Crash()
		f.addNodes(1)
		requireFinished(4)

		require.NoError(t, f.client.Reschedule(f.ctx, "once", shardcron.Trigger{Name: "once", At: f.getTime(3)}, shardcron.AnyVersion))
		f.advanceToHour(3)
		requireFinished(6)

		resharded := f.describeJob("once").Origin
		resharded.Shards = 5
		require.NoError(t, f.client.PutJobs(f.ctx, resharded))
		requireFinished(6)
	})
}

func TestFinishedJob_RunsItsHooksAndDependentsFirst(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		var results []shardcron.Result
		hooked := f.newOneTimeJob("hooked", 0)
		hooked.Handler, hooked.Before = "", f.handleRun
		hooked.After = func(_ context.Context, _ shardcron.Run, shards []shardcron.Result) error {
			results = append(results, shards...)
			return nil
		}
		f.addNodes(2, hooked, shardcron.Job{Name: "dependent", DependsOn: "hooked"})
		f.advanceToHour(1)
		require.Len(t, results, 2)
		require.Len(t, f.Attempts("dependent"), 1)
		require.ElementsMatch(t, []int{0, 1}, f.listShardCounts(), "only the dependent has an owner")
	})
}

func TestTTLAfterFinished_DeletesJobAcrossLeaderChange(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		nodes := f.addNodes(2)
		f.createJobs(f.newOneTimeJob("once", time.Hour))
		require.Zero(t, f.describeJob("once").Expires)
		f.advanceToHour(1)
		require.WithinDuration(t, f.getTime(2), f.describeJob("once").Expires, time.Second)
		nodes[0].Crash()
		f.AdvanceTo(f.getTime(2).Add(-time.Second))
		require.True(t, f.hasJob("once"))
		f.Advance(3 * time.Second)
		require.False(t, f.hasJob("once"))
		require.Len(t, f.Attempts("once"), 2)
	})
}

func TestTTLAfterFinished_KeepsUnresolvedRuns(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.addNodes(1)
		f.isFailing.Store(true)
		f.createJobs(f.newOneTimeJob("acknowledged", time.Millisecond), f.newOneTimeJob("rerun", time.Millisecond))
		f.advanceToHour(5)
		for _, name := range []string{"acknowledged", "rerun"} {
			detail := f.describeJob(name)
			require.Equal(t, shardcron.StateFailing, detail.State)
			require.Zero(t, detail.Expires)
		}
		require.Equal(t, []int{0}, f.listShardCounts())

		f.isFailing.Store(false)
		_, err := f.client.AcknowledgeFailures(f.ctx, "acknowledged", shardcron.AcknowledgeOptions{})
		require.NoError(t, err)
		_, err = f.client.RerunFailures(f.ctx, "rerun", shardcron.RerunFailuresOptions{})
		require.NoError(t, err)
		f.Advance(time.Minute)
		require.False(t, f.hasJob("acknowledged"))
		require.False(t, f.hasJob("rerun"))
		require.Len(t, f.Attempts("rerun"), 4)
	})
}

func TestTTLAfterFinished_WaitsForPauseDependentAndDeclaration(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		declared := f.newOneTimeJob("declared", time.Hour)
		declared.Handler = ""
		require.NoError(t, f.addNodes(1, declared)[0].Stop())
		node := f.addNodes(1, declared)[0]
		f.createJobs(f.newOneTimeJob("paused", time.Hour), f.newOneTimeJob("upstream", time.Hour))
		f.createJobs(shardcron.Job{Name: "dependent", Handler: handlerName, DependsOn: "upstream"})
		_, err := f.client.Pause(f.ctx, shardcron.Scope{Job: "paused"})
		require.NoError(t, err)
		f.advanceToHour(3)
		require.NoError(t, node.Stop())
		f.advanceToHour(5)
		node = f.addNodes(1, declared)[0]

		require.NoError(t, node.Scheduler.Unregister("declared"))
		require.NoError(t, f.client.DeleteJobs(f.ctx, "dependent"))
		_, err = f.client.Resume(f.ctx, shardcron.Scope{Job: "paused"})
		require.NoError(t, err)
		for _, expected := range []bool{true, false} {
			f.Advance(40 * time.Minute)
			for _, name := range []string{"declared", "paused", "upstream"} {
				require.Equal(t, expected, f.hasJob(name), name)
			}
		}
		require.Len(t, f.Attempts("declared"), 2)
	})
}

func TestTTLAfterFinished_ContinuesAfterRestore(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.addNodes(1)
		f.createJobs(f.newOneTimeJob("once", 2*time.Hour))
		f.advanceToHour(2)
		var dump bytes.Buffer
		_, err := f.client.Dump(f.ctx, &dump)
		require.NoError(t, err)

		restored := newFixture(t)
		_, err = restored.client.Restore(f.ctx, &dump)
		require.NoError(t, err)
		restored.addNodes(1)
		require.Equal(t, shardcron.StateFinished, restored.describeJob("once").State)
		f.advanceToHour(3)
		require.False(t, restored.hasJob("once"))
		require.Empty(t, restored.Attempts("once"))
	})
}

func TestTTLAfterFinished_IsRejectedWhereItCannotApply(t *testing.T) {
	t.Parallel()
	for expected, j := range map[string]shardcron.Job{
		"must not be negative": {Name: "j", TTLAfterFinished: -1},
		"with DependsOn":       {Name: "j", TTLAfterFinished: time.Hour, DependsOn: "upstream"},
		"or Broadcast":         {Name: "j", TTLAfterFinished: time.Hour, Broadcast: true},
	} {
		require.ErrorContains(t, j.Validate(), expected)
	}
}
