package history

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
)

func newNodeEvent(kind job.EventKind, node string, seconds int) job.Event {
	return job.Event{Kind: kind, Namespace: namespace, Node: node, Time: timeAt(seconds)}
}

func (s *testDatabase) listMissingRanges(node string) (ranges []history.MissingRange) {
	s.t.Helper()
	all, err := s.newReader().MissingRanges(s.t.Context())
	require.NoError(s.t, err)
	for _, missing := range all {
		if missing.Node == node {
			ranges = append(ranges, missing)
		}
	}
	return ranges
}

func (s *testDatabase) requireMissingRange(node string) history.MissingRange {
	s.t.Helper()
	ranges := s.listMissingRanges(node)
	require.Len(s.t, ranges, 1)
	return ranges[0]
}

func TestMissingRanges_CoverNodeStoppedInOutage(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		faulty, disconnect, reconnect := s.openWithFaults()
		recorder := faulty.startRecorder(history.Config{CloseTimeout: 100 * time.Millisecond})
		recordAndFlush(t, recorder, newNodeEvent(job.NodeJoined, "a", 0), newNodeEvent(job.NodeLeft, "clean", 10))
		disconnect()
		recorder.Listen(newFinishEvent(newStartEvent("a", "settle", 20, 0), job.Failed))
		recorder.Listen(newNodeEvent(job.NodeLeft, "a", 30))
		require.Error(t, recorder.Close())
		reconnect()

		s.execSQL("UPDATE shardcron_nodes SET seen_s = seen_s - 120")
		expected := history.MissingRange{Node: "a", From: timeAt(-1), Reason: "it has stopped writing history"}
		require.Equal(t, expected, s.requireMissingRange("a"), "before a leader reports the departure")

		s.recordEvents(newGoneEvent("a"), newGoneEvent("clean"), newGoneEvent("never-wrote"))
		actual := s.requireMissingRange("a")
		require.Equal(t, timeAt(-1), actual.From)
		require.WithinRange(t, actual.To, timeAt(30), time.Now().Add(2*time.Second))
		require.True(t, actual.Overlaps(timeAt(20), timeAt(21)))
		require.False(t, actual.Overlaps(time.Time{}, timeAt(-5)))
		require.Zero(t, s.requireMissingRange("never-wrote").From)
		require.Empty(t, s.listMissingRanges("clean"))
		require.Empty(t, s.listMissingRanges("leader"))
		require.Equal(t, history.Drops{Uncounted: true}, s.getDrops())
	})
}

func TestMissingRanges_CoverPartlyWrittenLastBatch(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		recorder := s.startRecorder(history.Config{})
		recordAndFlush(t, recorder, newNodeEvent(job.NodeJoined, "a", 0))
		s.execSQL("ALTER TABLE shardcron_moves RENAME TO renamed_moves")
		move := newMoveEvent("settle", 2, 0, "a", "b")
		move.Node = "a"
		recorder.Listen(move)
		recorder.Listen(newNodeEvent(job.NodeLeft, "a", 3))
		testutil.WaitUntil(t, "a write to fail", func() bool { return recorder.Stats().Err != nil })
		s.recordEvents(newGoneEvent("a"))
		require.Equal(t, timeAt(-1), s.requireMissingRange("a").From)

		s.execSQL("ALTER TABLE renamed_moves RENAME TO shardcron_moves")
		recordAndFlush(t, recorder)
		require.Empty(t, s.listMissingRanges("a"))
	})
}

func TestMissingRanges_ExcludeIdleNode(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		s.recordEvents(newNodeEvent(job.NodeJoined, "idle", 0))
		s.execSQL("UPDATE shardcron_nodes SET seen_s = seen_s - 120")
		testutil.WaitUntil(t, "the idle node's heartbeat", func() bool { return len(s.listMissingRanges("idle")) == 0 })
	})
}

func TestReader_SinceExcludesDeletedJob(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		s.recordEvents(newFinishEvent(newStartEvent("a", "settle", 1, 0), job.Failed), newMoveEvent("settle", 1, 0, "", "a"),
			newFinishEvent(newStartEvent("a", "settle", 9, 1), job.Succeeded))
		reader := s.newReader().Since(timeAt(5))
		runs, err := reader.Runs(t.Context(), history.Filter{Job: "settle"})
		require.NoError(t, err)
		require.Len(t, runs.Items, 1)
		moves, err := reader.Moves(t.Context(), history.Filter{Job: "settle"})
		require.NoError(t, err)
		require.Empty(t, moves.Items)
		grid, err := reader.Grid(t.Context(), "settle", 0)
		require.NoError(t, err)
		require.Equal(t, "[0 1 2]\n9 schedule - succeeded -", formatGrid(grid, baseTime))
		timings, err := reader.Durations(t.Context(), "settle", 0)
		require.NoError(t, err)
		require.Len(t, timings, 1)
	})
}

func TestRecorder_MarksOverrunAndIgnoresStuckEvent(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		start := newStartEvent("a", "settle", 2, 0)
		stuck, finish := start, newFinishEvent(start, job.Succeeded)
		stuck.Kind, finish.Overran = job.RunStuck, true
		recorder := s.startRecorder(history.Config{})
		recordAndFlush(t, recorder, newFinishEvent(newStartEvent("a", "settle", 1, 0), job.Succeeded), start, stuck)
		s.requireOutcomes(history.Filter{}, "running succeeded")
		recordAndFlush(t, recorder, finish)
		s.requireOutcomes(history.Filter{}, "succeeded succeeded")
		records := s.listRuns(history.Filter{})
		require.True(t, records[0].Overran)
		require.False(t, records[1].Overran)
	})
}

func TestGrid_IgnoresSkippedRerun(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		asRerun := func(e job.Event, seconds int) job.Event {
			e.Run.Cause, e.Time = job.CauseRerun, timeAt(seconds)
			return e
		}
		newRerunEvent := func(shard int, outcome job.Outcome) job.Event {
			return newFinishEvent(asRerun(newStartEvent("a", "settle", 1, shard), 10), outcome)
		}
		newWithdrawnEvent := func(shard int) job.Event { return asRerun(newPassedEvent("a", "settle", 1, 1, shard, job.Skipped), 20) }
		s.recordEvents(
			newFinishEvent(newStartEvent("a", "settle", 1, 0), job.Succeeded), newWithdrawnEvent(0),
			newFinishEvent(newStartEvent("a", "settle", 1, 1), job.Failed), newRerunEvent(1, job.Skipped),
			newFinishEvent(newStartEvent("a", "settle", 1, 2), job.Failed), newRerunEvent(2, job.Retrying), newWithdrawnEvent(2))
		require.Equal(t, "[0 1 2]\n1 schedule succeeded failed×2 failed×2", formatGrid(s.getGrid("settle", 0), baseTime))
	})
}
