package check

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/shardcron/shardcron/job"
)

// checkTaskStarts checks that each call of an ID is of a task that may be stored, at one of its times, and not early.
func (c *taskChecker) checkTaskStarts(id string) {
	scheduledByKey := map[string]time.Time{}
	for _, a := range c.callsByID[id] {
		index := slices.IndexFunc(c.editsByID[id], func(e *TaskEdit) bool { return e.mayHaveStored() && bytes.Equal(e.Task.Payload, a.Payload) })
		if index < 0 {
			c.report(TaskAsEnqueued, "%s started with payload %q, which no call stored", a.Key, a.Payload)
		} else if edit := c.editsByID[id][index]; !edit.hasScheduledTime(a.Scheduled) {
			c.report(TaskAsEnqueued, "%s is scheduled at %s, which is not a time of task %q", a.Key, formatTime(a.Scheduled), a.Payload)
		}
		if other, found := scheduledByKey[a.Key]; found && !other.Equal(a.Scheduled) {
			c.report(TaskAsEnqueued, "the runs of %s and %s share the key %s", formatTime(other), formatTime(a.Scheduled), a.Key)
		}
		scheduledByKey[a.Key] = a.Scheduled
		isSkewed := slices.ContainsFunc(c.faults, func(f Observation) bool {
			return isClockSkew(f) && !a.start.Before(f.At) && !a.start.After(f.endTime())
		})
		if a.start.Add(c.ClockTolerance).Before(a.Scheduled) && !isSkewed {
			c.report(NoEarlyTask, "%s started on %s at %s", a.Key, a.process, formatTime(a.start))
		}
	}
}

// hasScheduledTime allows for the rounding of a time to milliseconds.
func (e *TaskEdit) hasScheduledTime(scheduled time.Time) bool {
	switch runAt := e.Task.RunAt; {
	case e.Period > 0:
		return scheduled.After(e.Start) && scheduled.Truncate(e.Period).Equal(scheduled)
	case runAt.IsZero():
		return scheduled.After(e.Start.Add(-time.Millisecond)) && !scheduled.After(e.End)
	default:
		return !scheduled.Before(runAt) && scheduled.Before(runAt.Add(time.Millisecond))
	}
}

func (c *taskChecker) checkTaskOverlaps(id string) {
	calls := c.callsByID[id]
	for i, a := range calls {
		for _, b := range calls[i+1:] {
			if !b.start.Before(a.activeUntil) {
				break
			}
			if c.hasOverlap(a, b) {
				c.report(NoTaskOverlap, "%s started on %s at %s while %s ran on %s", b.Key, b.process, formatTime(b.start), a.Key, a.process)
			}
		}
	}
}

// checkTaskRepeats checks the calls of each run of the task that edit stored. They are ordered by fence, since a frozen process
// may start one after its successor has.
func (c *taskChecker) checkTaskRepeats(edit *TaskEdit) {
	runs := map[int64][]*call{}
	for _, a := range c.callsByPayload[string(edit.Task.Payload)] {
		runs[a.Scheduled.UnixMilli()] = append(runs[a.Scheduled.UnixMilli()], a)
	}
	for _, scheduled := range slices.Sorted(maps.Keys(runs)) {
		calls := runs[scheduled]
		slices.SortStableFunc(calls, func(a, b *call) int { return cmp.Compare(a.Fence, b.Fence) })
		retryCount := countMatches(c.editsByID[edit.Task.ID], func(e *TaskEdit) bool {
			return e.Operation == "retry" && (e.Result.Status == job.TaskRetried || e.Result.Status == job.TaskUnknown)
		})
		for i, b := range calls[1:] {
			a := calls[i]
			if a.Key != b.Key {
				c.report(MarkedRepeats, "%s is repeated with the key %s", a.Key, b.Key)
			}
			if !b.Recovered && b.Attempt <= a.Attempt && !c.startedAfterRevocation(a) {
				c.report(MarkedRepeats, "%s started on %s at %s, and unmarked on %s at %s", a.Key, a.process, formatTime(a.start), b.process, formatTime(b.start))
			}
			if a.outcome == job.Succeeded && (a.Fence == b.Fence || !c.canLoseTaskOutcome(a)) {
				c.report(NoSpuriousRepeats, "%s succeeded on %s at %s, and started on %s at %s", a.Key, a.process, formatTime(a.end), b.process, formatTime(b.start))
			}
			isRequested := a.outcome == job.Yielded || a.outcome != job.Succeeded && b.Attempt > a.Attempt
			if c.Queue.Delivery == job.AtMostOnce && !isRequested {
				if retryCount--; retryCount < 0 {
					c.report(AtMostOnce, "%s started on %s at %s, and on %s at %s", a.Key, a.process, formatTime(a.start), b.process, formatTime(b.start))
				}
			}
		}
	}
}

// startedAfterRevocation is isOutsideFaultModel without clock faults, on which a claim does not depend.
func (c *taskChecker) startedAfterRevocation(a *call) bool {
	return (&checker{History: c.History, faults: slices.DeleteFunc(slices.Clone(c.faults), isClockSkew)}).isOutsideFaultModel(a)
}

// canLoseTaskOutcome reports whether a fault of a's process began before its outcome had to be durable.
func (c *taskChecker) canLoseTaskOutcome(a *call) bool {
	// An RPC that was lost during a fault is retried only after its timeout.
	const maxRetryDelay = 15 * time.Second
	return a.activeUntil.Before(a.end) || slices.ContainsFunc(c.faults, func(fault Observation) bool {
		isInTime := c.OutcomeTimeout == 0 || fault.At.Before(a.end.Add(c.OutcomeTimeout))
		return !isClockSkew(fault) && fault.affectsProcess(a.process) && isInTime && fault.endTime().Add(maxRetryDelay).After(a.start)
	})
}
