package executor

import (
	"context"
	"slices"
	"strconv"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// In a job with hook slots, the shards wait for the before hook, and the after hook for the shards. Each reads
// only the others' persisted states, which a crash cannot revert. A nil timeline means the request queue.

func getPeerProgress(peer *state.ShardState, timeline *state.Timeline) state.TriggerProgress {
	if timeline == nil {
		return peer.GetProgress(state.RequestQueue)
	}
	return timeline.GetConfirmedProgress(peer)
}

// getBeforeHookState returns the state of the before hook if the slot must wait for it, or nil.
func (w *worker) getBeforeHookState(s *slot) *state.ShardState {
	if definition := w.Spec.Definition; s.shard >= 0 && definition.HasBefore {
		return w.PeerStates[definition.Shards]
	}
	return nil
}

// isHookMissing reports whether a slot is a hook that the job still declares and this node has no function for.
// A hook that the job has dropped finalizes its remaining ticks without a call.
func (w *worker) isHookMissing(s *slot, handlers *Handlers) bool {
	return s.shard == job.BeforeHook && handlers.Before == nil && w.Declared.HasBefore ||
		s.shard == job.AfterHook && handlers.After == nil && w.Declared.HasAfter && w.Spec.Definition.HasAfter
}

// getBarrierPosition returns the position up to which the slots that s waits for have finalized their ticks.
func (w *worker) getBarrierPosition(s *slot, timeline *state.Timeline) int64 {
	position := int64(state.Never)
	if hook := w.getBeforeHookState(s); hook != nil {
		position = getPeerProgress(hook, timeline).Cursor
	} else if s.shard == job.AfterHook {
		for _, peer := range w.PeerStates[:len(w.PeerStates)-1] {
			position = min(position, getPeerProgress(peer, timeline).Cursor)
		}
	} else if s.shard == job.BeforeHook && s.state.IsHookAtCapacity(w.getLowWatermark) {
		position = 0
	}
	return position
}

// getBudgetSlotCount returns the number of slots among which the byte budget of s is divided. The before hook has a whole one, since
// no ledger holds its outcomes.
func (w *worker) getBudgetSlotCount(s *slot) int {
	if s.shard == job.BeforeHook {
		return 1
	}
	return w.totalSlotCount
}

// findBlockedRange returns the range that a shard must finalize without a run, if the before hook did not
// succeed at position.
func (w *worker) findBlockedRange(s *slot, timeline *state.Timeline, position int64) (state.OutcomeRange, bool) {
	hook := w.getBeforeHookState(s)
	if hook == nil {
		return state.OutcomeRange{}, false
	}
	progress := getPeerProgress(hook, timeline)
	outcomeRange, found := progress.FindOutcomeRange(position)
	switch {
	case !found && position <= progress.CompactedThrough:
		return state.OutcomeRange{Through: progress.CompactedThrough, Outcome: job.Skipped, Reason: state.ReasonBlockedPrefix + "'s outcome is no longer known"}, true
	case found && outcomeRange.Outcome != job.Skipped && outcomeRange.Outcome != job.Coalesced:
		outcomeRange.Outcome, outcomeRange.Reason = job.Skipped, state.ReasonBlockedPrefix+" "+string(outcomeRange.Outcome)+": "+outcomeRange.Reason
	}
	return outcomeRange, found
}

// selectUnblockedTick returns the last tick from first to lastDue at which the before hook succeeded, or else
// the blocked range at first.
func (w *worker) selectUnblockedTick(s *slot, timeline *state.Timeline, first, lastDue job.Millis) (state.InFlightTick, state.OutcomeRange) {
	if outcomeRange, blocked := w.findBlockedRange(s, timeline, first); blocked && outcomeRange.Outcome != job.Coalesced {
		return state.InFlightTick{}, outcomeRange
	}
	for {
		due := coalesceTicks(timeline, first, lastDue)
		outcomeRange, blocked := w.findBlockedRange(s, timeline, due.Position)
		if !blocked {
			return due, state.OutcomeRange{}
		}
		lastDue = outcomeRange.After
		if lastDue < first {
			return state.InFlightTick{}, outcomeRange
		}
	}
}

// findNotRunThrough returns the end of the range from position in which neither the before hook nor any shard
// ran a tick. It is less than position if one of them ran that tick.
func (w *worker) findNotRunThrough(timeline *state.Timeline, position int64) int64 {
	through := int64(state.Never)
	for i, peer := range w.PeerStates[:len(w.PeerStates)-1] {
		outcomeRange, found := getPeerProgress(peer, timeline).FindOutcomeRange(position)
		isShard := i < w.Spec.Definition.Shards
		if !found || isShard && outcomeRange.Outcome != job.Skipped && outcomeRange.Outcome != job.Coalesced {
			return position - 1
		}
		through = min(through, outcomeRange.Through)
	}
	return through
}

// isTickReopened reports whether a shard's cursor was rewound to before the tick, so that it will be finalized
// again.
func (w *worker) isTickReopened(inFlight state.InFlightTick) bool {
	timeline := state.FindTimeline(w.timelines, inFlight.Trigger)
	return timeline != nil && slices.ContainsFunc(w.PeerStates[:w.Spec.Definition.Shards], func(peer *state.ShardState) bool {
		return timeline.Next(peer.GetProgress(inFlight.Trigger).Cursor) <= inFlight.Position
	})
}

// collectResults returns each shard's outcome of a tick.
func (w *worker) collectResults(inFlight state.InFlightTick) []job.Result {
	results := make([]job.Result, w.Spec.Definition.Shards)
	for shard := range results {
		outcome, reason := w.PeerStates[shard].GetProgress(inFlight.Trigger).GetOutcome(inFlight.Position)
		results[shard] = job.Result{Shard: shard, Outcome: outcome, Reason: reason}
	}
	if request := w.findInFlightRequest(inFlight); request != nil {
		for _, prior := range request.PriorResults {
			for _, shard := range prior.Shards.Intersect(state.NewFullShardSet(len(results))).List() {
				results[shard].Outcome, results[shard].Reason = prior.Outcome, prior.Reason
			}
		}
	}
	return results
}

// newAfterHandler returns a handler that calls the after hook with results. Outcomes that shards have compacted come from the ledger.
func (w *worker) newAfterHandler(handlers *Handlers, inFlight state.InFlightTick, results []job.Result) job.Handler {
	isUnknown := func(r job.Result) bool { return r.Outcome == job.Unknown }
	needsLedger := w.Spec.Format >= state.Format2 && inFlight.Trigger != state.RequestQueue && slices.ContainsFunc(results, isUnknown)
	return func(ctx context.Context, run job.Run) error {
		if needsLedger {
			recorded, err := w.executor.store.LoadOutcomes(ctx, w.name, inFlight.Trigger, inFlight.Position)
			if err != nil {
				return err
			}
			for _, result := range recorded {
				if result.Shard < len(results) && isUnknown(results[result.Shard]) && result.Outcome != job.Pending {
					results[result.Shard] = result
				}
			}
		}
		return handlers.After(ctx, run, results)
	}
}

// buildDependentRequest returns the request for a job's dependents, or nil unless it has some and every shard
// succeeded.
func (w *worker) buildDependentRequest(t *tick, inFlight state.InFlightTick, results []job.Result) *state.Request {
	if len(w.Spec.Dependents) == 0 || slices.ContainsFunc(results, func(r job.Result) bool { return r.Outcome != job.Succeeded }) {
		return nil
	}
	if request := w.findInFlightRequest(inFlight); request != nil && len(request.Shards) > 0 {
		return nil
	}
	return &state.Request{
		ID:    inFlight.Trigger + "@" + strconv.FormatInt(inFlight.Position, 10),
		Cause: job.CauseDependency, Tick: job.FormatDependentTickName(t.name), Repeat: inFlight.Recovered,
		Scheduled: t.scheduled.UnixMilli(), Created: w.executor.host.config.Now().UnixMilli(),
	}
}

// getLowWatermark returns the position of trigger up to which no peer or pending reply needs this node's
// outcome ranges.
func (w *worker) getLowWatermark(trigger string) int64 {
	lowWatermark := int64(state.Never)
	if trigger == state.RequestQueue && len(w.Requests) > 0 {
		lowWatermark = w.Requests[0].Revision - 1
	}
	for _, peer := range w.PeerStates {
		lowWatermark = min(lowWatermark, peer.GetProgress(trigger).Cursor)
	}
	return lowWatermark
}
