package telemetry

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/sharding/status"
)

// clusterReader is the subset of [shardcron.Client] that metrics use.
type clusterReader interface {
	Overview(ctx context.Context) (shardcron.Overview, error)
	Space(ctx context.Context) (shardcron.EtcdSpace, error)
	ListQueues(ctx context.Context) ([]shardcron.QueueStatus, error)
}

// readTimeout is half of Prometheus's default scrape timeout, so that the other metrics are delivered when etcd is unavailable.
const readTimeout = 5 * time.Second

// clusterSnapshot holds the exported values of one read of the cluster.
type clusterSnapshot struct {
	up                      bool
	nodeCount               int
	warningCounts           map[string]int // by topic
	jobCounts               map[shardcron.JobState]int
	maxOverdueSeconds       float64
	unresolvedCount         int64
	blockedTickCount        int64
	pools                   []poolCounts
	queues                  []shardcron.QueueStatus
	maxUnresolvedAgeSeconds float64
	time                    time.Time
	jobs                    []shardcron.JobStatus
	space                   *shardcron.EtcdSpace
}

type poolCounts struct {
	name                            string
	limit, holderCount, waiterCount int
}

// clusterCache holds the state stored in etcd, which includes jobs that no node registers.
type clusterCache struct {
	maxJobCount int
	maxAge      time.Duration

	mu       sync.Mutex
	snapshot clusterSnapshot
	readTime time.Time
}

// getSnapshot returns no values older than maxAge: if the read fails, the snapshot is zero.
func (c *clusterCache) getSnapshot(reader clusterReader) clusterSnapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.readTime) < c.maxAge {
		return c.snapshot
	}
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	c.snapshot = clusterSnapshot{}
	if overview, err := reader.Overview(ctx); err == nil {
		c.snapshot = newClusterSnapshot(&overview, c.maxJobCount)
		if space, err := reader.Space(ctx); err == nil {
			c.snapshot.space = &space
		}
		c.snapshot.queues = readQueues(ctx, reader, overview.Jobs, c.maxJobCount)
	}
	c.readTime = time.Now()
	return c.snapshot
}

func (out metricWriter) writeClusterSnapshot(s clusterSnapshot) {
	out.writeGauge("shardcron_cluster_up", "1 if the cluster's state could be read from etcd.", boolToFloat(s.up))
	if !s.up {
		return
	}
	out.writeGauge("shardcron_nodes", "Live nodes.", float64(s.nodeCount))
	out.writeGauge("shardcron_max_overdue_seconds", "The longest time that any job has been overdue.", s.maxOverdueSeconds)
	out.writeGauge("shardcron_unresolved_runs", "Runs of all jobs that need a rerun or an acknowledgement.", float64(s.unresolvedCount))
	out.writeGauge("shardcron_max_unresolved_age_seconds", "Age of the oldest unresolved run of any job, or 0.", s.maxUnresolvedAgeSeconds)
	out.writeGauge("shardcron_blocked_ticks", "Ticks of all jobs that wait for the repair of an upstream job.", float64(s.blockedTickCount))
	for _, pool := range s.pools {
		out.writeLabeledGauge("shardcron_pool_limit", "Runs that the pool allows at once.", float64(pool.limit), "pool", pool.name)
		out.writeLabeledGauge("shardcron_pool_holders", "Runs that hold a permit of the pool.", float64(pool.holderCount), "pool", pool.name)
		out.writeLabeledGauge("shardcron_pool_waiters", "Runs that wait for a permit of the pool.", float64(pool.waiterCount), "pool", pool.name)
	}
	for i := range s.queues {
		out.writeQueueStatus(&s.queues[i])
	}
	for topic, count := range s.warningCounts {
		out.writeLabeledGauge("shardcron_cluster_warnings", "Faults of the cluster that belong to no job.", float64(count), "topic", topic)
	}
	for state, count := range s.jobCounts {
		out.writeLabeledGauge("shardcron_jobs", "Jobs in each state.", float64(count), "state", string(state))
	}
	for i := range s.jobs {
		out.writeJobStatus(s.time, &s.jobs[i])
	}
	if s.space != nil {
		out.writeGauge("shardcron_etcd_size_bytes", "Size of etcd's database.", float64(s.space.Size))
		out.writeGauge("shardcron_etcd_in_use_bytes", "Size after defragmentation.", float64(s.space.InUse))
		out.writeGauge("shardcron_etcd_quota_bytes", "Size at which etcd rejects writes, or 0 if etcd does not report it.", float64(s.space.Quota))
	}
}

func (out metricWriter) writeJobStatus(now time.Time, j *shardcron.JobStatus) {
	writeJobGauge := func(name, help string, value float64) {
		out.writeLabeledGauge(name, help, value, jobLabel, strings.ToValidUTF8(j.Name, "\uFFFD"))
	}
	writeJobGauge("shardcron_job_failing", "1 if a shard's latest run or attempt failed.", boolToFloat(j.State == shardcron.StateFailing))
	writeJobGauge("shardcron_job_overdue_seconds", "How long the job has been overdue, or 0.", computeAgeSeconds(now, j.OverdueSince))
	writeJobGauge("shardcron_job_last_success_timestamp_seconds", "The tick at or after which every shard has succeeded, or 0.",
		toUnixSeconds(j.LastSuccess))
	writeJobGauge("shardcron_job_unresolved_runs", "Runs that need a rerun or an acknowledgement.", float64(j.Unresolved))
	writeJobGauge("shardcron_job_unresolved_age_seconds", "Age of the oldest unresolved run, or 0.", computeAgeSeconds(now, j.OldestUnresolved))
	writeJobGauge("shardcron_job_blocked_runs", "Unresolved runs that wait for the repair of an upstream job.", float64(j.Blocked))
	writeJobGauge("shardcron_job_stuck_runs", "Runs that are stuck.", float64(j.Stuck))
	writeJobGauge("shardcron_job_quarantined_shards", "Shards that are stopped because their runs kept dying with their node.",
		float64(len(j.Quarantined)))
	writeJobGauge("shardcron_job_past_deadline", "1 if a tick is past the job's deadline and still incomplete.", boolToFloat(j.PastDeadline))
	writeJobGauge("shardcron_job_deadline_missed_timestamp_seconds", "The latest tick that was not complete at the job's deadline, or 0.",
		toUnixSeconds(j.DeadlineMissed))
}

// computeAgeSeconds returns 0 if since is zero.
func computeAgeSeconds(now, since time.Time) float64 {
	return max(0, now.Sub(cmp.Or(since, now)).Seconds())
}

// toUnixSeconds returns 0 if t is zero.
func toUnixSeconds(t time.Time) float64 { return float64(max(0, t.Unix())) }

// getSeriesPriority ranks the jobs that compete for MaxJobs sets of series. Unresolved runs rank low because they may stay for
// days, and would otherwise displace the jobs that have a new fault.
func getSeriesPriority(j *shardcron.JobStatus) int {
	switch {
	case j.State.NeedsAttention() && j.State != shardcron.StateIncomplete && j.State != shardcron.StateNoNode, !j.OverdueSince.IsZero():
		return 3
	case j.NeedsAttention():
		return 2
	case !j.DeadlineMissed.IsZero():
		return 1
	}
	return 0
}

func newClusterSnapshot(overview *shardcron.Overview, maxJobCount int) clusterSnapshot {
	snapshot := clusterSnapshot{up: true, time: overview.Time, nodeCount: len(overview.Nodes), jobCounts: map[shardcron.JobState]int{}}
	for _, state := range status.States() {
		snapshot.jobCounts[state] = 0 // every state always has a series
	}
	snapshot.warningCounts = map[string]int{}
	for _, warning := range overview.Warnings {
		snapshot.warningCounts[warning.Topic]++
	}
	ranked := make([]*shardcron.JobStatus, len(overview.Jobs))
	for i := range overview.Jobs {
		j := &overview.Jobs[i]
		snapshot.jobCounts[j.State]++
		snapshot.unresolvedCount += j.Unresolved
		snapshot.blockedTickCount += j.BlockedTicks
		snapshot.maxOverdueSeconds = max(snapshot.maxOverdueSeconds, computeAgeSeconds(overview.Time, j.OverdueSince))
		snapshot.maxUnresolvedAgeSeconds = max(snapshot.maxUnresolvedAgeSeconds, computeAgeSeconds(overview.Time, j.OldestUnresolved))
		ranked[i] = j
	}
	// The stable sort keeps name order, so the selection is the same at each scrape.
	slices.SortStableFunc(ranked, func(a, b *shardcron.JobStatus) int { return getSeriesPriority(b) - getSeriesPriority(a) })
	for _, j := range ranked[:min(len(ranked), maxJobCount)] {
		snapshot.jobs = append(snapshot.jobs, *j)
	}
	for _, pool := range overview.Pools {
		snapshot.pools = append(snapshot.pools, poolCounts{strings.ToValidUTF8(pool.Name, "\uFFFD"), pool.Limit, len(pool.Holders), len(pool.Waiters)})
	}
	slices.SortStableFunc(snapshot.pools, func(a, b poolCounts) int { return b.waiterCount - a.waiterCount })
	snapshot.pools = snapshot.pools[:min(len(snapshot.pools), maxJobCount)]
	return snapshot
}
