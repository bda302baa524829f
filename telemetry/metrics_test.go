package telemetry

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

// fixture is a registered Metrics that observes a fake leader and a fake cluster.
type fixture struct {
	*Metrics
	t         *testing.T
	registry  *prometheus.Registry
	status    shardcron.Status
	overview  shardcron.Overview
	queues    []shardcron.QueueStatus
	readErr   error
	readCount int
}

func newFixture(t *testing.T) *fixture {
	metrics, err := NewMetrics(Config{})
	require.NoError(t, err)
	f := &fixture{Metrics: metrics, t: t, registry: prometheus.NewPedanticRegistry(), status: shardcron.Status{Leader: true}}
	f.source.Store(&metricsSource{func() shardcron.Status { return f.status }, f})
	f.registry.MustRegister(metrics)
	return f
}

func (f *fixture) Overview(context.Context) (shardcron.Overview, error) {
	f.readCount++
	return f.overview, f.readErr
}

func (f *fixture) ListQueues(context.Context) ([]shardcron.QueueStatus, error) { return f.queues, nil }

func (f *fixture) Space(context.Context) (shardcron.EtcdSpace, error) {
	return shardcron.EtcdSpace{Size: 3, InUse: 2, Quota: 9}, nil
}

// scrapeSeries returns the value of each series, keyed by its name and label values. A histogram's value is its sum.
func (f *fixture) scrapeSeries() map[string]float64 {
	families, err := f.registry.Gather()
	require.NoError(f.t, err)
	series := map[string]float64{}
	for _, family := range families {
		for _, m := range family.Metric {
			key := []string{family.GetName()}
			for _, label := range m.Label {
				key = append(key, label.GetValue())
			}
			series[strings.Join(key, " ")] = m.GetCounter().GetValue() + m.GetGauge().GetValue() + m.GetHistogram().GetSampleSum()
		}
	}
	return series
}

// requireSeries scrapes, checks the expected series (named without the prefix shardcron_), and returns all series.
func (f *fixture) requireSeries(expected map[string]float64) map[string]float64 {
	f.t.Helper()
	actual := f.scrapeSeries()
	for name, value := range expected {
		require.Contains(f.t, actual, "shardcron_"+name)
		require.Equal(f.t, value, actual["shardcron_"+name], name)
	}
	return actual
}

// emitAttempt emits the events of an attempt that starts 2 s late and takes 3 s.
func (f *fixture) emitAttempt(run job.Run, outcome job.Outcome) {
	start := time.Unix(1000, 0)
	f.Listen(job.Event{Kind: job.RunStarted, Run: run, Due: start.Add(-2 * time.Second), Time: start})
	f.Listen(job.Event{Kind: job.RunFinished, Run: run, Started: start, Time: start.Add(3 * time.Second), Outcome: outcome})
}

func TestMetrics_ExportsEventsAndStatus(t *testing.T) {
	f := newFixture(t)
	f.status = shardcron.Status{Ready: true, Shards: 4, Running: 2, LeaseLeft: 7 * time.Second, WriterLag: time.Second / 2, EventsDropped: 6}
	f.emitAttempt(job.Run{Job: "a", Attempt: 1, Recovered: true}, job.Retrying)
	f.emitAttempt(job.Run{Job: "a", Attempt: 2, Recovered: true}, job.Succeeded)
	f.emitAttempt(job.Run{Job: "a", Attempt: 1}, job.Succeeded) // the only one whose lateness counts
	f.emitAttempt(job.Run{Job: "a", Attempt: 1, Shard: job.AfterHook}, job.Succeeded)
	f.Listen(job.Event{Kind: job.TicksPassed, Run: job.Run{Job: "a"}, Outcome: job.Coalesced, Count: 9})
	f.Listen(job.Event{Kind: job.LeaseDoubted})
	f.requireSeries(map[string]float64{
		"runs_total a retrying": 1, "runs_total a succeeded": 3, "runs_total a failed": 0, "recovered_runs_total a": 1,
		"run_lateness_seconds a": 2, "run_duration_seconds a": 12, "missed_ticks_total a coalesced": 9,
		"lease_doubts_total": 1, "shard_moves_total": 0, "ready": 1, "leader": 0, "shards_owned": 4, "runs_in_flight": 2,
		"lease_left_seconds": 7, "writer_lag_seconds": 0.5, "events_dropped_total": 6,
	})
	require.Zero(t, f.readCount, "a follower must not read the cluster")
}

func TestMetrics_CountersStartAtZeroOnAssignment(t *testing.T) {
	f := newFixture(t)
	run := job.Run{Job: "a"}
	f.Listen(job.Event{Kind: job.ShardAssigned, Run: run})
	actual := f.requireSeries(map[string]float64{
		"missed_ticks_total a coalesced": 0, "runs_total a abandoned": 0, "stuck_runs_total a": 0, "overrun_runs_total a": 0,
	})
	require.Positive(t, actual["shardcron_counters_start_timestamp_seconds a"])
	f.status.Stuck = 2
	f.Listen(job.Event{Kind: job.RunStuck, Run: run})
	f.Listen(job.Event{Kind: job.RunFinished, Run: run, Outcome: job.Succeeded, Overran: true})
	f.requireSeries(map[string]float64{"stuck_runs_total a": 1, "overrun_runs_total a": 1, "runs_stuck": 2})
}

func TestMetrics_ExportsJobsThatNeedAttentionFirst(t *testing.T) {
	f := newFixture(t)
	f.cluster.maxJobCount = 3
	f.overview = shardcron.Overview{Time: time.Unix(1000, 0), Jobs: []shardcron.JobStatus{
		{Name: "a", State: shardcron.StateOK},
		{Name: "b", State: shardcron.StateOK, DeadlineMissed: time.Unix(700, 0)},
		{Name: "c", State: shardcron.StatePaused, Unresolved: 11, OldestUnresolved: time.Unix(400, 0)},
		{Name: "d", State: shardcron.StateStuck, Stuck: 2, Quarantined: []int{0, 3}, PastDeadline: true, Unresolved: 1, OldestUnresolved: time.Unix(900, 0)},
	}}
	f.overview.Warnings = []shardcron.Finding{{Topic: "rewind"}}
	actual := f.requireSeries(map[string]float64{
		"cluster_warnings rewind": 1, "job_quarantined_shards d": 2,
		"unresolved_runs": 12, "max_unresolved_age_seconds": 600, "jobs stuck": 1, "jobs incomplete": 0,
		"job_deadline_missed_timestamp_seconds b": 700, "job_past_deadline b": 0, "job_unresolved_age_seconds b": 0,
		"job_unresolved_runs c": 11, "job_unresolved_age_seconds c": 600, "job_stuck_runs d": 2, "job_past_deadline d": 1,
	})
	require.NotContains(t, actual, "shardcron_job_failing a")
}

func TestMetrics_ExportsBlockedTicksAndBusiestPools(t *testing.T) {
	f := newFixture(t)
	f.cluster.maxJobCount = 1
	f.overview.Jobs = []shardcron.JobStatus{{Name: "a", Unresolved: 9, Blocked: 8, BlockedTicks: 2}, {Name: "b", Unresolved: 1, Blocked: 1, BlockedTicks: 1}}
	f.overview.Pools = []shardcron.PoolStatus{
		{Name: "api", Limit: 1}, {Name: "database", Limit: 2, Holders: make([]status.Permit, 2), Waiters: make([]status.Permit, 5)},
	}
	actual := f.requireSeries(map[string]float64{
		"blocked_ticks": 3, "job_blocked_runs a": 8, "pool_limit database": 2, "pool_holders database": 2, "pool_waiters database": 5,
	})
	require.NotContains(t, actual, "shardcron_pool_limit api")
}

func TestMetrics_ExportsQueuesThatNeedAttentionFirst(t *testing.T) {
	f := newFixture(t)
	f.cluster.maxJobCount = 1
	f.overview.Jobs = []shardcron.JobStatus{{Name: "deep", Queue: true}, {Name: "mail", Queue: true, Unresolved: 2}}
	f.queues = []shardcron.QueueStatus{
		{Job: f.overview.Jobs[0], Depth: 1000}, {Job: f.overview.Jobs[1], Depth: 7, Failed: 2, Backlog: 3, Lateness: time.Minute, MaxTasks: 10},
	}
	actual := f.requireSeries(map[string]float64{
		"queue_pending_tasks mail": 7, "queue_failed_tasks mail": 2, "queue_backlog_tasks mail": 3, "queue_lateness_seconds mail": 60, "queue_max_tasks mail": 10,
	})
	require.NotContains(t, actual, "shardcron_queue_pending_tasks deep")
}

func TestMetrics_BoundsSeriesCount(t *testing.T) {
	var seriesCounts []int
	for _, jobCount := range []int{200, 10_000} {
		f := newFixture(t)
		f.overview.Time = time.Unix(1000, 0)
		for i := range jobCount {
			name := fmt.Sprintf("%05d", i)
			f.emitAttempt(job.Run{Job: name, Shard: i, Attempt: 1}, job.Succeeded)
			f.overview.Jobs = append(f.overview.Jobs,
				shardcron.JobStatus{Name: name, State: shardcron.StateOK, LastSuccess: time.Unix(500, 0)})
		}
		f.overview.Jobs = append(f.overview.Jobs,
			shardcron.JobStatus{Name: "last", State: shardcron.StateOverdue, OverdueSince: time.Unix(900, 0)})
		seriesCounts = append(seriesCounts, len(f.requireSeries(map[string]float64{
			"runs_total 00099 succeeded": 1, "runs_total  succeeded": float64(jobCount - 100), "jobs ok": float64(jobCount), "jobs overdue": 1,
			"job_overdue_seconds last": 100, "max_overdue_seconds": 100, "job_last_success_timestamp_seconds 00000": 500,
			"job_last_success_timestamp_seconds last": 0, "etcd_size_bytes": 3, "etcd_in_use_bytes": 2, "etcd_quota_bytes": 9,
		})))
	}
	require.Equal(t, seriesCounts[0], seriesCounts[1])
}

func TestMetrics_CachesClusterForMaxAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.scrapeSeries()
		f.readErr = errors.New("etcd is unavailable")
		f.requireSeries(map[string]float64{"cluster_up": 1, "nodes": 0})
		require.Equal(t, 1, f.readCount)
		time.Sleep(15 * time.Second)
		require.NotContains(t, f.requireSeries(map[string]float64{"cluster_up": 0, "leader": 1}), "shardcron_nodes")
	})
}

func TestMetrics_MatchDocumentation(t *testing.T) {
	f := newFixture(t)
	f.overview.Jobs = []shardcron.JobStatus{{Name: "a", State: shardcron.StateOK}}
	f.overview.Warnings = []shardcron.Finding{{Topic: "rewind"}}
	f.overview.Pools = []shardcron.PoolStatus{{Name: "database"}}
	f.overview.Jobs[0].Queue, f.queues = true, make([]shardcron.QueueStatus, 1)
	f.emitAttempt(job.Run{Job: "a"}, job.Succeeded)
	recorder, err := history.Start(new(sql.DB), history.SQLite, history.Config{}) // receives no events, so it never uses the database
	require.NoError(t, err)
	defer recorder.Close()
	f.registry.MustRegister(HistoryMetrics(recorder))
	families, err := f.registry.Gather()
	require.NoError(t, err)
	docs, err := os.ReadFile("../docs/monitoring.md")
	require.NoError(t, err)
	rules, err := os.ReadFile("../deploy/prometheus/rules.yml")
	require.NoError(t, err)

	exported := map[string]bool{}
	for _, family := range families {
		name := family.GetName()
		require.Contains(t, string(docs), "`"+name+"`")
		exported[name] = true
		for _, m := range family.Metric {
			for _, label := range m.Label {
				exported[name+" "+label.GetName()+" "+label.GetValue()] = true
			}
			if m.Histogram != nil {
				exported[name+"_bucket"] = true
			}
		}
	}
	for _, match := range regexp.MustCompile(`(shardcron_\w+)(?:\{(\w+)!?="(\w+)"\})?`).FindAllStringSubmatch(string(docs)+string(rules), -1) {
		require.Contains(t, exported, strings.TrimSpace(strings.Join(match[1:], " ")))
	}
}
