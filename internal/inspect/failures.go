package inspect

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

// FailurePosition orders the failures of one job. The zero value precedes them all.
type FailurePosition struct {
	From job.Millis `json:"from"`
	// Tiebreak orders the failures that have the same From.
	Tiebreak string `json:"tiebreak"`
}

func (p FailurePosition) compare(other FailurePosition) int {
	return cmp.Or(cmp.Compare(p.From, other.From), cmp.Compare(p.Tiebreak, other.Tiebreak))
}

// Position returns the segment's position in a listing.
func (s *Segment) Position() FailurePosition {
	return FailurePosition{s.From, fmt.Sprintf("%s/%t/%s/%04d", s.Trigger, s.IsDependent, s.Tick, s.Shards.List()[0]-job.AfterHook)}
}

// SelectRuns returns the selected part of each range in ledger.Runs for which isIncluded holds. A merged range is not split.
func SelectRuns(ledger *state.Ledger, selection *state.Selection, isIncluded func(state.RunAttributes) bool) (ranges []state.RunRange) {
	for _, r := range ledger.Runs {
		if !isIncluded(r.RunAttributes) {
			continue
		}
		if inside, _ := selection.Split(r); inside.Shards != "" && r.MergedCount != 0 {
			ranges = append(ranges, r)
		} else if inside.Shards != "" {
			ranges = append(ranges, inside)
		}
	}
	return ranges
}

// ListSkips returns the selected runs that a policy did not run.
func (h *History) ListSkips(selection *state.Selection) (segments []Segment) {
	for _, timeline := range h.ListTimelines() {
		series, from, to := timeline.Series(), job.Millis(state.Never), job.Millis(0)
		for _, r := range h.ledger.Skips {
			if r.Series == series && r.Outcome != job.Unknown && !r.IsVacant {
				from, to = min(from, r.From), max(to, r.To)
			}
		}
		from, to = max(from, selection.From, timeline.StartTime()+1), min(to, cmp.Or(selection.To, to))
		if from <= to && (selection.Series == nil || *selection.Series == series) {
			incomplete := h.ResolveOutcomes(timeline, from, to, selection.Shards).Incomplete
			segments = append(segments, slices.DeleteFunc(incomplete, func(s Segment) bool { return !s.IsPolicySkip() })...)
		}
	}
	return segments
}

// ListFailures returns, in order, at most limit of the selected failures that follow after.
func (h *History) ListFailures(selection *state.Selection, includesSkipped bool, after FailurePosition, limit int) []Segment {
	var consecutive, isolated []Segment
	for _, r := range SelectRuns(h.ledger, selection, func(a state.RunAttributes) bool {
		return a.IsUnresolved() || includesSkipped && a.Outcome != job.Succeeded
	}) {
		if isConsecutive(&r, h.findExtendedTimeline(r.Series)) {
			consecutive = append(consecutive, Segment{RunRange: r, TickCount: r.TickCount()})
		} else if r, found := r.Clip(after.From, after.From+(r.From-min(r.From, after.From))+int64(limit+1)*r.Step); found {
			isolated = slices.AppendSeq(isolated, splitIntoSegments(r, nil, layerExecuted))
		}
	}
	segments := append(h.joinSegments(consecutive), isolated...)
	if includesSkipped {
		segments = append(segments, h.ListSkips(selection)...)
	}
	segments = slices.DeleteFunc(segments, func(s Segment) bool { return s.From <= after.From && s.Position().compare(after) <= 0 })
	slices.SortFunc(segments, compareSegments)
	return segments[:min(limit, len(segments))]
}

func compareSegments(a, b Segment) int {
	if a.From != b.From {
		return cmp.Compare(a.From, b.From)
	}
	return a.Position().compare(b.Position())
}

// findExtendedTimeline returns all ticks of series, or nil if they are not known.
func (h *History) findExtendedTimeline(series state.Series) *state.Timeline {
	if timeline := h.FindTimeline(series); timeline != nil {
		return timeline.ExtendBackward()
	}
	return nil
}

// joinSegments joins segments of the same shards at consecutive ticks, which the ledger keeps apart if they are unevenly spaced.
func (h *History) joinSegments(segments []Segment) (joined []Segment) {
	type groupKey struct {
		state.Series
		shards state.ShardSet
	}
	slices.SortStableFunc(segments, func(a, b Segment) int { return cmp.Compare(a.From, b.From) })
	lastIndexes := map[groupKey]int{}
	for _, segment := range segments {
		key, timeline := groupKey{segment.Series, segment.Shards}, h.findExtendedTimeline(segment.Series)
		if i, found := lastIndexes[key]; found && timeline != nil && joined[i].canJoin(&segment) && timeline.Next(joined[i].To) == segment.From {
			joined[i].To, joined[i].TickCount = segment.To, joined[i].TickCount+segment.TickCount
		} else {
			lastIndexes[key], joined = len(joined), append(joined, segment)
		}
	}
	return joined
}

// NewFailure converts a segment to its read model.
func (h *History) NewFailure(s Segment) status.Failure {
	failure := status.Failure{
		Job: h.Name, Cause: s.Cause(), Shards: s.Shards.List(), From: toTime(s.From), To: toTime(s.To),
		Outcome: s.Outcome, Reason: s.Reason, ReasonsVary: s.ReasonsVary, Count: cmp.Or(s.MergedCount, s.TickCount*int64(s.Shards.Len())),
		Unresolved: s.IsUnresolved(), Merged: s.MergedCount != 0 || s.layer == layerMerged, Resolution: s.Resolution, Note: s.Note, Node: s.Node,
		RerunQueued: s.RerunEpoch != 0 && s.RerunEpoch == h.Plan.ShardEpoch,
	}
	if s.Cause() == job.CauseSchedule {
		failure.Trigger = s.Trigger
	} else if s.IsDependent {
		failure.UpstreamTrigger = s.Trigger
	}
	if s.From == s.To && s.MergedCount == 0 {
		failure.Tick = s.FormatTickName(s.From)
	}
	return failure
}

// VerifyTicks resolves the runs of shards, or with none of all, at the ticks of timelines from from to to.
func (h *History) VerifyTicks(timelines []*state.Timeline, from, to job.Millis, shards state.ShardSet) status.Verification {
	result := status.Verification{Job: h.Name, From: toTime(from), To: toTime(to), Incomplete: []status.Failure{}}
	var incomplete []Segment
	for _, timeline := range timelines {
		// Before a trigger was added to an existing job, the job's other triggers had all its ticks.
		start := from
		if len(timelines) > 1 && slices.ContainsFunc(timelines, func(t *state.Timeline) bool { return t.StartTime() < timeline.StartTime() }) &&
			h.spec.CreatedAt != 0 && h.ledger.CompleteAfter < timeline.StartTime() {
			start = max(from, timeline.StartTime()+1)
		}
		outcomes := h.resolveOutcomesWithLimit(timeline, start, to, shards, job.MaxPageSize+1)
		result.Ticks, result.Runs, result.Succeeded = result.Ticks+outcomes.TickCount, result.Runs+outcomes.RunCount, result.Succeeded+outcomes.SucceededCount
		incomplete = append(incomplete, outcomes.Incomplete...)
	}
	slices.SortFunc(incomplete, compareSegments)
	result.Complete, result.Truncated = len(incomplete) == 0, len(incomplete) > job.MaxPageSize
	for _, segment := range incomplete[:min(len(incomplete), job.MaxPageSize)] {
		result.Incomplete = append(result.Incomplete, h.NewFailure(segment))
	}
	return result
}
