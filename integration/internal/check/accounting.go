package check

import (
	"slices"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// checkRecovery checks that no tick, cutover or request from before Due is still pending.
func (c *checker) checkRecovery(j *jobHistory) {
	due := c.Due.UnixMilli()
	timelines, _ := j.lastPlan.CompileTimelines() // listTicks reports an invalid trigger
	// A tick from before an active pause waits for its end, and so do the ticks behind it.
	isHeld := func(slotIndex int, trigger string) bool {
		timeline := state.FindTimeline(timelines, trigger)
		return timeline != nil && slices.ContainsFunc(j.lastPlan.Pauses, func(p state.Pause) bool {
			return p.IsActive() && p.Covers(trigger, j.lastPlan.Slots[slotIndex].Shard) &&
				timeline.Next(j.finalStates[slotIndex].GetProgress(trigger).Cursor) <= p.From
		})
	}
	for _, t := range c.listTicks(j, due) {
		for i, slot := range j.lastPlan.Slots {
			if !j.wasBroadcast() && !j.isFinalized(i, t) && !isHeld(i, t.trigger) {
				c.addViolation(Recovery, j.name, "shard %s has not finalized tick %s", job.FormatShard(slot.Shard), t)
			}
		}
	}
	if start := j.lastPlan.CutoverStartedAt; start != 0 && start < due {
		c.addViolation(Recovery, j.name, "the cutover that started at %s has not completed", formatTime(time.UnixMilli(start)))
	}
	for _, request := range j.pendingRequests {
		if request.Scheduled < due && request.Created < due {
			c.addViolation(Recovery, j.name, "request %s has no reply", request.Tick)
		}
	}
}

// checkTickAccounting checks that each finalized tick of each shard has an outcome, and that the stored Counts match.
func (c *checker) checkTickAccounting(j *jobHistory) {
	minShardCount, maxShardCount := job.MaxShards, 0
	for _, plan := range j.plans {
		minShardCount = min(minShardCount, plan.Definition.Shards)
		maxShardCount = max(maxShardCount, plan.Definition.Shards)
	}
	counts, through := j.lastPlan.PriorCounts, c.Due.UnixMilli()
	for _, shardState := range j.finalStates[:j.lastPlan.Definition.Shards] {
		counts = counts.Plus(shardState.Counts)
		for _, progress := range shardState.Progress {
			through = max(through, progress.Cursor)
		}
	}
	// The stored total may exceed minTotal by uncertainCount: pending requests, and ticks whose shard count no call shows.
	minTotal, uncertainCount := c.checkReplies(j), len(j.pendingRequests)*maxShardCount
	for _, t := range c.listTicks(j, through) {
		shardCount, successCount := minShardCount, 0
		calls := j.callsByTick[t.String()]
		if i := slices.IndexFunc(calls, func(a *call) bool { return a.Cause == job.CauseSchedule && !c.isOutsideFaultModel(a) }); i >= 0 {
			shardCount = calls[i].Shards
		} else {
			uncertainCount += maxShardCount - minShardCount
		}
		for shard := range shardCount {
			if shard < j.lastPlan.Definition.Shards && !j.isFinalized(shard, t) {
				continue
			}
			minTotal++
			switch {
			case len(j.listOutcomes(shard, t)) > 0:
			case j.hasSucceededBy(t.String(), shard, maxTime()):
				successCount++
			default:
				c.addViolation(NoLoss, j.name, "shard %d finalized tick %s without a successful call or another outcome", shard, t)
			}
		}
		c.checkHookAndDependents(j, t, successCount)
	}
	if total, maxTotal := int(counts.Total()), minTotal+uncertainCount; total < minTotal || c.hasExactTicks(j) && total > maxTotal {
		c.addViolation(NoLoss, j.name, "Counts total %d (%+v), expected %d to %d", total, counts, minTotal, maxTotal)
	}
	successCount := countMatches(j.calls, func(a *call) bool { return a.Shard >= 0 && a.outcome == job.Succeeded })
	if counts.Succeeded > int64(successCount) {
		c.addViolation(NoLoss, j.name, "Counts.Succeeded is %d, but only %d calls succeeded", counts.Succeeded, successCount)
	}
}

// checkReplies checks that each request is pending or has a correct reply, and counts the replies' shard results.
func (c *checker) checkReplies(j *jobHistory) (resultCount int) {
	for revision, request := range j.requests {
		_, hasReply := j.replies[revision]
		if !hasReply && !slices.ContainsFunc(j.pendingRequests, func(r state.Request) bool { return r.Revision == revision }) {
			c.addViolation(NoLoss, j.name, "request %s was deleted without a reply", request.Tick)
		}
	}
	for _, reply := range j.replies {
		for _, result := range reply.Shards {
			if result.Shard < 0 || result.Reason == "the job no longer has this shard" {
				continue
			}
			resultCount++
			if result.Outcome == job.Pending || result.Outcome == job.Unknown ||
				result.Outcome == job.Succeeded && !j.hasSucceededBy(reply.Request.Tick, result.Shard, maxTime()) {
				c.addViolation(NoLoss, j.name, "the reply to %s reports shard %d as %s", reply.Request.Tick, result.Shard, result.Outcome)
			}
		}
	}
	return resultCount
}
