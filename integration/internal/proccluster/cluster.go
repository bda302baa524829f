//go:build unix

package proccluster

import (
	"cmp"
	"slices"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
)

// Cluster holds the nodes of one test, including those that have exited. Use it from the test's own goroutine.
type Cluster struct {
	*testutil.Journal
	// Spec configures the next node to start.
	Spec  Spec
	Nodes []*Node

	t    testing.TB
	etcd *clientv3.Client
}

// NewCluster returns a cluster without nodes. The etcd client is used to read its records.
func NewCluster(t testing.TB, etcd *clientv3.Client, spec Spec) *Cluster {
	return &Cluster{Journal: testutil.NewJournal(t), Spec: spec, t: t, etcd: etcd}
}

// StartMissingNodes starts nodes until three are alive.
func (c *Cluster) StartMissingNodes() {
	c.t.Helper()
	for range 3 - len(c.ListLiveNodes()) {
		c.StartNode()
	}
}

// ListLiveNodes returns the nodes that have not exited.
func (c *Cluster) ListLiveNodes() []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return !n.IsAlive() })
}

// FindNode returns the node with the given name.
func (c *Cluster) FindNode(name string) *Node {
	return c.Nodes[slices.IndexFunc(c.Nodes, func(n *Node) bool { return n.Name == name })]
}

// WaitForLeader waits until exactly one live node is the leader, and returns it.
func (c *Cluster) WaitForLeader() *Node {
	c.t.Helper()
	var leaders []*Node
	testutil.WaitUntil(c.t, "exactly one leader", func() bool {
		leaders = slices.DeleteFunc(c.ListLiveNodes(), func(n *Node) bool { return !n.Status().Leader })
		return len(leaders) == 1
	})
	return leaders[0]
}

// WaitForFollower returns a live node that is not the leader.
func (c *Cluster) WaitForFollower() *Node {
	c.t.Helper()
	leader := c.WaitForLeader()
	return slices.DeleteFunc(c.ListLiveNodes(), func(n *Node) bool { return n == leader })[0]
}

// WaitForBalance waits until every shard has succeeded at a tick scheduled after this call, and each
// job is spread over as many live nodes as possible.
func (c *Cluster) WaitForBalance() {
	c.t.Helper()
	since := time.Now()
	for _, j := range c.Spec.Jobs {
		testutil.WaitUntil(c.t, "every shard of "+j.Name+" to run a new tick, spread over the nodes", func() bool {
			owners, distinctOwners := c.ListOwners(j.Name, since), map[string]bool{}
			for _, owner := range owners {
				if owner == "" || !c.FindNode(owner).IsAlive() {
					return false
				}
				distinctOwners[owner] = true
			}
			return len(owners) > 0 && len(distinctOwners) >= min(len(owners), len(c.ListLiveNodes()))
		})
	}
}

// VerifyInvariants waits for the cluster to recover, drains it, and fails the test on any violation.
func (c *Cluster) VerifyInvariants() {
	c.t.Helper()
	options := testutil.VerifyOptions{Etcd: c.etcd, Namespace: Namespace, Due: time.Now(), LeaseTTL: cmp.Or(c.Spec.LeaseTTL, 10*time.Second)}
	c.WaitForBalance()
	c.Journal.VerifyInvariants(options) // leaked keys are detected only while there is a leader
	for _, n := range c.ListLiveNodes() {
		n.Drain()
	}
	c.Journal.VerifyInvariants(options)
	c.verifyOutcomes()
}

// verifyOutcomes is stricter than package check, because a [Job]'s handler never fails or skips by itself.
func (c *Cluster) verifyOutcomes() {
	c.t.Helper()
	jobs := map[string]Job{}
	for _, j := range c.Spec.Jobs {
		jobs[j.Name] = j
	}
	hasFault := slices.ContainsFunc(c.Observations(), func(o check.Observation) bool {
		return o.Kind == check.Crashed || o.Kind == check.Frozen || o.Kind == check.Disrupted
	})
	for _, call := range c.Calls() {
		switch j := jobs[call.Job]; {
		case call.Cause == job.CauseTask:
		case call.Cause == job.CauseSchedule && (call.Start.Before(call.Scheduled) || !call.Scheduled.Truncate(j.Period).Equal(call.Scheduled)):
			c.t.Errorf("call started early or is not on the schedule: %v", call)
		case j.MisfireAll && call.Missed > 0:
			c.t.Errorf("call coalesced ticks under MisfireAll: %v", call)
		case !hasFault && (call.Recovered || !call.Succeeded()):
			c.t.Errorf("call was recovered or cancelled without a fault: %v", call)
		}
	}
	for _, e := range slices.Concat(c.FilterEvents(job.TicksPassed), c.FilterEvents(job.RunFinished)) {
		if e.Run.Cause == job.CauseTask {
			continue
		}
		j := jobs[e.Run.Job]
		maySkip := j.HasHooks || j.DependsOn != "" && hasFault // a dependent skips the ticks that its upstream job coalesced
		if e.Outcome == job.Failed && c.Spec.PoisonPath == "" || e.Outcome == job.Skipped && !maySkip && c.Spec.PoisonPath == "" ||
			e.Outcome == job.Abandoned && (!j.AtMostOnce || !hasFault || e.Count > 1) {
			c.t.Errorf("%s was counted as %s: %s", e.Run.Key, e.Outcome, e.Reason)
		}
	}
}
