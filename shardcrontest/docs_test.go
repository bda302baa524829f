package shardcrontest_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/shardcrontest"
)

func TestBilling_RetriesThenReports(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		chargeAccounts := func(_ context.Context, run shardcron.Run) error {
			if run.Shard == 1 && run.Attempt == 1 {
				return errors.New("the ledger is locked")
			}
			return nil
		}
		registerJobs := func(s *shardcron.Scheduler) error {
			return errors.Join(
				s.Register(shardcron.Job{Name: "settle", Cron: "0 2 * * *", Shards: 2, Retry: shardcron.Retry{Max: 3}}, chargeAccounts),
				s.Register(shardcron.Job{Name: "report", DependsOn: "settle"}, func(context.Context, shardcron.Run) error { return nil }))
		}
		cluster := shardcrontest.NewCluster(t)
		cluster.AdvanceTo(time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC))
		first := cluster.AddNode(shardcron.Config{}, registerJobs)
		cluster.AddNode(shardcron.Config{}, registerJobs)

		cluster.Advance(time.Hour)
		first.Crash()
		cluster.Advance(23 * time.Hour)

		require.Len(t, cluster.Attempts("settle"), 3) // two shards and one retry
		reports := cluster.Attempts("report")
		require.Len(t, reports, 1)
		require.Equal(t, shardcron.Succeeded, reports[0].Outcome)
	})
}

func TestManual_ShowsTestOfThisFile(t *testing.T) {
	manual, err := os.ReadFile("../docs/testing.md")
	require.NoError(t, err)
	source, err := os.ReadFile("docs_test.go")
	require.NoError(t, err)
	_, example, found := strings.Cut(string(manual), "```go\n")
	require.True(t, found)
	example, _, _ = strings.Cut(example, "```")
	require.Contains(t, string(source), example)
}
