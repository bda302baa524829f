package election

import (
	"context"
	"errors"
	"time"

	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/registry"
	"github.com/shardcron/shardcron/sharding"
)

const (
	// coldStartJobThreshold is the job count at which allocating twice costs more than waiting for the
	// debounce.
	coldStartJobThreshold = 500
	gcRetryDelay          = time.Second
)

// leaderTerm is the part of a [registry.Term] that the reconcile loop uses.
type leaderTerm interface {
	Context() context.Context
	Changed() <-chan struct{}
	Sync() (*sharding.Cluster, registry.SyncResult)
	LoadFinalReports() error
	CommitPlans(changes []sharding.Change, onCommit func(*sharding.Change)) error
	CollectGarbage(onDeparted func(node string)) error
	HasPendingGC() bool
	UpgradeFormat() error
	EvictNode(id string) error
	LoadLegacyReplies() error
	FoldOutboxes() (time.Duration, error)
	EnqueueReruns(now job.Millis) error
	AdvanceJoins(now time.Time, maxClockSkew time.Duration, emit func(job.Event)) (time.Duration, error)
	ExpireResults(now time.Time, maxClockSkew time.Duration) (time.Duration, error)
	ExpireJobs(now job.Millis) (time.Duration, error)
	ReclaimPermits(now job.Millis) (time.Duration, error)
}

// leader is the state of one term's loop.
type leader struct {
	*Candidate
	term      leaderTerm
	debouncer rebalanceDebouncer
	// rebalancing is set from the start of a rebalance until all its plans are committed.
	rebalancing bool
	// upgradableSince is when all live nodes were first seen to know the latest format, or zero.
	upgradableSince time.Time
}

func (l *leader) run() {
	ctx := l.term.Context()
	backoff := retryutil.NewBackoff(ctx)
	for delay := time.Hour; ctx.Err() == nil; {
		resync := false
		select {
		case <-l.term.Changed():
		case <-time.After(delay):
		case <-l.resync:
			resync = true
		case <-ctx.Done():
			return
		}
		var err error
		if delay, err = l.reconcile(resync); err == nil {
			backoff.Reset()
			continue
		}
		delay = backoff.NextBackOff()
		// Conflicts with operators' writes are routine, so the first few failures are not logged.
		if count := backoff.FailureCount(); count >= 8 && retryutil.ShouldLogFailure(count) && ctx.Err() == nil {
			l.config.Logger.Warn("the leader cannot write to etcd; retrying", "error", err)
		}
	}
}

// reconcile commits the plans that the cluster needs now, and returns the delay until it must run again if no
// event arrives.
func (l *leader) reconcile(resync bool) (time.Duration, error) {
	cluster, result := l.term.Sync()
	if cluster == nil {
		return time.Hour, nil
	}
	defer cluster.PackIdleJobs()
	for _, corrupt := range result.CorruptRecords {
		l.config.Logger.Error("a record cannot be read; its job, if it has one, is not replanned until the record is repaired or deleted",
			"job", corrupt.Job, "error", corrupt.Err)
		l.config.Emit(job.Event{Kind: job.JobTroubled, Run: job.Run{Job: corrupt.Job}, Reason: corrupt.Err.Error()})
	}
	if l.debouncer.update(cluster.TakeImbalance() || result.NeedsRebalance, len(cluster.Nodes)) || resync {
		l.rebalancing = true
		cluster.MarkAllDirty()
	}
	if found, err := l.evictOutdatedNode(cluster); found {
		return time.Hour, err // the deletion of its key wakes the loop
	}
	if err := errors.Join(l.term.LoadFinalReports(), l.term.LoadLegacyReplies()); err != nil {
		return 0, err
	}
	// In a large cold start, wait for the other nodes: the first would get every shard and then release most of
	// them.
	if cluster.IsColdStart() && cluster.DirtyCount() >= coldStartJobThreshold && l.debouncer.isPending() {
		return l.debouncer.remainingDelay(), nil
	}
	// Joins go first, since they wait until the watch has delivered the leader's writes for their jobs. They need the graph
	// of dependents, which a new cache has only after its first replan.
	var planErr, joinErr error
	var joinDelay time.Duration
	if cluster.HasReplanned() {
		joinDelay, joinErr = l.term.AdvanceJoins(l.config.Now(), l.config.MaxClockSkew, l.config.Emit)
	}
	if cluster.DirtyCount() > 0 || !cluster.HasReplanned() {
		changes := cluster.Replan(sharding.ReplanOptions{
			Now: l.config.Now().UnixMilli(), MaxClockSkew: l.config.MaxClockSkew.Milliseconds(),
			Rebalance: l.rebalancing, Strategies: l.config.Strategies,
		})
		if planErr = l.term.CommitPlans(changes, l.emitChange); planErr != nil && !errors.Is(planErr, registry.ErrPlanRejected) {
			return 0, planErr
		}
	}
	l.rebalancing = l.rebalancing && cluster.HasBacklog()
	gcErr := l.term.CollectGarbage(func(node string) { l.config.Emit(job.Event{Kind: job.NodeGone, From: node}) })
	rerunErr := l.term.EnqueueReruns(l.config.Now().UnixMilli())
	foldDelay, foldErr := l.term.FoldOutboxes()
	formatDelay, upgradeErr := l.reconcileFormat(cluster)
	permitDelay, permitErr := l.term.ReclaimPermits(l.config.Now().UnixMilli())
	resultDelay, resultErr := l.term.ExpireResults(l.config.Now(), l.config.MaxClockSkew)
	expiryDelay, expiryErr := l.term.ExpireJobs(l.config.Now().UnixMilli())

	delay := min(expiryDelay, joinDelay, foldDelay, formatDelay, permitDelay, resultDelay)
	switch {
	case cluster.DirtyCount() > 0:
		delay = 0
	case l.debouncer.isPending():
		delay = min(delay, l.debouncer.remainingDelay())
	case l.term.HasPendingGC():
		delay = min(delay, gcRetryDelay)
	}
	return delay, errors.Join(joinErr, planErr, gcErr, rerunErr, foldErr, upgradeErr, permitErr, resultErr, expiryErr)
}

// emitChange logs a committed change and emits its events.
func (l *leader) emitChange(change *sharding.Change) {
	if change.NewProblem != "" {
		l.config.Logger.Warn("the job cannot run as defined", "job", change.Job, "reason", change.NewProblem)
		l.config.Emit(job.Event{Kind: job.JobTroubled, Run: job.Run{Job: change.Job}, Reason: change.NewProblem})
	}
	for _, move := range change.Moves {
		l.config.Emit(job.Event{
			Kind: job.ShardMoved, Run: job.Run{Job: change.Job, Shard: move.Shard, Fence: move.Fence},
			From: move.From, To: move.To, Reason: move.Reason,
		})
	}
}
