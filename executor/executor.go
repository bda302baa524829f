package executor

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/timequeue"
	"github.com/shardcron/shardcron/job"
)

// Store persists an executor's state for as long as its lease lasts. It reads a job's state through
// [Executor.BuildReport].
type Store interface {
	// ID returns the node's ID.
	ID() string
	// IsLeaseValid reports whether the lease is certain to be valid.
	IsLeaseValid() bool
	// LeaseRemaining returns how much longer it is, which is negative while it is in doubt.
	LeaseRemaining() time.Duration
	// ListSurvivors returns the [state.HashNodeID] of nodes whose process outlived their lease.
	ListSurvivors() []string
	// SaveReport stores a job's report after a short delay.
	SaveReport(name string)
	// CommitReport stores a job's report without delay. The channel is closed once that is durable.
	CommitReport(name string) <-chan struct{}
	LoadCheckpoint(ctx context.Context, name string, shardEpoch int64, shard int) ([]byte, error)
	SaveCheckpoint(ctx context.Context, name string, shardEpoch int64, shard int, value []byte) error
	// EnqueueDependents adds request to each dependent's queue, once per request ID, and returns those whose
	// queue is full.
	EnqueueDependents(ctx context.Context, name string, dependents []string, request state.Request) (full []string, err error)
	// LoadResults returns the results that query selects, which are not nil unless there is an error.
	LoadResults(ctx context.Context, query state.ResultQuery) ([]job.Result, error)
	// LoadOutcomes returns each shard's effective outcome of a scheduled tick.
	LoadOutcomes(ctx context.Context, name, trigger string, tick job.Millis) ([]job.Result, error)
	// OpenTaskShard returns the store of one shard of a queue. It does no I/O.
	OpenTaskShard(name string, shard int) TaskStore
	// RequestPermit joins a pool's queue without blocking. onGrant is called at most once, on another goroutine.
	RequestPermit(permit state.Permit, onGrant func()) (release func())
}

// Executor runs the shards that a node owns under one lease. It is safe for concurrent use, except that calls
// of Assign must not overlap.
type Executor struct {
	host  *Host
	store Store
	log   *slog.Logger
	emit  func(job.Event)

	draining  atomic.Bool
	slotCount atomic.Int64
	// outboxSequence counts the outbox entries of all jobs, so it is at least the last number that any one has used.
	outboxSequence atomic.Int64

	// taskLoops owns the goroutines of the queues' shards.
	taskLoops sync.WaitGroup

	mu      sync.RWMutex
	workers map[string]*worker
	// packed holds the idle stored jobs, which have no worker, by the time at which they need one. unpackTimer is for the first.
	packed      timequeue.Queue[packedWorker]
	unpackTimer *time.Timer
	isClosed    bool
}

func (e *Executor) getWorker(name string) *worker {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.workers[name]
}

// forEachWorker calls f on every worker, as withLock does.
func (e *Executor) forEachWorker(f func(*worker)) {
	e.mu.RLock()
	workers := slices.Collect(maps.Values(e.workers))
	e.mu.RUnlock()
	for _, w := range workers {
		w.withLock(f)
	}
}

// Assign sets the node's assignment for a job. nil means that it owns no slot.
func (e *Executor) Assign(name string, assignment *state.Assignment) {
	w := e.lockWorker(name)
	if assignment == nil {
		if w != nil {
			w.close()
			w.flushAndUnlock()
			e.mu.Lock()
			delete(e.workers, name)
			e.mu.Unlock()
			e.store.SaveReport(name)
		}
		return
	}
	if w == nil {
		w = &worker{executor: e, name: name}
		w.mu.Lock()
		e.mu.Lock()
		e.workers[name] = w
		e.mu.Unlock()
	}
	w.assign(assignment)
	w.flushAndUnlock()
}

// Halt stops a job's starts until its next assignment.
func (e *Executor) Halt(name string) {
	if w := e.lockWorker(name); w != nil {
		w.halted = true
		w.flushAndUnlock()
	}
}

// Interrupt cancels the runs of a job that have one of the keys.
func (e *Executor) Interrupt(name string, keys []string) {
	if w := e.getWorker(name); w != nil {
		w.withLock(func(w *worker) { w.interrupt(keys) })
	}
}

// BuildReport returns the current state of the slots that the node owns of a job.
func (e *Executor) BuildReport(name string) state.Report {
	if w := e.lockWorker(name); w != nil {
		defer w.flushAndUnlock()
		return w.buildReport()
	}
	return state.Report{}
}

// WakeWorkers re-evaluates every slot, as after a change of the time, the lease or the handlers.
func (e *Executor) WakeWorkers() {
	now := e.host.config.Now()
	e.host.timers.resetAll(now)
	e.unpackWorkers(func(packed packedWorker) bool { return packed.packedAt > now.UnixMilli() }) // its cursors may need a rewind
	e.forEachWorker(func(w *worker) {
		for _, s := range w.slots {
			if s.tasks != nil {
				s.tasks.wakeLoader.Notify()
			}
		}
		w.stepSlots()
	})
}

// CancelRuns cancels every run.
func (e *Executor) CancelRuns(cause error) {
	e.forEachWorker(func(w *worker) {
		for a := range w.listAttempts {
			a.cancel(cause)
		}
	})
}

// Drain permanently stops all starts, and releases each shard as soon as it is idle.
func (e *Executor) Drain() {
	e.draining.Store(true)
	e.unpackWorkers(func(packedWorker) bool { return true })
	e.forEachWorker((*worker).stepSlots)
}

// SlotCount returns how many shards and hooks the plans still grant to this node.
func (e *Executor) SlotCount() int { return int(e.slotCount.Load()) }

// Close drops every slot without a report, since the lease has ended. Active attempts are cancelled and become
// stragglers. Assign must not be called afterwards.
func (e *Executor) Close() {
	e.dropPackedWorkers()
	e.forEachWorker((*worker).close)
	e.taskLoops.Wait()
}
