package cluster

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func useShortLease(config *shardcron.Config) { config.LeaseTTL = 3 * time.Second }

func TestPartition_CancelsAndFencesOwner(t *testing.T) {
	f := newFixture(t)
	causes, staleSaveErrs, takeover := make(chan error, 9), make(chan error, 9), f.newLatch()
	a := f.startConfiguredNode("a", useShortLease, newOneShotJob("j", 1, func(ctx context.Context, run shardcron.Run) error {
		<-ctx.Done()
		causes <- context.Cause(ctx)
		<-takeover.released
		staleSaveErrs <- run.SaveCheckpoint(t.Context(), []byte("stale"))
		return ctx.Err()
	}))
	first := f.WaitForCall("the run", matchAny)
	a.Proxy.Blackhole(testutil.BothDirections)
	f.startNode("b", newOneShotJob("j", 1, nil))
	second := f.WaitForCall("the takeover", matchNode("b"))
	require.NotEmpty(t, causes, "the successor started before the owner was cancelled")
	require.ErrorIs(t, <-causes, shardcron.ErrShardLost)
	require.True(t, second.Recovered)
	require.Equal(t, first.Key, second.Key)
	require.Greater(t, second.Fence, first.Fence)
	a.Proxy.Reconnect()
	takeover.release()
	require.ErrorIs(t, <-staleSaveErrs, shardcron.ErrShardLost)
	require.Empty(t, f.ReadKeys("checkpoints/"))
	a.WaitUntilReady()
}

func TestLeaseLoss_KeepsShardIdleUntilOldHandlerReturns(t *testing.T) {
	f := newFixture(t)
	straggler, job := f.newLatch(), newPeriodicJob("j", 2)
	job.handler = straggler.blockFirstShard
	node := f.startConfiguredNode("a", useShortLease, job)
	first := f.WaitForCall("shard 0", matchShard(0))
	f.RevokeLease(node.Status().NodeID)
	f.waitForCalls("shard 1 under the new lease", 3, func(call testutil.Call) bool { return call.Shard == 1 && call.Fence > first.Fence })
	straggler.release()
	f.requireEveryTickRan("j", 2)
}

func TestCompletion_SurvivesLostRequestOrResponse(t *testing.T) {
	for name, direction := range map[string]testutil.Direction{"request": testutil.ToServer, "response": testutil.ToClient} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			completion := f.newLatch()
			job := newOneShotJob("j", 1, completion.blockRun)
			job.Cron = "0 0 0 1 1 ? 2099" // a finished job would have no report
			node := f.startNode("a", job)
			readProgress := func() string { return fmt.Sprint(f.ReadKeys("progress/")) }
			testutil.WaitUntil(t, "the start to be stored", func() bool { return strings.Contains(readProgress(), `"flight"`) })
			node.Proxy.Blackhole(direction)
			completion.release()
			testutil.WaitUntil(t, "the write to block", func() bool { return node.Status().WriterLag > 400*time.Millisecond })
			node.Proxy.Disconnect()
			node.Proxy.Reconnect()
			testutil.WaitUntil(t, "the completion to be stored", func() bool { return strings.Contains(readProgress(), `"succeeded":1}`) })
			testutil.WaitUntil(t, "the writer to catch up", func() bool { return node.Status().WriterLag == 0 })
			require.NotContains(t, readProgress(), `"flight"`)
			require.Len(t, f.Calls(), 1)
		})
	}
}

func TestPartition_DoesNotStopOnTimeRuns(t *testing.T) {
	f := newFixture(t)
	node := f.startNode("a", newPeriodicJob("j", 2))
	f.waitForCatchUp("j", 2)
	node.Proxy.Blackhole(testutil.BothDirections)
	f.waitForCatchUp("j", 2)
	f.waitForCatchUp("j", 2)
	node.Proxy.Reconnect()
	f.requireEveryTickRan("j", 2)
}

func TestWatch_RelistsAfterCompaction(t *testing.T) {
	f := newFixture(t)
	job := newPeriodicJob("j", 4)
	a := f.startNode("a", job)
	f.waitForCatchUp("j", 4)
	b := f.startNode("b", job)
	f.waitForShardCounts(shardCounts{a: 2, b: 2})
	// b misses the revocation of a shard. Then a, the leader, misses b's release.
	b.Proxy.Disconnect()
	c, d := f.startNode("c", job), f.startNode("d", job)
	testutil.WaitUntil(t, "a's shard to move, and b's to be revoked", func() bool {
		return a.Status().Shards == 1 && strings.Contains(f.readPlan("j"), `"revoked"`) && c.Status().Shards+d.Status().Shards == 1
	})
	compactHistory := func() {
		for range 2 {
			response, err := f.Etcd.Client().Put(t.Context(), "/other", "")
			require.NoError(t, err)
			_, err = f.Etcd.Client().Compact(t.Context(), response.Header.Revision)
			require.NoError(t, err)
		}
	}
	compactHistory()
	a.Proxy.Disconnect()
	b.Proxy.Reconnect()
	testutil.WaitUntil(t, "b's release", func() bool { return len(f.ReadKeys("cluster/feed/reports/b-")) > 0 })
	compactHistory()
	a.Proxy.Reconnect()
	f.waitForShardCounts(shardCounts{a: 1, b: 1, c: 1, d: 1})
	require.Zero(t, f.requireEveryTickRan("j", 4), "repeats")
}

func TestOutage_JobsRecoverRepeatedly(t *testing.T) {
	f := newFixture(t)
	jobs := []testJob{newPeriodicJob("x", 3), newPeriodicJob("y", 1)}
	nodes := []*testcluster.Node{f.startConfiguredNode("a", useShortLease, jobs...), f.startConfiguredNode("b", useShortLease, jobs...)}
	for round := range 3 {
		f.waitForCatchUp("x", 3)
		// The node is partitioned across a restart of etcd, until its lease has expired.
		node := nodes[round%2].WaitUntilReady()
		nodeID := node.Status().NodeID
		node.Proxy.Disconnect()
		f.Etcd.Restart()
		testutil.WaitUntil(t, "the lease to expire", func() bool { return len(f.ReadKeys("cluster/nodes/"+nodeID)) == 0 })
		node.Proxy.Reconnect()
	}
	f.requireEveryTickRan("x", 3)
	f.requireEveryTickRan("y", 1)
}

func TestLeader_CampaignsAgainAfterKeyDeletion(t *testing.T) {
	f := newFixture(t)
	job := newPeriodicJob("j", 2)
	a := f.startNode("a", job)
	f.waitForCatchUp("j", 2)
	f.deleteLeaderKey()
	f.waitForEvents("a second term", 2, func(e shardcron.Event) bool { return e.Kind == shardcron.LeadingStarted })
	f.waitForShardCounts(shardCounts{a: 1, f.startNode("b", job): 1})
	f.requireEveryTickRan("j", 2)
}

func TestClock_JumpAheadAndBackStartsNoRunEarly(t *testing.T) {
	f := newFixture(t)
	f.Config.LeaseTTL = 10 * time.Second
	job := newPeriodicJob("j", 3)
	a, b, c := f.startNode("a", job), f.startNode("b", job), f.startNode("c", job)
	f.waitForShardCounts(shardCounts{a: 1, b: 1, c: 1})
	a.SetClockOffset(2 * time.Hour)
	testutil.WaitUntil(t, "a to publish its clock offset", func() bool {
		key := "cluster/feed/clocks/" + a.Status().NodeID
		return strings.Contains(f.ReadKeys(key)[key], `"ahead_ms":7`)
	})
	f.waitForCatchUp("j", 3)
	a.SetClockOffset(0)
	f.requireEveryTickRan("j", 3)
	require.Empty(t, f.FilterCalls(func(call testutil.Call) bool { return call.Scheduled.After(call.Start.Add(time.Second)) }), "early runs")
}
