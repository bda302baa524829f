package state

import (
	"cmp"
	"fmt"

	"github.com/shardcron/shardcron/job"
)

// OutboxBatch holds changes to a job's [Ledger]. An owner writes one in the transaction that carries the outcomes, so
// a failure is never finalized without being recorded. Operators and the leader write them too.
type OutboxBatch struct {
	// JobCreatedAt is [EffectiveSpec.CreatedAt], which tells the job from a deleted one of the same name.
	JobCreatedAt job.Millis    `json:"job_created,omitempty"`
	Entries      []OutboxEntry `json:"entries"`

	// Source and Sequence are parts of the key: the writing node or a unique ID, and the number of the last entry. Entries
	// are numbered consecutively, and a node that gets no response sends them again with those that have come since.
	Source   string `json:"-"`
	Sequence int64  `json:"-"`
}

// Operation says how an [OutboxEntry] changes the ledger, and which of its fields are set.
type Operation string

// The operations.
const (
	RecordAttempt  Operation = "attempt"   // Runs were executed, and replace earlier outcomes
	RecordIfAbsent Operation = "if_absent" // Runs were not executed, or not last, so they replace nothing
	RecordSkip     Operation = "skip"      // Runs go to Ledger.Skips
	Resolve        Operation = "resolve"   // the unresolved runs of Selection get Resolution and Note
	RequestRerun   Operation = "rerun"     // the unresolved runs of Selection get RerunEpoch
	CancelRerun    Operation = "cancel"    // the runs of Selection lose their RerunEpoch
	Unblock        Operation = "unblock"   // the runs of Selection that wait for an upstream are removed, as their tick is queued
	RecordTrigger  Operation = "trigger"
	RecordLayout   Operation = "layout"
)

// OutboxEntry is one change to a ledger.
type OutboxEntry struct {
	Operation       Operation       `json:"op"`
	Runs            *RunRange       `json:"runs,omitempty"`
	Selection       *Selection      `json:"selection,omitempty"`
	Resolution      job.Resolution  `json:"resolution,omitempty"`
	Note            string          `json:"note,omitempty"`
	RerunEpoch      int64           `json:"rerun_epoch,omitempty"`
	IncludesSkipped bool            `json:"skipped,omitempty"`
	Trigger         *RetiredTrigger `json:"trigger,omitempty"`
	Layout          *ShardLayout    `json:"layout,omitempty"`
}

// Selection selects runs. Its zero value selects all.
type Selection struct {
	Series *Series    `json:"series,omitempty"`
	From   job.Millis `json:"from,omitempty"`
	To     job.Millis `json:"to,omitempty"`
	Shards ShardSet   `json:"shards,omitempty"`
}

// Split separates the selected runs of r, which have no Shards if there are none, from the rest.
func (s *Selection) Split(r RunRange) (inside RunRange, outside []RunRange) {
	if s.Series != nil && *s.Series != r.Series {
		return RunRange{}, []RunRange{r}
	}
	return r.split(s.From, cmp.Or(s.To, Never), cmp.Or(s.Shards, r.Shards))
}

// Validate rejects a batch that [Ledger.Fold] cannot apply.
func (b *OutboxBatch) Validate() error {
	for _, entry := range b.Entries {
		var isComplete bool
		switch entry.Operation {
		case RecordAttempt, RecordIfAbsent, RecordSkip:
			isComplete = entry.Runs != nil && entry.Runs.Validate() == nil
		case Resolve, RequestRerun, CancelRerun, Unblock:
			isComplete = entry.Selection != nil
		case RecordTrigger:
			isComplete = entry.Trigger != nil
		case RecordLayout:
			isComplete = entry.Layout != nil
		}
		if !isComplete {
			return fmt.Errorf("an entry with the operation %q is unknown or incomplete", entry.Operation)
		}
	}
	return nil
}

// OutboxBuilder collects entries. It gives shards with the same outcome one entry, and bounds the bytes of reasons.
type OutboxBuilder struct {
	entries []OutboxEntry
	// indexes holds the latest entry for each outcome, and lastIndexes the latest for each shard. A shard joins an entry
	// only if that keeps its own entries in order.
	indexes         map[outboxKey]int
	lastIndexes     map[ShardSet]int
	usedReasonBytes int
}

type outboxKey struct {
	Operation
	joinKey
}

// Len returns the number of entries.
func (b *OutboxBuilder) Len() int { return len(b.entries) }

// Add appends entries. Entries with Runs must each be for one shard.
func (b *OutboxBuilder) Add(entries ...OutboxEntry) {
	for _, entry := range entries {
		if b.indexes == nil || entry.Runs == nil {
			b.indexes, b.lastIndexes = map[outboxKey]int{}, map[ShardSet]int{}
		}
		if r := entry.Runs; r != nil {
			key := outboxKey{entry.Operation, joinKey{RunAttributes: r.RunAttributes, reason: r.Reason, from: r.From, to: r.To, step: r.Step}}
			if i, found := b.indexes[key]; found && i >= b.lastIndexes[r.Shards] && r.MergedCount == 0 {
				b.entries[i].Runs.Shards, b.lastIndexes[r.Shards] = b.entries[i].Runs.Shards.Union(r.Shards), i
				continue
			}
			b.indexes[key], b.lastIndexes[r.Shards] = len(b.entries), len(b.entries)
			remainingBytes := maxReasonsBytes - b.usedReasonBytes
			r.limitReason(&remainingBytes)
			b.usedReasonBytes += len(r.Reason)
		}
		b.entries = append(b.entries, entry)
	}
}

// TakeEntries returns the entries and empties the builder.
func (b *OutboxBuilder) TakeEntries() []OutboxEntry {
	entries := b.entries
	*b = OutboxBuilder{}
	return entries
}
