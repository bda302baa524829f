package history

import (
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
)

// openWithFaults returns a second handle to the database, with functions that make its writes fail and succeed
// again.
func (s *testDatabase) openWithFaults() (faulty *testDatabase, disconnect, reconnect func()) {
	if s.dialect == history.SQLite {
		conn, err := s.db.Conn(s.t.Context())
		require.NoError(s.t, err)
		s.t.Cleanup(func() { conn.Close() })
		execOnConn := func(statement string) {
			_, err := conn.ExecContext(s.t.Context(), statement)
			require.NoError(s.t, err)
		}
		return s, func() { execOnConn("BEGIN IMMEDIATE") }, func() { execOnConn("COMMIT") }
	}
	faulty, proxy := s.openThroughProxy()
	return faulty, proxy.Disconnect, proxy.Reconnect
}

func (s *testDatabase) openThroughProxy() (*testDatabase, *testutil.Proxy) {
	address, err := url.Parse(s.target)
	require.NoError(s.t, err)
	proxy := testutil.NewProxy(s.t, address.Host)
	address.Host = proxy.Addr()
	return openTestDatabase(s.t, address.String()), proxy
}

func TestRecorder_CountsEveryRecordDroppedInOutage(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		faulty, disconnect, reconnect := s.openWithFaults()
		recorder, longRun := faulty.startRecorder(history.Config{BufferBytes: 64 << 10}), newStartEvent("a", "long", 0, 0)
		recordAndFlush(t, recorder, longRun)
		s.recordEvents(newStartEvent("dead", "orphan", 0, 0))

		disconnect()
		const runCount = 2000
		for tick := range runCount {
			start := newStartEvent("a", "settle", tick, 0)
			recorder.Listen(start)
			recorder.Listen(newFinishEvent(start, job.Succeeded))
		}
		recorder.Listen(newFinishEvent(newStartEvent("a", "broken", 1, 0), job.Failed))
		recorder.Listen(newFinishEvent(longRun, job.Succeeded))
		recorder.Listen(newGoneEvent("dead"))
		testutil.WaitUntil(t, "a write to fail", func() bool { return recorder.Stats().Err != nil })
		bufferedCount := recorder.Stats().Buffered
		require.Positive(t, bufferedCount)
		require.LessOrEqual(t, bufferedCount, 128, "64 KiB holds up to 128 records")
		reconnect()
		recordAndFlush(t, recorder)

		s.requireOutcomes(history.Filter{Job: "long"}, "succeeded")
		s.requireOutcomes(history.Filter{Job: "broken"}, "failed")
		s.requireOutcomes(history.Filter{Job: "orphan"}, "lost")
		s.requireOutcomes(filterByOutcome(history.Running), "")
		storedCount, droppedCount := len(s.listRuns(history.Filter{Job: "settle"})), s.getDrops().Count
		require.Positive(t, droppedCount)
		require.Equal(t, runCount, storedCount+int(droppedCount))
		require.Equal(t, history.Stats{Dropped: droppedCount}, recorder.Stats())
	})
}

func TestRecorder_StoresRetriedBatchOnce(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		recorder := s.startRecorder(history.Config{})
		recordAndFlush(t, recorder, newGoneEvent("x"))
		// Moves are written last, so the batch fails after its runs.
		s.execSQL("ALTER TABLE shardcron_moves RENAME TO renamed_moves")
		recorder.Listen(newFinishEvent(newStartEvent("a", "settle", 1, 0), job.Failed))
		recorder.Listen(newMoveEvent("settle", 2, 0, "a", "b"))
		testutil.WaitUntil(t, "a write to fail", func() bool { return recorder.Stats().Err != nil })
		s.execSQL("ALTER TABLE renamed_moves RENAME TO shardcron_moves")
		recordAndFlush(t, recorder)
		s.requireOutcomes(history.Filter{}, "failed")
		require.Len(t, s.listMoves(history.Filter{}).Items, 1)
	})
}

func TestRecorder_StartsWhileDatabaseIsDown(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		faulty, disconnect, reconnect := s.openWithFaults()
		disconnect()
		recorder := faulty.startRecorder(history.Config{})
		recorder.Listen(newFinishEvent(newStartEvent("a", "settle", 1, 0), job.Failed))
		testutil.WaitUntil(t, "a write to fail", func() bool { return recorder.Stats().Err != nil })
		reconnect()
		require.NoError(t, recorder.Close())
		s.requireOutcomes(history.Filter{}, "failed")
	})
}

func TestRecorder_CloseTimesOutOnUnresponsiveDatabase(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		var faulty *testDatabase
		var hang func()
		if s.dialect == history.SQLite {
			faulty, hang, _ = s.openWithFaults()
		} else {
			var proxy *testutil.Proxy
			faulty, proxy = s.openThroughProxy()
			hang = func() { proxy.Blackhole(testutil.BothDirections) }
			t.Cleanup(proxy.Disconnect)
		}
		recorder := faulty.startRecorder(history.Config{CloseTimeout: 300 * time.Millisecond})
		recordAndFlush(t, recorder, newStartEvent("a", "settle", 1, 0))
		hang()
		recorder.Listen(newStartEvent("a", "settle", 1, 1))
		closed := make(chan error, 1)
		go func() { closed <- recorder.Close() }()
		select {
		case err := <-closed:
			require.ErrorContains(t, err, "1 records are not written")
		case <-time.After(testutil.WaitTimeout):
			require.FailNow(t, "Close did not return")
		}
	})
}

func TestRecorder_PrunesOnlyItsNamespace(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		otherNamespaceEvent := newStartEvent("x", "settle", 0, 0)
		otherNamespaceEvent.Namespace = "other"
		events := []job.Event{otherNamespaceEvent, newMoveEvent("settle", 0, 0, "a", "b")}
		for tick := range 2500 { // more rows than one pruning pass deletes
			events = append(events, newFinishEvent(newStartEvent("a", "old", tick/5, tick%5), job.Failed))
		}
		s.recordEvents(events...)
		s.execSQL("UPDATE shardcron_nodes SET seen_s = seen_s - 3600")
		recorder := s.startRecorder(history.Config{Retention: 30 * time.Minute})
		recordAndFlush(t, recorder, newFinishEvent(newStartEvent("b", "new", 3000, 0), job.Succeeded))
		testutil.WaitUntil(t, "expired records to be deleted", func() bool {
			page, err := s.newReader().Runs(t.Context(), filterByOutcome(job.Failed))
			require.NoError(t, err)
			return len(page.Items) == 0
		})
		s.requireOutcomes(history.Filter{}, "succeeded")
		for table, expected := range map[string]int{"shardcron_runs": 2, "shardcron_moves": 0, "shardcron_nodes": 4} {
			var actual int
			require.NoError(t, s.db.QueryRow("SELECT COUNT(*) FROM "+table).Scan(&actual))
			require.Equal(t, expected, actual, table)
		}
	})
}
