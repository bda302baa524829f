package executor

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// yieldDelayMillis keeps a handler that yields without a request from being called in a tight loop.
const yieldDelayMillis = 100

// finishAttempt records an attempt's outcome, and steps its slot to the next tick.
func (w *worker) finishAttempt(a *attempt) {
	host := w.executor.host
	w.mu.Lock()
	if a.interrupted && a.outcome != job.Succeeded {
		a.outcome = job.Interrupted
		a.reason = job.ErrInterrupted.Error()
	}
	a.markEnded()
	if a.isSuspect {
		w.needsCommit = true // the next suspect may end the process, so this outcome is queued before its start
	}
	if event := a.finishedEvent; event != nil {
		event.Outcome = a.outcome
		event.Reason = a.reason
		event.Output, event.OutputOffset, event.Overran = a.output.Text, a.output.Offset, a.overran
		w.executor.emit(*event)
	} else if !a.lost && a.task == nil && a.outcome.NeedsRepair() { // it ended before its handler was called
		w.emitTicksPassed(a.slot, a.inFlight, a.inFlight.Position, 1, a.outcome, a.reason)
	}
	if a.permit != nil {
		a.permit.release()
	}
	if a.hasReservedResult {
		w.recordResult(a)
	}
	lost := a.lost
	if !lost {
		step := w.newStepContext()
		s := a.slot
		if a.task != nil {
			s = a.task.shard.slot
			w.recordTaskOutcome(a, step.UnixMilli())
		} else {
			w.recordOutcome(a, step.Time)
			s.attempt = nil
		}
		if w.runningCount--; w.runningCount == 0 {
			w.resultCache = nil
		}
		if w.isLimited || w.hasPoolBacklog {
			w.stepSlots()
		} else {
			w.stepSlot(s, &step)
		}
	}
	w.flushAndUnlock()

	if a.isSuspect {
		host.isolation.release(a.slot)
	}
	if lost {
		host.removeStraggler(a)
	}
	host.semaphore.release()
	host.decrementRunning()
}

// classifyOutcome returns the outcome of an attempt, which is Pending if the handler was not called.
func (a *attempt) classifyOutcome(err error) (job.Outcome, string) {
	if err == nil {
		return job.Succeeded, ""
	}
	definition, cause := a.tick.spec.Definition, context.Cause(a.ctx)
	if cause == nil && errors.Is(err, job.ErrShardLost) && !a.worker.executor.store.IsLeaseValid() {
		cause = job.ErrShardLost // the store saw the lease loss before the attempt was cancelled
	}
	switch {
	case errors.Is(cause, job.ErrInterrupted):
		return job.Interrupted, cause.Error()
	case errors.Is(err, errNotStarted):
		return job.Pending, ""
	case errors.Is(err, job.ErrTimeout) && cause == nil:
	case errors.Is(err, job.ErrYield):
		return job.Yielded, ""
	case errors.Is(err, job.ErrSkip):
		return job.Skipped, err.Error()
	case cause != nil && definition.Delivery == job.AtMostOnce:
		return job.Abandoned, cause.Error()
	case cause != nil:
		return job.Cancelled, cause.Error()
	}
	if a.inFlight.FailureCount < definition.Retry.Max && !errors.Is(err, job.ErrNoRetry) {
		return job.Retrying, err.Error()
	}
	return job.Failed, err.Error()
}

// recordOutcome writes an attempt's outcome into its slot's state.
func (w *worker) recordOutcome(a *attempt, now time.Time) {
	s := a.slot
	inFlight := &s.state.InFlight
	if inFlight.Recovered {
		inFlight.CrashCount--
	}
	inFlight.AttemptStatus, w.isDirty = state.AttemptStatus{}, true
	if a.outcome != job.Pending {
		s.state.Crashes = state.Crashes{}
	}
	switch a.outcome {
	case job.Pending:
		*inFlight = state.InFlightTick{}
		if a.startWrite != nil {
			*inFlight = a.startWrite.previousInFlight
			s.state.WriteAhead = a.startWrite.previousWriteAhead || s.state.WriteAhead
		}
	case job.Cancelled: // the tick stays in flight, as after a crash
	case job.Yielded:
		inFlight.Suspended, inFlight.Recovered = true, true
		if !a.yieldRequested {
			inFlight.NotBefore = now.UnixMilli() + yieldDelayMillis
		}
	case job.Retrying:
		inFlight.FailureCount++
		inFlight.Suspended = true
		inFlight.NotBefore = now.Add(w.Spec.Definition.Retry.Wait(inFlight.FailureCount)).UnixMilli() + 1
	default:
		if a.outcome == job.Succeeded {
			a.updateUsualDuration(now)
		}
		w.finalizeTick(s, a.tick, state.LastRun{Outcome: a.outcome, Reason: a.reason, Overran: a.overran})
	}
}

// finalizeTick gives a slot's tick in flight its final outcome.
func (w *worker) finalizeTick(s *slot, t *tick, run state.LastRun) {
	if inFlight := s.state.InFlight; inFlight.MissedCount > 0 && w.executor.emit != nil {
		if timeline := state.FindTimeline(w.timelines, inFlight.Trigger); timeline != nil {
			cursor := s.state.GetProgress(inFlight.Trigger).Cursor
			_, last := timeline.CountBetween(cursor, inFlight.Position-1)
			first := state.InFlightTick{Trigger: inFlight.Trigger, Position: min(timeline.Next(cursor), inFlight.Position-1)}
			w.emitTicksPassed(s, first, max(last, first.Position), inFlight.MissedCount, job.Coalesced, "")
		}
	}
	definition := w.Spec.Definition
	run.Scheduled = t.scheduled.UnixMilli()
	run.IsManual = t.series.Tick != "" && t.series.Cause() == job.CauseManual && (len(w.timelines) > 0 || definition.DependsOn != "")
	if definition.Deadline > 0 && t.cause != job.CauseManual && t.cause != job.CauseRerun &&
		w.executor.host.config.Now().Sub(t.scheduled) > definition.Deadline {
		s.state.LastDeadlineMiss = max(s.state.LastDeadlineMiss, run.Scheduled)
	}
	w.recordInFlightTick(s, t, run.Outcome, run.Reason)
	s.state.FinalizeTick(run)
	w.markCursorAdvanced(s)
}

// abortInFlightTick finalizes a tick in flight that has no active attempt.
func (w *worker) abortInFlightTick(s *slot, outcome job.Outcome, reason string) {
	inFlight := s.state.InFlight
	t := w.describeTick(inFlight)
	w.emitTicksPassed(s, inFlight, inFlight.Position, 1, outcome, reason)
	w.finalizeTick(s, t, state.LastRun{Outcome: outcome, Reason: reason})
	w.logOutcome(s, t, outcome, reason)
}

// finalizeWithoutRun advances the cursor over count ticks, from first up to through, without calling the
// handler.
func (w *worker) finalizeWithoutRun(s *slot, first state.InFlightTick, through, count int64, outcome job.Outcome, reason string) {
	if count > 0 && (s.shard >= 0 || reason == state.ReasonQuarantined) {
		w.emitTicksPassed(s, first, through, count, outcome, reason)
	}
	if reason == state.ReasonLate || reason == state.ReasonExpired || reason == state.ReasonInDoubt {
		w.executor.log.Warn("ticks were skipped", "job", w.name, "shard", s.shard, "ticks", count, "reason", reason)
	}
	if count > 0 {
		cursor := s.state.GetProgress(first.Trigger).Cursor
		w.recordTicks(s, first.Trigger, state.OutcomeRange{After: cursor, Through: through, Outcome: outcome, Reason: reason})
	}
	s.state.AdvanceCursor(first.Trigger, through, count, outcome, reason)
	w.markCursorAdvanced(s)
}

// markCursorAdvanced compacts a slot's state and marks the report for writing.
func (w *worker) markCursorAdvanced(s *slot) {
	s.state.Compact(w.getBudgetSlotCount(s), w.getLowWatermark)
	w.isDirty, w.needsCommit = true, w.needsCommit || w.isReportWatched()
}

// emitTicksPassed emits the event for ticks that were finalized without a handler call.
func (w *worker) emitTicksPassed(s *slot, first state.InFlightTick, through, count int64, outcome job.Outcome, reason string) {
	e := w.executor
	if e.emit == nil {
		return
	}
	t := w.describeTick(first)
	last := t.scheduled
	if first.Trigger != state.RequestQueue {
		last = time.UnixMilli(through).In(last.Location())
	}
	e.emit(job.Event{
		Kind: job.TicksPassed, Time: e.host.config.Now(), Run: t.newRun(s, first),
		Through: last, Count: count, Outcome: outcome, Reason: reason,
	})
}

func (w *worker) logOutcome(s *slot, t *tick, outcome job.Outcome, reason string) {
	level := slog.LevelWarn
	switch outcome {
	case job.Failed, job.Abandoned:
		level = slog.LevelError
	case job.Retrying, job.Cancelled, job.Interrupted:
	default:
		if outcome != job.Succeeded || reason == "" { // only an overrun is a success with a reason
			return
		}
	}
	w.executor.log.Log(w.executor.host.baseCtx, level, "run "+string(outcome), "job", w.name, "shard", s.shard, "key", t.formatKey(s.shard), "reason", reason)
}
