package client

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func TestPause_SurvivesRestartOfAllNodes(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	j := newFastJob("billing", 2)
	oldNode := f.startNode("old", nil, j)
	f.waitForCalls(2)
	scope := shardcron.Scope{Job: "billing"}
	require.Equal(t, 1, f.pauseScope(scope))
	require.Zero(t, f.pauseScope(scope))
	require.NoError(t, oldNode.Stop())

	oldCallCount, skippedCount := len(f.Calls()), f.describeJob("billing").Counts.Skipped
	j.Description = "a new build"
	f.startNode("new", nil, j)
	detail := f.waitForJob("billing", "skipping ticks", func(d *shardcron.JobDetail) bool { return d.Counts.Skipped > skippedCount+10 })
	require.Equal(t, shardcron.StatePaused, detail.State)
	require.Len(t, f.Calls(), oldCallCount)
	f.requireExplanation("billing", "An operator paused the job", "Resume it")
	require.Equal(t, "succeeded succeeded", f.waitForOutcomes(f.triggerJob("billing")))

	resumeTime := time.Now().Truncate(time.Millisecond)
	require.NoError(t, getError(f.client.Resume(f.ctx, scope)))
	for _, call := range f.waitForCalls(oldCallCount + 6)[oldCallCount+2:] {
		require.False(t, call.Scheduled.Before(resumeTime), "%v was scheduled before Resume at %v", call, resumeTime)
	}
}

func TestPause_AppliesToOneShardOrTrigger(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	j := newFastJob("billing", 2)
	j.Handler = handlerName
	j.Triggers = append(j.Triggers, shardcron.Trigger{Name: "other", Every: 100 * time.Millisecond, Start: time.Now().Add(time.Hour)})
	f.createJobs(j)
	pause := func(scope shardcron.Scope) error { return getError(f.client.Pause(f.ctx, scope)) }
	assertError(t, pause(shardcron.Scope{Job: "billing", Shard: new(2)}), shardcron.ErrNotFound, "no shard 2")
	assertError(t, pause(shardcron.Scope{Job: "billing", Trigger: "typo"}), shardcron.ErrNotFound, "no trigger")
	assertError(t, pause(shardcron.Scope{Group: "typo"}), shardcron.ErrNotFound, "group")
	assertError(t, pause(shardcron.Scope{}), shardcron.ErrInvalid, "either")
	f.pauseScope(shardcron.Scope{Job: "billing", Shard: new(1)})
	f.startNode("a", nil)
	for _, call := range f.waitForCalls(4) {
		require.Zero(t, call.Shard)
	}
	require.Equal(t, shardcron.StatePaused, f.describeJob("billing").ShardStates[1].State)
	require.Equal(t, "succeeded skipped", f.waitForOutcomes(f.triggerJob("billing")))
	require.Equal(t, "succeeded", f.waitForOutcomes(f.triggerJob("billing", 1)), "a request that names the paused shard")

	f.pauseScope(shardcron.Scope{Job: "billing", Trigger: "fast"})
	detail := f.waitForJob("billing", "skipping ticks", func(d *shardcron.JobDetail) bool {
		return d.ShardStates[0].Counts.Skipped > 0 && d.State == shardcron.StateOK
	})
	require.WithinDuration(t, detail.Triggers[1].Next[0], detail.Next, 0)
	require.True(t, detail.Triggers[0].Paused)
}

func TestDrain_MovesShardsUntilUndrain(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	j := shardcron.Job{Name: "billing", Cron: inFarFuture, Shards: 4}
	f.startNode("a", nil, j)
	f.startNode("b", nil, j)
	waitForShardCounts := func(a, b int) (nodes []shardcron.NodeStatus) {
		t.Helper()
		testutil.WaitUntil(t, "the shards to move", func() bool {
			var err error
			nodes, err = f.client.Nodes(f.ctx)
			require.NoError(t, err)
			return nodes[0].Shards == a && nodes[1].Shards == b
		})
		return nodes
	}
	waitForShardCounts(2, 2)
	nodeID, err := f.client.Drain(f.ctx, "a")
	require.NoError(t, err)
	require.EqualValues(t, "drained", waitForShardCounts(0, 4)[0].State)
	require.NoError(t, getError(f.client.Drain(f.ctx, "b")))
	f.waitForState("billing", shardcron.StateNoNode)
	f.requireExplanation("billing", "a is drained, b is drained")
	require.NoError(t, getError(f.client.Undrain(f.ctx, nodeID)))
	waitForShardCounts(4, 0)

	assertError(t, getError(f.client.Drain(f.ctx, "c")), shardcron.ErrNotFound, "no live node")
	f.startNode("a", nil)
	assertError(t, getError(f.client.Drain(f.ctx, "a")), shardcron.ErrInvalid, nodeID)
}
