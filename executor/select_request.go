package executor

import (
	"cmp"
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// findDueRequest returns the request that a slot should start now, if any.
func (w *worker) findDueRequest(s *slot) state.InFlightTick {
	for {
		request := w.findRequestAfter(s.state.GetProgress(state.RequestQueue).Cursor)
		position := int64(state.Never)
		if request != nil {
			position = request.Revision
		}
		if position > w.applyCutoverLimit(s, state.RequestQueue, position) || request == nil ||
			w.Spec.CutoverPositions == nil && request.SettingsRevision > w.Spec.SettingsRevision || s.state.IsAtCapacity(w.getBudgetSlotCount(s), w.getLowWatermark(state.RequestQueue)) {
			return state.InFlightTick{}
		}
		due := state.InFlightTick{Position: position, Recovered: request.Repeat || w.isRequestInDoubt(s, request)}
		if !request.TargetsShard(s.shard) {
			w.finalizeWithoutRun(s, due, position, 0, job.Succeeded, "")
			continue
		}
		if position > w.getBarrierPosition(s, nil) {
			return state.InFlightTick{}
		}
		reason, skip := w.findSkipReason(s, request)
		if !skip {
			return due
		}
		w.finalizeWithoutRun(s, due, position, 1, job.Skipped, reason)
	}
}

// findSkipReason reports whether a slot should skip a request, and why.
func (w *worker) findSkipReason(s *slot, request *state.Request) (reason string, skip bool) {
	if s.state.Quarantine.Since != 0 && !request.Withdrawn {
		return state.ReasonQuarantined, true
	}
	if w.Spec.Definition.Delivery == job.AtMostOnce && w.isRequestInDoubt(s, request) {
		return state.ReasonInDoubt, true
	}
	if s.shard == job.AfterHook && len(request.Shards) == 0 {
		return "", w.findNotRunThrough(nil, request.Revision) >= request.Revision
	}
	if request.Withdrawn {
		return reasonWithdrawn, true
	}
	if request.ShardEpoch != 0 && request.ShardEpoch != w.Spec.ShardEpoch {
		return reasonResharded, true
	}
	for _, p := range w.Spec.Pauses {
		if !p.Covers(state.RequestQueue, s.shard) {
			continue
		}
		// A manual run starts on a paused job, but on a paused shard only if it names the shard.
		if request.Cause == job.CauseDependency && (p.IsActive() || p.IsSkipping(request.Created)) ||
			p.IsActive() && p.Shard != nil && len(request.Shards) == 0 {
			return reasonPaused, true
		}
	}
	outcomeRange, blocked := w.findBlockedRange(s, nil, request.Revision)
	return outcomeRange.Reason, blocked
}

// findRequestAfter returns the first pending request after a position, or nil.
func (w *worker) findRequestAfter(position int64) *state.Request {
	i, _ := slices.BinarySearchFunc(w.Requests, position+1, compareRevision)
	if i == len(w.Requests) {
		return nil
	}
	return &w.Requests[i]
}

// findRequest returns the pending request at a position, or nil.
func (w *worker) findRequest(position int64) *state.Request {
	if request := w.findRequestAfter(position - 1); request != nil && request.Revision == position {
		return request
	}
	return nil
}

// findInFlightRequest returns the request that produced a tick, or nil.
func (w *worker) findInFlightRequest(inFlight state.InFlightTick) *state.Request {
	if inFlight.Trigger != state.RequestQueue {
		return nil
	}
	return w.findRequest(inFlight.Position)
}

func compareRevision(request state.Request, revision int64) int {
	return cmp.Compare(request.Revision, revision)
}

// isRequestInDoubt reports whether a slot may have started request with no record of that.
func (w *worker) isRequestInDoubt(s *slot, request *state.Request) bool {
	return request.IsInDoubt || request.Revision <= s.claim.inherited || w.mayRepeatAfterRewind(request)
}
