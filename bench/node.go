package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/history"
)

// Node is the RPC service that runs a system under test in a child process.
type Node struct {
	config   NodeConfig
	recorder *recorder
	// seen points to recorder.seen until Reshard replaces it.
	seen    atomic.Pointer[atomicBitset]
	history *history.Recorder

	mu             sync.Mutex
	schedulers     []*schedulerInstance
	maxLag         time.Duration
	lostLeaseCount int
}

// NodeConfig is the argument of Node.Start.
type NodeConfig struct {
	Workload
	// NodeIndex identifies the process, which runs SchedulerCount schedulers.
	NodeIndex, SchedulerCount int
	EtcdEndpoints             []string
	PostgresURL               string
}

// Start returns once the jobs are registered.
func (n *Node) Start(config NodeConfig, _ *Empty) error {
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))
	n.config = config
	n.recorder = newRecorder(config.rate())
	n.recorder.recordsJoinTimes = config.isMeasuredFromUpstream()
	n.seen.Store(&n.recorder.seen)
	switch config.System {
	case systemShardcron:
		if !config.Idle {
			// Poll Status, because a listener would add to the cost of every run.
			go func() {
				for range time.Tick(lagSampleInterval) {
					n.sampleHealth()
				}
			}()
		}
		return n.Join(config.SchedulerCount, nil)
	case systemElector, systemLocker:
		return startGocron(config, n.recorder)
	case systemRiver:
		return startRiver(config, n.recorder)
	case systemTimers:
		// The baseline has one timer for each of this node's jobs, and no store.
		for shardIndex := config.NodeIndex; shardIndex < config.rate(); shardIndex += nodeCount {
			armTimer(shardIndex, n.recorder)
		}
		return nil
	}
	return fmt.Errorf("unknown system %q", config.System)
}

// StartWindow resets the run statistics and the maximum lag.
func (n *Node) StartWindow(w Window, _ *Empty) error {
	n.recorder.startWindow(w)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.maxLag = 0
	return nil
}

// ReadRunStats returns the statistics of the current window.
func (n *Node) ReadRunStats(_ Empty, stats *RunStats) error {
	*stats = n.recorder.readStats()
	return nil
}

// ReadSeen returns the shards that have run since Start or ResetSeen.
func (n *Node) ReadSeen(_ Empty, seen *Bitset) error {
	*seen = n.seen.Load().snapshot()
	return nil
}

// ResetSeen clears the result of ReadSeen.
func (n *Node) ResetSeen(Empty, *Empty) error {
	for i := range n.recorder.seen {
		n.recorder.seen[i].Store(0)
	}
	return nil
}

// lagSampleInterval is how often WriterLag is sampled, and so the maximum error of its peak.
const lagSampleInterval = 50 * time.Millisecond

type schedulerInstance struct {
	*shardcron.Scheduler
	nodeID string
	etcd   *clientv3.Client
	stop   context.CancelFunc
}

// Health is the status of a process's schedulers.
type Health struct {
	Statuses       []shardcron.Status
	MaxLag         time.Duration
	LostLeaseCount int
	// DroppedCount is the events and records that observers lost. BufferedCount is the unwritten history records.
	DroppedCount, BufferedCount int64
}

// Join starts more schedulers, with default settings.
func (n *Node) Join(schedulerCount int, _ *Empty) error {
	return runConcurrently(schedulerCount, func(int) error { return n.startScheduler() })
}

func (n *Node) startScheduler() (err error) {
	instance := &schedulerInstance{}
	config := shardcron.Config{Endpoints: n.config.EtcdEndpoints, Namespace: namespace, NodeName: fmt.Sprint("node", n.config.NodeIndex)}
	if n.config.Idle {
		// Crash needs a client that it can close.
		if instance.etcd, err = dialEtcd(n.config.EtcdEndpoints); err != nil {
			return err
		}
		config.Endpoints, config.Etcd = nil, instance.etcd
	}
	if instance.Scheduler, err = n.newScheduler(config); err != nil {
		return err
	}
	if n.config.Stored {
		err = instance.Handle(storedHandlerName, noopHandler)
	}
	for index := 0; index < n.config.Jobs && !n.config.Stored && err == nil; index++ {
		err = n.registerJob(instance.Scheduler, index)
	}
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	instance.stop = stop
	go func() {
		if err := instance.Run(ctx); ctx.Err() == nil {
			slog.Error("the scheduler stopped", "error", err)
		}
	}()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.schedulers = append(n.schedulers, instance)
	return nil
}

func (n *Node) newJob(index int) shardcron.Job {
	job := shardcron.Job{Name: formatJobName(index), Cron: everySecondCron, Shards: n.config.Shards}
	if n.config.AtMostOnce {
		job.Delivery = shardcron.AtMostOnce
	}
	if n.config.Idle {
		job.Cron = "0 0 29 2 *"
	}
	return job
}

// ReadHealth samples the schedulers' status.
func (n *Node) ReadHealth(_ Empty, health *Health) error {
	*health = n.sampleHealth()
	if n.history != nil {
		stats := n.history.Stats()
		health.DroppedCount = stats.Dropped
		health.BufferedCount = int64(stats.Buffered)
	}
	return nil
}

func (n *Node) sampleHealth() (health Health) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, instance := range n.schedulers {
		status := instance.Status()
		if instance.nodeID != "" && instance.nodeID != status.NodeID {
			n.lostLeaseCount++
		}
		instance.nodeID = status.NodeID
		n.maxLag = max(n.maxLag, status.WriterLag)
		health.Statuses = append(health.Statuses, status)
		health.DroppedCount += status.EventsDropped
	}
	health.MaxLag, health.LostLeaseCount = n.maxLag, n.lostLeaseCount
	return health
}
