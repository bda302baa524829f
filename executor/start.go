package executor

import (
	"context"
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// beginAttempt marks a tick as in flight on an idle slot, if the concurrency limits allow. The attempt is
// dispatched when the worker's lock is released.
func (w *worker) beginAttempt(s *slot, inFlight state.InFlightTick, step *stepContext) bool {
	host, definition, handlers := w.executor.host, w.Spec.Definition, step.handlers
	if handlers == nil || w.isHookMissing(s, handlers) {
		return false // the leader will revoke the slot
	}
	if !w.acquirePoolPermit(s, inFlight) {
		return false
	}
	isSuspect := s.state.Crashes.CountRecoveries(definition) > 0
	if isSuspect && !host.isolation.tryAcquire(w, s) {
		return false
	}
	if !w.acquireConcurrency() {
		if isSuspect {
			host.isolation.release(s)
		}
		return false
	}
	writeAhead := w.Spec.RequiresWriteAhead(s.shard)
	a := &attempt{worker: w, slot: s, tick: w.describeTick(inFlight), inFlight: inFlight, handler: handlers.Shard, isSuspect: isSuspect}
	a.ctx, a.cancel = context.WithCancelCause(host.baseCtx)
	a.permit = w.takePoolPermit(s)
	isRequest := inFlight.Trigger == state.RequestQueue
	isInferable := !inFlight.Recovered && inFlight.MissedCount == 0
	if isRequest {
		isInferable = s.claim.covers(inFlight.Position)
	}
	if writeAhead || s.state.WriteAhead || s.state.InFlight.Exists() || !isInferable {
		a.startWrite = &startWrite{previousInFlight: s.state.InFlight, previousWriteAhead: s.state.WriteAhead}
		w.needsCommit = true
	}
	if isRequest {
		if a.startWrite != nil {
			w.claimRequests(s, inFlight.Position, a.startWrite, step.UnixMilli())
		}
		s.claim.lastStart = step.UnixMilli()
	}
	switch s.shard {
	case job.BeforeHook:
		a.handler = handlers.Before
	case job.AfterHook:
		results := w.collectResults(inFlight)
		a.handler = nil
		if handlers.After != nil && definition.HasAfter {
			a.handler = w.newAfterHandler(handlers, inFlight, results)
		}
		a.startWrite.dependentRequest = w.buildDependentRequest(a.tick, inFlight, results)
	}

	inFlight.NotBefore, inFlight.ResumeAt = 0, 0
	inFlight.Suspended = a.startWrite != nil && a.startWrite.dependentRequest != nil
	if inFlight.Suspended {
		a.startWrite.previousInFlight = inFlight // once dependents may have been enqueued, no other tick may run first
	}
	if inFlight.Recovered {
		inFlight.CrashCount++ // decremented when the attempt ends
	}
	s.state.InFlight, s.state.WriteAhead = inFlight, writeAhead
	s.attempt = a
	s.lastWasRequest = isRequest
	w.isDirty = true
	w.addAttempt(a)
	return true
}

// acquireConcurrency reports whether the job's and the node's limits allow another attempt, which must then begin.
func (w *worker) acquireConcurrency() bool {
	if limit := w.Spec.Definition.MaxConcurrent; limit > 0 && w.runningCount >= limit || !w.executor.host.semaphore.tryAcquire(w) {
		w.isLimited = true
		return false
	}
	return true
}

func (w *worker) addAttempt(a *attempt) {
	w.newAttempts = append(w.newAttempts, a)
	w.runningCount++
	w.executor.host.runningCount.Add(1)
}

// dispatchAttempts passes newAttempts to the dispatcher: at once, or when their start write is committed.
func (w *worker) dispatchAttempts() {
	dispatcher := &w.executor.host.dispatcher
	var uncommitted []*attempt
	ready := slices.DeleteFunc(w.newAttempts, func(a *attempt) bool {
		if a.startWrite != nil {
			a.startWrite.committed, uncommitted = w.pendingCommit, append(uncommitted, a)
		}
		return a.startWrite != nil
	})
	dispatcher.enqueueStarts(ready)
	clear(ready)
	w.newAttempts = ready[:0]
	if len(uncommitted) > 0 {
		// One goroutine waits for the shared commit. If its attempt is cancelled first, each attempt waits for
		// itself.
		go func() {
			uncommitted[0].waitForStartWrite()
			dispatcher.enqueueStarts(uncommitted)
		}()
	}
}
