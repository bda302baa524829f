package sharding

import (
	"maps"
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// advanceCutover takes a change of split one step further, so that no tick runs partly under each split. It
// revokes every shard; sets CutoverPositions to the latest ticks that any shard may have started; lets lagging
// shards finalize up to them; and only then starts the new split from those positions.
func (b *planBuilder) advanceCutover(desired *state.EffectiveSpec) {
	if b.next.CutoverStartedAt == 0 {
		setField(b, &b.next.CutoverStartedAt, b.Now)
	}
	// The old split must be finished even if no node can run the job as it was.
	if current := *b.next.Definition; current.Handler != b.desired.Handler || !maps.Equal(current.Selector, b.desired.Selector) {
		current.Handler = b.desired.Handler
		current.Selector = b.desired.Selector
		b.next.Definition, b.changed = &current, true
	}
	if b.next.CutoverPositions == nil {
		if !b.revokeAllShards() {
			return
		}
		b.updateUnownedShards()
		if b.next.Definition.Broadcast {
			revision := b.computeCutoverPositions()[state.RequestQueue]
			for i := range b.next.Slots {
				b.passVacantTicks(i, b.Now+b.MaxClockSkew, revision)
			}
		}
		b.next.CutoverPositions, b.changed = b.computeCutoverPositions(), true
	}
	isBlocked := slices.ContainsFunc(b.next.Slots, func(s state.Slot) bool { return b.next.IsCutoverBlocked(&s, &s.State) })
	// Replies are built from the old states, so those stay until the replies are committed.
	if isBlocked || len(b.Replies) > 0 {
		return
	}
	initialProgress := b.computeInitialProgress()
	for _, s := range b.next.Slots[:b.next.Definition.Shards] {
		b.next.PriorCounts = b.next.PriorCounts.Plus(s.State.Counts)
		if last := s.State.LastRun; last.Scheduled > b.next.PriorLastRun.Scheduled || last.Scheduled == b.next.PriorLastRun.Scheduled && last.Outcome != job.Succeeded {
			b.next.PriorLastRun = last
		}
	}
	if b.next.Format >= state.Format2 && len(b.next.Dependents) > 0 {
		b.next.AnnouncedThrough = map[string]job.Millis{}
		for _, progress := range initialProgress {
			b.next.AnnouncedThrough[progress.Trigger] = progress.Cursor
		}
	}
	epoch, previous := b.next.ShardEpoch, b.next.Slots
	previousDefinition, sameShards := b.next.Definition, b.desired.HasSameShards(b.next.Definition)
	b.applySpec(desired)
	b.startShardEpoch(initialProgress)
	if sameShards {
		b.next.ShardEpoch = epoch
		b.copyOutcomes(previous)
		return
	}
	b.next.ReshardedThrough = max(b.next.ReshardedThrough, b.next.PriorLastRun.Scheduled)
	for _, progress := range initialProgress {
		if progress.Trigger != state.RequestQueue {
			b.next.ReshardedThrough = max(b.next.ReshardedThrough, progress.Cursor)
		}
	}
	b.recordLayout(previousDefinition, initialProgress)
}

// copyOutcomes carries each shard's outcome ranges and last run across a cutover that keeps the shard
// numbering.
func (b *planBuilder) copyOutcomes(previous []state.Slot) {
	for i := range b.next.Definition.Shards {
		from, to := &previous[i].State, &b.next.Slots[i].State
		to.LastRun, to.Progress = from.LastRun, slices.Clone(to.Progress)
		for index := range to.Progress {
			previousProgress := from.GetProgress(to.Progress[index].Trigger)
			to.Progress[index].OutcomeRanges, to.Progress[index].CompactedThrough = previousProgress.OutcomeRanges, previousProgress.CompactedThrough
		}
	}
}

// computeCutoverPositions returns, for each trigger, the last position that any slot may have started.
func (b *planBuilder) computeCutoverPositions() map[string]int64 {
	getSpan := func(trigger string) (from, to int64) {
		from = state.Never
		for i := range b.next.Slots {
			shardState := &b.next.Slots[i].State
			from = min(from, shardState.GetProgress(trigger).Cursor)
			to = max(to, shardState.MaxStartedPosition(trigger))
		}
		return from, to
	}
	positions := map[string]int64{}
	_, positions[state.RequestQueue] = getSpan(state.RequestQueue)
	for _, timeline := range b.getTimelines() {
		_, positions[timeline.Trigger.Name] = timeline.CountBetween(getSpan(timeline.Trigger.Name))
	}
	return positions
}

// computeInitialProgress returns the progress with which every slot starts after the cutover.
func (b *planBuilder) computeInitialProgress() []state.TriggerProgress {
	initialProgress := []state.TriggerProgress{{Trigger: state.RequestQueue}}
	for _, timeline := range b.getTimelines() {
		initialProgress = append(initialProgress, state.TriggerProgress{Trigger: timeline.Trigger.Name, TriggerVersion: timeline.Version()})
	}
	for i := range initialProgress {
		progress := &initialProgress[i]
		for _, s := range b.next.Slots {
			previous := s.State.GetProgress(progress.Trigger)
			progress.Cursor, progress.OverwriteThrough = max(progress.Cursor, previous.Cursor), max(progress.OverwriteThrough, previous.OverwriteThrough)
		}
		progress.CompactedThrough = progress.Cursor
	}
	return initialProgress
}

// startShardEpoch replaces the slots with unowned ones for the definition in force.
func (b *planBuilder) startShardEpoch(initialProgress []state.TriggerProgress) {
	b.Moves = b.listUnassignedMoves()
	b.next.CutoverStartedAt = 0
	b.next.CutoverPositions = nil
	b.next.Slots = nil
	b.pendingMoves = nil
	b.next.ShardEpoch = max(b.computeFence(), b.next.ShardEpoch+1)
	for _, shard := range b.next.ListSlotShards() {
		b.next.Slots = append(b.next.Slots, state.Slot{Shard: shard, State: state.ShardState{Progress: initialProgress, Format: b.next.Format}})
	}
	b.targetOwners = make([]string, len(b.next.Slots))
	b.changed = true
}
