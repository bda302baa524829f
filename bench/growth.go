package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

// GrowthResult measures one cluster of idle one-shard jobs, with all nodes in one process.
type GrowthResult struct {
	Jobs, Nodes int
	// Each phase lasts until all shards are owned and balanced. Crash excludes the lease TTL.
	ColdStart, Join, Crash Cost
	Failure                string `json:",omitempty"`
}

// Cost is the time, memory and etcd traffic of an operation. It is zero if the operation did not finish.
type Cost struct {
	Seconds  float64
	MemoryMB float64
	Etcd     Traffic
}

func (c Cost) trafficMB() float64 { return (c.Etcd.BytesIn + c.Etcd.BytesOut) / 1e6 }

func (g GrowthResult) formatLabel() string {
	return fmt.Sprintf("%s jobs on %d nodes", formatCount(g.Jobs), g.Nodes)
}

type phase struct {
	name string
	cost Cost
}

func (g GrowthResult) listPhases() []phase {
	return []phase{{"cold start", g.ColdStart}, {"join", g.Join}, {"crash", g.Crash}}
}

// measureCost measures from the start of change until wait returns.
func (c *cluster) measureCost(change, wait func() error) (Cost, error) {
	before, err := c.readTraffic()
	if err != nil {
		return Cost{}, err
	}
	c.takePeakMemory()
	startTime := time.Now()
	if err := change(); err != nil {
		return Cost{}, err
	}
	if err := wait(); err != nil {
		return Cost{}, err
	}
	cost := Cost{Seconds: time.Since(startTime).Seconds(), MemoryMB: c.takePeakMemory()}
	// Include the traffic of the garbage collection that follows.
	if err := c.sleep(500 * time.Millisecond); err != nil {
		return Cost{}, err
	}
	after, err := c.readTraffic()
	cost.Etcd = after.subtract(before)
	return cost, err
}

func measureGrowth(ctx context.Context, o options, jobCount, nodeCount int) GrowthResult {
	g := GrowthResult{Jobs: jobCount, Nodes: nodeCount}
	workload := newPlainWorkload(jobCount, 1)
	workload.Idle = true
	o.timeout *= 2
	ctx, cancel := context.WithTimeoutCause(ctx, o.timeout, fmt.Errorf("timed out after %v", o.timeout))
	defer cancel()
	g.Failure = formatError(withCluster(ctx, o, workload, 1, func(c *cluster) error {
		c.config.SchedulerCount = nodeCount
		if err := c.startProfiles(fmt.Sprintf("growth-%dx%d", jobCount, nodeCount)); err != nil {
			return err
		}
		changes := []func() error{
			c.startNodes,
			func() error { return c.callNodes("Node.Join", 1) },
			func() error { return c.callNodes("Node.Crash", Empty{}) },
		}
		for i, cost := range []*Cost{&g.ColdStart, &g.Join, &g.Crash} {
			var err error
			*cost, err = c.measureCost(changes[i], func() error { return c.waitForBalance(o.timeout) })
			if err != nil {
				return fmt.Errorf("%w, at %.0f MB", err, c.takePeakMemory())
			}
		}
		return nil
	}))
	return g
}

func dialEtcd(endpoints []string) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{Endpoints: endpoints, Logger: zap.NewNop()})
}

// Crash closes a follower's etcd client, so that it cannot hand off its shards, and revokes its lease.
func (n *Node) Crash(Empty, *Empty) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	index := slices.IndexFunc(n.schedulers, func(s *schedulerInstance) bool { return !s.Status().Leader })
	if index < 0 {
		return errors.New("there is no follower to crash")
	}
	follower := n.schedulers[index]
	n.schedulers = slices.Delete(n.schedulers, index, index+1)
	id := follower.Status().NodeID
	follower.etcd.Close()
	follower.stop()

	client, err := dialEtcd(n.config.EtcdEndpoints)
	if err != nil {
		return err
	}
	defer client.Close()
	return revokeNodeLease(context.Background(), client, id)
}

func revokeNodeLease(ctx context.Context, client *clientv3.Client, nodeID string) error {
	leases, err := client.Leases(ctx)
	if err != nil {
		return err
	}
	for _, lease := range leases.Leases {
		response, err := client.TimeToLive(ctx, lease.ID, clientv3.WithAttachedKeys())
		if err != nil {
			return err
		}
		if slices.ContainsFunc(response.Keys, func(key []byte) bool { return bytes.HasSuffix(key, []byte("/"+nodeID)) }) {
			_, err := client.Revoke(ctx, lease.ID)
			return err
		}
	}
	return fmt.Errorf("node %q has no lease", nodeID)
}
