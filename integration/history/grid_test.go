package history

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/job"
)

// formatGrid returns a line per tick. A cell is its outcome, then ×attempts if there are several, then +the
// length of its span.
func formatGrid(grid history.Grid, origin time.Time) string {
	lines := []string{fmt.Sprint(grid.Shards)}
	for _, tick := range grid.Ticks {
		line := fmt.Sprint(tick.Scheduled.Sub(origin).Seconds(), " ", tick.Cause)
		for _, cell := range tick.Cells {
			line += " " + string(cell.Outcome)
			if cell.Outcome == "" {
				line += "-"
			}
			if cell.Attempts > 1 {
				line += fmt.Sprint("×", cell.Attempts)
			}
			if cell.Passed > 0 {
				line += fmt.Sprint("+", cell.Passed)
			}
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func TestGrid_ShowsLatestRecordPerCell(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		newSuccessEvent := func(tick, shard int) job.Event {
			return newFinishEvent(newStartEvent("a", "settle", tick, shard), job.Succeeded)
		}
		rerun := newStartEvent("a", "settle", 3, 2)
		rerun.Time = timeAt(50)
		rerun.Run.Cause = job.CauseRerun
		manual := newStartEvent("a", "settle", 3, 0)
		manual.Run.Cause = job.CauseManual
		manual.Run.Trigger = ""
		manual.Run.Key = "settle/manual-1/0"
		// The successor's clock is behind that of the node that died.
		recovered := newStartEvent("a", "settle", 4, 2)
		recovered.Time = timeAt(3)
		recovered.Run.Fence = 8
		s.recordEvents(
			newSuccessEvent(1, 0), newSuccessEvent(2, 0), newSuccessEvent(3, 0),
			newSuccessEvent(4, 0), newSuccessEvent(4, job.BeforeHook),
			newPassedEvent("a", "settle", 1, 4, 1, job.Coalesced),
			newFinishEvent(rerun, job.Succeeded), newFinishEvent(newStartEvent("a", "settle", 3, 2), job.Failed),
			newFinishEvent(manual, job.Interrupted),
			newStartEvent("dead", "settle", 4, 2), newGoneEvent("dead"), newFinishEvent(recovered, job.Succeeded),
			newPassedEvent("a", "settle", 5, 20, 0, job.Skipped), newPassedEvent("a", "settle", 5, 20, 1, job.Skipped),
			newStartEvent("a", "settle", 21, 0), newStartEvent("dead", "settle", 21, 1),
			newFinishEvent(newStartEvent("a", "Settle", 22, 0), job.Failed),
		)
		grid := s.getGrid("settle", 6)
		expected := `[-1 0 1 2]
2 schedule - succeeded coalesced+4 -
3 schedule - succeeded coalesced+4 succeeded×2
3 manual - interrupted - -
4 schedule succeeded succeeded coalesced+4 succeeded×2
20 schedule - skipped+16 skipped+16 -
21 schedule - running lost -`
		require.Equal(t, expected, formatGrid(grid, baseTime))
		span := s.getRun(grid.Ticks[0].Cells[2].ID)
		require.Equal(t, timeAt(1), span.Scheduled)
		require.Equal(t, timeAt(4), span.Through)
		require.EqualValues(t, 4, span.Passed)
		s.requireOutcomes(history.Filter{Job: "settle", Tick: "manual-1"}, "interrupted")
	})
}

func TestDurations_SummarizesFinishedAttempts(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		newTimedEvent := func(tick, shard int, duration time.Duration) job.Event {
			e := newFinishEvent(newStartEvent("a", "settle", tick, shard), job.Succeeded)
			e.Time = e.Started.Add(duration)
			return e
		}
		s.recordEvents(newTimedEvent(1, 0, time.Second), newTimedEvent(2, 0, time.Second),
			newTimedEvent(2, 1, 3*time.Hour), newTimedEvent(3, 0, 0),
			newPassedEvent("a", "settle", 4, 5, 0, job.Skipped), newStartEvent("a", "settle", 6, 0))
		expected := []history.Timing{
			{Trigger: job.DefaultTrigger, Scheduled: timeAt(2), Attempts: 2, Min: time.Second, Mean: (3*time.Hour + time.Second) / 2, Max: 3 * time.Hour},
			{Trigger: job.DefaultTrigger, Scheduled: timeAt(3), Attempts: 1},
		}
		actual, err := s.newReader().Durations(t.Context(), "settle", 2)
		require.NoError(t, err)
		require.Equal(t, expected, actual)
	})
}

func TestReader_RepairsBlockedTicksWithLaterRuns(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		inherit := func(e job.Event) job.Event {
			e.Run.Trigger, e.Run.Cause = "", job.CauseDependency
			e.Run.Key = job.FormatKey("report", job.FormatDependentTickName(job.FormatTickName("east", e.Run.Scheduled.UnixMilli())), 0)
			return e
		}
		recordSuccess := func(tick int) {
			start := inherit(newStartEvent("a", "report", tick, 0))
			start.Time = timeAt(100 + tick)
			s.recordEvents(start, newFinishEvent(start, job.Succeeded))
		}
		listRepaired := func() (isRepaired []bool) {
			for _, record := range s.listRuns(history.Filter{Outcomes: []job.Outcome{job.Blocked}}) {
				isRepaired = append(isRepaired, record.Repaired)
			}
			return isRepaired
		}
		s.recordEvents(inherit(newPassedEvent("a", "report", 1, 1, 0, job.Blocked)), inherit(newPassedEvent("a", "report", 2, 3, 0, job.Blocked)))
		require.Equal(t, []bool{false, false}, listRepaired())
		recordSuccess(1)
		recordSuccess(2)
		require.Equal(t, []bool{false, true}, listRepaired(), "the span has a tick left")
		var outcomes []job.Outcome
		for _, tick := range s.getGrid("report", 0).Ticks {
			outcomes = append(outcomes, tick.Cells[0].Outcome)
		}
		require.Equal(t, []job.Outcome{job.Succeeded, job.Succeeded, job.Blocked}, outcomes)
		recordSuccess(3)
		require.Equal(t, []bool{true, true}, listRepaired())
	})
}
