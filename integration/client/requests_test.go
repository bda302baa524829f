package client

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
)

func TestTrigger_IsQueuedWithoutNodeAndWhileBusy(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	handler, release := newBlockingHandler()
	j := newStoredJob("billing", inFarFuture)
	j.Shards = 2
	j.Data = map[string]string{"day": "none", "kind": "bill"}
	f.createJobs(j)
	first := f.triggerJobWithData("billing", map[string]string{"day": "monday"})
	f.startNode("a", handler)
	f.waitForCalls(2)
	second := f.triggerJob("billing", 1)
	detail := f.waitForJob("billing", "running", func(d *shardcron.JobDetail) bool { return d.Running == 2 })
	require.Equal(t, shardcron.StateRunning, detail.State)
	require.Equal(t, 2, detail.Pending)
	running, err := f.client.Running(f.ctx)
	require.NoError(t, err)
	require.Equal(t, "billing/"+first.Tick+"/1", running[1].Key)

	release()
	require.Equal(t, "succeeded succeeded", f.waitForOutcomes(first))
	require.Equal(t, "succeeded", f.waitForOutcomes(second))
	calls := f.Calls()
	require.Len(t, calls, 3)
	require.Equal(t, map[string]string{"day": "monday", "kind": "bill"}, calls[0].Data)
	require.Equal(t, j.Data, calls[2].Data)
	require.Equal(t, shardcron.CauseManual, calls[0].Cause)

	trigger := func(name string, options shardcron.TriggerOptions) error {
		return getError(f.client.Trigger(f.ctx, name, options))
	}
	assertError(t, trigger("typo", shardcron.TriggerOptions{}), shardcron.ErrNotFound, "no job")
	assertError(t, trigger("billing", shardcron.TriggerOptions{Shards: []int{2}}), shardcron.ErrNotFound, "no shard 2")
	oversized := map[string]string{"k": strings.Repeat("x", job.MaxRequestBytes)}
	assertError(t, trigger("billing", shardcron.TriggerOptions{Data: oversized}), shardcron.ErrInvalid, "the limit is")
	for _, id := range []int64{0, first.ID - 1, 1 << 40} {
		assertError(t, getError(f.client.Wait(f.ctx, shardcron.Ticket{Job: "billing", ID: id})), shardcron.ErrNotFound, "no request")
	}
}

func TestQueue_LimitHoldsUnderConcurrentCallers(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.createJobs(newStoredJob("billing", "* * * * *"))
	from := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	backfillTicks := func(tickCount int) error {
		to := from.Add(time.Duration(tickCount-1) * time.Minute)
		return getError(f.client.Backfill(f.ctx, "billing", shardcron.BackfillOptions{From: from, To: to}))
	}
	_, err := f.client.Backfill(f.ctx, "billing", shardcron.BackfillOptions{From: from})
	assertError(t, err, shardcron.ErrQueueFull, "before 2024-01-01T16:40:00Z")
	require.NoError(t, backfillTicks(job.MaxPendingRequests-10))
	assertError(t, backfillTicks(11), shardcron.ErrQueueFull, "990 pending")
	errs := runConcurrently(30, func(int) error { return getError(f.client.Trigger(f.ctx, "billing", shardcron.TriggerOptions{})) })
	require.Equal(t, 10, countSuccesses(errs))
	for _, err := range errs {
		if err != nil {
			assertError(t, err, shardcron.ErrQueueFull, "1000 pending")
		}
	}
	require.Equal(t, job.MaxPendingRequests, f.describeJob("billing").Pending)
	withdrawn, err := f.client.Withdraw(f.ctx, "billing")
	require.NoError(t, err)
	require.Len(t, withdrawn, job.MaxPendingRequests)
}

func TestBackfill_RunsEachTickInOrder(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startNode("a", nil, shardcron.Job{Name: "billing", Cron: "0 0 9 * * ? 2024", TimeZone: "Asia/Shanghai"})
	from := time.Date(2024, 3, 1, 1, 0, 0, 0, time.UTC)
	tickets, err := f.client.Backfill(f.ctx, "billing", shardcron.BackfillOptions{From: from, To: from.AddDate(0, 0, 49)})
	require.NoError(t, err)
	require.Len(t, tickets, 50)
	// WaitAll must also resolve the first tickets, whose replies are deleted by then.
	f.waitForJob("billing", "done", func(d *shardcron.JobDetail) bool {
		return d.Pending == 0 && len(d.Replies) >= 20 && len(d.Replies) < 40
	})
	successCount := 0
	require.NoError(t, f.client.WaitAll(f.ctx, tickets, func(reply shardcron.Reply) {
		if reply.Succeeded() {
			successCount++
		}
	}))
	require.Equal(t, 50, successCount)
	for i, call := range f.Calls() {
		require.Equal(t, "billing/"+from.AddDate(0, 0, i).Format(time.RFC3339)+"/0", call.Key)
		require.Equal(t, shardcron.CauseRerun, call.Cause)
		require.True(t, call.Recovered)
		require.Equal(t, 9, call.Scheduled.Hour())
	}
	_, err = f.client.Backfill(f.ctx, "billing", shardcron.BackfillOptions{From: from.Add(time.Second), To: from.Add(time.Hour)})
	assertError(t, err, shardcron.ErrNotFound, "no past tick")
	_, err = f.client.Backfill(f.ctx, "billing", shardcron.BackfillOptions{})
	assertError(t, err, shardcron.ErrInvalid, "From is required")
}

func TestRerun_RepairsFailedShard(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	at := time.Now().Add(-time.Second).Truncate(time.Millisecond)
	f.startNode("a", func(_ context.Context, run shardcron.Run) error {
		if run.Shard == 1 && run.Cause == shardcron.CauseSchedule {
			return errors.New("the ledger is locked")
		}
		return nil
	}, shardcron.Job{Name: "a/b", Shards: 3, MisfireThreshold: time.Hour, Triggers: []shardcron.Trigger{{Name: "só @once", At: at}}})
	detail := f.waitForJob("a/b", "finalized", func(d *shardcron.JobDetail) bool { return d.Counts.Total() == 3 })
	require.Equal(t, "failing: shard 1", detail.Summary)
	f.requireExplanation("a/b", "1 run of shard 1", "the ledger is locked")
	ticks, err := f.client.RecentTicks(f.ctx, "a/b", 0)
	require.NoError(t, err)
	require.Len(t, ticks, 1)
	require.Equal(t, "succeeded failed succeeded", formatOutcomes(ticks[0].Results))

	tick := ticks[0].Tick
	key := job.FormatKey("a/b", tick, 1)
	for i, options := range []shardcron.RerunOptions{{Tick: key}, {Tick: tick, Shards: []int{1}}, {At: at, Shards: []int{1}}} {
		require.Equal(t, "succeeded", f.waitForOutcomes(f.rerunTick("a/b", options)))
		calls := f.Calls()
		require.Len(t, calls, 4+i)
		require.Equal(t, key, calls[3+i].Key)
		require.True(t, calls[3+i].Recovered)
	}
	f.waitForState("a/b", shardcron.StateFinished)
	rerun := func(options shardcron.RerunOptions) error { return getError(f.client.Rerun(f.ctx, "a/b", options)) }
	assertError(t, rerun(shardcron.RerunOptions{At: at.Add(-time.Second)}), shardcron.ErrNotFound, "no tick at")
	assertError(t, rerun(shardcron.RerunOptions{Tick: "other/" + tick + "/1"}), shardcron.ErrInvalid, "not the key")
	assertError(t, rerun(shardcron.RerunOptions{Tick: "request-1"}), shardcron.ErrNotFound, "has no record of")
	assertError(t, rerun(shardcron.RerunOptions{Tick: tick, Trigger: "noon"}), shardcron.ErrInvalid, "leave out")
	assertError(t, rerun(shardcron.RerunOptions{Tick: tick, At: at.Add(-time.Second)}), shardcron.ErrInvalid, "leave out")

	f.waitForOutcomes(f.triggerJobWithData("a/b", map[string]string{"k": "v"}, 2))
	manual := f.Calls()[6]
	f.waitForOutcomes(f.rerunTick("a/b", shardcron.RerunOptions{Tick: manual.Key}))
	repeat := f.Calls()[7]
	require.Equal(t, manual.Key, repeat.Key)
	require.Equal(t, manual.Data, repeat.Data)
	require.Equal(t, manual.Scheduled.String(), repeat.Scheduled.String())
}

func TestInterruptAndWithdraw_EndOnlySelectedRequests(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	handler, release := newBlockingHandler()
	f.startNode("a", handler, shardcron.Job{Name: "billing", Shards: 3})
	assertError(t, getError(f.client.Interrupt(f.ctx, "billing")), shardcron.ErrNotFound, "no run in flight")
	toInterrupt, toWithdraw, toKeep := f.triggerJob("billing"), f.triggerJob("billing"), f.triggerJob("billing", 0)
	f.waitForCalls(3)
	withdrawn, err := f.client.Withdraw(f.ctx, "billing", toWithdraw.ID)
	require.NoError(t, err)
	require.Len(t, withdrawn, 1)
	assertError(t, getError(f.client.Withdraw(f.ctx, "billing", 1)), shardcron.ErrNotFound, "no pending request 1")

	interrupted, err := f.client.Interrupt(f.ctx, "billing", job.FormatKey("billing", toInterrupt.Tick, 1))
	require.NoError(t, err)
	require.Len(t, interrupted, 1)
	require.Equal(t, 1, interrupted[0].Shard)
	require.True(t, interrupted[0].Stopped)
	interrupted, err = f.client.Interrupt(f.ctx, "billing")
	require.NoError(t, err)
	require.Len(t, interrupted, 2)
	require.Equal(t, "interrupted interrupted interrupted", f.waitForOutcomes(toInterrupt))
	require.Equal(t, "skipped skipped skipped", f.waitForOutcomes(toWithdraw))
	release()
	require.Equal(t, "succeeded", f.waitForOutcomes(toKeep))
}

func TestWait_EndsWhenJobIsDeleted(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startNode("a", nil)
	f.createJobs(shardcron.Job{Name: "billing", Handler: "absent"})
	ticket := f.triggerJob("billing")
	errs := runConcurrently(2, func(i int) error {
		if i == 0 {
			return f.client.DeleteJobs(f.ctx, "billing")
		}
		return getError(f.client.Wait(f.ctx, ticket))
	})
	require.NoError(t, errs[0])
	assertError(t, errs[1], shardcron.ErrNotFound, "was deleted before")
	f.createJobs(newStoredJob("billing", ""))
}

func TestWait_SurvivesEtcdRestart(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.createJobs(newStoredJob("billing", ""))
	blockingHandler, release := newBlockingHandler()
	f.startNode("a", func(ctx context.Context, run shardcron.Run) error {
		if run.Data == nil {
			return nil
		}
		return blockingHandler(ctx, run)
	})
	fast, slow := f.triggerJob("billing"), f.triggerJobWithData("billing", map[string]string{"slow": ""})
	var actual []int64
	require.NoError(t, f.client.WaitAll(f.ctx, []shardcron.Ticket{fast, slow}, func(reply shardcron.Reply) {
		actual = append(actual, reply.Ticket.ID)
		if len(actual) == 1 {
			f.Etcd.Restart()
			release()
		}
	}))
	require.Equal(t, []int64{fast.ID, slow.ID}, actual)
}

func TestInterrupt_DoesNotCancelAfterHook(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	handler, _ := newBlockingHandler()
	hook, releaseHook := newBlockingHandler()
	after := func(ctx context.Context, run shardcron.Run, _ []shardcron.Result) error { return hook(ctx, run) }
	f.startNode("a", handler, shardcron.Job{Name: "billing", Shards: 2, After: after})
	ticket := f.triggerJob("billing")
	f.waitForCalls(2)
	interrupted, err := f.client.Interrupt(f.ctx, "billing")
	require.NoError(t, err)
	require.Len(t, interrupted, 2)
	f.WaitForCall("the after hook", func(call testutil.Call) bool { return call.Shard == shardcron.AfterHook })
	releaseHook()
	require.Equal(t, "interrupted interrupted", f.waitForOutcomes(ticket))
}

func TestDependent_RunsAfterParentAndCanBeRerun(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startNode("a", nil, shardcron.Job{Name: "billing"})
	f.createJobs(shardcron.Job{Name: "report", Handler: handlerName, DependsOn: "billing"})
	f.waitForJob("billing", "a dependency", func(d *shardcron.JobDetail) bool { return len(d.Dependents) == 1 })
	f.triggerJob("billing")
	key := f.waitForCalls(2)[1].Key
	f.waitForState("report", shardcron.StateOnRequest)
	f.requireExplanation("report", `after each tick of "billing"`)
	require.Equal(t, "succeeded", f.waitForOutcomes(f.rerunTick("report", shardcron.RerunOptions{Tick: key})))
	require.Equal(t, key, f.Calls()[2].Key)
}
