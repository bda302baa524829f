package job

// Outcome is the result of one tick on one shard.
type Outcome string

// The final outcomes.
const (
	Succeeded   Outcome = "succeeded"
	Failed      Outcome = "failed"      // an error, a panic, a timeout, or too many crashes
	Coalesced   Outcome = "coalesced"   // merged into a later run
	Skipped     Outcome = "skipped"     // paused, vetoed, or too late under MisfireSkip
	Interrupted Outcome = "interrupted" // by an operator
	Abandoned   Outcome = "abandoned"   // its owner was lost during the run, under AtMostOnce
	Blocked     Outcome = "blocked"     // an upstream run did not succeed; the tick runs once that is repaired
)

// The outcomes of an attempt after which the tick is tried again.
const (
	Retrying  Outcome = "retrying"  // failed, with retries left
	Yielded   Outcome = "yielded"   // the handler returned ErrYield
	Cancelled Outcome = "cancelled" // by the scheduler: a lease in doubt, or the drain deadline
)

// The values for a tick with no known final outcome.
const (
	Pending Outcome = "pending" // not finalized yet
	Unknown Outcome = "unknown" // finalized, but the outcome is no longer stored
)

// IsFailure reports whether the outcome is one that makes a job count as failing.
func (o Outcome) IsFailure() bool { return o == Failed || o == Abandoned }

// NeedsRepair reports whether a run with this outcome started and did not complete its work: a failure or an interruption.
// A later successful rerun of the same run key repairs it.
func (o Outcome) NeedsRepair() bool { return o.IsFailure() || o == Interrupted }

// IsPolicySkip reports whether the tick was finalized without being executed.
func (o Outcome) IsPolicySkip() bool { return o == Skipped || o == Coalesced }

// Resolution says how a failure was resolved without a successful rerun.
type Resolution string

// The resolutions.
const (
	Acknowledged Resolution = "acknowledged" // by an operator
	Superseded   Resolution = "superseded"   // by a later success, under Job.ResolveOnSuccess
	Departed     Resolution = "departed"     // its node has left, under Job.Broadcast
)

// Result is one shard's outcome for one tick.
type Result struct {
	Shard   int     `json:"shard"`
	Outcome Outcome `json:"outcome"`
	// Reason is the error, or why the tick was not run. It may be shortened.
	Reason string `json:"reason,omitempty"`
	// Value is what the shard gave to [Run.SetResult]. It is set only in results that were read for their values.
	Value []byte `json:"value,omitempty"`
}

// Counts totals finalized ticks by outcome.
type Counts struct {
	Succeeded   int64 `json:"succeeded,omitempty"`
	Failed      int64 `json:"failed,omitempty"`
	Coalesced   int64 `json:"coalesced,omitempty"`
	Skipped     int64 `json:"skipped,omitempty"`
	Interrupted int64 `json:"interrupted,omitempty"`
	Abandoned   int64 `json:"abandoned,omitempty"`
}

// Plus returns the sum of c and other.
func (c Counts) Plus(other Counts) Counts {
	return Counts{
		Succeeded: c.Succeeded + other.Succeeded, Failed: c.Failed + other.Failed,
		Coalesced: c.Coalesced + other.Coalesced, Skipped: c.Skipped + other.Skipped,
		Interrupted: c.Interrupted + other.Interrupted, Abandoned: c.Abandoned + other.Abandoned,
	}
}

// Total returns the number of finalized ticks.
func (c Counts) Total() int64 {
	return c.Succeeded + c.Failed + c.Coalesced + c.Skipped + c.Interrupted + c.Abandoned
}

// Add counts ticks under a final outcome.
func (c *Counts) Add(outcome Outcome, ticks int64) {
	switch outcome {
	case Succeeded:
		c.Succeeded += ticks
	case Failed:
		c.Failed += ticks
	case Coalesced:
		c.Coalesced += ticks
	case Skipped:
		c.Skipped += ticks
	case Interrupted:
		c.Interrupted += ticks
	case Abandoned:
		c.Abandoned += ticks
	default: // not a final outcome
	}
}
