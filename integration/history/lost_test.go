package history

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
)

func filterByOutcome(outcomes ...job.Outcome) history.Filter {
	return history.Filter{Outcomes: outcomes}
}

func TestRuns_LostRegardlessOfWriteOrder(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		otherNamespaceEvent := newGoneEvent("alive")
		otherNamespaceEvent.Namespace = "other"
		suspendedRecorder, lateStart := s.startRecorder(history.Config{}), newStartEvent("suspended", "settle", 3, 2)
		s.recordEvents(newStartEvent("alive", "settle", 1, 0), newStartEvent("dead", "settle", 2, 1))
		s.requireOutcomes(history.Filter{}, "running running")

		s.recordEvents(newGoneEvent("dead"), newGoneEvent("suspended"), otherNamespaceEvent)
		recordAndFlush(t, suspendedRecorder, lateStart)
		s.requireOutcomes(history.Filter{}, "lost lost running")
		s.requireOutcomes(filterByOutcome(history.Running), "running")
		s.requireOutcomes(filterByOutcome(history.Lost), "lost lost")
		s.requireOutcomes(filterByOutcome(history.Running, history.Lost, history.Lost), "lost lost running")

		recordAndFlush(t, suspendedRecorder, newFinishEvent(lateStart, job.Cancelled))
		s.requireOutcomes(history.Filter{}, "cancelled lost running")
	})
}

// The heartbeat covers the case in which no leader is left to emit NodeGone.
func TestRuns_LostWithoutHeartbeat(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		deadRecorder := s.startRecorder(history.Config{})
		recordAndFlush(t, deadRecorder, newStartEvent("dead", "settle", 1, 0))
		deadRecorder.Close()
		recordAndFlush(t, s.startRecorder(history.Config{}), newStartEvent("alive", "settle", 2, 1))
		s.execSQL("UPDATE shardcron_nodes SET seen_s = seen_s - 120")
		testutil.WaitUntil(t, "the live node's heartbeat", func() bool { return len(s.listRuns(filterByOutcome(history.Running))) > 0 })
		s.requireOutcomes(history.Filter{}, "running lost")
	})
}

func TestRecorder_StoresEachAttemptOfKey(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		first := newStartEvent("a", "settle", 1, 0)
		rerun, onOtherNode := first, first
		rerun.Time, onOtherNode.Node = timeAt(9), "b"
		s.recordEvents(first, newFinishEvent(first, job.Failed),
			onOtherNode, newFinishEvent(onOtherNode, job.Cancelled), rerun, newFinishEvent(rerun, job.Succeeded))
		s.requireOutcomes(history.Filter{}, "succeeded cancelled failed")
	})
}

func TestRecorder_MarksAttemptUnknownAfterDroppedFinish(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		recorder := s.startRecorder(history.Config{})
		recordAndFlush(t, recorder, newStartEvent("a", "settle", 1, 0), newStartEvent("a", "settle", 2, 1))
		dropped := job.Event{Kind: job.EventsDropped, Namespace: namespace, Node: "a", Count: 3, Time: timeAt(3)}
		recordAndFlush(t, recorder, dropped, newStartEvent("a", "settle", 3, 0),
			newFinishEvent(newStartEvent("a", "settle", 4, 1), job.Succeeded))
		s.requireOutcomes(history.Filter{}, "succeeded running unknown unknown")
		missing := s.requireMissingRange("a")
		require.Equal(t, timeAt(3), missing.From)
		require.True(t, missing.To.After(timeAt(4)), "the range ends when the EventsDropped event is delivered")
		require.Equal(t, history.Drops{Count: 3, Last: missing.To}, s.getDrops())
	})
}
