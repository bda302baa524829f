package executor

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"sync/atomic"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// attempt is one call of the handler, for one slot and one tick.
type attempt struct {
	worker   *worker
	slot     *slot
	tick     *tick
	inFlight state.InFlightTick
	// handler is nil for a hook that this node does not have.
	handler job.Handler
	ctx     context.Context
	cancel  context.CancelCauseFunc
	// isSuspect means that the slot's last recovered start died with its node, so that this one runs in isolation.
	isSuspect bool
	// startWrite is nil for a start that need not be written first.
	startWrite *startWrite
	// task is set for a task of a queue.
	task *loadedTask
	// permit is nil unless the job has a pool.
	permit *poolPermit
	// hasResult spares an attempt without a result the worker's lock.
	hasResult atomic.Bool

	// execute sets these. finishedEvent is nil unless RunStarted was emitted.
	outcome       job.Outcome
	reason        string
	finishedEvent *job.Event
	overran       bool
	// activeIndex belongs to the dispatcher.
	activeIndex int

	// The worker's lock guards the rest.
	lost, interrupted, ended, yieldRequested bool
	yieldSignal                              chan struct{}
	output                                   job.OutputTail
	result                                   []byte
	hasReservedResult                        bool
	watch                                    *attemptWatch
	pendingSaves                             map[context.Context]context.CancelCauseFunc
}

// startWrite is nil for a start that need not be persisted first.
type startWrite struct {
	// committed is closed when the start is durable.
	committed        <-chan struct{}
	dependentRequest *state.Request
	// These are restored into the slot's state if the handler is never called.
	previousInFlight   state.InFlightTick
	previousWriteAhead bool
}

func (s *startWrite) isCommitted() bool {
	select {
	case <-s.committed:
		return true
	default:
		return false
	}
}

func (a *attempt) formatKey() string { return a.tick.formatKey(a.slot.shard) }

var (
	errNotStarted = errors.New("the run was not started")
	errGoexit     = errors.New("the handler ended its goroutine without returning")
)

// execute calls the handler and sets the outcome, also after a panic or runtime.Goexit.
func (a *attempt) execute() {
	e, hasReturned := a.worker.executor, false
	defer func() {
		if hasReturned {
			return
		}
		value := recover()
		if value == nil { // runtime.Goexit: this goroutine will not return to the dispatcher
			a.setOutcome(errGoexit)
			e.host.dispatcher.enqueueEnd(a)
			return
		}
		stack := string(debug.Stack())
		e.log.Error("the handler panicked", "job", a.worker.name, "shard", a.slot.shard, "panic", value, "stack", stack)
		a.AppendOutput(job.NewOutputTail(stack))
		a.setOutcome(fmt.Errorf("panic: %v", value))
	}()
	if a.setOutcome(a.callHandler()); a.outcome == job.Succeeded {
		a.reserveResult()
	}
	hasReturned = true
}

func (a *attempt) setOutcome(err error) {
	a.outcome, a.reason = a.classifyOutcome(err)
	if a.overran = a.overran && a.outcome == job.Succeeded; a.overran {
		a.reason = fmt.Sprintf("overran its timeout of %s", a.tick.spec.Definition.Timeout)
	}
	if a.finishedEvent != nil {
		a.finishedEvent.Time = a.worker.executor.host.config.Now()
	}
	a.worker.logOutcome(a.slot, a.tick, a.outcome, a.reason)
}

func (a *attempt) callHandler() error {
	e := a.worker.executor
	queueFullErr, err := a.notifyDependents()
	if err != nil || !a.waitForStartWrite() {
		return errNotStarted
	}
	if a.handler == nil {
		return queueFullErr
	}
	ctx := a.ctx
	if timeout := a.tick.spec.Definition.Timeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, job.ErrTimeout)
		defer cancel()
	}
	if !e.store.IsLeaseValid() || a.ctx.Err() != nil {
		return errNotStarted
	}
	if e.emit != nil {
		a.emitRunStarted()
	}
	err = a.handler(ctx, job.BindControl(a.tick.newRun(a.slot, a.inFlight), a))
	switch {
	case err == nil:
		a.overran = ctx != a.ctx && errors.Is(context.Cause(ctx), job.ErrTimeout)
		return queueFullErr
	case errors.Is(context.Cause(ctx), job.ErrTimeout) && !errors.Is(err, job.ErrTimeout):
		return fmt.Errorf("%w: %w", job.ErrTimeout, err)
	}
	return err
}

func (a *attempt) emitRunStarted() {
	e := a.worker.executor
	now := e.host.config.Now()
	event := job.Event{Kind: job.RunStarted, Time: now, Run: a.tick.newRun(a.slot, a.inFlight), Due: a.tick.due, Started: now}
	e.emit(event)
	event.Kind = job.RunFinished
	a.finishedEvent = &event
}

// waitForStartWrite waits for the start write, if there is one, and returns false if the attempt is cancelled
// first.
func (a *attempt) waitForStartWrite() bool {
	if a.startWrite == nil || a.startWrite.isCommitted() { // avoids ctx.Done, which allocates a channel
		return true
	}
	select {
	case <-a.startWrite.committed:
		return true
	case <-a.ctx.Done():
		return false
	}
}

// notifyDependents enqueues the dependents' requests for a tick that has succeeded. The tick is stored as
// Suspended until then, so a successor enqueues them again, and the store drops the duplicate. queueFullErr is
// the failure to report if a dependent's queue was full.
func (a *attempt) notifyDependents() (queueFullErr, err error) {
	if a.startWrite == nil || a.startWrite.dependentRequest == nil {
		return nil, nil
	}
	if !a.waitForStartWrite() {
		return nil, errNotStarted
	}
	w := a.worker
	full, err := w.executor.store.EnqueueDependents(a.ctx, w.name, a.tick.spec.Dependents, *a.startWrite.dependentRequest)
	if err != nil {
		return nil, err
	}
	if len(full) > 0 {
		queueFullErr = fmt.Errorf("%w: too many requests are pending for the dependent jobs %s", job.ErrNoRetry, strings.Join(full, ", "))
	}
	if a.handler != nil {
		w.mu.Lock()
		a.slot.state.InFlight.Suspended = false
		a.startWrite.committed = w.executor.store.CommitReport(w.name)
		w.mu.Unlock()
	}
	return queueFullErr, nil
}
