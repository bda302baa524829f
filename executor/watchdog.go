package executor

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/job"
)

const (
	watchdogInterval = time.Second
	// An attempt is stuck if it has not returned cancellationGrace after its cancellation.
	cancellationGrace = 10 * time.Second
	// Without a timeout, it is stuck once it has been inactive for minInactivity, for minInactiveTicks ticks of its job, and for
	// usualDurationFactor times its shard's usual duration. With no tick to come and no usual duration, maxInactivity applies.
	minInactivity       = time.Minute
	minInactiveTicks    = 3
	usualDurationFactor = 10
	maxInactivity       = time.Hour
)

// attemptWatch is the watchdog's record of an attempt. The worker's lock guards it.
type attemptWatch struct {
	// These are set when the watchdog first observes them, so each is up to watchdogInterval late.
	startTime, cancelTime, activityTime time.Time
	// hasActivity is set by a checkpoint, a batch or progress, and cleared by the watchdog.
	hasActivity, isStuck bool
	progress             job.Progress
	takeover             takeoverClaim
	emittedOutput        job.OutputTail
}

// RunWatchdog publishes the output, progress and takeover delay of long attempts and detects stuck ones, until ctx ends. It polls the
// attempts that are in a handler, so a short run costs no timer, and does not poll while there is none.
func (h *Host) RunWatchdog(ctx context.Context) {
	// Polls keep their phase across idle periods, so an attempt is first observed after half of the interval on average.
	for startTime := time.Now(); retryutil.Sleep(ctx, watchdogInterval-time.Since(startTime)%watchdogInterval); {
		var stuckCount int64
		attempts := h.dispatcher.listActiveAttempts()
		for _, a := range attempts {
			a.worker.withLock(func(*worker) {
				if !a.ended && a.updateWatch(h.config.Now()) {
					stuckCount++
				}
			})
		}
		h.stuckCount.Store(stuckCount)
		if len(attempts) == 0 {
			select {
			case <-h.dispatcher.activated:
			case <-ctx.Done():
			}
		}
	}
}

// StuckCount returns the number of stuck attempts, including stragglers.
func (h *Host) StuckCount() int { return int(h.stuckCount.Load()) }

// updateWatch reports whether the attempt is stuck, and copies that and its progress into the slot's state.
func (a *attempt) updateWatch(now time.Time) bool {
	w, watch := a.worker, a.ensureWatch()
	if emit := w.executor.emit; emit != nil && !watch.startTime.IsZero() && a.output != watch.emittedOutput {
		watch.emittedOutput = a.output
		emit(job.Event{Kind: job.RunOutput, Time: now, Run: a.tick.newRun(a.slot, a.inFlight), Output: a.output.Text, OutputOffset: a.output.Offset})
	}
	if watch.startTime.IsZero() || watch.hasActivity {
		watch.startTime, watch.activityTime, watch.hasActivity = cmp.Or(watch.startTime, now), now, false
	}
	takeoverDelay := a.updateTakeoverClaim(now.Sub(watch.startTime))
	if takeoverDelay > 0 {
		a.cancelIfUnprotected(w.executor.store.LeaseRemaining())
	}
	if a.isSuspect && now.Sub(watch.startTime) >= isolationTimeout {
		w.executor.host.isolation.release(a.slot)
	}
	timeout := a.tick.spec.Definition.Timeout
	if watch.cancelTime.IsZero() && (a.ctx.Err() != nil || timeout > 0 && now.Sub(watch.startTime) >= timeout) {
		watch.cancelTime = now
	}
	reason := a.findStuckReason(now)
	if reason != "" && !watch.isStuck {
		w.executor.log.Error("run stuck", "job", w.name, "shard", a.slot.shard, "key", a.formatKey(), "reason", reason)
		if emit := w.executor.emit; emit != nil {
			emit(job.Event{Kind: job.RunStuck, Time: now, Run: a.tick.newRun(a.slot, a.inFlight), Started: watch.startTime, Reason: reason})
		}
	}
	watch.isStuck = reason != ""
	status := state.AttemptStatus{Progress: watch.progress, TakeoverDelayMillis: takeoverDelay.Milliseconds()}
	if watch.isStuck {
		status.StuckSince, status.IsCancelled = cmp.Or(a.slot.state.InFlight.StuckSince, now.UnixMilli()), !watch.cancelTime.IsZero()
	}
	if status != (state.AttemptStatus{}) {
		status.StartedAt = watch.startTime.UnixMilli()
	}
	if inFlight := &a.slot.state.InFlight; !a.lost && inFlight.AttemptStatus != status {
		inFlight.AttemptStatus, w.isDirty = status, true
	}
	return watch.isStuck
}

func (a *attempt) ensureWatch() *attemptWatch {
	if a.watch == nil {
		a.watch = &attemptWatch{}
	}
	return a.watch
}

// findStuckReason returns why the attempt is stuck, or "".
func (a *attempt) findStuckReason(now time.Time) string {
	watch := a.watch
	if !watch.cancelTime.IsZero() {
		if now.Sub(watch.cancelTime) < cancellationGrace {
			return ""
		}
		return fmt.Sprintf("the handler has not returned %s after its context was cancelled (%v)",
			cancellationGrace, cmp.Or(context.Cause(a.ctx), job.ErrTimeout))
	}
	inactivity, usual := now.Sub(watch.activityTime), a.slot.usualDuration
	if a.tick.spec.Definition.Timeout > 0 || inactivity < max(minInactivity, usualDurationFactor*usual) {
		return ""
	}
	tickCount, hasFutureTick := int64(0), false
	for _, timeline := range a.worker.timelines {
		count, _ := timeline.CountBetween(watch.activityTime.UnixMilli(), now.UnixMilli())
		tickCount, hasFutureTick = tickCount+count, hasFutureTick || timeline.Next(now.UnixMilli()) != state.Never
	}
	if tickCount < minInactiveTicks && (hasFutureTick || usual == 0 && inactivity < maxInactivity) {
		return ""
	}
	return fmt.Sprintf("the handler has had no checkpoint, batch or progress for %s", inactivity.Round(time.Second))
}

// updateUsualDuration adds a successful attempt to its slot's moving average. One that the watchdog never saw counts as half
// of its interval.
func (a *attempt) updateUsualDuration(now time.Time) {
	duration := watchdogInterval / 2
	if a.watch != nil && !a.watch.startTime.IsZero() {
		duration += now.Sub(a.watch.startTime)
	}
	a.slot.usualDuration = (3*cmp.Or(a.slot.usualDuration, duration) + duration) / 4
}
