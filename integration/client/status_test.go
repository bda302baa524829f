package client

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func TestStatus_DueJobWithoutNodeIsOverdue(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.createJobs(newStoredJob("unplanned", everySecond), newStoredJob("later", inFarFuture))
	require.Equal(t, "no node has it", f.describeJob("later").Summary)
	f.waitForState("unplanned", shardcron.StateOverdue)
	f.requireExplanation("unplanned", "fault: A run was due", "no node is up")

	oldNode := f.startNode("old", nil, shardcron.Job{Name: "dropped", Cron: everySecond})
	f.waitForState("dropped", shardcron.StateOK)
	require.NoError(t, oldNode.Stop())
	f.startNode("new", nil)
	require.Contains(t, f.waitForState("dropped", shardcron.StateOverdue).Summary, "no node has it")
	f.requireExplanation("dropped", "no live node declares it")
	f.waitForState("unplanned", shardcron.StateOK)
	checkup := f.runDoctor()
	require.False(t, checkup.Healthy)
	requireFindings(t, checkup.Findings, "fault: 1 job without a node: dropped.")

	assertError(t, f.client.CreateJobs(f.ctx, newStoredJob("dropped", inFarFuture)), shardcron.ErrDeclared, "delete it first")
	require.NoError(t, f.client.DeleteJobs(f.ctx, "dropped"))
	testutil.WaitUntil(t, "a healthy namespace", func() bool { return f.runDoctor().Healthy })
}

func TestStatus_NamesShardThatBlocksCutover(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	handler, release := newBlockingHandler()
	f.startNode("a", handler, shardcron.Job{Name: "billing", Shards: 3})
	f.triggerJob("billing", 2)
	f.waitForCalls(1)
	require.NoError(t, f.client.Override(f.ctx, "billing", shardcron.Override{Shards: new(4)}, shardcron.AnyVersion))
	f.waitForJob("billing", "waiting for shard 2", func(d *shardcron.JobDetail) bool { return d.Summary == "cutover waiting for shard 2" })
	f.requireExplanation("billing", "waits for shard 2", "interrupt")
	ticket := f.triggerJob("billing")
	release()
	require.Equal(t, "succeeded succeeded succeeded succeeded", f.waitForOutcomes(ticket))
}

func TestStatus_RunOfDeadNodeIsNotRunning(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	handler, _ := newBlockingHandler()
	f.Config.LeaseTTL, f.Config.DrainTimeout = 3*time.Second, time.Millisecond
	node := f.startNode("a", handler, newFastJob("billing", 1))
	f.waitForState("billing", shardcron.StateRunning)
	node.Proxy.Disconnect()
	detail := f.waitForJob("billing", "orphaned", func(d *shardcron.JobDetail) bool {
		return d.ShardStates[0].NodeGone && d.State == shardcron.StateOverdue
	})
	require.Zero(t, detail.Running)
	require.True(t, detail.ShardStates[0].Flight.Waiting)
	running, err := f.client.Running(f.ctx)
	require.NoError(t, err)
	require.Empty(t, running)
}

func TestStatus_NamesCorruptRecordAndListsOtherJobs(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.createJobs(newStoredJob("good", inFarFuture))
	f.putKey("cluster/feed/plans/bad", "{")
	jobs := f.listJobs()
	require.Equal(t, shardcron.StateDamaged, jobs[0].State)
	require.Equal(t, shardcron.StateNoNode, jobs[1].State)
	f.requireExplanation("bad", testcluster.KeyPrefix+"cluster/feed/plans/bad", "etcdctl")
	requireFindings(t, f.runDoctor().Findings, "fault: 1 damaged record")
	ticks, err := f.client.RecentTicks(f.ctx, "bad", 5)
	require.NoError(t, err)
	require.Empty(t, ticks)
	assertError(t, getError(f.client.Trigger(f.ctx, "bad", shardcron.TriggerOptions{})), shardcron.ErrConflict, "damaged")
	assertError(t, getError(f.client.Dump(f.ctx, t.Output())), shardcron.ErrConflict, "damaged")
}

func TestDoctor_ReportsEtcdSpaceAndAlarms(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	etcd, sharedClient := f.Etcd.Client(), f.startNode("a", nil).Client()
	require.NoError(t, sharedClient.Close()) // which leaves the scheduler's connection open
	space, err := sharedClient.Space(f.ctx)
	require.NoError(t, err)
	require.Positive(t, space.Size)
	require.Greater(t, space.Quota, space.Size)
	require.NoError(t, getError(etcd.Compact(f.ctx, space.Revision)))
	checkup, err := sharedClient.Doctor(f.ctx)
	require.NoError(t, err)
	require.True(t, checkup.Healthy)
	requireFindings(t, checkup.Findings, "has no alarm", "has been compacted", "of its quota")

	members, err := etcd.MemberList(f.ctx)
	require.NoError(t, err)
	alarm := &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, MemberID: members.Members[0].ID, Alarm: pb.AlarmType_NOSPACE}
	maintenance := pb.NewMaintenanceClient(etcd.ActiveConnection())
	require.NoError(t, getError(maintenance.Alarm(f.ctx, alarm)))
	checkup = f.runDoctor()
	require.False(t, checkup.Healthy)
	require.Contains(t, checkup.Findings[0].Text, "NOSPACE")
	alarm.Action = pb.AlarmRequest_DEACTIVATE
	require.NoError(t, getError(maintenance.Alarm(f.ctx, alarm)))
}

func TestClient_ReportsUnavailableEtcd(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.listJobs()
	f.Etcd.Stop()
	newClient, err := shardcron.NewClient(f.Config)
	require.NoError(t, err)
	defer newClient.Close()
	clients := []*shardcron.Client{f.client, newClient}
	for _, err := range runConcurrently(2, func(i int) error { return getError(clients[i].Jobs(f.ctx)) }) {
		assertError(t, err, shardcron.ErrUnavailable, "etcd at "+f.Etcd.Endpoints()[0])
	}
	require.NoError(t, f.ctx.Err(), "the calls must time out before the caller's context")
	f.Etcd.Restart()
	testutil.WaitUntil(t, "the client to connect", func() bool { return getError(newClient.Jobs(f.ctx)) == nil })
	require.NoError(t, newClient.Close())
	assertError(t, getError(newClient.Jobs(f.ctx)), shardcron.ErrUnavailable, "closed")
}

func TestWait_EndsWhenSharedSchedulerStops(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	node := f.startNode("a", func(_ context.Context, run shardcron.Run) error {
		if run.Data["yield"] == "true" {
			return shardcron.ErrYield
		}
		return nil
	}, shardcron.Job{Name: "billing"})
	tickets := []shardcron.Ticket{f.triggerJob("billing"), f.triggerJobWithData("billing", map[string]string{"yield": "true"})}
	err := node.Client().WaitAll(f.ctx, tickets, func(shardcron.Reply) { _ = node.Stop() })
	assertError(t, err, shardcron.ErrUnavailable, "closed")
}
