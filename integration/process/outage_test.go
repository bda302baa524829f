//go:build unix

package process

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/integration/internal/proccluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func TestEtcdOutage_PastLeaseTTLStopsRuns(t *testing.T) {
	t.Parallel()
	c, etcd := startCluster(t, shortTTL, quickJob, slowJob)
	follower := c.WaitForFollower()
	blocked := follower.BlockNextRun(slowJob.Name)
	c.RecordFault(check.Disrupted, "", "etcd is stopped")
	etcd.Stop()
	leaseExpiry := time.Now().Add(shortTTL)
	waitForShardLost(c, blocked)
	time.Sleep(time.Until(leaseExpiry) + 2*time.Second)
	require.Empty(t, c.FilterCalls(func(call testutil.Call) bool { return call.Scheduled.After(leaseExpiry) }), "calls started without a lease")
	etcd.Restart()
	waitForRepeat(c, blocked)
	c.VerifyInvariants()
}

func TestPartition_CancelsOwnerBeforeSuccessorStarts(t *testing.T) {
	t.Parallel()
	etcd := testutil.StartEtcd(t)
	proxy := testutil.NewProxy(t, etcd.Endpoints()[0])
	c := proccluster.NewCluster(t, etcd.Client(), proccluster.Spec{
		Endpoints: proxy.Endpoints(), LeaseTTL: shortTTL, Jobs: []proccluster.Job{quickJob, slowJob},
	})
	target := c.StartNode()
	c.Spec.Endpoints = etcd.Endpoints()
	c.StartMissingNodes()
	c.WaitForBalance()

	blocked := target.BlockNextRun(slowJob.Name)
	c.RecordFault(check.Disrupted, target.Name, "traffic is blackholed")
	proxy.Blackhole(testutil.BothDirections)
	waitForShardLost(c, blocked)
	waitForRepeat(c, blocked)
	proxy.Reconnect() // delivers the node's buffered requests
	c.VerifyInvariants()
}

func TestFullOutage_CoalescesMissedTicks(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]struct {
		stop func(*proccluster.Node)
		ttl  time.Duration
	}{
		"drained": {(*proccluster.Node).Drain, longTTL},
		"killed":  {func(n *proccluster.Node) { n.Kill() }, shortTTL},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, _ := startCluster(t, outage.ttl, quickJob, slowJob)
			for _, n := range c.ListLiveNodes() {
				outage.stop(n)
			}
			time.Sleep(shortTTL + 2*time.Second)
			c.StartMissingNodes()
			c.VerifyInvariants()
			coalesced := c.FilterCalls(func(call testutil.Call) bool { return call.Job == quickJob.Name && call.Missed >= 2 })
			require.NotEmpty(t, coalesced, "no run coalesced the ticks of the outage")
		})
	}
}

func TestStartBeforeEtcd_WaitsAndLogsWarning(t *testing.T) {
	t.Parallel()
	etcd := testutil.StartEtcd(t)
	etcd.Stop()
	c := proccluster.NewCluster(t, etcd.Client(), proccluster.Spec{
		Endpoints: etcd.Endpoints(), LeaseTTL: longTTL, Jobs: []proccluster.Job{quickJob, slowJob},
	})
	c.StartMissingNodes()
	for _, n := range c.Nodes {
		testutil.WaitUntil(t, n.Name+" to warn", func() bool {
			return slices.ContainsFunc(strings.Split(n.Log.String(), "\n"), func(line string) bool {
				return strings.Contains(line, "level=WARN") && strings.Contains(line, "waiting for etcd")
			})
		})
		require.True(t, n.IsAlive(), "%s has exited", n.Name)
		require.False(t, n.Status().Ready, "%s is ready without etcd", n.Name)
		require.Empty(t, c.Calls())
	}
	etcd.Restart()
	c.WaitForBalance()
	c.VerifyInvariants()
}
