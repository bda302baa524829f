package executor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// After suspectTakeoverCount owners in a row were lost, the tasks in doubt run one at a time. One that then loses
// maxSuspectCrashes owners fails, so a task that ends its process does so four times.
const (
	suspectTakeoverCount = 2
	maxSuspectCrashes    = 2
)

// stepTasks is stepSlot for a shard of a queue: it starts the due tasks that the limits allow.
func (w *worker) stepTasks(q *taskShard, step *stepContext) (hasStarted bool) {
	if q.isStopped() {
		q.wasStopped = true
		w.stopTasks(q)
		return false
	}
	if q.wasStopped { // a pause has ended
		q.isStopNoticed, q.wasStopped = false, false
		q.wakeLoader.Notify()
	}
	q.deferred = slices.DeleteFunc(q.deferred, func(task *loadedTask) bool {
		isFree := !q.isRunning(task.ID)
		if isFree {
			q.insertReady(task)
		}
		return isFree
	})
	for len(q.ready) > 0 && !w.halted && !w.IsHeld && !w.isLimited {
		task := q.ready[0]
		if task.Due > step.UnixMilli() {
			w.scheduleWake(task.Due, step.Time)
			break
		}
		if w.resolveStep(step); !step.isLeaseValid {
			w.scheduleWake(step.UnixMilli()+leaseRecheckMillis, step.Time)
			break
		}
		switch {
		case q.isRunning(task.ID):
			q.deferred = append(q.deferred, q.popReady())
		case w.applyTaskPolicy(task, step.UnixMilli()):
			q.popReady()
		case step.handlers == nil || !w.beginTask(task, step.handlers):
			return hasStarted
		default:
			hasStarted = true
		}
	}
	return hasStarted
}

// stopTasks releases a shard that must move, once the loader has relinquished its claim.
func (w *worker) stopTasks(q *taskShard) {
	mustRelease := q.slot.revoked || w.executor.draining.Load()
	for _, a := range q.running {
		if mustRelease {
			a.requestYield()
		}
	}
	if mustRelease && q.isRelinquished && q.claim.Owner == "" {
		q.cancel()
		w.releaseSlot(q.slot)
	} else if len(q.running) == 0 && !q.isStopNoticed {
		q.wakeLoader.Notify()
		q.wakeFlusher.Notify()
		q.wakeLogger.Notify()
	}
	q.isStopNoticed = len(q.running) == 0
}

func (q *taskShard) isRunning(id string) bool {
	return q.running[id] != nil || q.worker.executor.host.hasStraggler(shardID{q.worker.name, q.slot.shard, id})
}

// applyTaskPolicy ends or moves a due task that must not start as it is, and reports whether it did.
func (w *worker) applyTaskPolicy(task *loadedTask, now job.Millis) bool {
	q, definition, timetable := task.shard, w.Spec.Definition, w.compileTaskSchedule(&task.Task)
	mayRepeat := task.isInDoubt || task.Due <= w.getRewindLimit()
	endWithoutRun := func(outcome job.Outcome, reason string) bool {
		w.emitTaskPassed(task, task.Scheduled, 1, outcome, reason)
		w.logOutcome(&task.slot, w.describeTask(&task.Task), outcome, reason)
		w.finalizeTask(task, outcome, reason, now)
		return true
	}
	switch {
	case task.DecodeErr != nil:
		return endWithoutRun(job.Failed, task.DecodeErr.Error())
	case mayRepeat && definition.Delivery == job.AtMostOnce:
		return endWithoutRun(job.Abandoned, "its node was lost after claiming it, so it may have been started")
	case task.isInDoubt && task.position == q.claim.Suspect && q.claim.Crashes.Count >= maxSuspectCrashes:
		return endWithoutRun(job.Failed, fmt.Sprintf("given up after %d isolated starts died with their node", maxSuspectCrashes))
	case mayRepeat:
		task.Recovered = true
	}
	if timetable == nil || task.HasStarted() || task.MissedCount > 0 || definition.Misfire == job.MisfireAll {
		return false
	}
	// The run that replaces it is stored before it starts, so that a successor gives it the same key.
	next, scheduled := task.Task, time.UnixMilli(task.Scheduled)
	if definition.Misfire == job.MisfireSkip {
		late := now - definition.EffectiveMisfireThreshold().Milliseconds() - 1
		if task.Scheduled > late {
			return false
		}
		count, last := timetable.Between(scheduled.Add(-time.Millisecond), time.UnixMilli(late))
		w.emitTaskPassed(task, last.UnixMilli(), count, job.Skipped, state.ReasonLate)
		q.slot.state.Counts.Add(job.Skipped, count)
		q.addOutcome(task, w.findNextRun(&task.Task, late, now), nil)
		return true
	}
	count, last := timetable.Between(scheduled, time.UnixMilli(now))
	if count == 0 {
		return false
	}
	_, lastMissed := timetable.Between(scheduled.Add(-time.Millisecond), last.Add(-time.Millisecond))
	w.emitTaskPassed(task, lastMissed.UnixMilli(), count, job.Coalesced, "")
	q.slot.state.Counts.Add(job.Coalesced, count)
	next.Scheduled, next.MissedCount, next.Due = last.UnixMilli(), count, now
	q.addOutcome(task, &next, nil)
	return true
}

func (w *worker) emitTaskPassed(task *loadedTask, through job.Millis, count int64, outcome job.Outcome, reason string) {
	if e := w.executor; e.emit != nil {
		e.emit(job.Event{
			Kind: job.TicksPassed, Time: e.host.config.Now(), Run: w.describeTask(&task.Task).newRun(&task.slot, state.InFlightTick{FailureCount: task.FailureCount}),
			Through: time.UnixMilli(through), Count: count, Outcome: outcome, Reason: reason,
		})
	}
}

// beginTask starts an attempt of the first ready task, if the limits allow.
func (w *worker) beginTask(task *loadedTask, handlers *Handlers) bool {
	q, host := task.shard, w.executor.host
	isSuspect := task.isInDoubt && q.claim.TakeoverCount >= suspectTakeoverCount
	if isSuspect && !q.acquireIsolation(task) || !w.acquireConcurrency() {
		return false
	}
	if q.popReady(); isSuspect {
		q.suspect = nil
	}
	a := &attempt{
		worker: w, slot: &task.slot, task: task, tick: w.describeTask(&task.Task), handler: handlers.Shard, isSuspect: isSuspect,
		inFlight: state.InFlightTick{FailureCount: task.FailureCount, Recovered: task.Recovered},
	}
	a.ctx, a.cancel = context.WithCancelCause(host.baseCtx)
	q.running[task.ID] = a
	w.addAttempt(a)
	return true
}

// acquireIsolation reports whether a suspect has the node to itself among suspects, and the stored claim names it.
func (q *taskShard) acquireIsolation(task *loadedTask) bool {
	if q.suspect != task {
		if q.releaseSuspect(); !q.worker.executor.host.isolation.tryAcquire(q.worker, &task.slot) {
			return false
		}
		q.suspect = task
		q.wakeLoader.Notify()
	}
	return q.claim.Suspect == task.position
}

func (q *taskShard) releaseSuspect() {
	if q.suspect != nil {
		q.worker.executor.host.isolation.release(&q.suspect.slot)
		q.suspect = nil
	}
}

// recordTaskOutcome is recordOutcome for a task's attempt.
func (w *worker) recordTaskOutcome(a *attempt, now job.Millis) {
	task, q := a.task, a.task.shard
	delete(q.running, task.ID)
	next := task.Task
	switch next.Due = now; a.outcome {
	case job.Pending:
		q.insertReady(task)
	case job.Cancelled, job.Yielded:
		if next.Recovered = true; a.outcome == job.Yielded && !a.yieldRequested {
			next.Due += yieldDelayMillis
		}
		q.addOutcome(task, &next, nil)
	case job.Retrying:
		next.FailureCount++
		next.SetReason(a.reason)
		next.Due += w.Spec.Definition.Retry.Wait(next.FailureCount).Milliseconds() + 1
		q.addOutcome(task, &next, nil)
	default:
		w.finalizeTask(task, a.outcome, a.reason, now)
	}
}

// finalizeTask gives a task's run its final outcome.
func (w *worker) finalizeTask(task *loadedTask, outcome job.Outcome, reason string, now job.Millis) {
	var failure *state.FailedTask
	if outcome.NeedsRepair() {
		failure = state.NewFailedTask(task.Task, outcome, reason, now)
		failure.FailureCount++
	}
	task.shard.addOutcome(task, w.findNextRun(&task.Task, max(task.Scheduled, task.ResumeAt-1), now), failure)
	task.shard.slot.state.Counts.Add(outcome, 1)
	w.isDirty = true
}

// findNextRun returns the first run of a recurring task after a time, or nil.
func (w *worker) findNextRun(task *state.Task, after, now job.Millis) *state.Task {
	timetable := w.compileTaskSchedule(task)
	if timetable == nil {
		return nil
	}
	next := timetable.Next(time.UnixMilli(after))
	if next.IsZero() {
		return nil
	}
	return &state.Task{ID: task.ID, Scheduled: next.UnixMilli(), Due: max(next.UnixMilli(), now), Cron: task.Cron, TimeZone: task.TimeZone, Payload: task.Payload}
}
