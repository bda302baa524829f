package state_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

const trigger = job.DefaultTrigger

func TestGetOutcome_CoversEachTick(t *testing.T) {
	var shardState state.ShardState
	finalize := func(position, missed int64, outcome job.Outcome) {
		shardState.InFlight = state.InFlightTick{Trigger: trigger, Position: position, MissedCount: missed}
		shardState.FinalizeTick(state.LastRun{Outcome: outcome, Reason: "reason", Scheduled: position})
	}
	finalize(10, 0, job.Succeeded)
	finalize(40, 2, job.Failed)
	shardState.AdvanceCursor(trigger, 60, 2, job.Skipped, "paused")
	var actual []job.Outcome
	for tick := int64(10); tick <= 70; tick += 10 {
		outcome, _ := shardState.GetProgress(trigger).GetOutcome(tick)
		actual = append(actual, outcome)
	}
	require.Equal(t, []job.Outcome{job.Succeeded, job.Coalesced, job.Coalesced, job.Failed, job.Skipped, job.Skipped, job.Pending}, actual)
	require.Equal(t, job.Counts{Succeeded: 1, Failed: 1, Coalesced: 2, Skipped: 2}, shardState.Counts)
	require.EqualValues(t, 10, shardState.LastRun.LastSuccessTime())

	for position := int64(80); position < 400; position += 20 {
		finalize(position, 1, job.Succeeded)
	}
	shardState.Compact(1, func(string) int64 { return 100 })
	compacted, _ := shardState.GetProgress(trigger).GetOutcome(40)
	needed, _ := shardState.GetProgress(trigger).GetOutcome(110)
	require.Equal(t, job.Unknown, compacted)
	require.Equal(t, job.Coalesced, needed)
}

func TestApplyTriggerChanges_SkipsTicksPassedUnderOldVersion(t *testing.T) {
	spec := state.EffectiveSpec{
		Definition:        state.NewDefinition(job.Job{Name: "j", Cron: "@every 2s"}),
		TriggerStartTimes: map[string]job.Millis{trigger: 10_500},
		RetiredTriggers:   []state.RetiredTrigger{{Trigger: job.Trigger{Name: trigger, Cron: "@every 3s"}, Since: 1000, Until: 10_500}},
	}
	timelines, err := spec.CompileTimelines()
	require.NoError(t, err)
	count, last := timelines[0].CountBetween(0, 15_000)
	require.EqualValues(t, 5, count) // at 3, 6, 9, 12 and 14 s
	require.EqualValues(t, 14_000, last)
	shardState := state.ShardState{Progress: []state.TriggerProgress{{Trigger: trigger, TriggerVersion: 1000, Cursor: 18_000}}}
	require.EqualValues(t, 10_500, timelines[0].GetConfirmedProgress(&shardState).Cursor)
	var skippedTicks []job.Millis
	for range 2 {
		shardState.ApplyTriggerChanges(timelines, func(_ string, ticks []job.Millis) { skippedTicks = append(skippedTicks, ticks...) })
	}
	require.Equal(t, []job.Millis{14_000, 16_000}, skippedTicks) // 12 and 18 s ran as ticks of the old version
	require.EqualValues(t, 2, shardState.Counts.Skipped)
}

func TestFormatKey_EscapesToASCII(t *testing.T) {
	for expected, actual := range map[string]string{
		"settle/2027-01-15T08:00:00Z/2":                     job.FormatKey("settle", job.FormatTickName(trigger, 1_800_000_000_000), 2),
		"a%2F%E8%AE%A2/x%2Fy@2027-01-15T08:00:00.25Z/after": job.FormatKey("a/订", job.FormatTickName("x/y", 1_800_000_000_250), job.AfterHook),
	} {
		require.Equal(t, expected, actual)
	}
}

func TestFinalizeTick_RerunHidesNoNewerRun(t *testing.T) {
	var shardState state.ShardState
	for i, step := range []struct {
		progress    string
		scheduled   job.Millis
		outcome     job.Outcome
		last        job.Millis
		lastOutcome job.Outcome
		success     job.Millis
	}{
		{trigger, 10, job.Failed, 10, job.Failed, 0},
		{trigger, 20, job.Failed, 20, job.Failed, 0},
		{state.RequestQueue, 10, job.Failed, 20, job.Failed, 0},
		{state.RequestQueue, 10, job.Succeeded, 20, job.Failed, 10},
		{state.RequestQueue, 20, job.Succeeded, 20, job.Succeeded, 20},
		{trigger, 30, job.Succeeded, 30, job.Succeeded, 30},
		{state.RequestQueue, 10, job.Succeeded, 30, job.Succeeded, 30},
		{state.RequestQueue, 20, job.Failed, 20, job.Failed, 30},
		{state.RequestQueue, 20, job.Succeeded, 20, job.Succeeded, 30},
		{trigger, 25, job.Succeeded, 25, job.Succeeded, 25}, // a cursor that was rewound
	} {
		shardState.InFlight = state.InFlightTick{Trigger: step.progress, Position: int64(i + 1)}
		shardState.FinalizeTick(state.LastRun{Outcome: step.outcome, Reason: "reason", Scheduled: step.scheduled})
		require.Equal(t, step.last, shardState.LastRun.Scheduled, "step %d", i)
		require.Equal(t, step.lastOutcome, shardState.LastRun.Outcome, "step %d", i)
		require.Equal(t, step.success, shardState.LastRun.LastSuccessTime(), "step %d", i)
	}
}
