package telemetry

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/job"
)

// Config configures [Metrics]. A zero field selects its default.
type Config struct {
	// MaxJobs is the number of jobs that get their own series: 100. All other jobs share one set.
	MaxJobs int
	// ClusterMaxAge is how long the cluster state is cached between scrapes: 15 seconds.
	ClusterMaxAge time.Duration
}

// Metrics is a [prometheus.Collector]. Add [Metrics.Listen] to the scheduler's listeners, pass the scheduler to
// [Metrics.Observe], and register it. It is safe for concurrent use.
type Metrics struct {
	events  *eventMetrics
	cluster *clusterCache
	source  atomic.Pointer[metricsSource]
}

// metricsSource is set by Observe or ObserveCluster. getStatus is nil in a process that is not a node.
type metricsSource struct {
	getStatus func() shardcron.Status
	cluster   clusterReader
}

// NewMetrics returns metrics that observe nothing yet.
func NewMetrics(config Config) (*Metrics, error) {
	if config.MaxJobs < 0 || config.ClusterMaxAge < 0 {
		return nil, fmt.Errorf("telemetry: MaxJobs %d and ClusterMaxAge %v: must not be negative", config.MaxJobs, config.ClusterMaxAge)
	}
	maxJobs := cmp.Or(config.MaxJobs, 100)
	cluster := &clusterCache{maxJobCount: maxJobs, maxAge: cmp.Or(config.ClusterMaxAge, 15*time.Second)}
	return &Metrics{events: newEventMetrics(maxJobs), cluster: cluster}, nil
}

// Listen is a [job.Listener].
func (m *Metrics) Listen(event job.Event) { m.events.recordEvent(&event) }

// Observe exports the scheduler's status and, while it is the leader, the state of the whole cluster.
func (m *Metrics) Observe(scheduler *shardcron.Scheduler) {
	m.source.Store(&metricsSource{scheduler.Status, scheduler.Client()})
}

// ObserveCluster replaces Observe in a process that is not a node, such as a console. It exports the state of the cluster, even
// while no node is running.
func (m *Metrics) ObserveCluster(client *shardcron.Client) {
	m.source.Store(&metricsSource{cluster: client})
}

// Describe implements [prometheus.Collector].
func (m *Metrics) Describe(out chan<- *prometheus.Desc) {
	for _, collector := range m.events.listCollectors() {
		collector.Describe(out)
	}
	// A scrape may omit series, so the descriptors come from a sample that has all of them.
	sample := newClusterSnapshot(&shardcron.Overview{Jobs: make([]shardcron.JobStatus, 1), Warnings: make([]shardcron.Finding, 1)}, 1)
	sample.pools, sample.queues = make([]poolCounts, 1), make([]shardcron.QueueStatus, 1)
	sample.space = &shardcron.EtcdSpace{}
	prometheus.CollectorFunc(func(metrics chan<- prometheus.Metric) {
		metricWriter(metrics).writeNodeStatus(shardcron.Status{})
		metricWriter(metrics).writeClusterSnapshot(sample)
	}).Describe(out)
}

// Collect implements [prometheus.Collector].
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	for _, collector := range m.events.listCollectors() {
		collector.Collect(out)
	}
	source := m.source.Load()
	if source == nil {
		return
	}
	if source.getStatus != nil {
		status := source.getStatus()
		metricWriter(out).writeNodeStatus(status)
		if !status.Leader {
			return
		}
	}
	metricWriter(out).writeClusterSnapshot(m.cluster.getSnapshot(source.cluster))
}
