package safety

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

// startLongRun starts a manual run that lasts until it is cancelled or finish is closed, and waits for its takeover delay to be stored.
func startLongRun(t *testing.T, c *testcluster.Cluster, delay time.Duration, finish <-chan struct{}) (owner *testcluster.Node, ticket shardcron.Ticket) {
	t.Helper()
	_, owner = startLeaderAndOwner(t, c, func(ctx context.Context, _ shardcron.Run) error {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-finish:
			return nil
		}
	})
	client := c.NewClient()
	require.NoError(t, client.CreateJobs(t.Context(), shardcron.Job{Name: "j", Handler: "h", TakeoverDelay: delay}))
	ticket, err := client.Trigger(t.Context(), "j", shardcron.TriggerOptions{})
	require.NoError(t, err)
	testutil.WaitUntil(t, "the claim", func() bool { return strings.Contains(fmt.Sprint(c.ReadKeys("cluster/feed/reports/")), "takeover_ms") })
	// The node relies on the claim once it has the response, which comes before that of any later write.
	_, err = client.Pause(t.Context(), shardcron.Scope{Job: "j"})
	require.NoError(t, err)
	return owner, ticket
}

func TestTakeoverDelay_RunOutlastsEtcdOutage(t *testing.T) {
	t.Parallel()
	c, finish := testcluster.NewWithEtcd(t, shardcron.Config{LeaseTTL: 5 * time.Second}), make(chan struct{})
	owner, ticket := startLongRun(t, c, 10*time.Minute, finish)
	c.Etcd.Stop()
	testutil.WaitUntil(t, "the lease to be in doubt", func() bool { return owner.Status().LeaseLeft == 0 })
	time.Sleep(2 * time.Second) // two rounds of the watchdog
	c.Etcd.Restart()
	testutil.WaitUntil(t, "the lease to be renewed", func() bool { return owner.Status().Ready })
	close(finish)
	require.True(t, testcluster.WaitForReply(t, c.NewClient(), ticket).Succeeded())
	require.Len(t, c.Calls(), 1)
}

func TestTakeoverDelay_SuccessorWaitsForPartitionedRun(t *testing.T) {
	t.Parallel()
	c := testcluster.NewWithEtcd(t, shardcron.Config{LeaseTTL: shortTTL, MaxClockSkew: 100 * time.Millisecond, DrainTimeout: time.Second})
	owner, ticket := startLongRun(t, c, 5*time.Second, nil)
	c.NewNode("successor").OfferHandler("h", nil).Start().WaitUntilReady()
	testutil.WaitUntil(t, "the shard to have one owner", func() bool { return owner.Status().Running == 1 })
	partitionTime := time.Now()
	owner.Proxy.Blackhole(testutil.BothDirections)
	require.True(t, testcluster.WaitForReply(t, c.NewClient(), ticket).Succeeded())
	calls := c.Calls()
	require.Len(t, calls, 2)
	require.True(t, calls[1].Recovered)
	require.False(t, calls[0].End.IsZero(), "the successor started while the first run was active")
	require.True(t, calls[0].End.Before(calls[1].Start))
	require.Greater(t, calls[0].End.Sub(partitionTime), shortTTL, "the run was cancelled with its lease")
}

func TestMaxRecoveries_IgnoresLeaseLossOfLivingProcess(t *testing.T) {
	t.Parallel()
	c := testcluster.NewWithEtcd(t, shardcron.Config{LeaseTTL: shortTTL})
	const lossCount = 4
	var callCount atomic.Int64
	node := c.JoinNode("a", func(ctx context.Context, _ shardcron.Run) error {
		if callCount.Add(1) <= lossCount {
			<-ctx.Done()
		}
		return ctx.Err()
	}, shardcron.Job{Name: "j", MaxRecoveries: 1, TakeoverDelay: shardcron.NoTakeoverDelay})
	client := c.NewClient()
	ticket, err := client.Trigger(t.Context(), "j", shardcron.TriggerOptions{})
	require.NoError(t, err)
	for i := range int64(lossCount) {
		testutil.WaitUntil(t, "the next start", func() bool { return callCount.Load() > i })
		c.RevokeLease(node.Status().NodeID)
	}
	require.True(t, testcluster.WaitForReply(t, client, ticket).Succeeded())
}
