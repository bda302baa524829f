//go:build unix

package chaos

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/integration/internal/proccluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
)

// applyMemberFault makes m unavailable, and returns a function that restores it.
func applyMemberFault(t *testing.T, m *proccluster.Member, faultName string) (revertFault func()) {
	t.Helper()
	switch faultName {
	case "killed":
		m.Kill()
		return func() { m.Start(t) }
	case "frozen":
		m.Freeze()
		return m.Unfreeze
	default:
		m.Isolate()
		return m.Reconnect
	}
}

func startBusyCluster(t *testing.T, ttl time.Duration) (*proccluster.Cluster, *proccluster.Etcd) {
	t.Helper()
	etcd := proccluster.StartEtcd(t)
	c := proccluster.NewCluster(t, etcd.Client, proccluster.Spec{Endpoints: etcd.Endpoints(), LeaseTTL: ttl, Jobs: []proccluster.Job{
		{Name: "busy", Shards: 3, Period: time.Second, RunDuration: 1100 * time.Millisecond}, // always in a handler
		{Name: "once", Shards: 3, Period: time.Second, MisfireAll: true, AtMostOnce: true},   // needs etcd for each start
	}})
	c.StartMissingNodes()
	c.WaitForBalance()
	return c, etcd
}

func waitForMember(t *testing.T, etcd *proccluster.Etcd, isLeader bool) *proccluster.Member {
	t.Helper()
	index := -1
	testutil.WaitUntil(t, "a member in the role", func() bool {
		index = slices.IndexFunc(etcd.Members, func(m *proccluster.Member) bool { return etcd.IsLeader(m) == isLeader })
		return index >= 0
	})
	return etcd.Members[index]
}

// A resumed etcd leader that has not yet seen the new term considers its leases expired and may revoke
// them, although its successor has been renewing them. The checker treats that as LeaseRevoked.
func TestEtcdLeaderFreeze_PastLeaseTTLRecovers(t *testing.T) {
	t.Parallel()
	c, etcd := startBusyCluster(t, 5*time.Second)
	target := waitForMember(t, etcd, true)
	c.RecordFault(check.Disrupted, "", target.Name+" is frozen")
	target.Freeze()
	time.Sleep(c.Spec.LeaseTTL + time.Second)
	c.RecordFault(check.LeaseRevoked, "", target.Name+" is resumed")
	target.Unfreeze()
	etcd.WaitForHealthy()
	c.VerifyInvariants()
}

func TestEtcdFollowerFreeze_NodesStopUsingIt(t *testing.T) {
	t.Parallel()
	c, etcd := startBusyCluster(t, 0)
	target := waitForMember(t, etcd, false)
	endFault := c.RecordFault(check.Annotation, "", target.Name+" is frozen")
	frozenAt := time.Now()
	target.Freeze()
	time.Sleep(15 * time.Second) // longer than gRPC's keepalive takes to close the connection
	c.WaitForBalance()
	var maxDelay time.Duration
	for _, call := range c.FilterCalls(func(call testutil.Call) bool { return call.Job == "once" && call.Start.After(frozenAt) }) {
		maxDelay = max(maxDelay, call.Start.Sub(call.Scheduled))
	}
	t.Logf("the latest AtMostOnce start was %v late", maxDelay)
	for _, n := range c.Nodes {
		require.Contains(t, n.Log.String(), "member="+etcd.Endpoints()[slices.Index(etcd.Members, target)], "log of %s", n.Name)
	}
	target.Unfreeze()
	endFault()
	etcd.WaitForHealthy()
	c.VerifyInvariants()
}

func TestEtcdMemberLoss_CancelsNoHandler(t *testing.T) {
	t.Parallel()
	const defaultTTL = 10 * time.Second
	for _, faultName := range []string{"killed", "frozen", "isolated"} {
		for role, isLeader := range map[string]bool{"leader": true, "follower": false} {
			t.Run(fmt.Sprint(role, " ", faultName), func(t *testing.T) {
				t.Parallel()
				c, etcd := startBusyCluster(t, 0)
				target := waitForMember(t, etcd, isLeader)

				// An Annotation exempts nothing, so VerifyInvariants allows no run to be cancelled or repeated.
				endFault := c.RecordFault(check.Annotation, "", target.Name+" is "+faultName)
				revertFault := applyMemberFault(t, target, faultName)
				time.Sleep(defaultTTL)
				c.WaitForBalance()
				requireTriggersSucceed(t, c)
				if isLeader && faultName == "frozen" {
					// If resumed, it could revoke every lease; see TestEtcdLeaderFreeze_PastLeaseTTLRecovers.
					revertFault = applyMemberFault(t, target, "killed")
				}
				revertFault()
				endFault()
				etcd.WaitForHealthy()
				c.VerifyInvariants()
				require.Empty(t, c.FilterEvents(job.LeaseDoubted))
			})
		}
	}
}

// requireTriggersSucceed uses a client whose endpoints include the unavailable member.
func requireTriggersSucceed(t *testing.T, c *proccluster.Cluster) {
	t.Helper()
	client, err := shardcron.NewClient(shardcron.Config{Etcd: testutil.Dial(t, c.Spec.Endpoints...), Namespace: proccluster.Namespace})
	require.NoError(t, err)
	for range 4 {
		ticket, err := client.Trigger(t.Context(), "once", shardcron.TriggerOptions{})
		require.NoError(t, err)
		reply, err := client.Wait(t.Context(), ticket)
		require.NoError(t, err)
		require.True(t, reply.Succeeded(), "reply: %+v", reply)
	}
}
