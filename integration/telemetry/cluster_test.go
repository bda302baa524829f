package telemetry

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
)

func TestAlerts_ThousandFailingShardsProduceOneMessage(t *testing.T) {
	f := newFixture(t)
	billingJob := shardcron.Job{Name: "settle", Shards: 1000}
	var shouldSucceed atomic.Bool
	var nodes []*monitoredNode
	for range 3 {
		nodes = append(nodes, f.startMonitoredNode(billingJob, func(_ context.Context, run shardcron.Run) error {
			run.SetOutput("checked 3 accounts")
			if !shouldSucceed.Load() {
				return errors.New("the ledger is closed")
			}
			return nil
		}))
	}
	testutil.WaitUntil(t, "the shards to be balanced", func() bool {
		return min(nodes[0].Status().Shards, nodes[1].Status().Shards, nodes[2].Status().Shards) >= 333
	})
	f.triggerAndWait("settle")
	require.Contains(t, f.waitForMessage("settle failing"), "the ledger is closed")
	testutil.WaitUntil(t, "the metrics and the history to show the failures", func() bool {
		return f.sumSeries(`shardcron_runs_total{job_name="settle",outcome="failed"}`, nodes...) == 1000 &&
			f.sumSeries("shardcron_job_failing", nodes...) == 1 && len(f.listRunsByOutcome(job.Failed)) == 1000
	})
	grid, err := f.reader.Grid(t.Context(), "settle", 0)
	require.NoError(t, err)
	record, err := f.reader.Run(t.Context(), grid.Ticks[0].Cells[999].ID)
	require.NoError(t, err)
	require.Equal(t, 999, record.Shard)
	require.Equal(t, "the ledger is closed", record.Reason)
	require.Equal(t, "checked 3 accounts", record.Output)

	shouldSucceed.Store(true)
	_, err = f.client.RerunFailures(t.Context(), "settle", job.RerunFailuresOptions{})
	require.NoError(t, err)
	f.waitForMessage("settle recovered")
	require.Len(t, f.findMessages(`"kind":"failing"`), 1)
	require.Equal(t, 2000, len(nodes[0].spans.Ended())+len(nodes[1].spans.Ended())+len(nodes[2].spans.Ended()), "one span per run")
}

func TestAlerts_JobWithoutNodeIsOverdue(t *testing.T) {
	f := newFixture(t)
	reportJob := shardcron.Job{Name: "report", Cron: "* * * * * ?"}
	owner, other := f.startMonitoredNode(reportJob, nil), f.startMonitoredNode(shardcron.Job{Name: "other"}, nil)
	testutil.WaitUntil(t, "a run", func() bool { return len(f.listRuns(history.Filter{Job: "report"})) > 0 })
	owner.stopAndFlush()
	f.waitForMessage("no node has it")
	testutil.WaitUntil(t, "the metrics to show the overdue job", func() bool {
		return f.sumSeries(`shardcron_job_overdue_seconds{job_name="report"}`, other) > 1 &&
			f.sumSeries("shardcron_etcd_size_bytes", other) > 0 &&
			f.sumSeries(`shardcron_job_last_success_timestamp_seconds{job_name="report"}`, other) > 0
	})
	f.startMonitoredNode(reportJob, nil)
	f.waitForMessage("report recovered")
}

func TestHistory_MatchesCountsInEtcd(t *testing.T) {
	f := newFixture(t)
	fastJob := shardcron.Job{Name: "fast", Shards: 3, Triggers: []job.Trigger{{Name: "often", Every: 100 * time.Millisecond}}}
	n := f.startMonitoredNode(fastJob, func(_ context.Context, run shardcron.Run) error {
		time.Sleep(time.Duration(run.Shard) * 170 * time.Millisecond)
		if run.Shard == 1 {
			return errors.New("injected failure")
		}
		return nil
	})
	testutil.WaitUntil(t, "coalesced ticks", func() bool { return len(f.listRunsByOutcome(job.Coalesced)) > 3 })
	_, err := f.client.Pause(t.Context(), shardcron.Scope{Job: "fast"})
	require.NoError(t, err)
	time.Sleep(time.Second) // the ticks of this second are skipped
	_, err = f.client.Resume(t.Context(), shardcron.Scope{Job: "fast"})
	require.NoError(t, err)
	testutil.WaitUntil(t, "skipped ticks", func() bool { return len(f.listRunsByOutcome(job.Skipped)) >= 3 })
	n.stopAndFlush()

	tickCounts := map[job.Outcome]int64{}
	for _, record := range f.listRuns(history.Filter{}) {
		tickCounts[record.Outcome] += max(1, record.Passed)
	}
	description, err := f.client.Describe(t.Context(), "fast")
	require.NoError(t, err)
	require.Len(t, tickCounts, 4)
	require.Equal(t, description.Counts, job.Counts{
		Succeeded: tickCounts[job.Succeeded], Failed: tickCounts[job.Failed],
		Coalesced: tickCounts[job.Coalesced], Skipped: tickCounts[job.Skipped],
	})
	// Shards stop at different ticks, but no cell before a shard's last tick is empty.
	grid, err := f.reader.Grid(t.Context(), "fast", history.MaxGridTicks)
	require.NoError(t, err)
	for row := range grid.Shards {
		for i := 1; i < len(grid.Ticks); i++ {
			if previous := grid.Ticks[i-1]; grid.Ticks[i].Cells[row].Outcome != "" {
				require.NotEmpty(t, previous.Cells[row].Outcome, "shard %d, tick %s", row, previous.Tick)
			}
		}
	}
}

func TestProbes_HealthyButNotReadyWithoutEtcd(t *testing.T) {
	f := newFixture(t)
	f.Config.LeaseTTL = 4 * time.Second
	n := f.startMonitoredNode(shardcron.Job{Name: "settle"}, nil)
	testutil.WaitUntil(t, "the node to be the leader", func() bool { return f.sumSeries("shardcron_cluster_up", n) == 1 })
	_, err := f.client.Trigger(t.Context(), "settle", shardcron.TriggerOptions{})
	require.NoError(t, err)
	testutil.WaitUntil(t, "a run", func() bool { return len(f.listRuns(history.Filter{})) > 0 })

	f.Etcd.Stop()
	testutil.WaitUntil(t, "the node to be unready", func() bool { return n.getPath("/readyz").Code == http.StatusServiceUnavailable })
	health := n.getPath("/healthz")
	require.Equal(t, http.StatusOK, health.Code)
	require.Contains(t, health.Body.String(), "lease in doubt")
	f.waitForMessage("etcd unreachable")

	f.Etcd.Restart()
	f.waitForMessage("etcd recovered")
	testutil.WaitUntil(t, "the node to be ready", func() bool { return n.getPath("/readyz").Code == http.StatusOK })
	n.stopAndFlush()
	readiness := n.getPath("/readyz")
	require.Equal(t, http.StatusServiceUnavailable, readiness.Code)
	require.Contains(t, readiness.Body.String(), "draining")
}
