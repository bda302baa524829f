package sharding_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding"
)

func TestAllocator_MinimizesMovesOfOneShardJobs(t *testing.T) {
	f := newFixture(t, newJobs(100, 1)...)
	f.joinAndConverge("a", "b")
	f.requireAllocation(0, 50, 50)
	f.joinAndConverge("c")
	f.requireAllocation(33, 33, 33, 34)
	f.expireNode("c", nil)
	f.runUntilConverged()
	f.requireAllocation(33, 50, 50)
}

func TestAllocator_BalancesEachJobAndTotal(t *testing.T) {
	f := newFixture(t, newJobs(100, 10)...)
	f.joinAndConverge("a", "b")
	f.joinAndConverge("c")
	f.requireAllocation(333, 333, 333, 334)
	require.Equal(t, []int{3, 3, 4}, f.countShards("job-7"))
}

func TestAllocator_BalancesAfterRandomMembershipChanges(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		all := newJobs(1+random.IntN(30), 1)
		for i := range all {
			all[i].Shards += random.IntN(12)
		}
		f := newFixture(t, all...)
		var live []string
		for step := range 8 {
			if len(live) > 1 && random.IntN(3) == 0 {
				f.expireNode(live[0], nil)
				live = live[1:]
			} else {
				live = append(live, fmt.Sprint("n", step))
				f.addNodes(f.manifest, live[len(live)-1])
			}
			f.runUntilConverged()
			for _, names := range slices.Concat([][]string{nil}, slices.Collect(slices.Chunk(f.jobNames, 1))) {
				counts := f.countShards(names...)
				require.Len(t, counts, len(live))
				require.LessOrEqual(t, counts[len(counts)-1]-counts[0], 1, "seed %d, step %d, jobs %v: %v", seed, step, names, counts)
			}
		}
	}
}

func TestAllocator_MovesOnlyUnownedShardsWithoutRebalance(t *testing.T) {
	f := newFixture(t, newJobs(1, 6)...)
	f.joinAndConverge("a", "b")
	f.options.Rebalance = false
	f.joinAndConverge("c")
	f.requireAllocation(0, 0, 3, 3)
	f.expireNode("a", nil)
	f.runUntilConverged()
	f.requireAllocation(3, 3, 3)
}

func TestAllocator_FollowsWeights(t *testing.T) {
	for _, all := range [][]job.Job{newJobs(1, 60), newJobs(60, 1), newJobs(12, 5)} {
		f := newFixture(t, all...)
		f.addNodes(f.manifest, "a", "b", "c")
		f.Nodes["b"].Weight, f.Nodes["c"].Weight = 2, 3
		f.runUntilConverged()
		f.requireAllocation(0, 10, 20, 30)
	}
}

func TestAllocator_UsesOnlyEligibleNodes(t *testing.T) {
	f := newFixture(t, job.Job{Name: "j", Shards: 2, Selector: map[string]string{"zone": "east"}})
	f.addNodes(f.manifest, "east", "west", "standby", "drained")
	f.addNodes(f.newManifest(), "old")
	for id, node := range f.Nodes {
		if id != "west" {
			node.Labels = map[string]string{"zone": "east"}
		}
	}
	f.Nodes["standby"].State, f.Nodes["drained"].Drained = state.NodeStandby, true
	f.runUntilConverged()
	require.Equal(t, "east=0,1", f.formatOwners("j"))
}

func TestStrategies_MatchElasticJob(t *testing.T) {
	const plain, reversed = "0,1,6 / 2,3,7 / 4,5", "4,5 / 2,3,7 / 0,1,6"
	for _, test := range []struct {
		name, strategy string
		shards         int
		expected       string
	}{
		{"any", job.AvgAllocation, 10, "0,1,2,9 / 3,4,5 / 6,7,8"},
		{"any", job.AvgAllocation, 2, "0 / 1 / "},
		{"0", job.AvgAllocation, 8, plain},
		{"0", job.Odevity, 8, reversed},
		{"0", job.RoundRobin, 8, plain},
		{"billing", job.Odevity, 8, plain},
		{"billing", job.RoundRobin, 8, "4,5 / 0,1,6 / 2,3,7"},
		{"订单同步", job.Odevity, 8, reversed},
		{"订单同步", job.RoundRobin, 8, "2,3,7 / 4,5 / 0,1,6"},
		{"job😀", job.Odevity, 8, reversed},
		{"job😀", job.RoundRobin, 8, "4,5 / 0,1,6 / 2,3,7"},
		{"polygenelubricants", job.RoundRobin, 8, "2,3,7 / 4,5 / 0,1,6"}, // the lowest hash
	} {
		f := newFixture(t, job.Job{Name: test.name, Shards: test.shards, Strategy: test.strategy})
		f.joinAndConverge("1")
		f.joinAndConverge("2", "3")
		shardsByOwner := map[string][]string{}
		for _, slot := range f.getPlan(test.name).Slots {
			shardsByOwner[slot.Owner] = append(shardsByOwner[slot.Owner], fmt.Sprint(slot.Shard))
		}
		actual := strings.Join(shardsByOwner["3"], ",") + " / " + strings.Join(shardsByOwner["2"], ",") + " / " + strings.Join(shardsByOwner["1"], ",")
		require.Equal(t, test.expected, actual, "%s under %s", test.name, test.strategy)
	}
}

func TestStrategies_FallBackOnInvalidCustomResult(t *testing.T) {
	for name, test := range map[string]struct {
		strategy sharding.Strategy
		owners   string
		problem  string
	}{
		"good":    {func(sharding.Placement) []string { return []string{"a", "a"} }, "a=0,1", ""},
		"missing": {nil, "a=1 b=0", "not known to the leader"},
		"panics":  {func(sharding.Placement) []string { panic("oops") }, "a=1 b=0", "panicked (oops)"},
		"short":   {func(sharding.Placement) []string { return []string{"a"} }, "a=1 b=0", "placed 1 shards of 2"},
		"strange": {func(sharding.Placement) []string { return []string{"a", "z"} }, "a=1 b=0", `"z", which is not a candidate`},
	} {
		f := newFixture(t, job.Job{Name: "j", Shards: 2, Strategy: name})
		f.options.Strategies = map[string]sharding.Strategy{name: test.strategy}
		f.joinAndConverge("a", "b")
		problem := f.getPlan("j").Problem
		require.Equal(t, test.owners, f.formatOwners("j"), name)
		require.Contains(t, problem, test.problem, name)
		require.Equal(t, test.problem == "", problem == "", name)
	}
}

func TestAllocator_RebalancesHooks(t *testing.T) {
	all := newJobs(90, 3)
	for i := range all {
		all[i].Before = func(context.Context, job.Run) error { return nil }
	}
	f := newFixture(t, all...)
	f.joinAndConverge("a")
	f.joinAndConverge("b", "c")
	require.GreaterOrEqual(t, f.countShards()[0], 90+15, "slots of the least loaded node, of 270 shards and 90 hooks")
}
