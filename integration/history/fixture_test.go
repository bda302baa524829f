package history

import (
	"context"
	"database/sql"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/integration/internal/testdb"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/internal/cli/historydb"
	"github.com/shardcron/shardcron/job"
)

func TestMain(m *testing.M) { testutil.RunWithParallelism(m, 8) }

var dialects = []history.Dialect{history.SQLite, history.Postgres, history.MySQL}

// testDatabase is an empty database or schema that belongs to one test.
type testDatabase struct {
	t       testing.TB
	target  string
	db      *sql.DB
	dialect history.Dialect
}

func runOnEachDatabase(t *testing.T, test func(*testing.T, *testDatabase)) {
	t.Parallel()
	for _, dialect := range dialects {
		t.Run(string(dialect), func(t *testing.T) {
			t.Parallel()
			test(t, newTestDatabase(t, dialect))
		})
	}
}

func newTestDatabase(t testing.TB, dialect history.Dialect) *testDatabase {
	return openTestDatabase(t, testdb.NewTarget(t, dialect))
}

func openTestDatabase(t testing.TB, target string) *testDatabase {
	db, dialect, err := historydb.Open(target)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return &testDatabase{t, target, db, dialect}
}

func (s *testDatabase) execSQL(query string) {
	s.t.Helper()
	_, err := s.db.Exec(query)
	require.NoError(s.t, err, query)
}

func (s *testDatabase) startRecorder(config history.Config) *history.Recorder {
	if config.Logger == nil {
		config.Logger = testutil.NewLogger(s.t)
	}
	recorder, err := history.Start(s.db, s.dialect, config)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { recorder.Close() })
	return recorder
}

func (s *testDatabase) newReader() *history.Reader {
	s.t.Helper()
	reader, err := history.NewReader(s.db, s.dialect, namespace)
	require.NoError(s.t, err)
	return reader
}

func (s *testDatabase) getRun(id string) history.Record {
	s.t.Helper()
	record, err := s.newReader().Run(s.t.Context(), id)
	require.NoError(s.t, err)
	return record
}

func (s *testDatabase) getGrid(jobName string, tickCount int) history.Grid {
	s.t.Helper()
	grid, err := s.newReader().Grid(s.t.Context(), jobName, tickCount)
	require.NoError(s.t, err)
	return grid
}

func (s *testDatabase) getDrops() history.Drops {
	s.t.Helper()
	drops, err := s.newReader().Dropped(s.t.Context())
	require.NoError(s.t, err)
	return drops
}

func (s *testDatabase) listMoves(filter history.Filter) history.Page[history.Move] {
	s.t.Helper()
	page, err := s.newReader().Moves(s.t.Context(), filter)
	require.NoError(s.t, err)
	return page
}

// recordAndFlush passes events to recorder and waits until they are stored.
func recordAndFlush(t testing.TB, recorder *history.Recorder, events ...job.Event) {
	t.Helper()
	for _, event := range events {
		recorder.Listen(event)
	}
	ctx, cancel := context.WithTimeout(t.Context(), testutil.WaitTimeout)
	defer cancel()
	require.NoError(t, recorder.Flush(ctx))
}

// recordEvents stores events through a new recorder.
func (s *testDatabase) recordEvents(events ...job.Event) {
	s.t.Helper()
	recordAndFlush(s.t, s.startRecorder(history.Config{Retention: history.Forever}), events...)
}

// listRuns returns the records of all pages.
func (s *testDatabase) listRuns(filter history.Filter) []history.Record {
	var records []history.Record
	for {
		page, err := s.newReader().Runs(s.t.Context(), filter)
		require.NoError(s.t, err)
		records = append(records, page.Items...)
		filter.Cursor = page.Next
		if page.Next == "" {
			return records
		}
	}
}

func (s *testDatabase) requireOutcomes(filter history.Filter, expected string) {
	s.t.Helper()
	var outcomes []string
	for _, record := range s.listRuns(filter) {
		outcomes = append(outcomes, string(record.Outcome))
	}
	require.Equal(s.t, expected, strings.Join(outcomes, " "), "outcomes, newest first")
}

const namespace = "billing"

var baseTime = time.Now().Add(-time.Hour).Truncate(time.Minute).UTC()

func timeAt(seconds int) time.Time { return baseTime.Add(time.Duration(seconds) * time.Second) }

// newStartEvent returns a RunStarted event 5 ms after its tick, which is in seconds from baseTime.
func newStartEvent(node, jobName string, tick, shard int) job.Event {
	at := timeAt(tick)
	return job.Event{
		Kind: job.RunStarted, Namespace: namespace, Node: node, Time: at.Add(5 * time.Millisecond), Due: at,
		Run: job.Run{
			Job: jobName, Trigger: job.DefaultTrigger, Cause: job.CauseSchedule, Scheduled: at, Shard: shard, Shards: 3,
			Key: job.FormatKey(jobName, job.FormatTickName(job.DefaultTrigger, at.UnixMilli()), shard), Attempt: 1, Fence: 7,
		},
	}
}

// newFinishEvent returns the RunFinished event 100 ms after start.
func newFinishEvent(start job.Event, outcome job.Outcome) job.Event {
	start.Kind = job.RunFinished
	start.Outcome = outcome
	start.Started = start.Time
	start.Time = start.Time.Add(100 * time.Millisecond)
	return start
}

func newPassedEvent(node, jobName string, first, last, shard int, outcome job.Outcome) job.Event {
	e := newStartEvent(node, jobName, first, shard)
	e.Kind = job.TicksPassed
	e.Outcome = outcome
	e.Due = time.Time{}
	e.Through = timeAt(last)
	e.Count = int64(last - first + 1)
	e.Time = timeAt(last).Add(time.Millisecond)
	return e
}

func newGoneEvent(node string) job.Event {
	return job.Event{Kind: job.NodeGone, Namespace: namespace, Node: "leader", From: node, Time: timeAt(60)}
}

func newMoveEvent(jobName string, at, shard int, from, to string) job.Event {
	return job.Event{
		Kind: job.ShardMoved, Namespace: namespace, Node: "leader", Time: timeAt(at), From: from, To: to,
		Reason: "rebalance", Run: job.Run{Job: jobName, Shard: shard, Fence: int64(at)},
	}
}
