package failures

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

func TestRerunFailures_RepeatsFailedBeforeHook(t *testing.T) {
	var isHookFixed atomic.Bool
	f := newFixture(t, shardcron.Job{Shards: 16, Before: func(_ context.Context, run shardcron.Run) error {
		if getTickIndex(run) == 0 && !isHookFixed.Load() {
			return errLocked
		}
		return nil
	}}, neverFail)
	ticks := f.runTicks(3)
	require.Equal(t, status.Incomplete, f.waitForUnresolved(16).State)
	f.requireExplanation("16 unresolved runs", "the before hook failed: "+errLocked.Error())

	f.rerunFailures(shardcron.RerunFailuresOptions{})
	testutil.WaitUntil(t, "the failed rerun to end", func() bool { return !f.listFailures(false).Failures[0].RerunQueued })
	f.waitForUnresolved(16)
	require.Equal(t, formatKeys(ticks[:1], job.BeforeHook), f.listReruns())

	isHookFixed.Store(true)
	require.EqualValues(t, 16, f.rerunFailures(shardcron.RerunFailuresOptions{}).Queued)
	require.Equal(t, status.Finished, f.waitForUnresolved(0).State)
	require.Len(t, f.listReruns(), 2+16)
	require.True(t, f.verifyTicks(ticks).Complete)
}

func TestRerunFailures_GivesAfterHookTrueResults(t *testing.T) {
	var isHookFixed atomic.Bool
	results := make(chan []job.Result, 10)
	f := newFixture(t, shardcron.Job{Shards: 3, After: func(_ context.Context, _ shardcron.Run, shards []job.Result) error {
		if !isHookFixed.Load() {
			return errLocked
		}
		results <- shards
		return nil
	}}, func(run shardcron.Run) bool { return run.Shard == 2 })
	ticks := f.runTicks(1)
	f.waitForUnresolved(2)
	f.requireExplanation("the after hook and shard 2")
	isHookFixed.Store(true)
	require.EqualValues(t, 1, f.rerunFailures(shardcron.RerunFailuresOptions{Shards: []int{job.AfterHook}}).Queued)
	f.waitForUnresolved(1)
	require.Equal(t, formatKeys(ticks, job.AfterHook), f.listReruns())
	require.Equal(t, []job.Result{
		{Shard: 0, Outcome: job.Succeeded}, {Shard: 1, Outcome: job.Succeeded}, {Shard: 2, Outcome: job.Failed, Reason: errLocked.Error()},
	}, <-results)
}

func TestRerun_StaysResolvedAfterRepliesExpire(t *testing.T) {
	f := newFixture(t, shardcron.Job{}, alwaysFail)
	ticks := f.runTicks(1)
	f.isFixed.Store(true)
	_, err := f.client.Rerun(t.Context(), jobName, shardcron.RerunOptions{At: ticks[0]})
	require.NoError(t, err)
	for range 45 { // a job retains at most 40 replies
		_, err = f.client.Trigger(t.Context(), jobName, shardcron.TriggerOptions{})
		require.NoError(t, err)
	}
	f.waitForJob("the rerun's reply to expire", func(d *shardcron.JobDetail) bool {
		return d.Pending == 0 && d.Replies[0].Ticket.Cause == job.CauseManual
	})
	require.NotContains(t, f.requireExplanation(), "rerun")
	require.True(t, f.verifyTicks(ticks).Complete)
}

func TestWithdraw_ChangesNoOutcome(t *testing.T) {
	f := newFixture(t, shardcron.Job{Shards: 2}, func(run shardcron.Run) bool { return run.Shard == 1 })
	ticks := f.runTicks(2)
	expected := f.verifyTicks(ticks)
	require.NoError(t, f.node.Stop())
	_, err := f.client.Rerun(t.Context(), jobName, shardcron.RerunOptions{At: ticks[0]})
	require.NoError(t, err)
	require.EqualValues(t, 1, f.rerunFailures(shardcron.RerunFailuresOptions{From: ticks[1]}).Queued)
	_, err = f.client.Withdraw(t.Context(), jobName)
	require.NoError(t, err)
	f.startNode()
	require.Equal(t, status.Failing, f.waitForUnresolved(2).State)
	require.Empty(t, f.listReruns())
	require.Equal(t, expected, f.verifyTicks(ticks))
}

func TestRerunFailures_RunsNothingTwiceWithNoNodeUp(t *testing.T) {
	f := newFixture(t, shardcron.Job{Shards: 3}, func(run shardcron.Run) bool { return run.Shard > 0 })
	ticks := f.runTicks(10)
	require.NoError(t, f.node.Stop())
	var queuedCount atomic.Int64
	var callers sync.WaitGroup
	for range 6 {
		callers.Go(func() {
			summary, err := f.client.RerunFailures(t.Context(), jobName, shardcron.RerunFailuresOptions{})
			assert.NoError(t, err)
			queuedCount.Add(summary.Queued)
		})
	}
	callers.Wait()
	require.EqualValues(t, 20, queuedCount.Load())
	require.Equal(t, shardcron.RerunSummary{AlreadyQueued: 20}, f.rerunFailures(shardcron.RerunFailuresOptions{}))
	f.requireExplanation("Wait for 20 queued reruns")
	f.isFixed.Store(true)
	f.startNode()
	f.waitForUnresolved(0)
	require.Equal(t, formatKeys(ticks, 1, 2), f.listReruns())
}

func TestRerunFailures_RunsNothingTwiceWhileRerunsAreActive(t *testing.T) {
	f := newFixture(t, shardcron.Job{Shards: 3}, alwaysFail)
	ticks := f.runTicks(20)
	f.isFixed.Store(true)
	var queuedCount int64
	f.waitForJob("the reruns to end", func(d *shardcron.JobDetail) bool {
		queuedCount += f.rerunFailures(shardcron.RerunFailuresOptions{}).Queued
		return d.Unresolved == 0 && d.Pending == 0
	})
	require.EqualValues(t, 60, queuedCount)
	require.Equal(t, formatKeys(ticks, 0, 1, 2), f.listReruns())
}

func TestRerunFailures_IncludesSkippedTicksOnRequest(t *testing.T) {
	f := newFixture(t, shardcron.Job{Shards: 2}, neverFail)
	_, err := f.client.Pause(t.Context(), shardcron.Scope{Job: jobName})
	require.NoError(t, err)
	ticks := f.scheduleTicks(5)
	time.Sleep(time.Until(ticks[4].Add(tickInterval)))
	_, err = f.client.Resume(t.Context(), shardcron.Scope{Job: jobName})
	require.NoError(t, err)
	f.waitForJob("the ticks to be skipped", func(d *shardcron.JobDetail) bool { return d.Counts.Skipped == 10 })
	require.Equal(t, status.Finished, f.waitForUnresolved(0).State)
	require.Empty(t, f.listFailures(false).Failures)
	skipped := f.listFailures(true).Failures
	require.Len(t, skipped, 1)
	require.Equal(t, []any{job.Skipped, int64(10), ticks[0], ticks[4]}, []any{skipped[0].Outcome, skipped[0].Count, skipped[0].From, skipped[0].To})
	require.Equal(t, skipped, f.verifyTicks(ticks).Incomplete)

	require.Zero(t, f.rerunFailures(shardcron.RerunFailuresOptions{}))
	require.EqualValues(t, 10, f.rerunFailures(shardcron.RerunFailuresOptions{Skipped: true}).Queued)
	require.Zero(t, f.rerunFailures(shardcron.RerunFailuresOptions{Skipped: true}).Queued)
	testutil.WaitUntil(t, "the ticks to be complete", func() bool { return f.verifyTicks(ticks).Complete })
	require.Equal(t, formatKeys(ticks, 0, 1), f.listReruns())
	require.Empty(t, f.listFailures(true).Failures)
}

func TestBackfill_OnlyIncompleteOmitsSuccesses(t *testing.T) {
	f := newFixture(t, shardcron.Job{Shards: 3}, func(run shardcron.Run) bool { return run.Shard == 2 && getTickIndex(run) >= 3 })
	ticks := f.runTicks(5)
	f.isFixed.Store(true)
	for _, expectedCount := range []int{2, 0} {
		tickets, err := f.client.Backfill(t.Context(), jobName, shardcron.BackfillOptions{From: ticks[0], OnlyIncomplete: true})
		require.NoError(t, err)
		require.Len(t, tickets, expectedCount)
		f.waitForUnresolved(0)
	}
	require.Equal(t, formatKeys(ticks[3:], 2), f.listReruns())
}

func TestRerun_AcceptsTickOfEqualShardLayout(t *testing.T) {
	f := newFixture(t, shardcron.Job{Shards: 4}, func(run shardcron.Run) bool { return run.Shard == 3 || run.Shard == 11 })
	earlier := f.runTicks(2)
	f.reshard(12)
	later := f.runTicks(1)
	f.reshard(4)
	f.isFixed.Store(true)
	_, err := f.client.Rerun(t.Context(), jobName, shardcron.RerunOptions{Tick: formatKeys(earlier[:1], 3)[0]})
	require.NoError(t, err)
	require.EqualValues(t, 1, f.rerunFailures(shardcron.RerunFailuresOptions{From: earlier[1], To: earlier[1]}).Queued)
	f.waitForUnresolved(2)
	require.Equal(t, formatKeys(earlier, 3), f.listReruns())
	_, err = f.client.Rerun(t.Context(), jobName, shardcron.RerunOptions{At: later[0]})
	require.ErrorIs(t, err, shardcron.ErrResharded)
	f.requireExplanation("`shardcron ack settle --shard 11`", "--present-shards")
}

func TestVerifyTicks_SpansScheduleChangeAndReshard(t *testing.T) {
	f := newFixture(t, shardcron.Job{Shards: 2}, func(run shardcron.Run) bool { return run.Shard == 4 && getTickIndex(run) == 1 })
	ticks := f.runTicks(3)
	f.reshard(5)
	ticks = append(ticks, f.runTicks(4)...)
	actual := f.verifyTicks(ticks)
	require.Equal(t, []int64{7, 26, 25}, []int64{actual.Ticks, actual.Runs, actual.Succeeded})
	require.False(t, actual.Complete)
	require.Equal(t, f.listFailures(false).Failures, actual.Incomplete)
	require.True(t, f.verifyTicks(ticks[:4]).Complete)
}

func TestVerifyTicks_ReportsTicksBeforeCreationAsUnknown(t *testing.T) {
	f := newFixture(t, shardcron.Job{Cron: "0 0 * * *", Shards: 2}, neverFail)
	day := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	ticks := []time.Time{day, day.AddDate(0, 0, 2)}
	actual := f.verifyTicks(ticks)
	require.Equal(t, []int64{3, 6, 0}, []int64{actual.Ticks, actual.Runs, actual.Succeeded})
	require.Equal(t, job.Unknown, actual.Incomplete[0].Outcome)
	_, err := f.client.Backfill(t.Context(), jobName, shardcron.BackfillOptions{From: ticks[0], To: ticks[1], OnlyIncomplete: true})
	require.NoError(t, err)
	f.waitForUnresolved(0)
	require.True(t, f.verifyTicks(ticks).Complete)
}
