package telemetry

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/shardcron/shardcron/job"
)

// jobLabel is not "job", which Prometheus reserves for the scrape job.
const jobLabel = "job_name"

// eventMetrics holds the metrics derived from one node's events.
type eventMetrics struct {
	runs, missed, recovered *prometheus.CounterVec
	stuck, overruns         *prometheus.CounterVec
	startTimes              *prometheus.GaugeVec
	lateness, duration      *prometheus.HistogramVec
	moves, leaseDoubts      prometheus.Counter

	maxJobCount int
	mu          sync.Mutex
	labeledJobs map[string]bool
}

func newEventMetrics(maxJobs int) *eventMetrics {
	newCounterVec := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	newHistogramVec := func(name, help string, buckets ...float64) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, []string{jobLabel})
	}
	return &eventMetrics{
		maxJobCount: maxJobs, labeledJobs: map[string]bool{},
		runs: newCounterVec("shardcron_runs_total", "Attempts that ended on this node, hooks included.", jobLabel, "outcome"),
		missed: newCounterVec("shardcron_missed_ticks_total", "Ticks of a shard finalized without calling the handler.",
			jobLabel, "outcome"),
		recovered: newCounterVec("shardcron_recovered_runs_total", "Runs that may have been started before.", jobLabel),
		stuck:     newCounterVec("shardcron_stuck_runs_total", "Times that an attempt became stuck.", jobLabel),
		overruns:  newCounterVec("shardcron_overrun_runs_total", "Attempts that succeeded after their timeout.", jobLabel),
		startTimes: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "shardcron_counters_start_timestamp_seconds", Help: "When the job's counters on this node started at zero.",
		}, []string{jobLabel}),
		lateness: newHistogramVec("shardcron_run_lateness_seconds", "Time from when a run was due to the start of its first attempt.",
			.005, .025, .1, .5, 1, 5, 15, 60, 300, 3600),
		duration: newHistogramVec("shardcron_run_duration_seconds", "Duration of an attempt.",
			.01, .1, .5, 1, 5, 15, 60, 300, 900, 3600, 14400),
		moves: newCounterVec("shardcron_shard_moves_total", "Shard owner changes that this node made as leader.").WithLabelValues(),
		leaseDoubts: newCounterVec("shardcron_lease_doubts_total",
			"Times that this node stopped its runs because its lease was in doubt.").WithLabelValues(),
	}
}

func (m *eventMetrics) listCollectors() []prometheus.Collector {
	return []prometheus.Collector{m.runs, m.missed, m.recovered, m.stuck, m.overruns, m.startTimes, m.lateness, m.duration, m.moves, m.leaseDoubts}
}

func (m *eventMetrics) recordEvent(e *job.Event) {
	switch e.Kind {
	case job.ShardAssigned:
		m.getJobLabel(e.Run.Job) // creates the series
	case job.RunStarted:
		name := m.getJobLabel(e.Run.Job)
		if e.Run.Attempt > 1 {
			return // a retry is delayed by design
		}
		switch {
		case e.Run.Recovered: // the original attempt may have started on time
			m.recovered.WithLabelValues(name).Inc()
		case e.Run.Shard != job.AfterHook: // the after hook waits for the shards, so its lateness is expected
			m.lateness.WithLabelValues(name).Observe(max(0, e.Time.Sub(e.Due).Seconds()))
		}
	case job.RunFinished:
		name := m.getJobLabel(e.Run.Job)
		m.runs.WithLabelValues(name, string(e.Outcome)).Inc()
		m.duration.WithLabelValues(name).Observe(max(0, e.Time.Sub(e.Started).Seconds()))
		if e.Overran {
			m.overruns.WithLabelValues(name).Inc()
		}
	case job.RunStuck:
		m.stuck.WithLabelValues(m.getJobLabel(e.Run.Job)).Inc()
	case job.TicksPassed:
		m.missed.WithLabelValues(m.getJobLabel(e.Run.Job), string(e.Outcome)).Add(float64(max(0, e.Count)))
	case job.ShardMoved:
		m.moves.Inc()
	case job.LeaseDoubted:
		m.leaseDoubts.Inc()
	default:
	}
}

// getJobLabel returns name for the first maxJobCount jobs, and "" for all others. No job has an empty name.
func (m *eventMetrics) getJobLabel(name string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.labeledJobs) >= m.maxJobCount && !m.labeledJobs[name] {
		name = ""
	}
	if !m.labeledJobs[name] {
		m.labeledJobs[name] = true
		// PromQL's increase() misses the first increment of a series unless a scrape has seen its zero. startTimes lets a rule
		// detect an increment that came before the first scrape.
		m.startTimes.WithLabelValues(name).SetToCurrentTime()
		for _, counter := range []*prometheus.CounterVec{m.recovered, m.stuck, m.overruns} {
			counter.WithLabelValues(name)
		}
		m.lateness.WithLabelValues(name)
		m.duration.WithLabelValues(name)
		for _, outcome := range []job.Outcome{job.Succeeded, job.Failed, job.Abandoned, job.Interrupted, job.Retrying, job.Skipped, job.Cancelled, job.Yielded} {
			m.runs.WithLabelValues(name, string(outcome))
		}
		for _, outcome := range []job.Outcome{job.Coalesced, job.Skipped, job.Failed, job.Abandoned, job.Interrupted, job.Blocked} {
			m.missed.WithLabelValues(name, string(outcome))
		}
	}
	return name
}
