package executor

import (
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// getRewindLimit returns the time up to which runs may have started in a part of etcd's history that is lost, or zero.
func (w *worker) getRewindLimit() job.Millis {
	// An AtLeastOnce start needs no write, so another node may have made some before it noticed too.
	const detectionDelay = 10 * time.Second
	margin := w.executor.host.config.MaxClockSkew
	if w.Spec.Definition.Delivery == job.AtLeastOnce {
		margin += detectionDelay
	}
	if limit := w.RewoundAt + margin.Milliseconds(); w.RewoundAt != 0 && w.Spec.CreatedAt <= limit {
		return limit
	}
	return 0
}

// applyRewind puts a slot's ticks up to the rewind limit in doubt. isNewGrant means that its tick in flight may be stale too.
func (w *worker) applyRewind(s *slot, isNewGrant bool) {
	limit := w.getRewindLimit()
	if limit == 0 {
		return
	}
	s.state.MarkRewound(w.timelines, limit)
	if inFlight := &s.state.InFlight; isNewGrant && inFlight.Exists() && inFlight.Trigger != state.RequestQueue && inFlight.Position <= limit {
		inFlight.Suspended = false
	}
}

// mayRepeatAfterRewind reports whether request may have run in a part of etcd's history that is lost.
func (w *worker) mayRepeatAfterRewind(request *state.Request) bool {
	const maxUpstreamDelay = 10 * time.Minute // for an upstream job to repeat its own ticks, which enqueues the dependents again
	limit := w.getRewindLimit()
	return limit != 0 && (request.Created <= limit || request.Cause == job.CauseDependency && (request.Repeat || request.IsJoined) &&
		request.Scheduled <= limit && request.Created <= limit+maxUpstreamDelay.Milliseconds())
}
