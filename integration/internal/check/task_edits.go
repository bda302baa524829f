package check

import (
	"slices"
	"time"

	"github.com/shardcron/shardcron/job"
)

// mayHaveFound reports whether the task that stored wrote may have been the one with its ID when edit was applied.
func (c *taskChecker) mayHaveFound(edit, stored *TaskEdit) bool {
	return edit != stored && stored.mayHaveStored() && !edit.getLatestEffect().Before(stored.Start) &&
		!slices.ContainsFunc(c.editsByID[stored.Task.ID], func(later *TaskEdit) bool {
			return later.isAcknowledged() && stored.getLatestEffect().Before(later.Start) && later.End.Before(edit.Start)
		})
}

// mayHaveRemoved reports whether edit may have cancelled or replaced the task that stored wrote.
func (c *taskChecker) mayHaveRemoved(edit, stored *TaskEdit) bool {
	status := edit.Result.Status
	isRemoval := status == job.TaskCancelled || status == job.TaskReplaced ||
		status == job.TaskUnknown && (edit.Operation == "cancel" || edit.Operation == "replace") ||
		status == job.TaskTooLate && edit.Operation == "cancel" && stored.Period > 0
	return isRemoval && c.mayHaveFound(edit, stored)
}

// checkRemoval checks that the result of a cancellation or replacement is true of some task that it may have found.
func (c *taskChecker) checkRemoval(edit *TaskEdit) {
	status, isReported := edit.Result.Status, edit.Result.MayHaveStarted
	isTooLate := status == job.TaskTooLate && edit.Operation == "cancel"
	if status != job.TaskCancelled && status != job.TaskReplaced && !isTooLate {
		return
	}
	allowedCount := 0
	if isTooLate || status == job.TaskReplaced && isReported {
		allowedCount = 1 // the claimed run
	}
	var keys []string
	for _, stored := range c.editsByID[edit.Task.ID] {
		if !c.mayHaveFound(edit, stored) {
			continue
		}
		calls := slices.DeleteFunc(slices.Clone(c.callsByPayload[string(stored.Task.Payload)]), func(a *call) bool {
			isEarlierAttempt := !a.start.After(edit.End) && (isTooLate || isReported || stored.Period > 0)
			return isEarlierAttempt || c.startedWithStaleLease(a) || c.startedAfterRevocation(a)
		})
		if len(calls) <= allowedCount || isTooLate && stored.Period == 0 {
			return
		}
		keys = append(keys, calls[allowedCount].Key+" at "+formatTime(calls[allowedCount].start))
	}
	c.report(DefiniteRemoval, "%s of %q returned %s (MayHaveStarted %t) at %s, but these started: %v",
		edit.Operation, edit.Task.ID, status, isReported, formatTime(edit.End), keys)
}

// checkTaskAccounting checks that an acknowledged task has succeeded or been skipped, is listed as failed, or was removed.
func (c *taskChecker) checkTaskAccounting(stored *TaskEdit) {
	payload := string(stored.Task.Payload)
	isRemoved := slices.ContainsFunc(c.editsByID[stored.Task.ID], func(edit *TaskEdit) bool { return c.mayHaveRemoved(edit, stored) })
	isPending := slices.Contains(c.Listed, ListedTask{payload, true})
	if stored.Period > 0 {
		if next := c.checkTaskTicks(stored); (!isRemoved || isPending && !c.IsPurged) && !next.After(c.Due) {
			c.report(NoTaskLoss, "recurring task %q has no run from %s on", payload, formatTime(next))
		}
		return
	}
	hasEnded := slices.ContainsFunc(c.callsByPayload[payload], func(a *call) bool { return a.outcome == job.Succeeded || a.outcome == job.Skipped })
	if isPending {
		c.report(NoTaskLoss, "task %q is still pending", payload)
	} else if !hasEnded && !isRemoved && !slices.Contains(c.Listed, ListedTask{payload, false}) {
		c.report(NoTaskLoss, "task %q was %s at %s, and has not succeeded, failed or been removed", payload, stored.Result.Status, formatTime(stored.End))
	}
}

// checkTaskTicks checks that each time of a recurring task was run or counted, up to the last that was, and returns the next.
func (c *taskChecker) checkTaskTicks(stored *TaskEdit) (next time.Time) {
	payload, period := string(stored.Task.Payload), stored.Period
	isCovered, last := map[int64]bool{}, time.Time{}
	addRange := func(from, through time.Time) {
		for tick := from; !tick.After(through); tick = tick.Add(period) {
			if isCovered[tick.UnixMilli()] = true; tick.After(last) {
				last = tick
			}
		}
	}
	for _, a := range c.callsByPayload[payload] {
		addRange(a.Scheduled.Add(-time.Duration(a.Missed)*period), a.Scheduled)
	}
	for _, e := range c.passedTicks[payload] {
		addRange(e.Run.Scheduled, e.Through)
	}
	for next = stored.End.Truncate(period).Add(period); !next.After(last); next = next.Add(period) {
		if !isCovered[next.UnixMilli()] {
			c.report(NoTaskLoss, "the run of task %q at %s was neither started nor counted", payload, formatTime(next))
		}
	}
	return next
}

// checkReplacedKeys checks that a key that both a replacement and the task that it replaced run is marked the second time.
func (c *taskChecker) checkReplacedKeys(edit *TaskEdit) {
	found := slices.DeleteFunc(slices.Clone(c.editsByID[edit.Task.ID]), func(stored *TaskEdit) bool { return !c.mayHaveFound(edit, stored) })
	if edit.Result.Status != job.TaskReplaced || len(found) != 1 {
		return
	}
	for _, a := range c.callsByPayload[string(found[0].Task.Payload)] {
		for _, b := range c.callsByPayload[string(edit.Task.Payload)] {
			first, second := a, b
			if a.Fence == b.Fence && b.start.Before(a.start) {
				first, second = b, a
			}
			if a.Key == b.Key && !second.Recovered && second.Attempt == 1 && !c.startedAfterRevocation(first) {
				c.report(MarkedRepeats, "%s started as task %q, and unmarked as %q at %s", a.Key, first.Payload, second.Payload, formatTime(second.start))
			}
		}
	}
}
