package state

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/shardcron/shardcron/job"
)

// Series identifies a sequence of ticks, or one tick that belongs to none. With a time and a shard it
// determines a run's key.
type Series struct {
	// Trigger is the job's trigger or, with IsDependent, that of the upstream job whose ticks it follows.
	Trigger     string `json:"trigger,omitempty"`
	IsDependent bool   `json:"dependent,omitempty"`
	// Tick is set instead for a tick whose name holds no time, such as that of a manual run.
	Tick string `json:"tick,omitempty"`
}

// FormatTickName returns the name of the series' tick at scheduled.
func (s Series) FormatTickName(scheduled job.Millis) string {
	switch {
	case s.Tick != "":
		return s.Tick
	case s.IsDependent:
		return job.FormatDependentTickName(job.FormatTickName(s.Trigger, scheduled))
	}
	return job.FormatTickName(s.Trigger, scheduled)
}

// Cause returns the origin of the series' ticks.
func (s Series) Cause() job.Cause {
	switch {
	case s.IsDependent || strings.HasPrefix(s.Tick, job.DependentPrefix):
		return job.CauseDependency
	case s.Tick != "":
		return job.CauseManual
	}
	return job.CauseSchedule
}

// RunAttributes are the fields that must be equal for runs to share a range.
type RunAttributes struct {
	Series
	Outcome job.Outcome `json:"outcome"`
	// IsBlocked means that the runs were skipped because the before hook did not succeed, or their shard was quarantined.
	IsBlocked bool `json:"blocked,omitempty"`
	// IsUpstreamSkip means that the runs were skipped because an upstream tick was.
	IsUpstreamSkip bool `json:"upstream,omitempty"`
	// IsRepeat means that a blocked tick may have run before its upstream tick was rerun.
	IsRepeat bool `json:"repeat,omitempty"`
	// IsVacant means that the shards of a broadcast job had no node, so that they owed no run; without a Series that holds for
	// every trigger. Node names the node of a run.
	IsVacant bool   `json:"vacant,omitempty"`
	Node     string `json:"node,omitempty"`
	// Resolution and Note are set on a failure that no longer needs a repair.
	Resolution job.Resolution `json:"resolution,omitempty"`
	Note       string         `json:"note,omitempty"`
	// RerunEpoch asks the leader to enqueue reruns. It lapses when the plan's ShardEpoch changes.
	RerunEpoch int64 `json:"rerun_epoch,omitempty"`
}

// IsUnresolved reports whether the runs need a rerun or an acknowledgement.
func (a RunAttributes) IsUnresolved() bool {
	return a.Resolution == "" && (a.Outcome.NeedsRepair() || a.IsBlocked || a.Outcome == job.Blocked)
}

// IsRerunnable reports whether a request to rerun failures, and with includesSkipped skipped runs too, applies to the runs.
func (a RunAttributes) IsRerunnable(includesSkipped bool) bool {
	return !a.IsWaitingForUpstream() && (a.IsUnresolved() || includesSkipped && a.Outcome.IsPolicySkip() && a.Resolution == "")
}

// IsWaitingForUpstream reports whether only a success upstream makes the runs start.
func (a RunAttributes) IsWaitingForUpstream() bool {
	return a.Outcome == job.Blocked || a.IsUpstreamSkip
}

// RunRange holds the runs of Shards at the times From, From+Step, ..., To. It needs no schedule to be
// split or counted, so it stays exact after the job's triggers change.
type RunRange struct {
	RunAttributes
	From job.Millis `json:"from"`
	To   job.Millis `json:"to"`
	// Step is zero if From equals To. In [Ledger.Skips], 1 stands for every tick from From to To.
	Step   job.Millis `json:"step,omitempty"`
	Shards ShardSet   `json:"shards"`
	// Reason is that of the latest run. ReasonsVary means that others had another, or that it was discarded.
	Reason      string `json:"reason,omitempty"`
	ReasonsVary bool   `json:"reasons_vary,omitempty"`
	// Data is that of a manual run, which its rerun needs.
	Data map[string]string `json:"data,omitempty"`
	// MergedCount, if set, is the exact number of runs, which are an unknown subset of the range.
	MergedCount int64 `json:"merged,omitempty"`
}

// TickCount returns the number of times in the range.
func (r *RunRange) TickCount() int64 { return (r.To-r.From)/max(1, r.Step) + 1 }

// RunCount returns the number of runs in the range.
func (r *RunRange) RunCount() int64 {
	return cmp.Or(r.MergedCount, r.TickCount()*int64(r.Shards.Len()))
}

// Validate rejects a range on which the arithmetic of the other methods is undefined.
func (r *RunRange) Validate() error {
	if r.From < 0 || r.To < r.From || r.Step < 0 || (r.Step == 0) != (r.From == r.To) || r.Step > 0 && (r.To-r.From)%r.Step != 0 {
		return fmt.Errorf("a range from %d to %d cannot have the step %d", r.From, r.To, r.Step)
	}
	return nil
}

// Clip returns the part of the range whose times are from from to to, if there is one.
func (r RunRange) Clip(from, to job.Millis) (RunRange, bool) {
	if from > r.To || to < r.From {
		return r, false
	}
	step := max(1, r.Step)
	if from > r.From {
		r.From += (from - r.From + step - 1) / step * step
	}
	if to < r.To {
		r.To -= (r.To - to + step - 1) / step * step
	}
	if r.From == r.To {
		r.Step = 0
	}
	return r, r.From <= r.To
}

// split separates the runs of shards from from to to, which have no Shards if there are none, from the rest.
func (r RunRange) split(from, to job.Millis, shards ShardSet) (inside RunRange, outside []RunRange) {
	inside, overlaps := r.Clip(from, to)
	if inside.Shards = ""; overlaps {
		inside.Shards = r.Shards.Intersect(shards)
	}
	if inside.Shards == "" {
		return inside, []RunRange{r}
	}
	if before, found := r.Clip(0, inside.From-1); found {
		outside = append(outside, before)
	}
	if otherShards := inside; inside.Shards != r.Shards {
		otherShards.Shards = r.Shards.Subtract(shards)
		outside = append(outside, otherShards)
	}
	if after, found := r.Clip(inside.To+1, Never); found {
		outside = append(outside, after)
	}
	return inside, outside
}

// mayOverlap reports whether both ranges may hold the same run. A named tick is identified without its time.
func (r *RunRange) mayOverlap(other *RunRange) bool {
	return (r.Tick != "" || r.From <= other.To && other.From <= r.To) && r.Series == other.Series && r.Shards.Intersect(other.Shards) != ""
}

// subtract returns the runs of r that are not in other.
func (r RunRange) subtract(other *RunRange) (rest []RunRange) {
	if !r.mayOverlap(other) {
		return []RunRange{r}
	}
	if r.Tick != "" {
		_, rest = r.split(0, Never, other.Shards)
		return rest
	}
	if step := max(1, other.Step); r.Step%step == 0 && (r.From-other.From)%step == 0 { // other has every time of r between its ends
		_, rest = r.split(other.From, other.To, other.Shards)
		return rest
	}
	overlap, found := other.Clip(r.From, r.To)
	for tick := overlap.From; found && tick <= overlap.To; tick += max(1, overlap.Step) {
		if _, isShared := r.Clip(tick, tick); isShared {
			if head, exists := r.Clip(0, tick); exists {
				_, outside := head.split(tick, tick, other.Shards)
				rest = append(rest, outside...)
			}
			if r, found = r.Clip(tick+1, Never); !found {
				return rest
			}
		}
	}
	return append(rest, r)
}

// subtractAll returns the runs of r that are in none of others. Merged ranges, whose members are unknown, remove nothing.
func (r RunRange) subtractAll(others []RunRange) []RunRange {
	rest := []RunRange{r}
	for i := range others {
		if other := &others[i]; other.MergedCount == 0 && r.mayOverlap(other) {
			var next []RunRange
			for _, piece := range rest {
				next = append(next, piece.subtract(other)...)
			}
			rest = next
		}
	}
	return rest
}

// AppendTicks appends copies of template that hold exactly the ticks of timeline in (after, through].
func AppendTicks(ranges []RunRange, template RunRange, timeline *Timeline, after, through job.Millis) []RunRange {
	firstIndex := len(ranges)
	for tick := timeline.Next(after); tick <= through && tick != Never; tick = timeline.Next(tick) {
		if len(ranges) > firstIndex {
			if last := &ranges[len(ranges)-1]; last.Step == 0 || last.Step == tick-last.To {
				last.Step, last.To = tick-last.To, tick
				continue
			}
		}
		template.From, template.To, template.Step = tick, tick, 0
		ranges = append(ranges, template)
	}
	return ranges
}
