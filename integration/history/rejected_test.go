package history

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
)

func TestRecorder_DropsOnlyRejectedRows(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, database *testDatabase) {
		require.NoError(t, history.Migrate(t.Context(), database.db, database.dialect))
		database.execSQL("ALTER TABLE shardcron_runs ADD COLUMN guard INTEGER CHECK (shard <> 1)")
		var events []job.Event
		for i := range 30 {
			events = append(events, newFinishEvent(newStartEvent("a", "settle", i, i%3), job.Succeeded))
		}
		log := testutil.NewLogBuffer(t, "recorder")
		recorder := database.startRecorder(history.Config{Logger: slog.New(slog.NewTextHandler(log, nil))})
		recordAndFlush(t, recorder, events...)
		require.Len(t, database.listRuns(history.Filter{}), 20)
		testutil.WaitUntil(t, "the drops to be stored", func() bool { return database.getDrops().Count == 10 })
		require.NoError(t, recorder.Close())
		require.Regexp(t, "records were dropped.*(?i:constraint)", log.String())
	})
}
