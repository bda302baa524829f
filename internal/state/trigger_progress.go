package state

import (
	"slices"

	"github.com/shardcron/shardcron/job"
)

// TriggerProgress is a shard's progress through one trigger's ticks, or through the request queue. A position
// is a tick's time or a request's revision.
type TriggerProgress struct {
	Trigger string `json:"trigger,omitempty"`
	// Cursor is the position up to which every tick is finalized.
	Cursor int64 `json:"cursor,omitempty"`
	// TriggerVersion is the [Timeline.Version] under which Cursor last advanced.
	TriggerVersion job.Millis `json:"since,omitempty"`
	// InDoubtUntil is the time up to which a previous owner may have started ticks without persisting it.
	InDoubtUntil job.Millis `json:"doubt,omitempty"`
	// ReplayNext means that the next tick, if it is in doubt, runs whatever the misfire policy.
	ReplayNext bool `json:"replay,omitempty"`
	// OutcomeRanges holds the latest ticks that did not succeed. Every other tick after CompactedThrough and up
	// to Cursor succeeded.
	OutcomeRanges    []OutcomeRange `json:"gaps,omitempty"`
	CompactedThrough int64          `json:"forgotten,omitempty"`
	// OverwriteThrough is the position up to which the ledger may already hold an outcome, which a success must replace.
	OverwriteThrough int64 `json:"overwrite,omitempty"`
}

// OutcomeRange gives one outcome, other than success, to the positions in (After, Through].
type OutcomeRange struct {
	After   int64       `json:"after"`
	Through int64       `json:"through"`
	Outcome job.Outcome `json:"outcome"`
	Reason  string      `json:"reason,omitempty"`
}

func (p *TriggerProgress) addOutcomeRange(outcomeRange OutcomeRange) {
	if n := len(p.OutcomeRanges); n > 0 {
		if last := &p.OutcomeRanges[n-1]; last.Through == outcomeRange.After && last.Outcome == outcomeRange.Outcome && last.Reason == outcomeRange.Reason {
			last.Through = outcomeRange.Through
			return
		}
	}
	p.OutcomeRanges = append(p.OutcomeRanges, outcomeRange)
}

// FindOutcomeRange returns the range that contains position, if any.
func (p TriggerProgress) FindOutcomeRange(position int64) (OutcomeRange, bool) {
	for _, outcomeRange := range slices.Backward(p.OutcomeRanges) {
		if outcomeRange.After < position && position <= outcomeRange.Through {
			return outcomeRange, true
		}
	}
	return OutcomeRange{}, false
}

// GetOutcome returns the outcome of the tick at position, and its reason.
func (p TriggerProgress) GetOutcome(position int64) (job.Outcome, string) {
	if position > p.Cursor {
		return job.Pending, ""
	}
	if outcomeRange, found := p.FindOutcomeRange(position); found {
		return outcomeRange.Outcome, outcomeRange.Reason
	}
	if position <= p.CompactedThrough {
		return job.Unknown, ""
	}
	return job.Succeeded, ""
}
