package sharding

import (
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// maxManualTicks bounds [state.Plan.ManualTicks].
const maxManualTicks = 16

// announceReply tells the job's dependents of a tick that their cursors do not cover: a manual run, a rerun, or one that an after
// hook enqueued under format 1. A request for some shards only completes a tick, which the joins see for themselves.
func (b *planBuilder) announceReply(reply *state.Reply) {
	request := &reply.Request
	if len(b.next.Downstream) == 0 || len(b.next.Dependents) > 0 || len(request.Shards) > 0 {
		return
	}
	if request.Cause == job.CauseManual && len(b.next.TriggerStartTimes) == 0 {
		kept := b.next.ManualTicks[max(0, len(b.next.ManualTicks)+1-maxManualTicks):]
		b.next.ManualTicks, b.changed = append(slices.Clip(kept), state.ManualTick{Tick: request.Tick, Scheduled: request.Scheduled}), true
	}
	isCovered := request.IsJoined && !request.Repeat && request.GetSeries().Tick == ""
	hasOutcome := func(matches func(job.Outcome) bool) bool {
		return slices.ContainsFunc(reply.Shards, func(r job.Result) bool { return r.Shard >= 0 && matches(r.Outcome) })
	}
	isSkippedRerun := request.Repeat && hasOutcome(job.Outcome.IsPolicySkip) && !hasOutcome(job.Outcome.NeedsRepair)
	if isCovered || isSkippedRerun {
		return
	}
	if b.Announcements == nil {
		b.Announcements = map[int64]state.Request{}
	}
	b.Announcements[request.Revision] = state.Request{
		Cause: job.CauseDependency, Tick: job.FormatDependentTickName(request.Tick), Scheduled: request.Scheduled, Created: b.Now, Repeat: request.Repeat,
		HasUpstreamSucceeded: !hasOutcome(func(outcome job.Outcome) bool { return outcome != job.Succeeded }),
	}
}
