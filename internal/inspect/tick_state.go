package inspect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// TickState is what became of one tick of a job, on all its shards together.
type TickState struct {
	Job string
	// Series and Scheduled identify the tick. They are zero if the job has none.
	Series    state.Series
	Scheduled job.Millis
	// Outcome is Pending while any shard is. Otherwise it is the worst one, which Shards have, for Reason.
	Outcome      job.Outcome
	Shards       state.ShardSet
	Reason       string
	IsUnresolved bool
	// IsWaitingForUpstream means that the tick is blocked or was skipped with its upstream.
	IsWaitingForUpstream bool
	// Through is the time up to which the job's later ticks have the same state.
	Through job.Millis
}

// rankOutcome orders outcomes by which one stands for a whole tick.
func rankOutcome(outcome job.Outcome) int {
	return slices.Index([]job.Outcome{
		job.Succeeded, job.Coalesced, job.Skipped, job.Unknown, job.Interrupted, job.Abandoned, job.Failed, job.Blocked, job.Pending,
	}, outcome)
}

// addRuns applies the outcome of some shards. Hooks do not count.
func (t *TickState) addRuns(runs *state.RunRange) {
	shards, outcome := runs.Shards.Subtract(state.NewShardSet(job.AfterHook)), runs.Outcome
	if runs.IsBlocked {
		outcome = job.Failed
	}
	if shards == "" {
		return
	}
	t.IsUnresolved = t.IsUnresolved || runs.IsUnresolved()
	switch order := cmp.Compare(rankOutcome(outcome), rankOutcome(t.Outcome)); {
	case order > 0:
		t.Outcome, t.Shards, t.Reason, t.IsWaitingForUpstream = outcome, shards, runs.Reason, runs.IsWaitingForUpstream()
	case order == 0 && outcome != job.Succeeded:
		t.Shards = t.Shards.Union(shards)
	}
}

func (t *TickState) setOutcome(outcome job.Outcome, reason string) {
	t.Outcome, t.Shards, t.Reason, t.IsWaitingForUpstream = outcome, "", reason, false
}

// resolveScheduledTick returns the state of a tick of timeline, with a Through of at most horizon.
func (h *History) resolveScheduledTick(timeline *state.Timeline, tick, horizon job.Millis) TickState {
	result := TickState{Job: h.Name, Series: timeline.Series(), Scheduled: tick, Outcome: job.Succeeded, Through: horizon}
	extended := timeline.ExtendBackward()
	for _, segment := range h.ResolveOutcomes(timeline, tick, horizon, "").Incomplete {
		if segment.From > tick {
			result.Through = min(result.Through, segment.From-1)
		} else {
			result.addRuns(&segment.RunRange)
			result.Through = min(result.Through, extended.Next(segment.To)-1)
		}
	}
	// A queued rerun may change the outcome. A join's first run of a tick is in the evidence, shard by shard.
	for _, requests := range [][]state.Request{h.Requests, h.Announcements} {
		for i := range requests {
			request := &requests[i]
			if request.Scheduled < tick || request.Scheduled > result.Through || request.IsJoined && !request.Repeat || request.GetSeries() != result.Series {
				continue
			}
			if result.Through = request.Scheduled - 1; request.Scheduled == tick {
				result.Through = tick
				result.setOutcome(job.Pending, "")
			}
		}
	}
	return result
}

// resolveManualTick returns the state of a tick that a manual run of this job, or of one up its chain, produced.
func (h *History) resolveManualTick(tick string, scheduled job.Millis) TickState {
	tick = job.FormatDependentTickName(tick)
	result := TickState{Job: h.Name, Series: state.Series{Tick: tick}, Scheduled: scheduled, Outcome: job.Succeeded, Through: scheduled}
	if h.parent == nil || state.IsManualTickOf(h.Name, tick) {
		result.Series.Tick = strings.TrimPrefix(tick, job.DependentPrefix)
	}
	isSameTick := func(name string) bool { return name != "" && strings.HasSuffix(tick, name) }
	hasRecord, mayBeMerged := false, false
	for i := range h.ledger.Runs {
		if r := &h.ledger.Runs[i]; isSameTick(r.Tick) {
			hasRecord = true
			result.addRuns(r)
		} else if r.Tick != "" && r.MergedCount != 0 && r.From <= scheduled && scheduled <= r.To {
			mayBeMerged = true
		}
	}
	precedesJoin := result.Series.Tick == tick && scheduled < h.Plan.JoinedAfter-h.snapshot.MaxClockSkew.Milliseconds()
	if !hasRecord && (mayBeMerged || precedesJoin || scheduled <= h.ledger.CompleteAfter) {
		result.setOutcome(job.Unknown, reasonNotRecorded)
	}
	isPending := func(request state.Request) bool { return isSameTick(request.Tick) }
	for ancestor := h; ancestor != nil; ancestor = ancestor.parent {
		if slices.ContainsFunc(ancestor.Requests, isPending) || slices.ContainsFunc(ancestor.Announcements, isPending) {
			result.setOutcome(job.Pending, "")
		}
	}
	return result
}

// resolveLatestOf returns the state of the latest tick of timelines at or before a time. found is false if there is none.
func (h *History) resolveLatestOf(timelines []*state.Timeline, at, horizon job.Millis) (result TickState, found bool) {
	ticks := make([]job.Millis, len(timelines))
	// A tick from before its trigger began counts only if there is no other. A backfill may have run it.
	for _, isExtended := range []bool{false, true} {
		for i, timeline := range timelines {
			if isExtended {
				horizon, timeline = min(horizon, max(at, timeline.StartTime())), timeline.ExtendBackward()
			}
			ticks[i] = timeline.FindLast(at)
		}
		if found = len(ticks) > 0 && slices.Max(ticks) > 0; found {
			break
		}
	}
	through := horizon
	for i, timeline := range timelines {
		if len(timelines) > 1 || !found {
			through = min(through, timeline.Next(at)-1)
		}
		if found && ticks[i] == slices.Max(ticks) {
			candidate := h.resolveScheduledTick(timeline, ticks[i], horizon)
			if through = min(through, candidate.Through); result.Job == "" || rankOutcome(candidate.Outcome) > rankOutcome(result.Outcome) {
				result = candidate
			}
		}
	}
	result.Job, result.Through = h.Name, max(at, through)
	return result, found
}

// ResolveLatestTick returns the state of the job's latest tick at or before a time. Manual runs count only in a job that has no
// other ticks.
func (h *History) ResolveLatestTick(at, horizon job.Millis) TickState {
	timelines := h.ListTimelines()
	result, found := h.resolveLatestOf(timelines, at, horizon)
	if found {
		return result
	}
	root := h
	for root.parent != nil {
		root = root.parent
	}
	if latest := root.findLatestManualTick(at); len(timelines) == 0 && latest.Tick != "" {
		result = h.resolveManualTick(latest.Tick, latest.Scheduled)
	} else {
		result.setOutcome(job.Unknown, "it has no known tick at or before that time")
	}
	result.Through = at
	return result
}

func (h *History) findLatestManualTick(at job.Millis) (latest state.ManualTick) {
	ticks := slices.Clone(cmp.Or(h.Plan, &state.Plan{}).ManualTicks)
	for _, request := range h.Requests {
		if request.Cause == job.CauseManual && len(request.Shards) == 0 {
			ticks = append(ticks, state.ManualTick{Tick: request.Tick, Scheduled: request.Scheduled})
		}
	}
	for _, tick := range ticks {
		if tick.Scheduled <= at && tick.Scheduled >= latest.Scheduled {
			latest = tick
		}
	}
	return latest
}

// ResolveSharedTick returns the job's state at a manual tick if it runs or inherits that, and otherwise at its latest tick.
func (h *History) ResolveSharedTick(series state.Series, scheduled, horizon job.Millis) TickState {
	for ancestor := h; ancestor != nil && series.Tick != ""; ancestor = ancestor.parent {
		if state.IsManualTickOf(ancestor.Name, series.Tick) {
			return h.resolveManualTick(series.Tick, scheduled)
		}
	}
	return h.ResolveLatestTick(scheduled, horizon)
}

// ListInputs returns the state of each upstream tick that one tick of the job follows, in the order of [job.Job.ListUpstreams].
func (h *History) ListInputs(series state.Series, scheduled, horizon job.Millis) (inputs []TickState) {
	for i, name := range cmp.Or(h.Plan, &state.Plan{Definition: h.desired}).Definition.ListUpstreams() {
		upstream, input := h.graph.GetHistory(name), TickState{Job: name, Through: horizon}
		switch records := h.snapshot.Jobs[name]; {
		case records == nil || records.Settings.Deleted:
			input.setOutcome(job.Unknown, "it does not exist")
		case upstream == nil || upstream.Plan == nil || upstream.Plan.JoinedAfter != 0 && upstream.parent != nil && !upstream.HasActiveJoin():
			input.setOutcome(job.Pending, "")
		case i > 0 || series.Cause() != job.CauseDependency:
			input = upstream.ResolveSharedTick(series, scheduled, horizon)
		case series.Tick != "":
			input = upstream.resolveManualTick(series.Tick, scheduled)
		default:
			timelines := slices.DeleteFunc(upstream.ListTimelines(), func(t *state.Timeline) bool { return t.Trigger.Name != series.Trigger })
			if input, _ = upstream.resolveLatestOf(timelines, scheduled, horizon); input.Scheduled != scheduled {
				input = TickState{Job: name, Series: state.Series{Trigger: series.Trigger}, Scheduled: scheduled, Through: scheduled}
				input.setOutcome(job.Unknown, reasonNotRecorded)
			}
		}
		inputs = append(inputs, input)
	}
	return inputs
}

// ListBlockers follows a tick up the graph, and returns the upstream ticks that have not succeeded for a cause of their own.
func (h *History) ListBlockers(series state.Series, scheduled job.Millis) []TickState {
	blockers, _ := h.appendBlockers(nil, series, scheduled, map[string]bool{h.Name: true})
	return blockers
}

// appendBlockers also reports whether any input has not succeeded, even one that another path of a diamond has already visited.
func (h *History) appendBlockers(
	blockers []TickState, series state.Series, scheduled job.Millis, isVisited map[string]bool,
) (_ []TickState, hasIncompleteInput bool) {
	for _, input := range h.ListInputs(series, scheduled, scheduled) {
		hasIncompleteInput = hasIncompleteInput || input.Outcome != job.Succeeded
		if input.Outcome == job.Succeeded || isVisited[input.Job] {
			continue
		}
		isVisited[input.Job] = true
		hasUpstreamCause := false
		if (input.IsWaitingForUpstream || input.Outcome == job.Pending) && input.Series.Cause() == job.CauseDependency {
			blockers, hasUpstreamCause = h.graph.GetHistory(input.Job).appendBlockers(blockers, input.Series, input.Scheduled, isVisited)
		}
		if !hasUpstreamCause {
			blockers = append(blockers, input)
		}
	}
	return blockers, hasIncompleteInput
}

// Describe says what became of the tick, in words that do not depend on its time.
func (t *TickState) Describe() string {
	text := "job " + quoteName(t.Job)
	switch t.Outcome {
	case job.Succeeded:
		return text + " succeeded"
	case job.Pending:
		return text + " has not finished"
	case job.Blocked:
		return text + " is blocked"
	case job.Unknown:
		return text + " is not known to have succeeded: " + t.Reason
	case job.Failed:
		text += " failed"
	default:
		text += " was " + string(t.Outcome)
	}
	return text + " on " + formatShards(t.Shards.List())
}

func quoteName(name string) string { return `"` + name + `"` }
