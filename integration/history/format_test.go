package history

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/job"
)

func TestMigrate_AllowsConcurrentCalls(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		var group sync.WaitGroup
		for range 8 {
			connection := openTestDatabase(t, s.target)
			group.Go(func() { assert.NoError(t, history.Migrate(t.Context(), connection.db, connection.dialect)) })
		}
		group.Wait()
		s.recordEvents(newStartEvent("a", "settle", 1, 0))
		s.requireOutcomes(history.Filter{}, "running")
	})
}

func TestFormat_RejectsNewerVersion(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		s.recordEvents(newStartEvent("a", "settle", 1, 0))
		s.execSQL("INSERT INTO shardcron_format (version) VALUES (99)")
		_, readErr := s.newReader().Runs(t.Context(), history.Filter{})
		require.ErrorContains(t, readErr, "format 99")
		require.ErrorContains(t, history.Migrate(t.Context(), s.db, s.dialect), "format 99")
	})
}

func TestSQLite_WorksWithDriverDefaults(t *testing.T) {
	t.Parallel()
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "plain.db"))
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	s := &testDatabase{t: t, db: db, dialect: history.SQLite}
	reader := s.newReader()
	var group sync.WaitGroup
	for _, node := range []string{"a", "b", "c"} {
		recorder := s.startRecorder(history.Config{})
		group.Go(func() {
			for tick := range 10 {
				recorder.Listen(newFinishEvent(newStartEvent(node, "settle", tick, 0), job.Succeeded))
				assert.NoError(t, recorder.Flush(t.Context()))
				_, err := reader.Grid(t.Context(), "settle", 0)
				assert.NoError(t, err)
			}
		})
	}
	group.Wait()
	require.Len(t, s.listRuns(history.Filter{}), 30)
}

// The samples are what format 1 stored. They are never edited: every release must open them.
func TestFormat_ReadsVersion1(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		for _, file := range []string{string(s.dialect) + ".sql", "rows.sql"} {
			script, err := os.ReadFile(filepath.Join("testdata", "format1", file))
			require.NoError(t, err)
			for statement := range strings.SplitSeq(string(script), ";\n") {
				if strings.TrimSpace(statement) != "" {
					s.execSQL(statement)
				}
			}
		}
		s.recordEvents(newFinishEvent(newStartEvent("new", "added", 1, 0), job.Succeeded))
		s.requireOutcomes(history.Filter{Job: "added"}, "succeeded")

		s.requireOutcomes(history.Filter{Job: "结算", Tick: "2025-01-01T00:00:01Z"}, "lost failed succeeded")

		origin := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
		grid := s.getGrid("结算", 0)
		expected := "[0 1 2]\n1 schedule succeeded failed lost\n4 schedule coalesced+3 - -"
		require.Equal(t, expected, formatGrid(grid, origin))
		failed := s.getRun(grid.Ticks[0].Cells[1].ID)
		require.Equal(t, "no funds", failed.Reason)
		require.Equal(t, "line one", failed.Output)
		require.Equal(t, 100*time.Millisecond, failed.Duration())
		require.Equal(t, job.FormatKey("结算", "2025-01-01T00:00:01Z", 1), failed.Key)
		moves := s.listMoves(history.Filter{}).Items
		require.Len(t, moves, 1)
		require.Equal(t, "b", moves[0].From)
		require.Equal(t, "a", moves[0].To)
		require.EqualValues(t, 5, s.getDrops().Count)
		require.Equal(t, origin.Add(5*time.Millisecond), s.requireMissingRange("b").From, "a node without a watermark")
		var storedFormat int
		require.NoError(t, s.db.QueryRow("SELECT MAX(version) FROM shardcron_format").Scan(&storedFormat))
		require.Equal(t, 1, storedFormat, "nodes of earlier releases refuse a later format")
	})
}
