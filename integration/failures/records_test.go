package failures

import (
	"bytes"
	"fmt"
	"math/bits"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

func TestListFailures_KeepsAlternateFailuresThroughReshard(t *testing.T) {
	f := newFixture(t, shardcron.Job{Shards: 4}, func(run shardcron.Run) bool { return run.Shard == 1 && getTickIndex(run)%2 == 0 })
	ticks := f.runTicks(28)
	expected := f.listFailures(false)
	require.EqualValues(t, 14, expected.Unresolved)
	require.Len(t, expected.Failures, 14)
	for i, actual := range expected.Failures {
		require.Equal(t, shardcron.Failure{
			Job: jobName, Trigger: "t", Cause: job.CauseSchedule, Tick: job.FormatTickName("t", ticks[2*i].UnixMilli()), Shards: []int{1},
			From: ticks[2*i], To: ticks[2*i], Outcome: job.Failed, Reason: errLocked.Error(), Count: 1, Unresolved: true,
		}, actual)
	}
	require.Equal(t, status.Incomplete, f.waitForUnresolved(14).State)
	f.requireExplanation("14 unresolved runs", errLocked.Error(), "`shardcron rerun settle --failed`", "`shardcron ack settle`")
	f.requireCheckup(false, "1 job with 14 unresolved runs: settle")

	f.reshard(6)
	require.Equal(t, expected, f.listFailures(false))
	_, err := f.client.RerunFailures(t.Context(), jobName, shardcron.RerunFailuresOptions{})
	require.ErrorIs(t, err, shardcron.ErrResharded)
	f.requireExplanation("`shardcron rerun settle --failed --present-shards`")
	f.isFixed.Store(true)
	require.EqualValues(t, 14, f.rerunFailures(shardcron.RerunFailuresOptions{PresentShards: true}).Queued)
	require.Equal(t, status.Finished, f.waitForUnresolved(0).State)
	require.Len(t, f.listReruns(), 14)
	require.True(t, f.verifyTicks(ticks).Complete)
	f.requireCheckup(true, "none is overdue")
}

func TestListFailures_PagesWithoutLossOrRepeat(t *testing.T) {
	f := newFixture(t, shardcron.Job{Shards: 3}, func(run shardcron.Run) bool { return (getTickIndex(run)+run.Shard)%2 == 0 })
	f.runTicks(10)
	f.node.DeclareJobs(f.Handler, shardcron.Job{Name: "audit"})
	testutil.WaitUntil(t, "the second job", func() bool {
		_, err := f.client.Trigger(t.Context(), "audit", shardcron.TriggerOptions{})
		return err == nil
	})
	f.triggerAndWait(shardcron.TriggerOptions{})
	f.waitForJob("the job to be idle", func(d *shardcron.JobDetail) bool { return d.Pending == 0 })
	require.NoError(t, f.node.Stop())
	expected, err := f.client.ListFailures(t.Context(), shardcron.ListFailuresOptions{})
	require.NoError(t, err)
	require.Greater(t, expected.Unresolved, int64(15))
	for _, limit := range []int{1, 3, len(expected.Failures)} {
		var actual []shardcron.Failure
		for options := (shardcron.ListFailuresOptions{Limit: limit}); ; {
			page, err := f.client.ListFailures(t.Context(), options)
			require.NoError(t, err)
			require.Equal(t, expected.Unresolved, page.Unresolved)
			require.LessOrEqual(t, len(page.Failures), limit)
			if actual, options.Cursor = append(actual, page.Failures...), page.Next; page.Next == "" {
				break
			}
		}
		require.Equal(t, expected.Failures, actual, "limit %d", limit)
	}
}

func TestManualRun_ResolvesOnlyItself(t *testing.T) {
	f := newFixture(t, shardcron.Job{}, func(run shardcron.Run) bool { return run.Data["draft"] != "yes" })
	f.runTicks(1)
	require.True(t, f.triggerAndWait(shardcron.TriggerOptions{Data: map[string]string{"draft": "yes"}}).Succeeded())
	detail := f.waitForUnresolved(1)
	require.Equal(t, status.Failing, detail.State)
	require.Zero(t, detail.LastSuccess)

	reply := f.triggerAndWait(shardcron.TriggerOptions{Data: map[string]string{"draft": "no"}})
	f.waitForUnresolved(2)
	f.isFixed.Store(true)
	require.EqualValues(t, 1, f.rerunFailures(shardcron.RerunFailuresOptions{Tick: reply.Ticket.Tick}).Queued)
	f.waitForUnresolved(1)
	calls := f.Calls()
	require.Len(t, calls, 4)
	require.Equal(t, calls[2].Key, calls[3].Key)
	require.Equal(t, map[string]string{"draft": "no"}, calls[3].Data)
	require.Equal(t, job.CauseSchedule, f.listFailures(false).Failures[0].Cause)
}

func TestResolveOnSuccess_ResolvesEarlierFailuresOfSameShard(t *testing.T) {
	f := newFixture(t, shardcron.Job{Shards: 2, ResolveOnSuccess: true}, func(run shardcron.Run) bool {
		return run.Cause == job.CauseSchedule && (run.Shard == 1 || getTickIndex(run) < 3)
	})
	f.runTicks(4)
	require.True(t, f.triggerAndWait(shardcron.TriggerOptions{}).Succeeded())
	page := f.listFailures(false)
	require.EqualValues(t, 4, page.Unresolved)
	require.Len(t, page.Failures, 1)
	require.Equal(t, []int{1}, page.Failures[0].Shards)
	superseded := slices.DeleteFunc(f.listFailures(true).Failures, func(failure shardcron.Failure) bool { return failure.Resolution != job.Superseded })
	require.Len(t, superseded, 1)
	require.EqualValues(t, 3, superseded[0].Count)
}

func TestAcknowledgeFailures_ResolvesWithoutSuccess(t *testing.T) {
	f := newFixture(t, shardcron.Job{Shards: 2}, alwaysFail)
	ticks := f.runTicks(3)
	for _, c := range []struct {
		options       shardcron.AcknowledgeOptions
		expectedCount int64
	}{
		{shardcron.AcknowledgeOptions{From: ticks[1], Shards: []int{0}, Note: "settled by hand"}, 2},
		{shardcron.AcknowledgeOptions{}, 4},
		{shardcron.AcknowledgeOptions{}, 0},
	} {
		actualCount, err := f.client.AcknowledgeFailures(t.Context(), jobName, c.options)
		require.NoError(t, err)
		require.Equal(t, c.expectedCount, actualCount)
	}
	require.Equal(t, status.Finished, f.waitForUnresolved(0).State)
	require.NotContains(t, f.requireExplanation(), "fault")
	require.Contains(t, fmt.Sprint(f.listFailures(true).Failures), "settled by hand")
	require.Zero(t, f.verifyTicks(ticks).Succeeded)
}

func TestDeleteJobs_LeavesNothingToRecreatedJob(t *testing.T) {
	f := newFixture(t, shardcron.Job{Handler: "work", Shards: 2}, alwaysFail)
	require.NoError(t, f.client.CreateJobs(t.Context(), f.definition))
	ticks := f.runTicks(2)
	f.triggerAndWait(shardcron.TriggerOptions{})
	f.waitForUnresolved(6)
	require.NoError(t, f.client.DeleteJobs(t.Context(), jobName))
	testutil.WaitUntil(t, "the job to be removed", func() bool {
		exists, err := f.client.Exists(t.Context(), jobName)
		require.NoError(t, err)
		return !exists
	})
	f.definition.Triggers = []shardcron.Trigger{{Name: "t", Every: time.Hour, Start: ticks[0].Add(-time.Hour)}}
	require.NoError(t, f.client.CreateJobs(t.Context(), f.definition))
	f.waitForShards()
	detail := f.waitForUnresolved(0)
	require.Zero(t, detail.Counts)
	require.Empty(t, detail.Replies)
	require.Empty(t, f.listFailures(true).Failures)
	require.Zero(t, f.verifyTicks(ticks).Succeeded)
}

func TestRestore_KeepsFailures(t *testing.T) {
	f := newFixture(t, shardcron.Job{Shards: 2}, func(run shardcron.Run) bool { return run.Shard == 1 })
	ticks := f.runTicks(3)
	expected := f.listFailures(true)
	var dump bytes.Buffer
	_, err := f.client.Dump(t.Context(), &dump)
	require.NoError(t, err)
	require.NoError(t, f.node.Stop())

	f.Config.Namespace = "restored"
	f.client = f.NewClient()
	_, err = f.client.Restore(t.Context(), &dump)
	require.NoError(t, err)
	require.Equal(t, expected, f.listFailures(true))
	f.isFixed.Store(true)
	f.startNode()
	require.EqualValues(t, 3, f.rerunFailures(shardcron.RerunFailuresOptions{}).Queued)
	f.waitForUnresolved(0)
	require.Equal(t, formatKeys(ticks, 1), f.listReruns())
	require.True(t, f.verifyTicks(ticks).Complete)
}

func TestListFailures_KeepsExactCountOfMergedRange(t *testing.T) {
	const tickCount, interval = state.MaxLedgerRanges + 20, 10 * time.Millisecond
	// Each tick fails on another set of shards, so that no two share a range.
	getFailingMask := func(tick time.Time) uint { return uint(tick.UnixMilli()/interval.Milliseconds()%1023 + 1) }
	f := newFixture(t, shardcron.Job{Shards: 10}, func(run shardcron.Run) bool { return getFailingMask(run.Scheduled)>>run.Shard&1 == 1 })
	var expectedCount int64
	for _, tick := range f.scheduleTicksEvery(interval, tickCount) {
		expectedCount += int64(bits.OnesCount(getFailingMask(tick)))
	}
	f.waitForJob("the ticks to be finalized", func(d *shardcron.JobDetail) bool {
		time.Sleep(tickInterval) // each call folds the whole outbox
		return d.Counts.Total() == 10*tickCount
	})
	var merged shardcron.Failure
	testutil.WaitUntil(t, "a merged range", func() bool {
		merged = f.listFailures(false).Failures[0]
		return merged.Merged
	})
	require.Equal(t, expectedCount, f.listFailures(false).Unresolved)
	f.requireExplanation(fmt.Sprint(expectedCount, " unresolved runs"), "`shardcron backfill settle --incomplete --from ")
	_, err := f.client.RerunFailures(t.Context(), jobName, shardcron.RerunFailuresOptions{})
	require.ErrorIs(t, err, shardcron.ErrInvalid)
	require.ErrorContains(t, err, "which runs they were is not known")
	_, err = f.client.AcknowledgeFailures(t.Context(), jobName, shardcron.AcknowledgeOptions{To: merged.From})
	require.ErrorContains(t, err, "acknowledge that range whole")
	actualCount, err := f.client.AcknowledgeFailures(t.Context(), jobName, shardcron.AcknowledgeOptions{})
	require.NoError(t, err)
	require.Equal(t, expectedCount, actualCount)
	f.waitForUnresolved(0)
}

func TestClient_RejectsBadSelections(t *testing.T) {
	f := newFixture(t, shardcron.Job{Shards: 2, Cron: "0 0 1 1 *"}, neverFail)
	now, ctx := time.Now(), t.Context()
	for _, c := range []struct {
		jobName, expectedText string
		filter                shardcron.RunFilter
		expected              error
	}{
		{jobName, "is before From", shardcron.RunFilter{From: now, To: now.Add(-time.Hour)}, shardcron.ErrInvalid},
		{"missing", `"missing"`, shardcron.RunFilter{From: now}, shardcron.ErrNotFound},
		{jobName, "shard 7", shardcron.RunFilter{From: now, Shards: []int{7}}, shardcron.ErrNotFound},
		{jobName, `"hourly"`, shardcron.RunFilter{From: now, Trigger: "hourly"}, shardcron.ErrNotFound},
	} {
		_, listErr := f.client.ListFailures(ctx, shardcron.ListFailuresOptions{Job: c.jobName, RunFilter: c.filter})
		_, rerunErr := f.client.RerunFailures(ctx, c.jobName, shardcron.RerunFailuresOptions{RunFilter: c.filter})
		_, acknowledgeErr := f.client.AcknowledgeFailures(ctx, c.jobName, shardcron.AcknowledgeOptions{RunFilter: c.filter})
		_, verifyErr := f.client.VerifyTicks(ctx, c.jobName, shardcron.VerifyOptions{
			Trigger: c.filter.Trigger, From: c.filter.From, To: c.filter.To, Shards: c.filter.Shards,
		})
		for _, actual := range []error{listErr, rerunErr, acknowledgeErr, verifyErr} {
			require.ErrorIs(t, actual, c.expected)
			require.ErrorContains(t, actual, c.expectedText)
		}
	}
	_, err := f.client.ListFailures(ctx, shardcron.ListFailuresOptions{Cursor: "page 2"})
	require.ErrorContains(t, err, "is not the Next of an earlier page")
	_, err = f.client.VerifyTicks(ctx, jobName, shardcron.VerifyOptions{From: time.Date(2020, 2, 1, 0, 0, 0, 0, time.UTC), To: time.Date(2020, 3, 1, 0, 0, 0, 0, time.UTC)})
	require.ErrorContains(t, err, "has no tick from")
}
