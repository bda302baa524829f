package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func TestMembership_ChangesNearTicksRepeatNothing(t *testing.T) {
	f := newFixture(t)
	job := newPeriodicJob("j", 6)
	sleepUntilBeforeTick := func(milliseconds int) {
		time.Sleep(time.Until(time.Now().Truncate(tickInterval).Add(tickInterval - time.Duration(milliseconds)*time.Millisecond)))
	}
	nodes := []*testcluster.Node{f.startNode("", job)}
	for i := 1; i < 8; i++ {
		sleepUntilBeforeTick(i)
		nodes = append(nodes, f.startNode("", job))
		f.WaitForCall("the new node to run", matchNode(nodes[len(nodes)-1].Name))
		if len(nodes) > 2 {
			sleepUntilBeforeTick(i - 2)
			leaderIndex := max(0, slices.IndexFunc(nodes, func(node *testcluster.Node) bool { return node.Status().Leader }))
			require.NoError(t, nodes[leaderIndex].Stop())
			nodes = slices.Delete(nodes, leaderIndex, leaderIndex+1)
		}
	}
	f.requireEveryTickRan("j", 6)
	require.Empty(t, f.FilterCalls(func(call testutil.Call) bool { return call.Recovered }), "recovered runs without a crash")
}

func TestPlacement_BalancesHundredJobsOnThreeNodes(t *testing.T) {
	f := newFixture(t)
	var jobs []testJob
	for i := range 100 {
		jobs = append(jobs, testJob{Name: fmt.Sprint("j", i), Cron: "@daily"})
	}
	a, b, c := f.startNode("a", jobs...), f.startNode("b", jobs...), f.startNode("c", jobs...)
	testutil.WaitUntil(t, "shard counts of 33, 33 and 34", func() bool {
		counts := []int{a.Status().Shards, b.Status().Shards, c.Status().Shards}
		slices.Sort(counts)
		return slices.Equal(counts, []int{33, 33, 34})
	})
}

func TestPlacement_UsesOnlyNodesWithHandler(t *testing.T) {
	for _, order := range [][]string{{"old", "new"}, {"new", "old"}} {
		t.Run(order[0]+" leads", func(t *testing.T) {
			f := newFixture(t)
			first := f.startNode(order[0], newPeriodicJob("shared", 2), newPeriodicJob(order[0], 2))
			testutil.WaitUntil(t, "a leader", func() bool { return first.Status().Leader })
			second := f.startNode(order[1], newPeriodicJob("shared", 2), newPeriodicJob(order[1], 2))
			f.waitForShardCounts(shardCounts{first: 3, second: 3})
			for _, name := range []string{"old", "new", "shared"} {
				f.requireEveryTickRan(name, 2)
			}
		})
	}
}

func TestPlacement_FollowsLabelsAndWeights(t *testing.T) {
	f := newFixture(t)
	job := newPeriodicJob("j", 8)
	job.Selector = map[string]string{"zone": "east"}
	startNode := func(name, zone string, weight int) *testcluster.Node {
		return f.startConfiguredNode(name, func(config *shardcron.Config) {
			config.Labels = map[string]string{"zone": zone}
			config.Weight = weight
		}, job)
	}
	f.waitForShardCounts(shardCounts{startNode("a", "west", 9): 0, startNode("b", "east", 1): 2, startNode("c", "east", 3): 6})
}

func TestPlacement_ReportsUnknownStrategyAndKeepsJobRunning(t *testing.T) {
	f := newFixture(t)
	job := newPeriodicJob("j", 2)
	job.Strategy = "last"
	a := f.startNode("a", job)
	f.waitForEvents("a JobTroubled event", 1, func(e shardcron.Event) bool {
		return e.Kind == shardcron.JobTroubled && strings.Contains(e.Reason, `strategy "last" is not known`)
	})
	addStrategy := func(config *shardcron.Config) {
		config.Strategies = map[string]shardcron.Strategy{"last": func(p shardcron.Placement) []string {
			return slices.Repeat([]string{p.Nodes[len(p.Nodes)-1].ID}, len(p.Current))
		}}
	}
	x, y := f.startConfiguredNode("x", addStrategy, job), f.startConfiguredNode("y", addStrategy, job)
	f.waitForCatchUp("j", 2)
	require.NoError(t, a.Stop())
	f.waitForShardCounts(shardCounts{x: 2, y: 0})
	f.requireEveryTickRan("j", 2)
}

func TestRegister_WorksWhileRunning(t *testing.T) {
	f := newFixture(t)
	node := f.startNode("a")
	require.Error(t, node.Register(shardcron.Job{Name: "invalid", Cron: every100ms, ShardParams: "1=x"}, noopHandler))
	job := newPeriodicJob("名/前", 2)
	job.ShardParams = "0=Beijing, 1=Shanghai,"
	job.Param = "p"
	job.TimeZone = "GMT+08:00"
	declareJobs(node, job)
	call := f.WaitForCall("shard 1", matchShard(1))
	require.Equal(t, "Shanghai", call.ShardParam)
	require.Equal(t, "p", call.Param)
	require.Equal(t, 2, call.Shards)
	require.Equal(t, 1, call.Attempt)
	_, zoneOffset := call.Scheduled.Zone()
	require.Equal(t, 8*3600, zoneOffset)
	require.NotContains(t, fmt.Sprint(f.ReadKeys("")), `"invalid"`)
}

func TestMembership_ThousandRestartsLeakNoKeys(t *testing.T) {
	f := newFixture(t)
	job := newPeriodicJob("j", 4)
	f.startNode("permanent", job)
	f.waitForCatchUp("j", 4)
	testutil.WaitUntil(t, "a progress record", func() bool { return len(f.ReadKeys("progress/")) == 1 })
	baselineKeyCount := len(f.ReadKeys(""))
	for range 50 {
		var batch []*testcluster.Node
		for range 20 {
			batch = append(batch, declareJobs(f.NewNode("", f.useSharedClient), job).Start())
		}
		for _, node := range batch {
			node.WaitUntilReady()
		}
		for _, node := range batch {
			node.Cancel()
		}
		for _, node := range batch {
			require.NoError(t, node.Stop())
		}
	}
	testutil.WaitUntil(t, "the key count to return to the baseline", func() bool { return len(f.ReadKeys("")) == baselineKeyCount })
	f.requireEveryTickRan("j", 4)
}

func TestMembership_HonorsStandbyAndStartDelay(t *testing.T) {
	f := newFixture(t)
	start, job := time.Now(), newPeriodicJob("j", 2)
	a := f.startNode("a", job)
	b := f.startConfiguredNode("b", func(config *shardcron.Config) { config.StartDelay = time.Second }, job)
	require.GreaterOrEqual(t, f.WaitForCall("b to run", matchNode("b")).Start.Sub(start), time.Second)
	a.Standby()
	f.waitForShardCounts(shardCounts{a: 0, b: 2})
	a.Resume()
	f.waitForShardCounts(shardCounts{a: 1, b: 1})
	require.Zero(t, f.requireEveryTickRan("j", 2), "repeats")
}

func TestRun_ReturnsWithinDrainTimeout(t *testing.T) {
	const drainTimeout = time.Second
	startAndStopNode := func(f *fixture, handler shardcron.Handler, beforeStop func()) error {
		setTimeout := func(config *shardcron.Config) { config.DrainTimeout = drainTimeout }
		node := f.startConfiguredNode("a", setTimeout, newOneShotJob("j", 1, handler))
		f.WaitForCall("the run", matchAny)
		beforeStop()
		result := make(chan error, 1)
		go func() { result <- node.Stop() }()
		select {
		case err := <-result:
			return err
		case <-time.After(10 * drainTimeout):
			return errors.New("Run did not return")
		}
	}
	t.Run("handler ignores cancellation", func(t *testing.T) {
		f := newFixture(t)
		require.ErrorContains(t, startAndStopNode(f, f.newLatch().blockRun, func() {}), "still running (j/once@")
		require.Len(t, f.ReadKeys("cluster/nodes/"), 1, "the lease must be kept while the handler is running")
	})
	t.Run("handler returns on cancellation", func(t *testing.T) {
		f := newFixture(t)
		err := startAndStopNode(f, func(ctx context.Context, _ shardcron.Run) error {
			<-ctx.Done()
			return context.Cause(ctx)
		}, func() {})
		require.ErrorIs(t, err, shardcron.ErrShutdown)
		for key := range f.ReadKeys("cluster/nodes/") { // remains only on a machine too loaded for drainTimeout
			f.RevokeLease(strings.TrimPrefix(key, "cluster/nodes/"))
		}
		f.startNode("b", newOneShotJob("j", 1, nil))
		require.True(t, f.WaitForCall("the repeat", matchNode("b")).Recovered)
	})
	t.Run("etcd is down", func(t *testing.T) {
		f := newFixture(t)
		require.ErrorContains(t, startAndStopNode(f, nil, f.Etcd.Stop), "could not be handed over through etcd")
	})
}

func TestRun_RejectsNewerFormat(t *testing.T) {
	f := newFixture(t)
	_, err := f.Etcd.Client().Put(t.Context(), testcluster.KeyPrefix+"format", "99")
	require.NoError(t, err)
	require.ErrorContains(t, f.NewNode("a").Run(t.Context()), "newer release")
	require.Len(t, f.ReadKeys(""), 1)
}
