package main

import (
	"context"
	"time"

	"github.com/shardcron/shardcron"
)

// ReshardResult measures a deploy that doubles every job's shards.
type ReshardResult struct {
	Workload
	// Seconds is from the change, made just after a tick, until every new shard has run. The wait
	// for the next tick makes 0.9 the least possible.
	Seconds float64
	Etcd    Traffic
	Failure string `json:",omitempty"`
}

// Reshard replaces every job by one with twice the shards. ReadSeen then reports only the new shards.
func (n *Node) Reshard(Empty, *Empty) error {
	shards := 2 * n.config.Shards
	r := newRecorder(n.config.Jobs * shards)
	n.seen.Store(&r.seen)
	n.mu.Lock()
	scheduler := n.schedulers[0]
	n.mu.Unlock()
	for index := range n.config.Jobs {
		job := n.newJob(index)
		job.Shards = shards
		err := scheduler.Replace(job, func(_ context.Context, run shardcron.Run) error {
			if run.Shards == shards {
				r.record(index*shards+run.Shard, run.Scheduled)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func measureReshard(ctx context.Context, o options, workload Workload) ReshardResult {
	result := ReshardResult{Workload: workload}
	result.Failure = formatError(withCluster(ctx, o, workload, nodeCount, func(c *cluster) error {
		if err := c.warmUp(workload.formatFileName()); err != nil {
			return err
		}
		if err := sleepUntil(c.ctx, getNextSecond().Add(100*time.Millisecond)); err != nil {
			return err
		}
		reshard := func() error { return c.callNodes("Node.Reshard", Empty{}) }
		cost, err := c.measureCost(reshard, func() error { return c.waitForRuns(o.timeout, 2*workload.rate()) })
		result.Seconds, result.Etcd = cost.Seconds, cost.Etcd
		return err
	}))
	return result
}
