package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/shardcron/shardcron/job"
)

// Ledger records every run of one job that did not succeed. A finalized tick that it does not mention, and that is
// later than CompleteAfter, succeeded. Only the leader writes it, by folding in the job's outbox.
type Ledger struct {
	// Runs holds the latest executed outcome of failed and rerun runs. No run is in two of its unmerged ranges.
	Runs []RunRange `json:"runs,omitempty"`
	// Skips holds the ticks that a policy did not run, or whose outcome is unknown. Runs takes precedence over it.
	Skips []RunRange `json:"skips,omitempty"`
	// CompleteAfter is the time up to which ranges that are not unresolved have been evicted.
	CompleteAfter job.Millis `json:"complete_after,omitempty"`
	// Triggers holds the trigger versions that the plan has dropped, and Layouts the earlier shard epochs, oldest first.
	Triggers []RetiredTrigger `json:"triggers,omitempty"`
	Layouts  []ShardLayout    `json:"layouts,omitempty"`
	// Sequences holds the last folded [OutboxBatch.Sequence] of each source, so that a resent entry is applied once.
	Sequences map[string]int64 `json:"sequences,omitempty"`
}

// ShardLayout is what shard numbers meant in one shard epoch.
type ShardLayout struct {
	// Shards is zero if the layout is unknown.
	Shards       int    `json:"shards,omitempty"`
	ParamsDigest string `json:"params,omitempty"`
	// Through holds the epoch's last tick of each trigger, InheritedThrough that of each upstream trigger, and
	// ThroughTime the last of all its ticks.
	Through          map[string]job.Millis `json:"through,omitempty"`
	InheritedThrough map[string]job.Millis `json:"inherited,omitempty"`
	ThroughTime      job.Millis            `json:"through_time,omitempty"`
}

// NewShardLayout returns the layout of definition, with no end.
func NewShardLayout(definition *Definition) ShardLayout {
	layout := ShardLayout{Shards: definition.Shards, ThroughTime: Never}
	if params := definition.Params(); params != nil {
		layout.ParamsDigest = computeDigest(params)
	}
	return layout
}

// HasSameShards reports whether shard numbers are known to mean the same in both layouts.
func (l ShardLayout) HasSameShards(other ShardLayout) bool {
	return l.Shards != 0 && l.Shards == other.Shards && l.ParamsDigest == other.ParamsDigest
}

// GetEnd returns the time of the last tick of series that has this layout or an earlier one.
func (l ShardLayout) GetEnd(series Series) job.Millis {
	if end, found := l.Through[series.Trigger]; found && series.Cause() == job.CauseSchedule {
		return end
	}
	if end, found := l.InheritedThrough[series.Trigger]; found && series.IsDependent {
		return end
	}
	return l.ThroughTime
}

// Validate rejects a ledger with an inconsistent range.
func (l *Ledger) Validate() error {
	for _, r := range slices.Concat(l.Runs, l.Skips) {
		if err := r.Validate(); err != nil {
			return err
		}
	}
	return nil
}

// Fold returns a new ledger: l, which may be nil, with batches applied in order. It ignores entries that are folded
// already, and a batch that belongs to a deleted job of the same name as the one created at jobCreatedAt.
func (l *Ledger) Fold(jobCreatedAt job.Millis, batches []*OutboxBatch) *Ledger {
	next := &Ledger{Sequences: map[string]int64{}}
	if l != nil {
		next.Runs, next.Skips, next.CompleteAfter = slices.Clone(l.Runs), slices.Clone(l.Skips), l.CompleteAfter
		next.Triggers, next.Layouts = slices.Clone(l.Triggers), slices.Clone(l.Layouts)
		maps.Copy(next.Sequences, l.Sequences)
	}
	joinedCount := len(next.Runs)
	for _, batch := range batches {
		newCount := min(batch.Sequence-next.Sequences[batch.Source], int64(len(batch.Entries)))
		if batch.JobCreatedAt != jobCreatedAt || newCount <= 0 {
			continue
		}
		next.Sequences[batch.Source] = batch.Sequence
		for i := len(batch.Entries) - int(newCount); i < len(batch.Entries); i++ {
			next.apply(&batch.Entries[i])
			if len(next.Runs) > 2*joinedCount+maxDistinctReasonRanges { // each entry scans Runs
				next.join()
				joinedCount = len(next.Runs)
			}
		}
	}
	if len(batches) > 0 {
		next.join()
	}
	return next
}

func (l *Ledger) apply(entry *OutboxEntry) {
	switch entry.Operation {
	case RecordAttempt:
		l.removeRuns(entry.Runs)
		l.Runs = append(l.Runs, *entry.Runs)
		if entry.Runs.Outcome == job.Succeeded {
			l.removeRepairedMerges(entry.Runs)
		}
	case RecordIfAbsent:
		if entry.Runs.MergedCount == 0 {
			l.Runs = append(l.Runs, entry.Runs.subtractAll(l.Runs)...)
		} else if !slices.ContainsFunc(l.Runs, func(r RunRange) bool { return r.MergedCount != 0 && r.mayOverlap(entry.Runs) }) {
			l.Runs = append(l.Runs, *entry.Runs)
		}
	case RecordSkip:
		l.Skips = append(l.Skips, *entry.Runs)
	case Resolve:
		l.update(entry.Selection, func(a *RunAttributes) {
			if a.IsUnresolved() {
				a.Resolution, a.Note, a.RerunEpoch = entry.Resolution, entry.Note, 0
			}
		})
	case RequestRerun:
		l.update(entry.Selection, func(a *RunAttributes) {
			if a.IsRerunnable(entry.IncludesSkipped) {
				a.RerunEpoch = entry.RerunEpoch
			}
		})
	case CancelRerun:
		l.update(entry.Selection, func(a *RunAttributes) { a.RerunEpoch = 0 })
	case Unblock:
		l.Runs, l.Skips = removeWaitingRuns(l.Runs, entry.Selection), removeWaitingRuns(l.Skips, entry.Selection)
	case RecordTrigger:
		isSame := func(t RetiredTrigger) bool {
			return t.Since == entry.Trigger.Since && t.Trigger.Name == entry.Trigger.Trigger.Name
		}
		l.Triggers = append(slices.DeleteFunc(l.Triggers, isSame), *entry.Trigger)
	case RecordLayout:
		if entry.Layout.Shards != 0 || len(l.Layouts) == 0 { // the unknown layouts of format 1 may be exported twice
			l.Layouts = append(l.Layouts, *entry.Layout)
		}
	}
}

func (l *Ledger) removeRuns(runs *RunRange) {
	for i := len(l.Runs) - 1; i >= 0; i-- {
		if r := &l.Runs[i]; r.MergedCount == 0 && r.mayOverlap(runs) {
			l.Runs = slices.Replace(l.Runs, i, i+1, r.subtract(runs)...)
		}
	}
}

// removeWaitingRuns returns ranges without the selected runs that wait for an upstream. A merged range stays whole.
func removeWaitingRuns(ranges []RunRange, selection *Selection) []RunRange {
	for i := len(ranges) - 1; i >= 0; i-- {
		if r := ranges[i]; r.IsWaitingForUpstream() && r.MergedCount == 0 {
			_, outside := selection.Split(r)
			ranges = slices.Replace(ranges, i, i+1, outside...)
		}
	}
	return ranges
}

// removeRepairedMerges removes each merged range in which every run that could be a member has an exact outcome.
func (l *Ledger) removeRepairedMerges(succeeded *RunRange) {
	for i := len(l.Runs) - 1; i >= 0; i-- {
		if r := l.Runs[i]; r.MergedCount != 0 && r.Tick == "" && r.mayOverlap(succeeded) && len(r.subtractAll(l.Runs)) == 0 {
			l.Runs = slices.Delete(l.Runs, i, i+1)
		}
	}
}

// update changes the attributes of the selected runs. A merged range is changed only if it is selected whole, and never
// for a rerun.
func (l *Ledger) update(selection *Selection, change func(*RunAttributes)) {
	for i := len(l.Runs) - 1; i >= 0; i-- {
		inside, outside := selection.Split(l.Runs[i])
		change(&inside.RunAttributes)
		isAllowed := inside.MergedCount == 0 || len(outside) == 0 && inside.RerunEpoch == 0
		if inside.Shards != "" && inside.RunAttributes != l.Runs[i].RunAttributes && isAllowed {
			l.Runs = slices.Replace(l.Runs, i, i+1, append(outside, inside)...)
		}
	}
}

// CountUnresolved returns the exact number of unresolved runs, and the scheduled time of the oldest.
func (l *Ledger) CountUnresolved() (runCount int64, oldest job.Millis) {
	for i := range l.Runs {
		if r := &l.Runs[i]; r.IsUnresolved() {
			runCount, oldest = runCount+r.RunCount(), min(cmp.Or(oldest, r.From), r.From)
		}
	}
	return runCount, oldest
}
