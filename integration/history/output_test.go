package history

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/job"
)

func TestRecorder_UpdatesOutputOfRunningAttempt(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		recorder, start := s.startRecorder(history.Config{}), newStartEvent("a", "settle", 1, 0)
		recorder.Listen(start)
		requireOutput := func(event job.Event, expectedOutcome job.Outcome, text string, offset int64) {
			t.Helper()
			event.Output, event.OutputOffset = text, offset
			recorder.Listen(event)
			require.NoError(t, recorder.Flush(t.Context()))
			records := s.listRuns(history.Filter{})
			require.Len(t, records, 1)
			actual := s.getRun(records[0].ID)
			require.Equal(t, expectedOutcome, actual.Outcome)
			require.Equal(t, text, actual.Output)
			require.Equal(t, offset, actual.OutputOffset)
		}
		update := start
		update.Kind = job.RunOutput
		requireOutput(update, history.Running, "opened\n", 0)
		requireOutput(update, history.Running, "[5 earlier characters were cut]\nwritten by the handler", 0)
		requireOutput(update, history.Running, "posted\n", 9000)
		requireOutput(newFinishEvent(start, job.Succeeded), job.Succeeded, "closed\n", 9007)
	})
}
