package main

import (
	"context"
	"fmt"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/shardcron/shardcron"
)

const (
	dataflowBatchCount = 10
	dataflowBatchSize  = 100
	checkpointBytes    = 256
)

// listFeatureWorkloads returns each feature at its base size. runFeatures also measures ten times the jobs.
func listFeatureWorkloads() []Workload {
	newWorkload := func(f Feature, jobs, shards int) Workload {
		return Workload{System: systemShardcron, Jobs: jobs, Shards: shards, Feature: f}
	}
	return []Workload{
		newWorkload(featureDataflow, 30, 7), newWorkload(featureScripts, 7, 3), newWorkload(featureHooks, 30, 7),
		newWorkload(featureDependencies, 30, 7), newWorkload(featureCheckpoints, 30, 7), newWorkload(featureRequests, 30, 7),
		newWorkload(featureReshard, 30, 7), newWorkload(featureTelemetry, 140, 7), newWorkload(featureHistory, 140, 7),
		newWorkload(featureFailures, 10, 100), newDiamondWorkload(), newJoinWorkload(), newPoolWorkload(),
	}
}

// measuredEvents names the event at which a feature's lateness is recorded, if that is not the run's start.
var measuredEvents = map[Feature]string{
	featureDataflow:     "end of a stream of 10 batches of 100",
	featureScripts:      "exit of `true`",
	featureHooks:        "start of After, past Before and all shards",
	featureDependencies: "start of the dependent job",
	featureDiamonds:     "start of invoices, from the end of the last shard of orders and usage",
	featureJoin:         "all results read by the dependent, from the end of the last upstream shard",
	featurePool:         "start, under a pool of 10",
	featureCheckpoints:  "a checkpoint read and 256 bytes saved",
	featureRequests:     "start, from the call of Client.Trigger",
}

// registerJob registers one job of the workload, with the handler and hooks of its Feature.
func (n *Node) registerJob(s *shardcron.Scheduler, index int) (err error) {
	record := func(_ context.Context, run shardcron.Run) error {
		n.recorder.record(index*run.Shards+run.Shard, run.Scheduled)
		return nil
	}
	job, handler := n.newJob(index), shardcron.Handler(record)
	switch n.config.Feature {
	case featureDataflow:
		handler, err = newDataflowHandler(job.Shards)
		handler = chainHandlers(handler, record)
	case featureScripts:
		handler, err = shardcron.Script{Command: []string{"true"}}.Handler()
		handler = chainHandlers(handler, record)
	case featureHooks:
		job.Before, handler = noopHandler, noopHandler
		job.After = func(_ context.Context, run shardcron.Run, _ []shardcron.Result) error {
			n.recorder.record(index, run.Scheduled)
			return nil
		}
	case featureDependencies:
		err = s.Register(job, noopHandler)
		job.Name, job.DependsOn, job.Cron = job.Name+"-next", job.Name, ""
	case featureDiamonds:
		return n.registerDiamond(s, index, record)
	case featureJoin:
		return n.registerJoin(s, index, record)
	case featurePool:
		job.Pool = shardcron.Pool{Name: "database", Limit: poolLimit}
	case featureCheckpoints:
		handler = chainHandlers(updateCheckpoint, record)
	case featureRequests:
		job.Cron, handler = "", withRequestTime(record)
	case featureFailures:
		handler = chainHandlers(record, failEverySecondRun)
	case featureOverload:
		handler = chainHandlers(record, n.runBusyLoop)
	}
	if err != nil {
		return err
	}
	return s.Register(job, handler)
}

func noopHandler(context.Context, shardcron.Run) error { return nil }

func chainHandlers(first, second shardcron.Handler) shardcron.Handler {
	return func(ctx context.Context, run shardcron.Run) error {
		if err := first(ctx, run); err != nil {
			return err
		}
		return second(ctx, run)
	}
}

func newDataflowHandler(shards int) (shardcron.Handler, error) {
	fetchCounts := make([]int, shards)
	return shardcron.Dataflow[int]{
		Streaming: true,
		Fetch: func(_ context.Context, run shardcron.Run) ([]int, error) {
			fetchCounts[run.Shard]++
			if fetchCounts[run.Shard]%(dataflowBatchCount+1) == 0 {
				return nil, nil
			}
			return make([]int, dataflowBatchSize), nil
		},
		Process: func(context.Context, shardcron.Run, []int) error { return nil },
	}.Handler()
}

func updateCheckpoint(ctx context.Context, run shardcron.Run) error {
	if _, err := run.Checkpoint(ctx); err != nil {
		return err
	}
	value := make([]byte, checkpointBytes)
	copy(value, run.Key)
	return run.SaveCheckpoint(ctx, value)
}

// withRequestTime sets run.Scheduled to the second in which the request was due to be sent.
func withRequestTime(next shardcron.Handler) shardcron.Handler {
	return func(ctx context.Context, run shardcron.Run) error {
		second, err := strconv.ParseInt(run.Data[sentTimeKey], 10, 64)
		if err != nil {
			return err
		}
		run.Scheduled = time.Unix(second, 0)
		return next(ctx, run)
	}
}

func newOverloadWorkload() Workload {
	return Workload{System: systemShardcron, Jobs: 1000, Shards: 10, Feature: featureOverload}
}

// runBusyLoop uses twice the run's share of the nodes' CPU time, from the first measured tick on.
func (n *Node) runBusyLoop(_ context.Context, run shardcron.Run) error {
	if w := n.recorder.counters.Load().window; w.Seconds == 0 || run.Scheduled.Before(w.getTickTime(0)) {
		return nil
	}
	busyDuration := time.Duration(2*nodeCount*runtime.GOMAXPROCS(0)) * time.Second / time.Duration(newOverloadWorkload().rate())
	for end := time.Now().Add(busyDuration); time.Now().Before(end); {
		continue
	}
	return nil
}

const sentTimeKey = "sent"

// startRequests triggers every job at the start of each second, until the cluster closes.
func (c *cluster) startRequests() error {
	client, err := shardcron.NewClient(shardcron.Config{Endpoints: c.config.EtcdEndpoints, Namespace: namespace})
	if err != nil {
		return err
	}
	var senders sync.WaitGroup
	for i := range c.config.Jobs {
		senders.Go(func() { c.cancel(triggerEverySecond(c.ctx, client, formatJobName(i))) })
	}
	c.cleanups = append(c.cleanups, func() {
		senders.Wait()
		client.Close()
	})
	return nil
}

func triggerEverySecond(ctx context.Context, client *shardcron.Client, job string) error {
	for {
		due := getNextSecond()
		if err := sleepUntil(ctx, due); err != nil {
			return err
		}
		options := shardcron.TriggerOptions{Data: map[string]string{sentTimeKey: strconv.FormatInt(due.Unix(), 10)}}
		if _, err := client.Trigger(ctx, job, options); err != nil {
			return fmt.Errorf("trigger %s: %w", job, err)
		}
	}
}
