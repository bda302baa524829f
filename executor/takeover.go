package executor

import (
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// A long attempt claims a takeover delay of about a quarter of its elapsed time, in steps that double up to maxTakeoverDelay.
// After a crash the successor waits that long, so the attempt may go on for as long while its lease is in doubt.
const (
	minElapsedForDelay = 10 * time.Second
	maxTakeoverDelay   = 5 * time.Minute
)

// takeoverClaim tracks an attempt's takeover delay. Only a committed one may be relied on.
type takeoverClaim struct {
	committed, requested time.Duration
	// requestCommitted is closed once requested is durable.
	requestCommitted <-chan struct{}
}

func (c *takeoverClaim) getCommittedDelay() time.Duration {
	select {
	case <-c.requestCommitted:
		c.committed, c.requestCommitted = c.requested, nil
	default:
	}
	return c.committed
}

// computeTakeoverDelay returns the delay that an attempt should claim after elapsed.
func computeTakeoverDelay(spec *state.EffectiveSpec, elapsed time.Duration) time.Duration {
	switch fixed := spec.Definition.TakeoverDelay; {
	case spec.Format < state.Format2: // a leader of format 1 would not wait
		return 0
	case spec.Definition.Broadcast && spec.Definition.Pool.Name != "": // no successor would keep its permit taken
		return 0
	case fixed != 0:
		return max(0, fixed)
	case elapsed < minElapsedForDelay:
		return 0
	}
	delay := maxTakeoverDelay
	for delay > elapsed/4 {
		delay /= 2
	}
	return delay.Truncate(time.Millisecond)
}

// updateTakeoverClaim raises the attempt's claim if that is due, and returns the delay for its slot's state.
func (a *attempt) updateTakeoverClaim(elapsed time.Duration) time.Duration {
	w, claim := a.worker, &a.watch.takeover
	claim.getCommittedDelay()
	if delay := computeTakeoverDelay(w.Spec, elapsed); delay > claim.requested && claim.requestCommitted == nil && !a.lost {
		// The report is built under the worker's lock, so it will have the new delay.
		claim.requested, claim.requestCommitted = delay, w.executor.store.CommitReport(w.name)
	}
	return claim.requested
}

// cancelIfUnprotected cancels the attempt if a successor could start before the watchdog's next check.
func (a *attempt) cancelIfUnprotected(leaseRemaining time.Duration) {
	if a.watch != nil {
		leaseRemaining += max(0, a.watch.takeover.getCommittedDelay()-watchdogInterval)
	}
	if leaseRemaining <= 0 {
		a.cancel(job.ErrShardLost)
	}
}

// CancelUnprotectedRuns cancels the runs that no takeover delay protects, once the lease is in doubt.
func (e *Executor) CancelUnprotectedRuns() {
	leaseRemaining := min(0, e.store.LeaseRemaining())
	e.forEachWorker(func(w *worker) {
		for a := range w.listAttempts {
			a.cancelIfUnprotected(leaseRemaining)
		}
	})
}

// findTakeoverTime returns when a slot's crashed owner has surely cancelled its attempt, or zero if that time has passed.
func (w *worker) findTakeoverTime(s *slot, now job.Millis) job.Millis {
	longest := max(maxTakeoverDelay, job.MaxTakeoverDelay) + 2*w.executor.host.config.MaxClockSkew // a later time came from a wrong clock
	if resumeAt := s.state.InFlight.ResumeAt; resumeAt > now && resumeAt <= now+longest.Milliseconds() {
		return resumeAt
	}
	return 0
}
