package executor

import (
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// maxOutboxEntries is the number of uncommitted entries at which a job starts no more ticks, so that its
// outbox and its report always fit one transaction.
const maxOutboxEntries = 500

// outbox holds the changes to a job's ledger until they are committed with a report.
type outbox struct {
	builder state.OutboxBuilder
	// unacked holds the entries that have been given to the store, and sequence is the number of the last.
	unacked  []state.OutboxEntry
	sequence int64
}

func (o *outbox) isFull() bool {
	return o != nil && o.builder.Len()+len(o.unacked) >= maxOutboxEntries
}

// addToOutbox records entries for a slot. Under format 1 the outcomes stay in the slot's state until exportOutcomes.
func (w *worker) addToOutbox(s *slot, entries []state.OutboxEntry) {
	if len(entries) == 0 || s.state.Format < state.Format2 {
		return
	}
	if w.outbox == nil {
		w.outbox = &outbox{sequence: w.executor.outboxSequence.Load()}
	}
	for _, entry := range entries {
		if entry.Runs != nil && w.Spec.Definition.Broadcast {
			entry.Runs.Node = w.executor.store.ID()
		}
	}
	w.outbox.builder.Add(entries...)
	w.isDirty, w.needsCommit = true, w.needsCommit || w.outbox.isFull()
	for _, entry := range entries {
		if entry.Runs != nil && entry.Runs.IsUnresolved() {
			s.supersededSeries = nil
		}
	}
}

// exportOutcomes moves a slot that was granted under format 1 to the spec's format.
func (w *worker) exportOutcomes(s *slot) {
	s.state.Format, w.isDirty = w.Spec.Format, true
	w.addToOutbox(s, s.state.ExportOutcomes(s.shard, w.timelines, w.Requests))
}

// recordTicks records a slot's outcome at the ticks of trigger in ticks, or at the request whose revision is ticks.Through.
func (w *worker) recordTicks(s *slot, trigger string, ticks state.OutcomeRange) {
	if trigger != state.RequestQueue {
		w.addToOutbox(s, state.NewTickEntries(trigger, state.FindTimeline(w.timelines, trigger), s.shard, ticks))
	} else if request := w.findRequest(ticks.Through); request != nil {
		w.addToOutbox(s, state.NewRequestEntries(request, s.shard, ticks.Outcome, ticks.Reason))
	}
}

// recordInFlightTick records the final outcome of a slot's tick in flight. A scheduled tick's success is implicit,
// unless it must replace the outcome of an earlier execution.
func (w *worker) recordInFlightTick(s *slot, t *tick, outcome job.Outcome, reason string) {
	inFlight := s.state.InFlight
	progress := s.state.GetProgress(inFlight.Trigger)
	ticks := state.OutcomeRange{After: inFlight.Position - 1, Through: inFlight.Position, Outcome: outcome, Reason: reason}
	if inFlight.MissedCount > 0 {
		w.recordTicks(s, inFlight.Trigger, state.OutcomeRange{After: progress.Cursor, Through: ticks.After, Outcome: job.Coalesced})
	} else if outcome == job.Skipped {
		ticks.After = min(progress.Cursor, ticks.After) // so that it joins the skip before it
	}
	if outcome != job.Succeeded || inFlight.Trigger == state.RequestQueue || inFlight.Position <= progress.OverwriteThrough {
		w.recordTicks(s, inFlight.Trigger, ticks)
	}
	if t.cause == job.CauseRerun && s.state.Format >= state.Format2 && state.FindTimeline(w.timelines, t.trigger) != nil {
		s.state.NoteRerun(t.trigger, t.scheduled.UnixMilli())
	}
	if outcome == job.Succeeded && w.Spec.Definition.ResolveOnSuccess {
		w.supersedeFailures(s, t)
	}
}

// supersedeFailures resolves a slot's earlier failures of the same series. For its own triggers it does so once after each grant or failure.
func (w *worker) supersedeFailures(s *slot, t *tick) {
	if t.series.Tick != "" || s.shard == job.BeforeHook || slices.Contains(s.supersededSeries, t.series) {
		return
	}
	// A shard that a reshard removed is covered by the current one with the same remainder.
	shards := []int{s.shard}
	for shard := s.shard + w.Spec.Definition.Shards; s.shard >= 0 && shard < job.MaxShards; shard += w.Spec.Definition.Shards {
		shards = append(shards, shard)
	}
	w.addToOutbox(s, []state.OutboxEntry{{Operation: state.Resolve, Resolution: job.Superseded, Selection: &state.Selection{
		Series: &t.series, To: t.scheduled.UnixMilli(), Shards: state.NewShardSet(shards...),
	}}})
	// A rerun leaves later failures. So does an inherited tick, and the leader records blocked ones without this slot's knowledge.
	if t.cause == job.CauseSchedule {
		s.supersededSeries = append(s.supersededSeries, t.series)
	}
}

// sealOutbox numbers the new entries, and returns a batch of all that are not committed yet, or nil.
func (w *worker) sealOutbox() *state.OutboxBatch {
	o := w.outbox
	if o == nil {
		return nil
	}
	entries := o.builder.TakeEntries()
	w.executor.outboxSequence.Add(int64(len(entries)))
	o.unacked, o.sequence = append(o.unacked, entries...), o.sequence+int64(len(entries))
	return &state.OutboxBatch{JobCreatedAt: w.Spec.CreatedAt, Entries: o.unacked, Sequence: o.sequence}
}

// AcknowledgeOutbox discards the entries of a job's last batch, which has sequence and is committed.
func (e *Executor) AcknowledgeOutbox(name string, sequence int64) {
	w := e.getWorker(name)
	if w == nil {
		return
	}
	w.withLock(func(w *worker) {
		o, wasFull := w.outbox, w.outbox.isFull()
		if o == nil || o.sequence != sequence { // the job was assigned anew since the report was built
			return
		}
		if o.unacked = nil; o.builder.Len() == 0 {
			w.outbox = nil
		}
		if wasFull {
			w.stepSlots()
		}
	})
}
