package main

import (
	"context"
	"errors"
	"time"
)

// gracePeriod is how long after the last tick its runs may start.
const gracePeriod = time.Second

// Measurement is the result of one workload.
type Measurement struct {
	Workload
	Seconds       int
	WarmUpSeconds float64
	Due, Started  int
	Repeats       int
	// A run that never started counts as gracePeriod late, which is a lower bound.
	P50Ms, P99Ms, MaxMs float64
	// The busiest node's peak, in the first and the second half of the measurement.
	EarlyMemoryMB, MemoryMB float64
	// NodeCores is for all the nodes together.
	NodeCores, EtcdCores float64
	Etcd                 Traffic
	// DurableMs is the highest sampled WriterLag.
	DurableMs     float64
	LeasesLost    int
	DroppedCount  int64         `json:"Dropped,omitempty"`
	BufferedCount int64         `json:"Waiting,omitempty"`
	FailureUsage  *FailureUsage `json:",omitempty"`
	Failure       string        `json:",omitempty"`
}

func (m Measurement) startedRatio() float64 { return float64(m.Started) / float64(max(m.Due, 1)) }

func (m Measurement) isSustained() bool {
	return m.Failure == "" && m.startedRatio() >= 0.999 && m.P99Ms < 1000
}

func (m Measurement) perStart(total float64) float64 { return total / float64(max(m.Started, 1)) }

func measureWorkload(ctx context.Context, o options, workload Workload) Measurement {
	m := Measurement{Workload: workload}
	m.Failure = formatError(withCluster(ctx, o, workload, nodeCount, func(c *cluster) error {
		startTime := time.Now()
		if err := c.warmUp(workload.formatFileName()); err != nil {
			m.MemoryMB = c.takePeakMemory()
			return err
		}
		m.WarmUpSeconds = time.Since(startTime).Seconds()
		if workload.Feature == featureFailures {
			return c.measureFailures(&m, o.seconds)
		}
		return c.measureWindow(&m, o.seconds)
	}))
	return m
}

func formatError(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// measureWindow measures the next whole seconds. It calls the nodes only once during them, to stop early if a
// peer is a whole tick behind.
func (c *cluster) measureWindow(m *Measurement, seconds int) error {
	window := Window{From: time.Now().Add(300*time.Millisecond).Unix() + 1, Seconds: seconds}
	if err := c.callNodes("Node.StartWindow", window); err != nil {
		return err
	}
	before, err := c.readUsageAt(window.getTickTime(0).Add(-50 * time.Millisecond))
	if err != nil {
		return err
	}
	c.takePeakMemory()

	halfSeconds := (seconds + 1) / 2
	if err := sleepUntil(c.ctx, window.getTickTime(halfSeconds).Add(-50*time.Millisecond)); err != nil {
		return err
	}
	m.Seconds = seconds
	m.EarlyMemoryMB = c.takePeakMemory()
	if c.config.System != systemShardcron {
		stats, err := c.readRunStats()
		if err != nil {
			return err
		}
		if stats.Runs.size() < (halfSeconds-1)*m.rate() {
			m.Seconds, m.MemoryMB = halfSeconds, m.EarlyMemoryMB
			m.recordStats(stats)
			return c.recordUsage(m, before, time.Now())
		}
	}
	endTime := window.getTickTime(m.Seconds - 1).Add(gracePeriod)
	if err := c.recordUsage(m, before, endTime.Add(-50*time.Millisecond)); err != nil {
		return err
	}
	if err := sleepUntil(c.ctx, endTime); err != nil {
		return err
	}
	m.MemoryMB = c.takePeakMemory()
	stats, statsErr := c.readRunStats()
	health, healthErr := c.readHealth(c.ctx)
	m.recordStats(stats)
	m.DurableMs = toMilliseconds(health.MaxLag)
	m.LeasesLost = health.LostLeaseCount
	m.DroppedCount, m.BufferedCount = health.DroppedCount, health.BufferedCount
	return errors.Join(statsErr, healthErr)
}

func (c *cluster) recordUsage(m *Measurement, before usage, endTime time.Time) error {
	after, err := c.readUsageAt(endTime)
	if err == nil {
		m.NodeCores, m.EtcdCores = after.computeCores(before)
		m.Etcd = after.traffic.subtract(before.traffic)
	}
	return err
}

func (m *Measurement) recordStats(stats RunStats) {
	m.Due = m.Seconds * m.rate()
	m.Started = stats.Runs.size()
	m.Repeats = max(0, int(stats.Lateness.sumCounts())-m.Started)
	if m.isMeasuredFromUpstream() {
		stats.Lateness = stats.JoinTimes.computeDelays(m.rate() / m.Jobs)
	}
	stats.Lateness[getBucketIndex(gracePeriod)] += int64(max(0, m.Due-m.Started))
	m.P50Ms = toMilliseconds(stats.Lateness.computeQuantile(0.5))
	m.P99Ms = toMilliseconds(stats.Lateness.computeQuantile(0.99))
	m.MaxMs = toMilliseconds(stats.Lateness.computeQuantile(1))
}

func (c *cluster) readRunStats() (total RunStats, err error) {
	ctx, cancel := context.WithTimeoutCause(c.ctx, c.options.timeout, errors.New("Node.ReadRunStats timed out"))
	defer cancel()
	replies, err := callAll[RunStats](ctx, c.nodes, "Node.ReadRunStats", Empty{})
	for i := range replies {
		total.JoinTimes.merge(replies[i].JoinTimes)
		total.Runs = total.Runs.union(replies[i].Runs)
		for bucket, count := range &replies[i].Lateness {
			total.Lateness[bucket] += count
		}
	}
	return total, err
}

// usage is the cumulative CPU time and etcd traffic at sampleTime.
type usage struct {
	sampleTime               time.Time
	nodeCPUTime, etcdCPUTime time.Duration
	traffic                  Traffic
}

// readUsageAt sleeps until t, and then takes the sample.
func (c *cluster) readUsageAt(t time.Time) (u usage, err error) {
	if err := sleepUntil(c.ctx, t); err != nil {
		return u, err
	}
	u.sampleTime = time.Now()
	if u.nodeCPUTime, err = readCPUTime(c.nodes...); err != nil || c.etcd == nil {
		return u, err
	}
	if u.etcdCPUTime, err = readCPUTime(c.etcd); err != nil {
		return u, err
	}
	u.traffic, err = c.readTraffic()
	return u, err
}

func (u usage) computeCores(earlier usage) (nodes, etcd float64) {
	elapsed := float64(u.sampleTime.Sub(earlier.sampleTime))
	return float64(u.nodeCPUTime-earlier.nodeCPUTime) / elapsed, float64(u.etcdCPUTime-earlier.etcdCPUTime) / elapsed
}
