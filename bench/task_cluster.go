package main

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/shardcron/shardcron"
)

const taskIDPrefix = "order-"

// taskCluster is a cluster with one queue, and the client that feeds it.
type taskCluster struct {
	*cluster
	// client is nil for River.
	client  *shardcron.Client
	enqueue func(tasks ...taskSpec) error
}

// taskSpec is due now if it has neither runAt nor cron.
type taskSpec struct {
	index int
	runAt time.Time
	cron  string
}

func withTaskCluster(ctx context.Context, o options, system System, taskCount int, run func(*taskCluster) error) error {
	return withCluster(ctx, o, Workload{System: system, Jobs: taskCount, Shards: 1, Feature: featureTasks}, nodeCount, func(base *cluster) error {
		c := &taskCluster{cluster: base}
		connect := c.connectShardcron
		if system == systemRiver {
			connect = c.connectRiver
		}
		if err := connect(); err != nil {
			return err
		}
		if err := c.callNodes("TaskNode.Start", c.config); err != nil {
			return err
		}
		if err := c.sleep(2 * time.Second); err != nil { // for the rebalance
			return err
		}
		return run(c)
	})
}

func (c *taskCluster) connectShardcron() (err error) {
	if c.client, err = shardcron.NewClient(shardcron.Config{Endpoints: c.config.EtcdEndpoints, Namespace: namespace}); err != nil {
		return err
	}
	c.cleanups = append(c.cleanups, func() { c.client.Close() })
	c.enqueue = func(specs ...taskSpec) error {
		tasks := make([]shardcron.Task, len(specs))
		for i, spec := range specs {
			tasks[i] = shardcron.Task{ID: fmt.Sprint(taskIDPrefix, spec.index), RunAt: spec.runAt, Cron: spec.cron, Payload: fmt.Appendf(nil, `{"Unit":%d}`, spec.index)}
		}
		_, err := c.client.EnqueueTasks(c.ctx, queueName, tasks...)
		return err
	}
	return nil
}

func (c *taskCluster) connectRiver() error {
	pool, err := pgxpool.New(c.ctx, c.config.PostgresURL+"&pool_max_conns=20")
	if err != nil {
		return err
	}
	c.cleanups = append(c.cleanups, pool.Close)
	client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{FetchCooldown: river.FetchCooldownMin})
	c.enqueue = func(specs ...taskSpec) error {
		jobs := make([]river.InsertManyParams, len(specs))
		for i, spec := range specs {
			jobs[i] = river.InsertManyParams{Args: tickArgs{spec.index}, InsertOpts: &river.InsertOpts{ScheduledAt: spec.runAt}}
		}
		_, err := client.InsertMany(c.ctx, jobs)
		return err
	}
	return err
}

// enqueueInBatches stores count tasks, 1,000 to a call from two callers, and returns how many that was a second.
func (c *taskCluster) enqueueInBatches(count int, newTask func(index int) taskSpec) (float64, error) {
	const batchSize = 1000
	var group errgroup.Group
	group.SetLimit(2)
	startTime := time.Now()
	for first := 0; first < count; first += batchSize {
		group.Go(func() error {
			specs := make([]taskSpec, min(batchSize, count-first))
			for i := range specs {
				specs[i] = newTask(first + i)
			}
			return c.enqueue(specs...)
		})
	}
	err := group.Wait()
	return float64(count) / time.Since(startTime).Seconds(), err
}

func (c *taskCluster) readStats(ctx context.Context) (total TaskStats, err error) {
	replies, err := callAll[TaskStats](ctx, c.nodes, "TaskNode.ReadStats", Empty{})
	for _, stats := range replies {
		total.Runs, total.MaxCronLateness = total.Runs.union(stats.Runs), max(total.MaxCronLateness, stats.MaxCronLateness)
		for i, count := range stats.Lateness {
			total.Lateness[i] += count
		}
	}
	return total, err
}

// waitForTasks waits until count tasks have started since TaskNode.Measure. It asks nothing before the last is due.
func (c *taskCluster) waitForTasks(count int, lastDue time.Time, timeout time.Duration) (stats TaskStats, err error) {
	if err := sleepUntil(c.ctx, lastDue); err != nil {
		return stats, err
	}
	err = waitUntil(c.ctx, timeout, func(ctx context.Context) (_ string, err error) {
		if stats, err = c.readStats(ctx); stats.Runs.size() >= count {
			return "", err
		}
		return fmt.Sprintf("%d of %d tasks have started", stats.Runs.size(), count), err
	})
	return stats, err
}

// countUnstored returns how many tasks are in etcd's index and in no completion log, so that they would run again after a crash.
func (c *taskCluster) countUnstored() (int, error) {
	etcd, err := dialEtcd(c.config.EtcdEndpoints)
	if err != nil {
		return 0, err
	}
	defer etcd.Close()
	prefix := "/shardcron/" + namespace + "/"
	response, err := etcd.Txn(c.ctx).Then(
		clientv3.OpGet(prefix+"due/", clientv3.WithPrefix(), clientv3.WithKeysOnly()), clientv3.OpGet(prefix+"completed/", clientv3.WithPrefix())).Commit()
	if err != nil {
		return 0, err
	}
	isLogged := map[string]bool{}
	for _, kv := range response.Responses[1].GetResponseRange().Kvs {
		var log struct{ Positions []string }
		if err := json.Unmarshal(kv.Value, &log); err != nil {
			return 0, err
		}
		for _, position := range log.Positions {
			isLogged[path.Base(position)] = true
		}
	}
	return len(slices.DeleteFunc(response.Responses[0].GetResponseRange().Kvs, func(kv *mvccpb.KeyValue) bool { return isLogged[path.Base(string(kv.Key))] })), nil
}
