//go:build unix

package process

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/proccluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
)

var nodeFinders = map[string]func(*proccluster.Cluster) *proccluster.Node{
	"leader":   (*proccluster.Cluster).WaitForLeader,
	"follower": (*proccluster.Cluster).WaitForFollower,
}

func TestKill_RepeatsUnfinishedRun(t *testing.T) {
	t.Parallel()
	for role, findTarget := range nodeFinders {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			c, _ := startCluster(t, shortTTL, quickJob, slowJob)
			target := findTarget(c)
			unfinished := target.BlockNextRun(slowJob.Name)
			target.Kill()
			waitForRepeat(c, unfinished)
			c.VerifyInvariants()
		})
	}
}

func TestFreeze_PastLeaseTTLFencesOldOwner(t *testing.T) {
	t.Parallel()
	for role, findTarget := range nodeFinders {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			c, _ := startCluster(t, shortTTL, quickJob, slowJob)
			target := findTarget(c)
			oldID := target.Status().ID
			blocked := target.BlockNextRun(slowJob.Name)
			freezeTime := target.Freeze()
			repeat := waitForRepeat(c, blocked)
			target.Unfreeze()

			waitForShardLost(c, blocked)
			testutil.WaitUntil(t, "the node to rejoin under a new id", func() bool {
				status := target.Status()
				return status.Ready && status.ID != oldID
			})
			c.VerifyInvariants()

			earlierCalls := c.FilterCalls(func(call testutil.Call) bool { return call.Process == target.Name && call.Start.Before(freezeTime) })
			require.Greater(t, repeat.Fence, blocked.Fence)
			require.Empty(t, c.FilterCalls(func(call testutil.Call) bool {
				return call.Process == target.Name && call.Scheduled.After(freezeTime) &&
					slices.ContainsFunc(earlierCalls, func(old testutil.Call) bool {
						return old.Job == call.Job && old.Shard == call.Shard && old.Fence >= call.Fence
					})
			}), "calls started with the old fence")
		})
	}
}

func TestKill_OneSecondAfterRunRepeatsNothing(t *testing.T) {
	t.Parallel()
	c, _ := startCluster(t, shortTTL, proccluster.Job{Name: "rare", Shards: 1, Period: 4 * time.Second, RunDuration: time.Millisecond})
	calls := c.Calls()
	last := calls[len(calls)-1]
	time.Sleep(time.Second)
	c.FindNode(last.Process).Kill()
	c.VerifyInvariants()

	repeats := c.FilterCalls(func(call testutil.Call) bool {
		return call.Start.After(last.Start) && !call.Scheduled.After(last.Scheduled)
	})
	require.Empty(t, repeats, "repeats after %v", last)
}

func TestKill_OwnerAndSuccessorLosesNoTick(t *testing.T) {
	t.Parallel()
	single := proccluster.Job{Name: "single", Shards: 1, Period: time.Second, RunDuration: time.Millisecond, MisfireAll: true}
	c, _ := startCluster(t, shortTTL, single, quickJob)
	for _, n := range c.ListLiveNodes() {
		n.BlockNewRuns(single.Name)
	}
	for range 2 {
		blocked := c.WaitForCall("an owner in the middle of a run", func(call testutil.Call) bool {
			return c.FindNode(call.Process).IsBlocked(call)
		})
		if liveNodes := c.ListLiveNodes(); len(liveNodes) == 2 {
			for _, n := range liveNodes {
				n.BlockNewRuns("")
			}
		}
		c.FindNode(blocked.Process).Kill()
	}
	c.VerifyInvariants()
}

func TestKill_TicksRunWithoutLeader(t *testing.T) {
	t.Parallel()
	c, _ := startCluster(t, 2*shortTTL, quickJob, slowJob)
	killTime := c.WaitForLeader().Kill()
	c.WaitForLeader()
	electionTime := time.Now()
	for _, n := range c.ListLiveNodes() {
		require.NotEmpty(t, c.FilterCalls(func(call testutil.Call) bool {
			return call.Process == n.Name && call.Scheduled.After(killTime) && call.Start.Before(electionTime.Add(-time.Second))
		}), "calls on %s between the leader's crash at %v and the election at %v", n.Name, killTime, electionTime)
	}
	c.VerifyInvariants()
}

func TestPoisonTick_FailsAfterThreeRecoveredStarts(t *testing.T) {
	t.Parallel()
	etcd := testutil.StartEtcd(t)
	c := proccluster.NewCluster(t, etcd.Client(), proccluster.Spec{
		Endpoints: etcd.Endpoints(), LeaseTTL: shortTTL, PoisonPath: filepath.Join(t.TempDir(), "poison"),
		Jobs: []proccluster.Job{{Name: "poison", Shards: 1, Period: time.Second, MisfireAll: true}},
	})
	client, err := shardcron.NewClient(shardcron.Config{Etcd: etcd.Client(), Namespace: proccluster.Namespace})
	require.NoError(t, err)
	testutil.WaitUntil(t, "the shard to be quarantined", func() bool {
		c.StartMissingNodes()
		detail, err := client.Describe(t.Context(), "poison")
		return err == nil && detail.State == shardcron.StateQuarantined
	})
	_, err = client.Resume(t.Context(), shardcron.Scope{Job: "poison"})
	require.NoError(t, err)
	testutil.WaitUntil(t, "a tick after the poison tick to succeed", func() bool {
		return slices.ContainsFunc(c.Calls(), testutil.Call.Succeeded)
	})
	poisonCall := c.Calls()[0]
	c.VerifyInvariants()

	require.True(t, hasTicksPassedEvent(c, poisonCall.Scheduled, job.Failed), "no event reports %v as failed", poisonCall)
	require.Len(t, c.FilterCalls(func(call testutil.Call) bool { return call.Key == poisonCall.Key && call.Recovered }), 3)
}

func TestAtMostOnce_NeverStartsTwice(t *testing.T) {
	t.Parallel()
	atMostOnceJob := proccluster.Job{
		Name: "at-most-once", Shards: 6, Period: time.Second, RunDuration: time.Millisecond, MisfireAll: true, AtMostOnce: true,
	}
	c, _ := startCluster(t, shortTTL, atMostOnceJob)

	follower := c.WaitForFollower()
	unfinished := follower.BlockNextRun(atMostOnceJob.Name)
	follower.Kill()
	testutil.WaitUntil(t, "the unfinished run to be reported as abandoned", func() bool {
		return hasTicksPassedEvent(c, unfinished.Scheduled, job.Abandoned)
	})
	c.StartMissingNodes()
	c.WaitForBalance()

	leader := c.WaitForLeader()
	proccluster.SleepUntilPhase(3 * time.Millisecond)
	leader.Kill()
	c.VerifyInvariants()
}
