package safety

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func TestStop_HoldsWithoutLeader(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(context.Context, *shardcron.Client) error{
		"pause": func(ctx context.Context, c *shardcron.Client) error {
			_, err := c.Pause(ctx, shardcron.Scope{Job: "j"})
			return err
		},
		"delete": func(ctx context.Context, c *shardcron.Client) error { return c.DeleteJobs(ctx, "j") },
		"unschedule": func(ctx context.Context, c *shardcron.Client) error {
			return c.Unschedule(ctx, "j", "", shardcron.AnyVersion)
		},
		"reschedule": func(ctx context.Context, c *shardcron.Client) error {
			return c.Reschedule(ctx, "j", shardcron.Trigger{Cron: "0 0 29 2 *"}, shardcron.AnyVersion)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.NewWithEtcd(t, shardcron.Config{LeaseTTL: 5 * time.Second})
			leader, owner := startLeaderAndOwner(t, c, nil)
			client := c.NewClient()
			newJob := func(name string) shardcron.Job {
				return shardcron.Job{Name: name, Handler: "h", Cron: every100ms, Shards: 2, Misfire: shardcron.MisfireAll}
			}
			require.NoError(t, client.CreateJobs(t.Context(), newJob("j"), newJob("control")))
			c.WaitForOwners("j", owner)
			leader.Crash()

			require.NoError(t, stop(t.Context(), client))
			returnTime := time.Now()
			testutil.WaitUntil(t, "the new leader to release the hold", func() bool {
				return owner.Status().Leader && len(c.ReadKeys("cluster/feed/holds/")) == 0
			})
			c.WaitForOwners("control", owner)
			require.Empty(t, c.FilterCalls(func(call testutil.Call) bool { return call.Job == "j" && call.Scheduled.After(returnTime) }))
		})
	}
}

func TestPause_FailsUnlessOwnerConfirms(t *testing.T) {
	t.Parallel()
	c := testcluster.NewWithEtcd(t, shardcron.Config{LeaseTTL: time.Minute, DrainTimeout: time.Second})
	_, owner := startLeaderAndOwner(t, c, nil)
	client, ownerID := c.NewClient(), owner.Status().NodeID
	require.NoError(t, client.CreateJobs(t.Context(), shardcron.Job{Name: "j", Handler: "h", Cron: every100ms}))
	c.WaitForOwners("j", owner)
	owner.Proxy.Blackhole(testutil.BothDirections)
	for range 2 { // the second call changes nothing, and must not pass for that
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		_, err := client.Pause(ctx, shardcron.Scope{Job: "j"})
		cancel()
		require.ErrorIs(t, err, shardcron.ErrUnconfirmed)
		require.ErrorContains(t, err, ownerID)
	}
	owner.Proxy.Reconnect()
	_, err := client.Pause(t.Context(), shardcron.Scope{Job: "j"})
	require.NoError(t, err)
}

func TestPause_KeepsEarlierBacklogAndEveryInterval(t *testing.T) {
	t.Parallel()
	c := testcluster.NewWithEtcd(t, shardcron.Config{MaxClockSkew: 200 * time.Millisecond})
	_, owner := startLeaderAndOwner(t, c, nil)
	client, scope := c.NewClient(), shardcron.Scope{Job: "j"}
	require.NoError(t, client.CreateJobs(t.Context(), shardcron.Job{Name: "j", Handler: "h", Cron: every100ms, Misfire: shardcron.MisfireAll}))
	c.WaitForOwners("j", owner)
	require.NoError(t, owner.Stop())
	backlogTick := time.Now().Truncate(100 * time.Millisecond).Add(100 * time.Millisecond)
	time.Sleep(time.Until(backlogTick) + time.Millisecond)

	var firstPauseStart, firstPauseEnd time.Time
	for i := range 40 { // more than a job keeps of pauses that all shards have passed
		_, err := client.Pause(t.Context(), scope)
		require.NoError(t, err)
		if i == 0 {
			firstPauseStart = time.Now()
			time.Sleep(300 * time.Millisecond) // so that it has ticks
			firstPauseEnd = time.Now()
		}
		if i == 1 {
			time.Sleep(300 * time.Millisecond) // a pause is kept for MaxClockSkew after its end in any case
		}
		if i == 39 {
			owner = c.NewNode("second").OfferHandler("h", nil).Start()
			testutil.WaitUntil(t, "the paused shard to be granted", func() bool { return owner.Status().Shards == 1 })
			require.Empty(t, c.ListOwners("j", backlogTick.Add(-time.Millisecond)), "the backlog ran during the pause")
		}
		_, err = client.Resume(t.Context(), scope)
		require.NoError(t, err)
	}
	c.WaitForOwners("j", owner)
	require.Len(t, c.FilterCalls(func(call testutil.Call) bool { return call.Scheduled.Equal(backlogTick) }), 1)
	require.Empty(t, c.FilterCalls(func(call testutil.Call) bool {
		return call.Scheduled.After(firstPauseStart) && call.Scheduled.Before(firstPauseEnd)
	}))
}

func TestDrain_OutlivesLease(t *testing.T) {
	t.Parallel()
	c := testcluster.NewWithEtcd(t, shardcron.Config{LeaseTTL: shortTTL})
	drained := c.JoinNode("drained", nil, shardcron.Job{Name: "j", Cron: every100ms, Shards: 2})
	other := c.JoinNode("other", nil, shardcron.Job{Name: "j", Cron: every100ms, Shards: 2})
	client := c.NewClient()
	c.WaitForOwners("j", drained, other)
	firstID, err := client.Drain(t.Context(), "drained")
	require.NoError(t, err)
	c.WaitForOwners("j", other)
	c.RevokeLease(firstID)
	testutil.WaitUntil(t, "the node to rejoin", func() bool { return drained.Status().Ready && drained.Status().NodeID != firstID })
	require.Contains(t, c.ReadKeys("cluster/drains/"), "cluster/drains/"+drained.Status().NodeID)
	_, err = client.Undrain(t.Context(), "drained")
	require.NoError(t, err)
	c.WaitForOwners("j", drained, other)
}
