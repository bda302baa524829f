package telemetry

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
)

func TestMonitoring_ReportsStuckLateAndOverrunningRun(t *testing.T) {
	f := newFixture(t)
	release, releaseHandler := context.WithCancel(t.Context())
	defer releaseHandler()
	slowJob := shardcron.Job{
		Name: "settle", Shards: 2, Timeout: time.Second, Deadline: 2 * time.Second,
		Triggers: []job.Trigger{{Name: "once", At: time.Now().Add(3 * time.Second).Truncate(time.Second)}},
	}
	n := f.startMonitoredNode(slowJob, func(_ context.Context, run shardcron.Run) error {
		if run.Shard == 1 {
			<-release.Done()
		}
		return nil
	})
	t.Log(f.waitForMessage("settle late"), f.waitForMessage("settle stuck"))
	for _, name := range []string{"runs_stuck", "stuck_runs_total", "job_stuck_runs", "job_past_deadline", `jobs{state="stuck"}`} {
		testutil.WaitUntil(t, name+" to be 1", func() bool { return f.sumSeries("shardcron_"+name, n) == 1 })
	}
	require.Empty(t, f.findMessages("recovered"))
	releaseHandler()
	f.waitForMessage("settle overrunning")
	f.waitForMessage("settle recovered")
	require.Len(t, f.findMessages(`"kind":"late"`), 1)
	require.Equal(t, 1.0, f.sumSeries("shardcron_overrun_runs_total", n))
}

func TestMetrics_ManualRunDoesNotAdvanceLastSuccess(t *testing.T) {
	f := newFixture(t)
	n := f.startMonitoredNode(shardcron.Job{Name: "settle", Cron: "0 0 29 2 *"}, nil)
	testutil.WaitUntil(t, "the counters to exist before any run", func() bool {
		return strings.Contains(n.getPath("/metrics").Body.String(), `shardcron_missed_ticks_total{job_name="settle",outcome="coalesced"} 0`)
	})
	f.triggerAndWait("settle")
	detail, err := f.client.Describe(t.Context(), "settle")
	require.NoError(t, err)
	require.Equal(t, job.Succeeded, detail.Last.Outcome)
	time.Sleep(clusterMaxAge)
	require.Contains(t, n.getPath("/metrics").Body.String(), `shardcron_job_last_success_timestamp_seconds{job_name="settle"} 0`+"\n")
}
