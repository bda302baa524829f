package sharding

import (
	"fmt"
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// A broadcast job has one slot for each eligible node. A slot without an owner is vacant and owes no run, and the next node
// takes it, so the slots number the most nodes that the job has had at once.

const reasonVacant = "no node had the shard"

// sizeBroadcast gives the desired definition of a broadcast job a shard for each node that is eligible or still has one.
func (b *planBuilder) sizeBroadcast() {
	shardCount, owners := 1, map[string]bool{}
	if plan := b.records.plan; plan != nil && plan.Definition.Broadcast {
		shardCount = plan.Definition.Shards
		for _, slot := range plan.Slots {
			owners[slot.Owner] = true
		}
	}
	nodeCount := 0
	for id, node := range b.cluster.Nodes {
		if owners[id] || node.IsEligible(b.desired) {
			nodeCount++
		}
	}
	maxShardCount := min(job.MaxShards, job.MaxCursors/max(1, len(b.desired.AllTriggers())))
	if nodeCount > maxShardCount {
		b.problems = append(b.problems, fmt.Sprintf("%d nodes are eligible, and it is broadcast to at most %d", nodeCount, maxShardCount))
	}
	b.desired = b.desired.WithShardCount(max(shardCount, min(nodeCount, maxShardCount)))
}

// allocateBroadcast gives each eligible node a slot, and revokes those of the other nodes.
func (b *planBuilder) allocateBroadcast(pool *nodePool) {
	for shard := len(b.next.Slots); shard < b.next.Definition.Shards; shard++ {
		b.next.Slots, b.changed = append(b.next.Slots, state.Slot{Shard: shard, State: state.ShardState{Format: b.next.Format}}), true
	}
	isOwner := map[string]bool{}
	for i := range b.next.Slots {
		if s := &b.next.Slots[i]; s.Owner != "" {
			isOwner[s.Owner] = true
			if node := b.cluster.Nodes[s.Owner]; !pool.hasNode[s.Owner] && node != nil && node.State != state.NodeDraining {
				setField(b, &s.Revoked, true)
			}
		}
	}
	index := 0
	for _, node := range slices.Backward(pool.nodes) {
		for index < len(b.next.Slots) && b.next.Slots[index].Owner != "" {
			index++
		}
		if isOwner[node.ID] || index == len(b.next.Slots) {
			continue
		}
		// Requests that waited for any node go to the first ones.
		passedRevision := b.findRepliedRevision()
		if len(isOwner) > 0 {
			passedRevision = b.cluster.Revision
		}
		if b.records.plan == nil {
			b.passVacantTicks(index, node.JoinedAt, passedRevision)
		} else {
			b.passVacantTicks(index, b.Now, passedRevision)
		}
		b.grantSlot(index, node.ID)
	}
}

// findRepliedRevision returns the revision of the last request that this replan replies to, or zero.
func (b *planBuilder) findRepliedRevision() int64 {
	if len(b.Replies) == 0 {
		return 0
	}
	return b.Replies[len(b.Replies)-1].Request.Revision
}

// passVacantTicks moves the cursors of a vacant slot to a time and a request revision, and records that it owed those runs.
func (b *planBuilder) passVacantTicks(index int, through job.Millis, revision int64) {
	slot := &b.next.Slots[index]
	next := state.ShardState{Counts: slot.State.Counts, Format: b.next.Format}
	isNewSlot := b.records.plan != nil && index >= len(b.records.plan.Slots) && len(slot.State.Progress) == 0
	if isNewSlot { // it had no node for the ticks of former triggers either, which the plan no longer lists
		b.recordVacancy(state.Series{}, slot.Shard, 1, through)
	}
	for _, timeline := range b.getTimelines() {
		cursor := timeline.GetConfirmedProgress(&slot.State).Cursor
		if !isNewSlot && timeline.Next(cursor) <= through {
			b.recordVacancy(timeline.Series(), slot.Shard, cursor+1, through)
		}
		next.Progress = append(next.Progress, state.TriggerProgress{Trigger: timeline.Trigger.Name, Cursor: max(cursor, through), TriggerVersion: timeline.Version()})
	}
	// Those requests read as unknown, which keeps the slot out of their replies.
	revision = max(revision, slot.State.GetProgress(state.RequestQueue).Cursor)
	next.Progress = append(next.Progress, state.TriggerProgress{Trigger: state.RequestQueue, Cursor: revision, CompactedThrough: revision})
	slot.State, b.changed = next, true
}

// recordRetiredVacancies records that the vacant slots owed none of the remaining ticks of a trigger version that is being dropped.
func (b *planBuilder) recordRetiredVacancies(retired state.RetiredTrigger) {
	for _, slot := range b.next.Slots {
		from := max(slot.State.GetProgress(retired.Trigger.Name).Cursor, retired.Since) + 1
		if b.next.Definition.Broadcast && slot.Owner == "" && from <= retired.Until {
			b.recordVacancy(state.Series{Trigger: retired.Trigger.Name}, slot.Shard, from, retired.Until)
		}
	}
}

func (b *planBuilder) recordVacancy(series state.Series, shard int, from, to job.Millis) {
	runs := &state.RunRange{Series: series, Outcome: job.Skipped, IsVacant: true, From: from, To: to, Shards: state.NewShardSet(shard), Reason: reasonVacant}
	if from < to {
		runs.Step = 1
	}
	b.addToOutbox(state.OutboxEntry{Operation: state.RecordSkip, Runs: runs})
}

// clearBroadcastSlot ends what a broadcast slot owed, once its node has left or is no longer eligible.
func (b *planBuilder) clearBroadcastSlot(slot *state.Slot) {
	slot.State.InFlight, slot.State.LastRun = state.InFlightTick{}, state.LastRun{}
	slot.State.Crashes, slot.State.Quarantine = state.Crashes{}, state.Quarantine{}
	selection := &state.Selection{Shards: state.NewShardSet(slot.Shard)}
	b.addToOutbox(state.OutboxEntry{Operation: state.Resolve, Resolution: job.Departed, Selection: selection},
		state.OutboxEntry{Operation: state.CancelRerun, Selection: selection})
}
