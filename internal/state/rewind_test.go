package state

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/job"
)

func TestRewindCursors_PreservesEarlierOutcomes(t *testing.T) {
	var s ShardState
	s.AdvanceCursor(job.DefaultTrigger, 10, 1, job.Succeeded, "")
	s.AdvanceCursor(job.DefaultTrigger, 40, 3, job.Coalesced, "")
	s.AdvanceCursor(job.DefaultTrigger, 50, 1, job.Failed, "")
	require.True(t, s.RewindCursors(nil, 25, 30))
	s.AdvanceCursor(job.DefaultTrigger, 40, 2, job.Succeeded, "")
	for position, expected := range map[int64]job.Outcome{10: job.Succeeded, 20: job.Coalesced, 30: job.Succeeded, 50: job.Pending} {
		actual, _ := s.GetProgress(job.DefaultTrigger).GetOutcome(position)
		require.Equal(t, expected, actual, "position %d", position)
	}
}

func TestRewindCursors_EndsFailuresAtATick(t *testing.T) {
	spec := EffectiveSpec{
		Definition:        NewDefinition(job.Job{Name: "j", Cron: "0/2 * * * * ?"}),
		TriggerStartTimes: map[string]job.Millis{job.DefaultTrigger: 1000},
	}
	timelines, err := spec.CompileTimelines()
	require.NoError(t, err)
	for now, expected := range map[job.Millis][]OutcomeRange{1500: {}, 3500: {{Through: 2000, Outcome: job.Failed}}} {
		var s ShardState
		s.AdvanceCursor(job.DefaultTrigger, 6000, 3, job.Failed, "")
		require.True(t, s.RewindCursors(timelines, now, now))
		require.Equal(t, expected, s.GetProgress(job.DefaultTrigger).OutcomeRanges, "now %d", now)
	}
}

func TestRewindCursors_WaitsForTickInFlight(t *testing.T) {
	var s ShardState
	s.AdvanceCursor(job.DefaultTrigger, 40, 1, job.Failed, "")
	s.InFlight = InFlightTick{Trigger: job.DefaultTrigger, Position: 50}
	require.False(t, s.RewindCursors(nil, 25, 30))
	s.AdvanceCursor(job.DefaultTrigger, 50, 1, job.Succeeded, "")
	outcome, _ := s.GetProgress(job.DefaultTrigger).GetOutcome(40)
	require.Equal(t, job.Failed, outcome)
}
