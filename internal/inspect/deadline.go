package inspect

import (
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// findDeadlineMiss returns the scheduled time of the latest tick that was not complete at the job's Deadline, or zero, and
// whether that tick is still incomplete. A tick that a pause or a veto skipped, or that was coalesced, misses nothing.
func (v *jobView) findDeadlineMiss() (scheduled job.Millis, isIncomplete bool) {
	// An outcome may take maxReportDelay to reach etcd.
	dueThrough := v.now - (v.desired.Deadline + maxReportDelay).Milliseconds()
	var latestIncomplete job.Millis
	history := v.newHistory()
	for _, timeline := range slices.Concat(v.timelines, history.Inherited) {
		tick, full := timeline.FindLast(dueThrough), history.FindTimeline(timeline.Series())
		if tick == 0 || full == nil {
			continue
		}
		for _, segment := range history.ResolveOutcomes(full, tick, tick, "").Incomplete {
			isPending := segment.Outcome == job.Pending && slices.ContainsFunc(segment.Shards.List(), func(shard int) bool {
				return v.findNextUnpausedTick(timeline, shard, tick-1) == tick
			})
			if isPending || segment.IsUnresolved() || segment.Reason == state.ReasonLate || segment.Reason == state.ReasonInDoubt {
				latestIncomplete = max(latestIncomplete, tick)
			}
		}
	}
	for _, request := range v.Requests {
		if request.Cause == job.CauseDependency && !request.Repeat && !request.Withdrawn && request.Scheduled <= dueThrough {
			latestIncomplete = max(latestIncomplete, request.Scheduled)
		}
	}
	for _, r := range v.ledger.Runs {
		if due, found := r.Clip(0, dueThrough); found && r.IsUnresolved() && r.Cause() != job.CauseManual {
			latestIncomplete = max(latestIncomplete, due.To)
		}
	}
	scheduled = latestIncomplete
	for _, shardState := range v.states {
		scheduled = max(scheduled, shardState.LastDeadlineMiss)
	}
	return scheduled, latestIncomplete != 0
}
