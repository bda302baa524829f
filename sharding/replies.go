package sharding

import (
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// buildReplies builds a reply for each request that every slot has finalized.
func (b *planBuilder) buildReplies() {
	if b.records.plan == nil || len(b.records.Requests) == 0 {
		return
	}
	states := b.next.ResolveStates(b.records.Reports)
	finalizedThrough := int64(state.Never)
	isBroadcast := b.next.Definition.Broadcast
	for i, shardState := range states {
		if !isBroadcast || b.next.Slots[i].Owner != "" {
			finalizedThrough = min(finalizedThrough, shardState.GetProgress(state.RequestQueue).Cursor)
		}
	}
	if finalizedThrough == state.Never { // every slot is vacant, so only the requests that some node finalized get a reply
		finalizedThrough = 0
		for _, shardState := range states {
			finalizedThrough = max(finalizedThrough, shardState.GetProgress(state.RequestQueue).Cursor)
		}
	}
	for _, request := range b.records.Requests {
		if request.Revision > finalizedThrough {
			break
		}
		reply := state.Reply{Request: request}
		for i, shardState := range states {
			shard := b.next.Slots[i].Shard
			outcome, reason := shardState.GetProgress(state.RequestQueue).GetOutcome(request.Revision)
			if isBroadcast && (outcome == job.Pending || outcome == job.Unknown) { // the slot had no node for this request
				if request.IsJoined && !request.Repeat {
					b.recordVacancy(request.GetSeries(), shard, request.Scheduled, request.Scheduled)
				}
				continue
			}
			if shardState.Format < state.Format2 && request.TargetsShard(shard) { // its owner has not exported it
				b.addToOutbox(state.NewRequestEntries(&request, shard, outcome, reason)...)
			}
			// A hook is listed only if it failed or is all that ran.
			if request.TargetsShard(shard) && (shard >= 0 || slices.Equal(request.Shards, []int{shard}) || outcome != job.Succeeded && outcome != job.Skipped) {
				reply.Shards = append(reply.Shards, job.Result{Shard: shard, Outcome: outcome, Reason: reason})
			}
		}
		for _, shard := range request.Shards {
			if shard >= b.next.Definition.Shards {
				reply.Shards = append(reply.Shards, job.Result{Shard: shard, Outcome: job.Skipped, Reason: "the job no longer has this shard"})
			}
		}
		b.announceReply(&reply)
		b.Replies = append(b.Replies, reply)
	}
}
