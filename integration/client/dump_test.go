package client

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func (f *fixture) dumpNamespace() string {
	f.t.Helper()
	var dump strings.Builder
	require.NoError(f.t, getError(f.client.Dump(f.ctx, &dump)))
	return dump.String()
}

func (f *fixture) restoreDump(dump string) error {
	return getError(f.client.Restore(f.ctx, strings.NewReader(dump)))
}

func TestRestore_LosesNoTickAndMarksEachRepeat(t *testing.T) {
	t.Parallel()
	source := newFixture(t)
	for range 200 { // so that its revisions are far ahead of the target's
		require.NoError(t, getError(source.Etcd.Client().Put(source.ctx, "/other", "")))
	}
	atLeastOnce, atMostOnce := newFastJob("at-least-once", 2), newFastJob("at-most-once", 1)
	atLeastOnce.Misfire = shardcron.MisfireAll
	atMostOnce.Misfire = shardcron.MisfireAll
	atMostOnce.Delivery = shardcron.AtMostOnce
	node := source.startNode("a", nil, atLeastOnce, atMostOnce)
	source.waitForOutcomes(source.triggerJob(atLeastOnce.Name))
	source.waitForCalls(9)
	dump := source.dumpNamespace()
	source.waitForCalls(len(source.Calls()) + 9) // the source keeps running after the dump
	require.NoError(t, node.Stop())

	target := newFixture(t)
	require.NoError(t, target.restoreDump(dump))
	catchUpTime := time.Now().Add(500 * time.Millisecond)
	target.startNode("b", nil, atLeastOnce, atMostOnce)
	require.Equal(t, "succeeded succeeded", target.waitForOutcomes(target.triggerJob(atLeastOnce.Name)))
	for _, name := range []string{atLeastOnce.Name, atMostOnce.Name} {
		target.waitForJob(name, "caught up", func(d *shardcron.JobDetail) bool { return d.LastSuccess.After(catchUpTime) })
	}

	callsByKey, repeatCount := map[string]testutil.Call{}, 0
	var ticks []int64
	for _, call := range slices.Concat(source.Calls(), target.Calls()) {
		if previous, isRepeat := callsByKey[call.Key]; isRepeat {
			repeatCount++
			require.Equal(t, atLeastOnce.Name, call.Job, "%v repeats %v", call, previous)
			require.True(t, call.Recovered, "%v repeats %v", call, previous)
			require.Greater(t, call.Fence, previous.Fence, "%v repeats %v", call, previous)
		} else if call.Job == atLeastOnce.Name && call.Shard == 0 && call.Cause == shardcron.CauseSchedule {
			ticks = append(ticks, call.Scheduled.UnixMilli())
		}
		callsByKey[call.Key] = call
	}
	require.Positive(t, repeatCount)
	require.Len(t, ticks, int(slices.Max(ticks)-slices.Min(ticks))/100+1)
}

func TestRestore_KeepsSettingsCheckpointsAndRequests(t *testing.T) {
	t.Parallel()
	const checkpoint = "row \xff7"
	source := newFixture(t)
	j := newStoredJob("billing", inFarFuture)
	j.Shards = 2
	source.createJobs(j, newStoredJob("paused", everySecond))
	source.pauseScope(shardcron.Scope{Job: "paused"})
	blockingHandler, release := newBlockingHandler()
	source.startNode("a", func(ctx context.Context, run shardcron.Run) error {
		if run.Shard == 0 {
			return nil
		}
		if err := run.SaveCheckpoint(ctx, []byte(checkpoint)); err != nil {
			return err
		}
		return blockingHandler(ctx, run)
	})
	first, second := source.triggerJob("billing"), source.triggerJob("billing", 1)
	testutil.WaitUntil(t, "the checkpoint", func() bool { return len(source.ReadKeys("checkpoints/")) == 1 })
	source.waitForJob("billing", "half done", func(d *shardcron.JobDetail) bool { return d.ShardStates[0].Counts.Succeeded == 1 })
	dump := source.dumpNamespace()
	release()
	assertError(t, source.restoreDump(dump), shardcron.ErrExists, "not empty")

	target := newFixture(t)
	invalidCron := strings.Replace(dump, inFarFuture, "soon", 1)
	for _, invalid := range []string{"", "{}", dump[:len(dump)/2], dump + dump, invalidCron, `{"shardcron_dump":99}`} {
		assertError(t, target.restoreDump(invalid), shardcron.ErrInvalid, "dump")
	}
	require.Empty(t, target.ReadKeys(""))
	summary, err := target.client.Restore(target.ctx, strings.NewReader("\uFEFF"+strings.ReplaceAll(dump, "\n", "\r\n")))
	require.NoError(t, err)
	require.Equal(t, []int{2, 2, 1}, []int{summary.Jobs, summary.Requests, summary.Checkpoints})
	assertError(t, target.restoreDump(dump), shardcron.ErrExists, "not empty")
	require.Equal(t, shardcron.StatePaused, target.describeJob("paused").State)

	target.startNode("b", func(ctx context.Context, run shardcron.Run) error {
		actual, err := run.Checkpoint(ctx)
		assert.Equal(t, checkpoint, string(actual))
		return err
	})
	target.waitForJob("billing", "done", func(d *shardcron.JobDetail) bool { return len(d.Replies) == 2 })
	calls := target.Calls()
	require.Len(t, calls, 2)
	for i, ticket := range []shardcron.Ticket{first, second} {
		require.Equal(t, "billing/"+ticket.Tick+"/1", calls[i].Key)
		require.True(t, calls[i].Recovered)
	}
}

func TestRestore_RepeatsNoRequestUnderAtMostOnce(t *testing.T) {
	t.Parallel()
	source := newFixture(t)
	handler, release := newBlockingHandler()
	j := shardcron.Job{Name: "pay", Delivery: shardcron.AtMostOnce}
	source.startNode("a", handler, j)
	source.triggerJob("pay")
	source.triggerJob("pay")
	source.waitForCalls(1)
	dump := source.dumpNamespace()
	release()
	source.waitForCalls(2)

	target := newFixture(t)
	require.NoError(t, target.restoreDump(dump))
	target.startNode("b", nil, j)
	detail := target.waitForJob("pay", "done", func(d *shardcron.JobDetail) bool { return len(d.Replies) == 2 })
	require.EqualValues(t, 2, detail.Counts.Skipped)
	require.Empty(t, target.Calls())
}

func TestRestore_ResumesAfterFailure(t *testing.T) {
	t.Parallel()
	source := newFixture(t)
	source.createJobs(newStoredJob("billing", "* * * * *"))
	now := time.Now()
	tickets, err := source.client.Backfill(source.ctx, "billing", shardcron.BackfillOptions{From: now.Add(-30 * time.Minute), To: now})
	require.NoError(t, err)
	dump := source.dumpNamespace()

	target := newFixture(t)
	etcd := testutil.Dial(t, target.Etcd.Endpoints()...)
	etcd.KV = &failingKV{KV: etcd.KV, remainingTxnCount: 10}
	failingClient, err := shardcron.NewClient(shardcron.Config{Etcd: etcd, Namespace: testcluster.Namespace})
	require.NoError(t, err)
	_, err = failingClient.Restore(target.ctx, strings.NewReader(dump))
	assertError(t, err, shardcron.ErrUnavailable, "restore the same dump again")
	requireFindings(t, target.runDoctor().Findings, "has not finished")

	require.NoError(t, target.restoreDump(dump))
	requests := target.describeJob("billing").Requests
	require.Len(t, requests, len(tickets))
	require.True(t, slices.IsSortedFunc(requests, func(a, b shardcron.Ticket) int { return a.Scheduled.Compare(b.Scheduled) }))
}

// failingKV fails every transaction after the first remainingTxnCount.
type failingKV struct {
	clientv3.KV
	remainingTxnCount int
}

func (kv *failingKV) Txn(ctx context.Context) clientv3.Txn {
	kv.remainingTxnCount--
	if kv.remainingTxnCount < 0 {
		cancelledCtx, cancel := context.WithCancel(ctx)
		cancel()
		ctx = cancelledCtx
	}
	return kv.KV.Txn(ctx)
}
