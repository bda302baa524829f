package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"

	"github.com/shardcron/shardcron"
)

const featureTasks Feature = "tasks"

const queueName = "tasks"

// TaskNode is the RPC service that runs a queue's tasks in a child process. A task's ID ends in its index.
type TaskNode struct {
	recorder *recorder
	// measuredFrom is the Unix time in milliseconds before which a task's lateness is not recorded.
	measuredFrom, maxCronLateness atomic.Int64
	stop                          func() error
}

// Start returns once the queue is registered. config.Jobs is the number of tasks.
func (n *TaskNode) Start(config NodeConfig, _ *Empty) error {
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))
	n.recorder = newRecorder(config.Jobs)
	n.recorder.startWindow(Window{Seconds: 1})
	if config.System == systemRiver {
		return startRiverClient(config, nil, func(job *river.Job[tickArgs]) { n.recordTask(job.Args.Unit, job.ScheduledAt) })
	}
	scheduler, err := shardcron.New(shardcron.Config{Endpoints: config.EtcdEndpoints, Namespace: namespace})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	n.stop = func() error {
		cancel()
		return <-stopped
	}
	go func() { stopped <- scheduler.Run(ctx) }()
	return errors.Join(
		scheduler.RegisterQueue(shardcron.Queue{Name: queueName}, func(_ context.Context, run shardcron.Run) error {
			index, err := strconv.Atoi(strings.TrimPrefix(run.TaskID, taskIDPrefix))
			n.recordTask(index, run.Scheduled)
			return err
		}),
		scheduler.Register(shardcron.Job{Name: "cron", Cron: everySecondCron, Shards: nodeCount}, func(_ context.Context, run shardcron.Run) error {
			if lateness := int64(time.Since(run.Scheduled)); run.Scheduled.UnixMilli() >= n.measuredFrom.Load() && lateness > n.maxCronLateness.Load() {
				n.maxCronLateness.Store(lateness)
			}
			return nil
		}))
}

func (n *TaskNode) recordTask(index int, scheduled time.Time) {
	counters := n.recorder.counters.Load()
	if counters.runs.add(index); scheduled.UnixMilli() >= n.measuredFrom.Load() {
		counters.lateness[getBucketIndex(time.Since(scheduled))].Add(1)
	}
}

// Measure resets the statistics, and records the lateness of the tasks that are due from a time on.
func (n *TaskNode) Measure(from time.Time, _ *Empty) error {
	n.measuredFrom.Store(from.UnixMilli())
	n.maxCronLateness.Store(0)
	n.recorder.startWindow(Window{Seconds: 1})
	return nil
}

// Stop shuts the scheduler down cleanly.
func (n *TaskNode) Stop(Empty, *Empty) error { return n.stop() }

// TaskStats describes the runs since Measure.
type TaskStats struct {
	RunStats
	MaxCronLateness time.Duration
}

// ReadStats returns the statistics since Measure.
func (n *TaskNode) ReadStats(_ Empty, stats *TaskStats) error {
	*stats = TaskStats{n.recorder.readStats(), time.Duration(n.maxCronLateness.Load())}
	return nil
}
