package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/job"
)

// drain stops the node by ctx's deadline, in this order: no more starts; each shard is released when its run
// ends; runs that remain shortly before the deadline are cancelled; the final states are committed; the lease
// is revoked. s is nil if the node has no session.
func (n *Node) drain(ctx context.Context, runner *sessionRunner) error {
	deadline, _ := ctx.Deadline()
	// Cancelled handlers get half of the reserve to return, and etcd gets the rest.
	reserve := min(n.config.DrainTimeout/5, 2*time.Second)
	if runner != nil {
		n.setFlag(&n.draining, true)
		runner.Drain()
	}
	var drainErr error
	if !n.waitForRuns(runner, deadline.Add(-reserve)) {
		if runner != nil {
			drainErr = fmt.Errorf("shardcron: %d runs were cancelled at the drain deadline (DrainTimeout is %s): %w",
				n.host.RunningCount(), n.config.DrainTimeout, job.ErrShutdown)
			runner.CancelRuns(job.ErrShutdown)
		}
	}
	idle := n.waitForRuns(runner, deadline.Add(-reserve/2))
	if runner != nil {
		ctx, cancel := context.WithDeadline(ctx, deadline.Add(-reserve/8))
		defer cancel()
		if err := runner.leave(ctx, idle); err != nil {
			drainErr = errors.Join(drainErr, fmt.Errorf(
				"shardcron: the shards could not be handed over through etcd, so they move when the lease expires: %w", err))
		}
		runner.stop(job.ErrShutdown.Error())
	}
	if keys := n.host.ListStragglers(); len(keys) > 0 {
		slices.Sort(keys)
		drainErr = errors.Join(drainErr, fmt.Errorf(
			"shardcron: %d handlers ignored their cancelled context and are still running (%s); their shards move when the lease expires",
			len(keys), strings.Join(keys[:min(len(keys), 5)], ", ")))
	}
	return drainErr
}

// waitForRuns reports whether all runs have ended by deadline.
func (n *Node) waitForRuns(runner *sessionRunner, deadline time.Time) bool {
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	var lost <-chan struct{}
	if runner != nil {
		lost = runner.session.Context().Done()
	}
	for {
		select {
		case <-n.host.IdleSignal():
			return true
		case <-timer.C:
			return n.host.RunningCount() == 0
		case <-lost:
			runner.CancelRuns(job.ErrShardLost)
			lost = nil
		}
	}
}

// leave commits the final states and, if no handler is still running, revokes the lease.
func (runner *sessionRunner) leave(ctx context.Context, idle bool) error {
	// After a TTL without etcd the lease has expired, so a longer wait cannot help.
	ctx, cancel := context.WithTimeout(ctx, max(runner.node.config.LeaseTTL, 5*time.Second))
	defer cancel()
	for idle && runner.HasUnreleasedQueue() && runner.session.Context().Err() == nil && retryutil.Sleep(ctx, 2*time.Millisecond) {
		continue
	}
	if err := runner.session.Flush(ctx); err != nil || !idle {
		return err
	}
	// A leader reassigns its own shards before it leaves, since its successor would first have to list every
	// record.
	deadline, _ := ctx.Deadline()
	handoffCtx, stop := context.WithTimeout(ctx, min(time.Until(deadline)/2, 5*time.Second))
	defer stop()
	for runner.candidate.IsLeader() && runner.SlotCount() > 0 && retryutil.Sleep(handoffCtx, 2*time.Millisecond) {
		continue
	}
	return runner.session.Leave(ctx)
}
