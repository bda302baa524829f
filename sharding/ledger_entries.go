package sharding

import (
	"cmp"
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// addToOutbox records entries with the change. Format 1 has no ledger.
func (b *planBuilder) addToOutbox(entries ...state.OutboxEntry) {
	if b.next.Format >= state.Format2 {
		b.outbox.Add(entries...)
	}
}

// migrateFormat brings the plan to the namespace's format, and exports the outcomes of format 1 that no owner will.
func (b *planBuilder) migrateFormat() {
	if b.cluster.Format < state.Format2 {
		return
	}
	if b.next.Format < b.cluster.Format {
		b.next.Format, b.changed = b.cluster.Format, true
		b.addToOutbox(state.ExportReplies(b.records.LegacyReplies)...)
		if b.next.ReshardedThrough > 0 {
			b.addToOutbox(state.OutboxEntry{Operation: state.RecordLayout, Layout: &state.ShardLayout{ThroughTime: b.next.ReshardedThrough}})
		}
	} else {
		b.records.LegacyReplies = nil
	}
	for i := range b.next.Slots {
		if slot := &b.next.Slots[i]; slot.Owner == "" && slot.State.Format < b.next.Format {
			b.addToOutbox(slot.State.ExportOutcomes(slot.Shard, b.getTimelines(), b.records.Requests)...)
			slot.State.Format, b.changed = b.next.Format, true
		}
	}
}

// recordLayout records the shard epoch that ends at the cursors of progress.
func (b *planBuilder) recordLayout(definition *state.Definition, progress []state.TriggerProgress) {
	layout := state.NewShardLayout(definition)
	layout.Through, layout.ThroughTime = map[string]job.Millis{}, b.next.ReshardedThrough
	for _, p := range progress {
		if p.Trigger != state.RequestQueue {
			layout.Through[p.Trigger] = p.Cursor
		}
	}
	// A cursor is zero until its first tick, but a backfill may have run ticks before the trigger's start under this layout.
	for _, timeline := range b.getTimelines() {
		if name := timeline.Trigger.Name; layout.Through[name] == 0 {
			layout.Through[name] = min(timeline.StartTime(), layout.ThroughTime)
		}
	}
	// An inherited tick has the shards under which its join recorded it, or under which its request ran.
	layout.InheritedThrough = map[string]job.Millis{}
	for trigger, cursor := range cmp.Or(b.records.Join, &state.Join{}).Cursors {
		series, through := state.Series{Trigger: trigger, IsDependent: true}, cursor.Through
		if i := slices.IndexFunc(b.records.Requests, func(r state.Request) bool { return r.IsJoined && !r.Repeat && r.GetSeries() == series }); i >= 0 {
			through = min(through, b.records.Requests[i].Scheduled-1)
		}
		layout.InheritedThrough[trigger] = through
	}
	b.addToOutbox(state.OutboxEntry{Operation: state.RecordLayout, Layout: &layout})
}

// recordDroppedTrigger keeps the timing of a trigger version, so that its ticks can still be verified.
func (b *planBuilder) recordDroppedTrigger(retired state.RetiredTrigger) {
	retired.Trigger.Data = nil
	b.addToOutbox(state.OutboxEntry{Operation: state.RecordTrigger, Trigger: &retired})
}
