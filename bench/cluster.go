package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// cluster is the child processes of one measurement.
type cluster struct {
	// ctx is cancelled when the nodes exceed the memory limit.
	ctx      context.Context
	cancel   context.CancelCauseFunc
	options  options
	config   NodeConfig
	etcd     *child
	nodes    []*child
	cleanups []func()

	mu           sync.Mutex
	peakMemoryMB float64
}

// withCluster starts the store and processCount idle nodes, and kills them when run returns.
func withCluster(ctx context.Context, o options, workload Workload, processCount int, run func(*cluster) error) error {
	c := &cluster{options: o, config: NodeConfig{Workload: workload, SchedulerCount: 1}}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	defer c.close()
	if err := c.startStore(); err != nil {
		return err
	}
	for i := range processCount {
		node, err := c.startChild(fmt.Sprint("node", i))
		if err != nil {
			return err
		}
		c.nodes = append(c.nodes, node)
	}
	var monitor sync.WaitGroup
	nodes := slices.Clone(c.nodes)
	monitor.Go(func() { c.monitorMemory(nodes) })
	c.cleanups = append(c.cleanups, monitor.Wait)
	return run(c)
}

func (c *cluster) startStore() error {
	dir, err := os.MkdirTemp("", "shardcron-bench-")
	if err != nil {
		return err
	}
	c.cleanups = append(c.cleanups, func() { os.RemoveAll(dir) })
	if c.config.System == systemRiver || c.config.Feature == featureHistory {
		if c.config.PostgresURL, err = c.startPostgres(dir); err != nil {
			return err
		}
	}
	switch {
	case c.config.System == systemTimers:
		return nil
	case c.config.System == systemRiver:
		return migrateRiver(c.ctx, c.config.PostgresURL)
	case c.config.Feature == featureHistory:
		if err := migrateHistory(c.ctx, c.config.PostgresURL); err != nil {
			return err
		}
	}
	if c.etcd, err = c.startChild("etcd"); err != nil {
		return err
	}
	c.config.EtcdEndpoints, err = c.etcd.call[[]string](c.ctx, "Etcd.Start", filepath.Join(dir, "etcd"))
	return err
}

func (c *cluster) startNodes() error {
	ctx, cancel := context.WithTimeoutCause(c.ctx, c.options.timeout, fmt.Errorf("Node.Start timed out after %v", c.options.timeout))
	defer cancel()
	return runConcurrently(len(c.nodes), func(i int) error {
		config := c.config
		config.NodeIndex = i
		_, err := c.nodes[i].call[Empty](ctx, "Node.Start", config)
		return err
	})
}

func (c *cluster) callNodes(method string, args any) error {
	_, err := callAll[Empty](c.ctx, c.nodes, method, args)
	return err
}

func (c *cluster) sleep(duration time.Duration) error {
	return sleepUntil(c.ctx, time.Now().Add(duration))
}

func (c *cluster) monitorMemory(nodes []*child) {
	for c.sleep(200*time.Millisecond) == nil {
		var total float64
		c.mu.Lock()
		for _, node := range nodes {
			memory := node.readMemoryMB()
			total += memory
			c.peakMemoryMB = max(c.peakMemoryMB, memory)
		}
		c.mu.Unlock()
		if total > c.options.memoryLimitMB {
			c.cancel(fmt.Errorf("the nodes exceeded the memory limit of %.0f MB", c.options.memoryLimitMB))
		}
	}
}

// takePeakMemory returns the largest resident size of any node since the last call, in MB.
func (c *cluster) takePeakMemory() float64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	peak := c.peakMemoryMB
	for _, node := range c.nodes {
		peak = max(peak, node.readMemoryMB())
	}
	c.peakMemoryMB = 0
	return peak
}

func (c *cluster) readTraffic() (Traffic, error) {
	if c.etcd == nil {
		return Traffic{}, nil
	}
	return c.etcd.call[Traffic](c.ctx, "Etcd.ReadTraffic", Empty{})
}

// startProfiles does nothing without -profiles. close writes the profiles.
func (c *cluster) startProfiles(name string) error {
	if c.options.profileDirectory == "" {
		return nil
	}
	listChildren := func() []*child {
		return slices.DeleteFunc(append(slices.Clone(c.nodes), c.etcd), func(c *child) bool { return c == nil })
	}
	c.cleanups = append(c.cleanups, func() {
		ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		defer cancel()
		if _, err := callAll[Empty](ctx, listChildren(), "Profiler.Stop", Empty{}); err != nil {
			slog.Warn("the profiles are incomplete", "error", err)
		}
	})
	children := listChildren()
	return runConcurrently(len(children), func(i int) error {
		_, err := children[i].call[Empty](c.ctx, "Profiler.Start", filepath.Join(c.options.profileDirectory, name+"-"+children[i].name))
		return err
	})
}

func (c *cluster) close() {
	c.cancel(nil)
	for _, cleanup := range slices.Backward(c.cleanups) {
		cleanup()
	}
}
