package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/shardcron/shardcron"
)

const defaultLeaseTTL = 10 * time.Second

// LifecycleResult measures the cold start, takeover and idle cost of many one-shard jobs.
type LifecycleResult struct {
	Jobs int
	// ColdStartSeconds is from the first Register, on an empty etcd, until every job has run.
	ColdStartSeconds float64
	// MemoryMB is the busiest node's peak through the cold start and the measured seconds.
	MemoryMB float64
	// TakeoverSeconds is from killing the leader until every job has run again on another node.
	TakeoverSeconds float64
	// IdleCores is for each node, and like IdleMemoryMB is taken with no job due.
	IdleCores, IdleMemoryMB float64
	Failure                 string `json:",omitempty"`
}

func measureLifecycle(ctx context.Context, o options, jobCount int) LifecycleResult {
	r := LifecycleResult{Jobs: jobCount}
	busy, idle := newPlainWorkload(jobCount, 1), newPlainWorkload(jobCount, 1)
	idle.Idle = true
	r.Failure = formatError(errors.Join(
		withCluster(ctx, o, busy, nodeCount, r.measureStartAndTakeover),
		withCluster(ctx, o, idle, nodeCount, r.measureIdle),
	))
	return r
}

func (r *LifecycleResult) measureStartAndTakeover(c *cluster) error {
	if err := c.startProfiles("lifecycle-" + c.config.formatFileName()); err != nil {
		return err
	}
	startTime := time.Now()
	if err := c.startNodes(); err != nil {
		return err
	}
	if err := c.waitForRuns(c.options.timeout, r.Jobs); err != nil {
		return err
	}
	r.ColdStartSeconds = time.Since(startTime).Seconds()
	if err := c.waitForBalance(c.options.timeout); err != nil {
		return err
	}
	if err := sleepUntil(c.ctx, getNextSecond().Add(time.Duration(c.options.seconds)*time.Second-500*time.Millisecond)); err != nil {
		return err
	}
	r.MemoryMB = c.takePeakMemory()

	leaderIndex, err := c.findLeaderIndex()
	if err != nil {
		return err
	}
	startTime = time.Now()
	c.nodes[leaderIndex].kill()
	c.nodes = slices.Delete(c.nodes, leaderIndex, leaderIndex+1)
	if err := c.callNodes("Node.ResetSeen", Empty{}); err != nil {
		return err
	}
	if err := c.waitForRuns(defaultLeaseTTL+c.options.timeout, r.Jobs); err != nil {
		return err
	}
	r.TakeoverSeconds = time.Since(startTime).Seconds()
	return nil
}

func (c *cluster) findLeaderIndex() (int, error) {
	health, err := c.readHealth(c.ctx)
	index := slices.IndexFunc(health.Statuses, func(status shardcron.Status) bool { return status.Leader })
	if err == nil && index < 0 {
		err = errors.New("no node is the leader")
	}
	return index, err
}

func (r *LifecycleResult) measureIdle(c *cluster) error {
	if err := c.startNodes(); err != nil {
		return err
	}
	if err := c.waitForBalance(c.options.timeout); err != nil {
		return err
	}
	// Exclude the garbage collection that follows the first plan.
	if err := c.sleep(2 * time.Second); err != nil {
		return err
	}
	if err := c.startProfiles("lifecycle-" + c.config.formatFileName()); err != nil {
		return err
	}
	c.takePeakMemory()
	before, err := c.readUsageAt(time.Now())
	if err != nil {
		return err
	}
	after, err := c.readUsageAt(before.sampleTime.Add(time.Duration(c.options.seconds) * time.Second))
	if err != nil {
		return err
	}
	cores, _ := after.computeCores(before)
	r.IdleCores = cores / nodeCount
	r.IdleMemoryMB = c.takePeakMemory()
	return nil
}
