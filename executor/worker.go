package executor

import (
	"slices"
	"sync"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/schedule"
)

// leaseRecheckMillis is the delay before a worker that found the lease in doubt checks again. It is a fallback:
// the node wakes all workers when the lease is renewed.
const leaseRecheckMillis = 1000

// worker is the local scheduler of one job. mu guards it and its slots.
type worker struct {
	executor *Executor
	name     string

	mu sync.Mutex
	state.Assignment
	timelines []*state.Timeline
	params    []string
	// totalSlotCount is the number of the job's shards and hooks on all nodes.
	totalSlotCount int
	halted         bool
	// isPacked means that the job has moved to Executor.packed. This worker then has no slots, and is never used again.
	isPacked bool

	slots        []*slot
	runningCount int
	// nextSlotIndex is where stepSlots starts, round-robin, so that a concurrency limit starves no slot.
	nextSlotIndex int
	// isLimited means that a slot is waiting for the job's or the node's concurrency limit. awaitsPermit and
	// hasPermit belong to the semaphore.
	isLimited, awaitsPermit, hasPermit bool

	// poolPermitCount counts the slots that have a permit. hasPoolBacklog means that another waits to ask for one.
	poolPermitCount int
	hasPoolBacklog  bool

	timerEntry timerEntry
	// wakeAt is when the worker's timer fires, or zero if it is not set.
	wakeAt job.Millis

	// isDirty and needsCommit tell flushAndUnlock which write to request.
	isDirty, needsCommit bool
	// isSaveQueued and pendingCommit record the writes requested since the last report was built.
	isSaveQueued  bool
	pendingCommit <-chan struct{}
	newAttempts   []*attempt

	// outbox is nil while it is empty.
	outbox *outbox
	// resultBuffer and resultCache are nil in a job that uses no results.
	resultBuffer *resultBuffer
	resultCache  map[resultCacheKey]*cachedResults

	// taskSchedules caches the timetables of a queue's recurring tasks, by cron and zone.
	taskSchedules map[[2]string]*schedule.Timetable

	// lastTick caches the result of describeTick, since a job's shards nearly always start the same tick.
	lastTick *tick
}

// slot is one shard or hook that this node owns. A field that must outlive a run belongs in slotRecord too.
type slot struct {
	shard int
	fence int64
	state state.ShardState
	// A released slot is kept until the plan changes, since its report carries its final state.
	revoked, released bool
	// lastWasRequest means that the last run was for a request.
	lastWasRequest bool
	claim          requestClaim
	attempt        *attempt
	permit         *poolPermit
	// tasks is set in a queue, whose slots run tasks in place of ticks.
	tasks *taskShard
	// checkpoint caches the stored value. It is nil until it is read, and while the outcome of a save is
	// unknown.
	checkpoint *[]byte
	// saveCount counts the checkpoint saves that have started.
	saveCount int
	// usualDuration is the moving average of successful attempts under this grant, or zero before the first.
	usualDuration time.Duration
	// supersededSeries holds the series whose earlier failures a success has resolved, since the last failure.
	supersededSeries []state.Series
}

// withLock calls f with mu held, then flushes.
func (w *worker) withLock(f func(*worker)) {
	w.mu.Lock()
	f(w)
	w.flushAndUnlock()
}

func (w *worker) wake() { w.withLock((*worker).stepSlots) }

// handleTimer is called when the worker's timer has fired.
func (w *worker) handleTimer() {
	w.mu.Lock()
	w.wakeAt = 0
	w.stepSlots()
	w.flushAndUnlock()
}

// flushAndUnlock requests the report's write from the store, dispatches new attempts, and releases mu.
func (w *worker) flushAndUnlock() {
	defer w.mu.Unlock()
	if w.needsCommit && w.pendingCommit == nil {
		w.pendingCommit = w.executor.store.CommitReport(w.name)
	}
	w.dispatchAttempts()
	if w.isDirty && !w.isSaveQueued && w.pendingCommit == nil {
		w.isSaveQueued = true
		w.executor.store.SaveReport(w.name)
	}
	w.isDirty, w.needsCommit = false, false
	w.packIfIdle()
}

// stepContext caches values for one pass over the slots. handlers and isLeaseValid are resolved when the first
// slot has a tick to start; the lease is checked again before each handler call.
type stepContext struct {
	time.Time
	handlers                 *Handlers
	isLeaseValid, isResolved bool
}

func (w *worker) newStepContext() stepContext { return stepContext{Time: w.executor.host.config.Now()} }

func (w *worker) resolveStep(step *stepContext) {
	if !step.isResolved {
		step.handlers, step.isLeaseValid, step.isResolved = w.executor.host.config.GetHandlers(w.Spec.Definition), w.executor.store.IsLeaseValid(), true
	}
}

// listAttempts yields the job's active attempts.
func (w *worker) listAttempts(yield func(*attempt) bool) {
	for _, s := range w.slots {
		if s.attempt != nil && !yield(s.attempt) {
			return
		}
		if s.tasks != nil {
			for _, a := range s.tasks.running {
				if !yield(a) {
					return
				}
			}
		}
	}
}

// stepSlots calls stepSlot for every slot.
func (w *worker) stepSlots() {
	step := w.newStepContext()
	w.isLimited, w.hasPoolBacklog = false, false
	for i, first := 0, w.nextSlotIndex; i < len(w.slots); i++ {
		index := (first + i) % len(w.slots)
		if w.stepSlot(w.slots[index], &step) {
			w.nextSlotIndex = index + 1
		}
	}
}

// stepSlot takes the next action for one slot: it requests a yield, releases the slot, begins an attempt or
// sets the timer. It reports whether it began an attempt.
func (w *worker) stepSlot(s *slot, step *stepContext) bool {
	e := w.executor
	mustRelease := s.revoked || e.draining.Load()
	if s.state.Format < w.Spec.Format && !s.released && !w.outbox.isFull() {
		w.exportOutcomes(s)
	}
	switch {
	case s.released:
	case s.tasks != nil:
		hasStarted := w.stepTasks(s.tasks, step)
		w.updateActivity(s.tasks, step)
		return hasStarted
	case s.attempt != nil:
		if mustRelease {
			s.attempt.requestYield()
		}
	case mustRelease:
		w.releaseSlot(s)
	case w.halted, w.IsHeld:
		w.releasePoolPermit(s)
	case w.isLimited, w.outbox.isFull(), e.host.hasStraggler(shardID{job: w.name, shard: s.shard}):
	default:
		next, wakeAt := w.selectNextTick(s, step.UnixMilli())
		if next.Exists() {
			w.resolveStep(step)
		}
		if !next.Exists() || step.handlers == nil {
			w.releasePoolPermit(s)
		}
		switch {
		case next.Exists() && step.isLeaseValid:
			return w.beginAttempt(s, next, step)
		case next.Exists():
			w.scheduleWake(step.UnixMilli()+leaseRecheckMillis, step.Time)
		case w.Spec.CutoverPositions != nil && !s.state.HasPendingTicks(w.Spec.CutoverPositions):
			w.releaseSlot(s)
		case wakeAt == state.Never && len(w.Requests) == 0 && w.Spec.CanFinish() && s.state.IsFinished(w.timelines):
			w.releaseSlot(s)
		default:
			w.scheduleWake(wakeAt, step.Time)
		}
	}
	return false
}

func (w *worker) releaseSlot(s *slot) {
	w.releasePoolPermit(s)
	s.dropRequestClaim()
	s.released, w.needsCommit = true, true
}

// scheduleWake ensures that the worker's timer fires no later than at.
func (w *worker) scheduleWake(at job.Millis, now time.Time) {
	if at == state.Never || w.wakeAt != 0 && w.wakeAt <= at {
		return
	}
	w.wakeAt = at
	w.executor.host.timers.schedule(w, at, now)
}

// isReportWatched reports whether the leader or other nodes wait for this job's cursors to advance.
func (w *worker) isReportWatched() bool {
	return w.Spec.HasHookSlots() || len(w.Spec.Downstream) > 0 || len(w.Requests) > 0 || len(w.Spec.RetiredTriggers) > 0
}

func (w *worker) buildReport() state.Report {
	w.isSaveQueued, w.pendingCommit = false, nil
	report := state.Report{Outbox: w.sealOutbox(), Results: w.sealResults()}
	for _, s := range w.slots {
		report.AddEntry(s.shard, s.fence, s.released, &s.state)
	}
	report.Watched = len(w.slots) > 0 && (w.isReportWatched() || slices.ContainsFunc(w.slots, func(s *slot) bool { return s.released }))
	return report
}
