package history

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/job"
)

func TestRuns_FindsTaskByID(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		recordRun := func(id string, tick int, outcome job.Outcome) {
			start := newStartEvent("a", "mail", tick, 0)
			run := &start.Run
			run.TaskID, run.Cause, run.Trigger = id, job.CauseTask, ""
			run.Key = job.FormatKey("mail", job.FormatTaskTickName(id, run.Scheduled.UnixMilli()), 0)
			s.recordEvents(start, newFinishEvent(start, outcome))
		}
		const id = "user/7@é %"
		recordRun(id, 1, job.Failed)
		recordRun(id, 2, job.Succeeded)
		recordRun(id+"0", 1, job.Succeeded)

		records := s.listRuns(history.Filter{Job: "mail", TaskID: id})
		require.Len(t, records, 2)
		failure := records[1]
		require.Equal(t, []any{id, job.Failed, false}, []any{failure.TaskID, failure.Outcome, failure.Repaired})
		require.Equal(t, records[1:], s.listRuns(history.Filter{Job: "mail", Tick: failure.Tick}))
		require.Equal(t, records[1:], s.listRuns(history.Filter{Job: "mail", TaskID: id, Outcomes: []job.Outcome{job.Failed}}))
		require.Empty(t, s.getGrid("mail", 10).Ticks)
		_, err := s.newReader().Runs(t.Context(), history.Filter{TaskID: id})
		require.ErrorIs(t, err, history.ErrBadQuery)
	})
}
