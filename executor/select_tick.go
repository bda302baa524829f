package executor

import (
	"cmp"
	"fmt"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// The reasons for finalizing a tick without a run.
const (
	reasonPaused    = "paused"
	reasonOwnerLost = "its node died or lost the shard while it ran"
	reasonResharded = "the job's shards changed before the rerun began"
	reasonWithdrawn = "the request was withdrawn"
)

// selectNextTick finalizes the ticks that an idle slot will not run, and returns the one to start now. If there
// is none, wakeAt is when to check again.
func (w *worker) selectNextTick(s *slot, now job.Millis) (next state.InFlightTick, wakeAt job.Millis) {
	if takeoverTime := w.findTakeoverTime(s, now); takeoverTime != 0 {
		return state.InFlightTick{}, takeoverTime
	}
	if inFlight := w.resumeInFlightTick(s); inFlight.Exists() {
		if s.shard == job.AfterHook && w.isTickReopened(inFlight) {
			return state.InFlightTick{}, state.Never // the shard's report will wake the worker
		}
		// A NotBefore beyond the longest possible delay was set by a wrong clock, and is ignored.
		maxDelay := (w.Spec.Definition.Retry.Wait(inFlight.FailureCount) + w.executor.host.config.MaxClockSkew).Milliseconds() + yieldDelayMillis
		if inFlight.NotBefore > now && inFlight.NotBefore <= now+maxDelay {
			return state.InFlightTick{}, inFlight.NotBefore
		}
		return inFlight, state.Never
	}
	if s.state.RewindCursors(w.timelines, now, now+w.executor.host.config.MaxClockSkew.Milliseconds()) {
		w.executor.log.Warn("the shard's cursor was ahead of the cluster's time and is rewound; some clock was wrong",
			"job", w.name, "shard", s.shard)
		w.needsCommit = true
	}
	wakeAt = state.Never
	for _, timeline := range w.timelines {
		due, nextDueAt := w.findDueTick(s, timeline, now)
		wakeAt = min(wakeAt, nextDueAt)
		if due.Exists() && (!next.Exists() || due.Position < next.Position) {
			next = due
		}
	}
	// Requests and scheduled ticks alternate, so that a backlog of one cannot starve the other.
	if request := w.findDueRequest(s); request.Exists() && (!next.Exists() || !s.lastWasRequest) {
		next = request
	}
	return next, wakeAt
}

// resumeInFlightTick returns the tick in flight if it may be attempted again, and otherwise finalizes it.
func (w *worker) resumeInFlightTick(s *slot) state.InFlightTick {
	inFlight, definition := s.state.InFlight, w.Spec.Definition
	switch {
	case !inFlight.Exists():
	case inFlight.Trigger == state.RequestQueue && w.findRequest(inFlight.Position) == nil:
		w.abortInFlightTick(s, job.Interrupted, reasonWithdrawn)
	case inFlight.Suspended:
		return inFlight
	case definition.Delivery == job.AtMostOnce:
		w.abortInFlightTick(s, job.Abandoned, reasonOwnerLost)
		w.quarantineIfGuilty(s)
	case w.quarantineIfGuilty(s):
		w.abortInFlightTick(s, job.Failed, fmt.Sprintf("given up after %d recovered starts died with their node", definition.EffectiveMaxRecoveries()))
	default:
		inFlight.Recovered = true
		return inFlight
	}
	return state.InFlightTick{}
}

// findDueTick returns the tick of one trigger that a slot should start now, or else when the next is due.
func (w *worker) findDueTick(s *slot, timeline *state.Timeline, now job.Millis) (due state.InFlightTick, wakeAt job.Millis) {
	trigger := timeline.Trigger.Name
	for {
		progress := s.state.GetProgress(trigger)
		first := timeline.Next(progress.Cursor)
		lastDue := min(w.applyCutoverLimit(s, trigger, first), now-timeline.Spread)
		if first > lastDue {
			if first == state.Never || first+timeline.Spread <= now {
				return state.InFlightTick{}, state.Never
			}
			if len(w.timelines) == 1 {
				w.describeTick(state.InFlightTick{Trigger: trigger, Position: first}) // fills lastTick ahead of the start path
			}
			return state.InFlightTick{}, first + timeline.Spread
		}
		lastDue = min(lastDue, w.getBarrierPosition(s, timeline))
		if first > lastDue {
			return state.InFlightTick{}, state.Never // another node's report will wake the worker
		}
		due, skip := w.applyTickPolicy(s, timeline, progress, first, lastDue, now)
		if due.Exists() {
			due.Trigger = trigger
			due.Recovered = due.Position <= progress.InDoubtUntil
			return due, state.Never
		}
		if skip.Outcome == "" {
			return state.InFlightTick{}, state.Never // the end of the pause will wake the worker
		}
		count, last := timeline.CountBetween(progress.Cursor, min(skip.Through, lastDue))
		w.finalizeWithoutRun(s, state.InFlightTick{Trigger: trigger, Position: first}, last, count, skip.Outcome, skip.Reason)
	}
}

// applyTickPolicy applies delivery, pause and misfire policy to the due ticks from first to lastDue. It returns
// the tick to run, or else a range that begins at first and is finalized without a run, or neither if the ticks must wait.
func (w *worker) applyTickPolicy(s *slot, timeline *state.Timeline, progress state.TriggerProgress, first, lastDue, now job.Millis) (state.InFlightTick, state.OutcomeRange) {
	skip := func(through job.Millis, reason string) (state.InFlightTick, state.OutcomeRange) {
		return state.InFlightTick{}, state.OutcomeRange{Through: through, Outcome: job.Skipped, Reason: reason}
	}
	definition := w.Spec.Definition
	if first <= progress.InDoubtUntil && definition.Delivery == job.AtMostOnce {
		return skip(progress.InDoubtUntil, state.ReasonInDoubt)
	}
	if s.shard == job.AfterHook && s.state.Quarantine.Since == 0 {
		if through := w.findNotRunThrough(timeline, first); through >= first {
			return skip(through, "")
		}
		return state.InFlightTick{Position: first}, state.OutcomeRange{}
	}
	expired := w.Spec.FindExpiredTick(timeline.Trigger.Name, first)
	if expired == first {
		return skip(first, state.ReasonExpired)
	}
	lastDue = min(lastDue, expired-1) // earlier ticks must not be coalesced into it
	replay := progress.ReplayNext && first <= progress.InDoubtUntil
	for _, p := range w.Spec.Pauses {
		switch {
		case !p.Covers(timeline.Trigger.Name, s.shard):
		case p.IsSkipping(first):
			return skip(cmp.Or(p.Until, lastDue), reasonPaused)
		case p.IsActive() && !replay && w.Spec.CutoverPositions == nil && (p.Shard == nil || !w.Spec.HasHookSlots()):
			// A backlog from before the pause waits for its end, unless other slots wait for this one.
			return state.InFlightTick{}, state.OutcomeRange{}
		case first <= p.From:
			lastDue = min(lastDue, p.From)
		}
	}
	switch {
	case s.state.Quarantine.Since != 0:
		return skip(lastDue, state.ReasonQuarantined)
	case replay || definition.Misfire == job.MisfireAll:
		lastDue = first
	case definition.Misfire == job.MisfireSkip:
		late := now - timeline.Spread - definition.EffectiveMisfireThreshold().Milliseconds() - 1
		if s.shard >= 0 && definition.HasBefore {
			late = min(late, lastDue-1) // waiting for the hook is no misfire
		}
		if first <= late {
			return skip(min(late, lastDue), state.ReasonLate)
		}
		lastDue = first
	}
	return w.selectUnblockedTick(s, timeline, first, lastDue)
}

// coalesceTicks returns the last tick from first to lastDue, with the earlier ones counted as missed.
func coalesceTicks(timeline *state.Timeline, first, lastDue job.Millis) state.InFlightTick {
	if first == lastDue || timeline.Next(first) > lastDue {
		return state.InFlightTick{Position: first}
	}
	missed, last := timeline.CountBetween(first, lastDue)
	return state.InFlightTick{Position: last, MissedCount: missed}
}

// applyCutoverLimit returns the last position of trigger that runs under the current spec. If the next position
// is beyond it, the cursor advances to the limit, since no tick lies in between.
func (w *worker) applyCutoverLimit(s *slot, trigger string, next int64) int64 {
	if w.Spec.CutoverPositions == nil {
		return state.Never
	}
	limit := w.Spec.CutoverPositions[trigger]
	if next > limit && s.state.GetProgress(trigger).Cursor < limit {
		s.state.AdvanceCursor(trigger, limit, 0, job.Succeeded, "")
	}
	return limit
}
