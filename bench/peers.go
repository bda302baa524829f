package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/go-co-op/gocron/v2"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/robfig/cron/v3"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
)

var errNotOwner = errors.New("another node runs this")

func startGocron(config NodeConfig, r *recorder) error {
	client, err := dialEtcd(config.EtcdEndpoints)
	if err != nil {
		return err
	}
	coordination := gocron.WithDistributedLocker(tickLocker{client})
	if config.System == systemElector {
		session, err := concurrency.NewSession(client)
		if err != nil {
			return err
		}
		e := &elector{}
		go e.runCampaign(session, config.NodeIndex)
		coordination = gocron.WithDistributedElector(e)
	}
	s, err := gocron.NewScheduler(coordination, gocron.WithLocation(time.UTC))
	if err != nil {
		return err
	}
	for shardIndex := range config.rate() {
		// gocron does not pass the tick to a task. Using the latest one can only understate its lateness.
		task := gocron.NewTask(func() { r.record(shardIndex, time.Now().Truncate(time.Second)) })
		if _, err := s.NewJob(gocron.CronJob(everySecondCron, true), task, gocron.WithName(formatJobName(shardIndex))); err != nil {
			return err
		}
	}
	s.Start()
	return nil
}

// elector caches the election result, so a start costs no etcd request.
type elector struct{ isLeader atomic.Bool }

func (e *elector) runCampaign(session *concurrency.Session, nodeIndex int) {
	if err := concurrency.NewElection(session, "/gocron/leader").Campaign(context.Background(), strconv.Itoa(nodeIndex)); err != nil {
		slog.Error("the campaign failed", "error", err)
		return
	}
	e.isLeader.Store(true)
	<-session.Done()
	e.isLeader.Store(false)
}

func (e *elector) IsLeader(context.Context) error {
	if !e.isLeader.Load() {
		return errNotOwner
	}
	return nil
}

// tickLocker grants each second of a job to the first node that requests it, in one transaction. A
// concurrency.Mutex needs at least two, and after an empty task the next node would repeat the tick.
type tickLocker struct{ client *clientv3.Client }

func (l tickLocker) Lock(ctx context.Context, job string) (gocron.Lock, error) {
	key, second := "/gocron/locks/"+job, time.Now().Unix()
	response, err := l.client.Txn(ctx).
		If(clientv3.Compare(clientv3.Value(key), ">", fmt.Sprint(second-1))).
		Else(clientv3.OpPut(key, fmt.Sprint(second))).Commit()
	if err != nil {
		return nil, err
	}
	if response.Succeeded {
		return nil, errNotOwner
	}
	return l, nil
}

// Unlock does nothing: the lock expires with its second.
func (tickLocker) Unlock(context.Context) error { return nil }

type tickArgs struct{ Unit int }

func (tickArgs) Kind() string { return "tick" }

func migrateRiver(ctx context.Context, url string) error {
	pool, err := pgxpool.New(ctx, url)
	if err != nil {
		return err
	}
	defer pool.Close()
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	return err
}

func startRiver(config NodeConfig, r *recorder) error {
	periodic := make([]*river.PeriodicJob, config.rate())
	for shardIndex := range periodic {
		newArgs := func() (river.JobArgs, *river.InsertOpts) { return tickArgs{shardIndex}, nil }
		periodic[shardIndex] = river.NewPeriodicJob(cron.Every(time.Second), newArgs, nil)
	}
	return startRiverClient(config, periodic, func(job *river.Job[tickArgs]) { r.record(job.Args.Unit, job.ScheduledAt) })
}

func startRiverClient(config NodeConfig, periodic []*river.PeriodicJob, onStart func(*river.Job[tickArgs])) error {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, config.PostgresURL+"&pool_max_conns=10")
	if err != nil {
		return err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(_ context.Context, job *river.Job[tickArgs]) error {
		onStart(job)
		return nil
	}))
	client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{
		Workers: workers, PeriodicJobs: periodic, Logger: slog.Default(),
		// The default cooldown of 100 ms would limit its rate and add to its lateness.
		FetchCooldown: river.FetchCooldownMin, FetchPollInterval: 100 * time.Millisecond,
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 2000}},
	})
	if err != nil {
		return err
	}
	return client.Start(ctx)
}

func armTimer(shardIndex int, r *recorder) {
	due := getNextSecond()
	time.AfterFunc(time.Until(due), func() {
		r.record(shardIndex, due)
		armTimer(shardIndex, r)
	})
}
