//go:build unix

package upgrade

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/integration/internal/proccluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
)

const (
	nodeCount = 3
	// With shardsPerNode shards, a killed node leaves one to each survivor.
	shardsPerNode = nodeCount - 1
	shardCount    = nodeCount * shardsPerNode

	atLeastOnceJob = "at-least-once"
	atMostOnceJob  = "at-most-once"
)

// listJobs returns jobs with at least one shard for each node. Under MisfireAll every tick needs its own run.
func listJobs() []proccluster.Job {
	const runDuration = 20 * time.Millisecond
	return []proccluster.Job{
		{Name: atLeastOnceJob, Shards: shardCount, Period: time.Second, RunDuration: runDuration, MisfireAll: true},
		{Name: atMostOnceJob, Shards: shardCount, Period: time.Second, RunDuration: runDuration, MisfireAll: true, AtMostOnce: true},
		{Name: "hooks", Shards: nodeCount, Period: time.Second, RunDuration: runDuration, MisfireAll: true, HasHooks: true},
		{Name: "dependent", Shards: nodeCount, DependsOn: "hooks", RunDuration: runDuration},
	}
}

// mixedCluster is a cluster whose nodes may run different versions.
type mixedCluster struct {
	*proccluster.Cluster
	t        *testing.T
	etcd     *testutil.EtcdServer
	versions map[string]version // by node name
}

func newCluster(t *testing.T, jobs []proccluster.Job) *mixedCluster {
	t.Helper()
	c := &mixedCluster{t: t, etcd: testutil.StartEtcd(t), versions: map[string]version{}}
	spec := proccluster.Spec{Endpoints: c.etcd.Endpoints(), LeaseTTL: 4 * time.Second, Jobs: jobs}
	c.Cluster = proccluster.NewCluster(t, c.etcd.Client(), spec)
	return c
}

func (c *mixedCluster) startNode(v version) *proccluster.Node {
	c.t.Helper()
	c.Spec.Binary = v.binary
	node := c.StartNode()
	c.versions[node.Name] = v
	return node
}

// startMissingNodes starts nodes of version v until nodeCount are alive, and waits until each runs shards of every job.
func (c *mixedCluster) startMissingNodes(v version) {
	c.t.Helper()
	for range nodeCount - len(c.ListLiveNodes()) {
		c.startNode(v)
	}
	c.WaitForBalance()
}

func (c *mixedCluster) replaceNode(old *proccluster.Node, v version) {
	c.t.Helper()
	old.Drain()
	c.startMissingNodes(v)
}

func (c *mixedCluster) listNodes(v version) []*proccluster.Node {
	return slices.DeleteFunc(c.ListLiveNodes(), func(n *proccluster.Node) bool { return c.versions[n.Name] != v })
}

// blockRuns blocks a run of each of target's shards of a job, and returns their calls.
func (c *mixedCluster) blockRuns(target *proccluster.Node, jobName string) (calls []testutil.Call) {
	c.t.Helper()
	target.BlockNewRuns(jobName)
	testutil.WaitUntil(c.t, target.Name+" to block in its shards of "+jobName, func() bool {
		calls = c.FilterCalls(func(call testutil.Call) bool { return call.Job == jobName && target.IsBlocked(call) })
		return len(calls) >= shardsPerNode
	})
	return calls
}

// killDuringRuns sends SIGKILL to target during AtLeastOnce and AtMostOnce runs. It requires that the former are
// repeated as Recovered, by nodes of each version in successors, and that the latter are reported as Abandoned.
func (c *mixedCluster) killDuringRuns(target *proccluster.Node, successors ...version) {
	c.t.Helper()
	atLeastOnceCalls, atMostOnceCalls := c.blockRuns(target, atLeastOnceJob), c.blockRuns(target, atMostOnceJob)
	target.Kill()

	var actual []version
	for _, original := range atLeastOnceCalls {
		repeat := c.WaitForCall("a repeat of "+original.String(), func(call testutil.Call) bool {
			return call.Key == original.Key && call.Start.After(original.Start)
		})
		require.True(c.t, repeat.Recovered, "%s did not mark %v as a repeat of %v", c.versions[repeat.Process].name, repeat, original)
		actual = append(actual, c.versions[repeat.Process])
	}
	require.Subset(c.t, actual, successors, "versions that took over from %s", target.Name)
	for _, original := range atMostOnceCalls {
		testutil.WaitUntil(c.t, original.String()+" to be abandoned", func() bool {
			return slices.ContainsFunc(c.FilterEvents(job.TicksPassed), func(e job.Event) bool {
				return e.Run.Key == original.Key && e.Outcome == job.Abandoned
			})
		})
	}
}

// requireParticipation requires that version v ran a shard of every job and, as leader, moved one.
func (c *mixedCluster) requireParticipation(v version) {
	c.t.Helper()
	for _, j := range c.Spec.Jobs {
		require.NotEmpty(c.t, c.FilterCalls(func(call testutil.Call) bool {
			return call.Job == j.Name && call.Shard >= 0 && call.Succeeded() && c.versions[call.Process] == v
		}), "%s ran no shard of job %s", v.name, j.Name)
		require.True(c.t, slices.ContainsFunc(c.Observations(), func(o check.Observation) bool {
			return o.Event != nil && o.Event.Kind == job.ShardMoved && o.Event.Run.Job == j.Name && c.versions[o.Process] == v
		}), "no leader of %s moved a shard of job %s", v.name, j.Name)
	}
}
