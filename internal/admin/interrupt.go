package admin

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/shardcron/shardcron/internal/inspect"
	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

const (
	// startReportTimeout is how long a new run may take to appear in etcd: four times a node's deferred write delay.
	startReportTimeout    = time.Second
	stopTimeout           = 5 * time.Second
	interruptPollInterval = 50 * time.Millisecond
)

// InterruptRuns cancels a job's runs with the given keys, or with none all that are in flight, and waits up to stopTimeout for them.
func (a *Admin) InterruptRuns(ctx context.Context, name string, keys []string) (interruptions []status.Interruption, err error) {
	for startTime, isFirstPoll := time.Now(), true; ; isFirstPoll = false {
		var shards []status.Shard
		elapsed := stopTimeout // a deleted job has no runs to wait for
		if snapshot, err := a.readJob(ctx, name); err == nil {
			shards, elapsed = inspect.DescribeJob(snapshot, name).ShardStates, snapshot.Now.Sub(startTime)
		} else if len(interruptions) == 0 || !errors.Is(err, job.ErrNotFound) {
			return interruptions, err
		}
		var newKeys []string
		isInFlight := map[string]bool{}
		for _, shard := range shards {
			run := shard.Flight
			if run == nil || !shard.HasLiveOwner() {
				continue
			}
			isInFlight[run.Key] = true
			// Only a shard's scheduled run can start before it is reported. A hook that follows the interrupted runs is not cancelled.
			isReportedLate := run.Shard >= 0 && run.Cause == job.CauseSchedule && !run.Scheduled.After(startTime)
			isTargeted := slices.Contains(keys, run.Key) || len(keys) == 0 && (isFirstPoll || isReportedLate)
			// A shard is interrupted at most once, so that its next run is unaffected.
			if isTargeted && !slices.ContainsFunc(interruptions, func(i status.Interruption) bool { return i.Shard == run.Shard }) {
				interruptions = append(interruptions, status.Interruption{Flight: *run})
				newKeys = append(newKeys, run.Key)
			}
		}
		if len(newKeys) > 0 {
			if err := a.store.PutInterrupt(ctx, name, newKeys); err != nil {
				return nil, err
			}
		}
		areAllStopped := true
		for i := range interruptions {
			interruptions[i].Stopped = interruptions[i].Stopped || !isInFlight[interruptions[i].Key]
			areAllStopped = areAllStopped && interruptions[i].Stopped
		}
		areAllFound := len(interruptions) > 0 && (len(interruptions) == len(keys) || len(interruptions) == len(shards))
		if areAllStopped && (areAllFound || elapsed >= startReportTimeout) || elapsed >= stopTimeout {
			break
		}
		if !retryutil.Sleep(ctx, interruptPollInterval) {
			return interruptions, context.Cause(ctx)
		}
	}
	switch {
	case len(interruptions) > 0:
		return interruptions, nil
	case len(keys) > 0:
		return nil, errutil.Errorf(job.ErrNotFound, "job %q has no run in flight with the key %q", name, keys[0])
	default:
		return nil, errutil.Errorf(job.ErrNotFound, "job %q has no run in flight", name)
	}
}
