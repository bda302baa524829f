package inspect

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// The layers of evidence for a run's outcome. The lowest that covers a run decides it.
const (
	layerExecuted = iota
	layerMerged
	layerVacant
	layerPending
	layerSkipped
	layerUnknown
	layerSucceeded
)

// Segment holds the runs of Shards at all TickCount ticks from From to To. Step is not used.
type Segment struct {
	state.RunRange
	TickCount int64
	layer     int
	// hasActualShards means that Shards applies whatever the layout of the tick's time. An inherited tick that was repaired after
	// a reshard runs under a later one.
	hasActualShards bool
}

// Outcomes is the effective outcome of every run of one trigger in a time range.
type Outcomes struct {
	// Incomplete holds the runs that are not known to have succeeded, ordered by From. The rest have succeeded.
	Incomplete                          []Segment
	TickCount, RunCount, SucceededCount int64
	// vacantShards are those of a broadcast job that owed no run at some tick.
	vacantShards state.ShardSet
}

// History answers questions about one job's past runs, from its ledger and its shards' cursors.
type History struct {
	*jobView
	// Timelines holds every trigger that the job is known to have had, and Inherited those whose ticks it gets through DependsOn.
	Timelines, Inherited []*state.Timeline

	graph  *Graph
	parent *History
}

// NewHistory returns the history of a job in snapshot, which must have a definition.
func NewHistory(snapshot *state.Snapshot, name string) *History {
	return newJobRecordsView(snapshot, name).newHistory()
}

func (v *jobView) newHistory() *History { return NewGraph(v.snapshot).newHistory(v) }

// Ledger returns the job's effective ledger.
func (h *History) Ledger() *state.Ledger { return h.ledger }

// ListLayouts returns the job's shard layouts, oldest first. The last is the one in force, and has no end.
func (h *History) ListLayouts() []state.ShardLayout {
	definition := h.spec.Definition
	if h.Plan != nil {
		definition = h.Plan.Definition
	}
	return append(slices.Clip(h.ledger.Layouts), state.NewShardLayout(definition))
}

// HasDesiredShards reports whether shard numbers meant at each tick of runs what they mean in the desired definition.
func (h *History) HasDesiredShards(runs state.RunRange) bool {
	desired, start := state.NewShardLayout(h.desired), job.Millis(0)
	for _, layout := range h.ListLayouts() {
		end := layout.GetEnd(runs.Series)
		if _, found := runs.Clip(start, end); found && !layout.HasSameShards(desired) {
			return false
		}
		start = max(start, min(end, state.Never-1)+1)
	}
	return true
}

// ResolveOutcomes is the one function that decides what became of scheduled runs: those of shards, or with none of all, at the
// ticks of timeline from from to to. Its cost grows with the ledger's ranges and with isolated failures, not with the ticks.
func (h *History) ResolveOutcomes(timeline *state.Timeline, from, to job.Millis, shards state.ShardSet) Outcomes {
	return h.resolveOutcomesWithLimit(timeline, from, to, shards, math.MaxInt)
}

// evidenceSpan applies the attributes of source to the ticks from from to to. The isolated ticks of one range share a source.
type evidenceSpan struct {
	from, to job.Millis
	source   *Segment
}

// resolveOutcomesWithLimit keeps only the first maxSegmentCount of Outcomes.Incomplete. The counts cover the whole range.
func (h *History) resolveOutcomesWithLimit(timeline *state.Timeline, from, to job.Millis, shards state.ShardSet, maxSegmentCount int) (outcomes Outcomes) {
	evidence := h.collectEvidence(timeline, from, to)
	timeline = timeline.ExtendBackward()
	slices.SortFunc(evidence, func(a, b evidenceSpan) int { return cmp.Compare(a.from, b.from) })
	boundaries := make([]job.Millis, 0, 2*len(evidence))
	for i := range evidence {
		boundaries = append(boundaries, evidence[i].from-1, evidence[i].to)
	}
	slices.Sort(boundaries)
	boundaries = slices.Compact(boundaries)

	var active []evidenceSpan
	var previousIndexes, indexes []int // into outcomes.Incomplete, for the last span that had ticks and for this one
	for i := 1; i < len(boundaries); i++ {
		after, through := boundaries[i-1], boundaries[i]
		active = slices.DeleteFunc(active, func(s evidenceSpan) bool { return s.to <= after })
		for ; len(evidence) > 0 && evidence[0].from <= through; evidence = evidence[1:] {
			index, _ := slices.BinarySearchFunc(active, evidence[0].source.layer, func(s evidenceSpan, layer int) int { return s.source.layer - layer })
			active = slices.Insert(active, index, evidence[0])
		}
		tickCount, last := timeline.CountBetween(after, through)
		first, remaining := timeline.Next(after), active[len(active)-1].source.Shards // the layout's
		if tickCount == 0 {
			// An owner that had not received a trigger change may have run a tick that the timeline lacks.
			if span := active[0]; span.source.layer != layerExecuted || span.from != span.to || !span.source.IsUnresolved() {
				continue
			}
			tickCount, first, last, remaining = 1, through, through, ""
		}
		outcomes.TickCount += tickCount
		var decided, vacant state.ShardSet
		for _, span := range active {
			segment := *span.source
			if segment.layer == layerVacant { // such a shard owes no run, but a tick that no node ran has not succeeded
				if vacant = vacant.Union(segment.Shards.Subtract(decided)); remaining.Subtract(vacant) != "" {
					outcomes.vacantShards = outcomes.vacantShards.Union(vacant)
					decided = decided.Union(segment.Shards)
					continue
				}
				segment.Reason = "no node was up"
			}
			if !segment.IsUnresolved() && !segment.hasActualShards { // a failure counts even on a hook, or on a shard that the layout lacks
				segment.Shards = segment.Shards.Intersect(remaining)
			}
			if segment.Shards = segment.Shards.Subtract(decided); shards != "" {
				segment.Shards = segment.Shards.Intersect(shards)
			}
			decided = decided.Union(segment.Shards)
			runCount := tickCount * int64(segment.Shards.Len())
			outcomes.RunCount += runCount
			if segment.Outcome == job.Succeeded {
				outcomes.SucceededCount += runCount
			} else if runCount > 0 {
				segment.From, segment.To, segment.TickCount = first, last, tickCount
				if index, isKept := outcomes.addSegment(&segment, previousIndexes, maxSegmentCount); isKept {
					indexes = append(indexes, index)
				}
			}
		}
		previousIndexes, indexes = indexes, previousIndexes[:0]
	}
	return outcomes
}

// addSegment extends an equal segment among previousIndexes, or else appends segment if there are fewer than maxSegmentCount.
func (o *Outcomes) addSegment(segment *Segment, previousIndexes []int, maxSegmentCount int) (index int, isKept bool) {
	for _, i := range previousIndexes {
		if previous := &o.Incomplete[i]; previous.canJoin(segment) && previous.Shards == segment.Shards {
			previous.To, previous.TickCount = segment.To, previous.TickCount+segment.TickCount
			return i, true
		}
	}
	if len(o.Incomplete) >= maxSegmentCount {
		return 0, false
	}
	o.Incomplete = append(o.Incomplete, *segment)
	return len(o.Incomplete) - 1, true
}

func (s *Segment) canJoin(other *Segment) bool {
	return s.layer == other.layer && s.RunAttributes == other.RunAttributes && s.Reason == other.Reason &&
		s.ReasonsVary == other.ReasonsVary && s.MergedCount == 0 && other.MergedCount == 0
}

// IsPolicySkip reports whether a policy did not run the segment's runs, and no rerun of them has been requested.
func (s *Segment) IsPolicySkip() bool { return s.layer == layerSkipped }

// collectEvidence returns overlapping spans within [from, to]. Exactly one of layerSucceeded covers each instant.
func (h *History) collectEvidence(timeline *state.Timeline, from, to job.Millis) (evidence []evidenceSpan) {
	series := timeline.Series()
	addSpan := func(layer int, first, last job.Millis, shards state.ShardSet, outcome job.Outcome, reason string) {
		if first, last = max(first, from), min(last, to); first <= last {
			source := &Segment{layer: layer, Series: series, Outcome: outcome, Reason: reason, Shards: shards}
			evidence = append(evidence, evidenceSpan{first, last, source})
		}
	}
	extended := timeline.ExtendBackward()
	for layer, ranges := range map[int][]state.RunRange{layerExecuted: h.ledger.Runs, layerSkipped: h.ledger.Skips} {
		for _, r := range ranges {
			if r.Series != series && (!r.IsVacant || r.Series != state.Series{}) {
				continue
			}
			switch clipped, found := r.Clip(from, to); {
			case r.MergedCount != 0:
				addSpan(layerMerged, r.From, r.To, r.Shards, job.Unknown, fmt.Sprintf("in a merged range with %d %s runs", r.MergedCount, r.Outcome))
			case r.IsVacant:
				addSpan(layerVacant, r.From, r.To, r.Shards, job.Skipped, r.Reason)
			case r.Outcome == job.Unknown:
				addSpan(layerUnknown, r.From, r.To, r.Shards, job.Unknown, reasonNotRecorded)
			case found:
				source := &Segment{RunRange: clipped, layer: layer, hasActualShards: series.IsDependent && layer == layerExecuted && r.Outcome != job.Succeeded}
				for segment := range splitIntoSegments(clipped, extended, layer) {
					evidence = append(evidence, evidenceSpan{segment.From, segment.To, source})
				}
			}
		}
	}
	if series.IsDependent {
		addSpan(layerPending, h.Join.GetConfirmedCursor(timeline)+1, to, allShardSet, job.Pending, "")
		for i := range h.Requests {
			if request := &h.Requests[i]; request.IsJoined && from <= request.Scheduled && request.Scheduled <= to && request.GetSeries() == series {
				addSpan(layerPending, request.Scheduled, request.Scheduled, h.listShardsBefore(request.Revision), job.Pending, "")
				evidence[len(evidence)-1].source.hasActualShards = true
			}
		}
	} else if current := state.FindTimeline(h.timelines, series.Trigger); current != nil {
		for _, slot := range h.vacantSlots {
			addSpan(layerVacant, max(current.GetConfirmedProgress(&slot.State).Cursor, current.StartTime())+1, h.findVacancyEnd(), state.NewShardSet(slot.Shard), job.Skipped, "")
		}
		shardsByCursor := map[job.Millis][]int{}
		for i, shardState := range h.states {
			if cursor := max(current.GetConfirmedProgress(shardState).Cursor, current.StartTime()); h.slots[i].Shard >= 0 {
				shardsByCursor[cursor] = append(shardsByCursor[cursor], h.slots[i].Shard)
			}
		}
		for cursor, shards := range shardsByCursor {
			addSpan(layerPending, cursor+1, to, state.NewShardSet(shards...), job.Pending, "")
		}
	}
	start, layouts := job.Millis(0), h.ListLayouts()
	for _, layout := range layouts {
		shards, end := state.NewFullShardSet(cmp.Or(layout.Shards, layouts[len(layouts)-1].Shards)), layout.GetEnd(series)
		if _, hadTrigger := layout.Through[series.Trigger]; !hadTrigger && !series.IsDependent && layout.Shards != 0 && end != state.Never {
			// The trigger was added after the layout ended, so even its ticks in the past run under a later one.
			if current := state.FindTimeline(h.timelines, series.Trigger); current != nil {
				end = min(end, current.StartTime())
			}
		}
		addSpan(layerUnknown, start, min(end, timeline.StartTime()), shards, job.Unknown, "before the trigger's first known tick")
		addSpan(layerUnknown, max(start, timeline.StartTime()+1), min(end, h.ledger.CompleteAfter), shards, job.Unknown, reasonNotRecorded)
		if layout.Shards == 0 { // shards is only a guess, so no cursor vouches for its runs
			addSpan(layerUnknown, max(start, timeline.StartTime()+1, h.ledger.CompleteAfter+1), end, shards, job.Unknown, reasonNotRecorded)
		}
		addSpan(layerSucceeded, start, end, shards, job.Succeeded, "")
		start = max(start, min(end, state.Never-1)+1)
	}
	return evidence
}

var allShardSet = state.NewFullShardSet(job.MaxShards)

// listShardsBefore returns the shards that have not finalized the request at revision.
func (h *History) listShardsBefore(revision int64) state.ShardSet {
	var shards []int
	for i, shardState := range h.states {
		if h.slots[i].Shard >= 0 && shardState.GetProgress(state.RequestQueue).Cursor < revision {
			shards = append(shards, h.slots[i].Shard)
		}
	}
	return state.NewShardSet(shards...)
}

// findVacancyEnd returns the time up to which a vacant slot of a broadcast job owes nothing. If all are vacant, future ticks are pending.
func (h *History) findVacancyEnd() job.Millis {
	if h.slots[0].Owner == "" {
		return h.now
	}
	return state.Never - 1
}

const reasonNotRecorded = "the outcome is no longer recorded"

// splitIntoSegments yields r whole if it holds consecutive ticks of timeline, which may be nil, and else each of its ticks.
func splitIntoSegments(r state.RunRange, timeline *state.Timeline, layer int) iter.Seq[Segment] {
	return func(yield func(Segment) bool) {
		if r.Step == 1 && layer == layerSkipped || isConsecutive(&r, timeline) {
			yield(Segment{RunRange: r, TickCount: r.TickCount(), layer: layer})
			return
		}
		for single := (Segment{RunRange: r, TickCount: 1, layer: layer}); single.From <= r.To; single.From += r.Step {
			if single.To = single.From; !yield(single) {
				return
			}
		}
	}
}

func isConsecutive(r *state.RunRange, timeline *state.Timeline) bool {
	if r.From == r.To || r.MergedCount != 0 {
		return true
	}
	if timeline == nil || timeline.Next(r.From-1) != r.From {
		return false
	}
	count, last := timeline.CountBetween(r.From-1, r.To)
	return count == r.TickCount() && last == r.To
}
