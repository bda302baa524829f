package inspect

import (
	"cmp"
	"maps"
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

// ListRecentTicks returns at most limit of the latest ticks of a job in snapshot, newest first.
func ListRecentTicks(snapshot *state.Snapshot, name string, limit int) []status.Tick {
	v := newJobView(snapshot, name)
	if v.desired == nil {
		return []status.Tick{}
	}
	history := v.newHistory()
	// build is deferred until after the truncation to limit, since a tick may have a thousand results.
	type candidate struct {
		time  job.Millis
		build func() status.Tick
	}
	var candidates []candidate
	for _, timeline := range v.timelines {
		position, epochStart := timeline.FindLast(v.now-timeline.Spread), v.findEpochStart(timeline)
		for count := 0; position > epochStart && count < limit; position, count = timeline.FindLast(position-1), count+1 {
			tick := position // the loop's post statement changes position
			candidates = append(candidates, candidate{tick, func() status.Tick { return history.describeScheduledTick(timeline, tick) }})
		}
	}
	// A tick of the upstream job is listed with its effective outcome in place of its first reply, and also if it never ran.
	inherited, replyTicks := history.collectInheritedTicks(limit), map[seriesTick]*state.Request{}
	for _, tick := range slices.SortedFunc(maps.Keys(inherited), func(a, b seriesTick) int { return cmp.Compare(a.Trigger+a.Tick, b.Trigger+b.Tick) }) {
		candidates = append(candidates, candidate{tick.scheduled, func() status.Tick {
			described := history.describeRecordedTick(tick)
			if request := replyTicks[tick]; request != nil {
				described.Request, described.Requested = request.Revision, toTime(request.Created)
			}
			return described
		}})
	}
	getQueueProgress := func(s *state.ShardState) state.TriggerProgress { return s.GetProgress(state.RequestQueue) }
	for _, request := range slices.Backward(v.Requests) {
		candidates = append(candidates, candidate{request.Created, func() status.Tick {
			return describeRequestedTick(&request, v.collectResults(request.TargetsShard, request.Revision, getQueueProgress))
		}})
	}
	for _, reply := range slices.Backward(v.Replies) {
		if tick := (seriesTick{reply.Request.GetSeries(), reply.Request.Scheduled}); inherited[tick] && isFirstJoinedRun(&reply.Request) {
			replyTicks[tick] = &reply.Request
			continue
		}
		build := func() status.Tick { return describeRequestedTick(&reply.Request, reply.Shards) }
		candidates = append(candidates, candidate{reply.Request.Created, build})
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.time, a.time) })
	ticks := []status.Tick{}
	for _, c := range candidates[:min(limit, len(candidates))] {
		ticks = append(ticks, c.build())
	}
	return ticks
}

// collectInheritedTicks returns the latest ticks that the job has through DependsOn, except those with a queued first run.
func (h *History) collectInheritedTicks(limit int) map[seriesTick]bool {
	if h.parent == nil {
		return nil
	}
	ticks := h.collectRecordedTicks(TickWindow{To: state.Never, Limit: limit})
	maps.DeleteFunc(ticks, func(tick seriesTick, _ bool) bool {
		isWaitingForUpstream := func(r state.RunRange) bool {
			return r.Series == tick.Series && r.From <= tick.scheduled && tick.scheduled <= r.To && r.IsWaitingForUpstream()
		}
		return (!tick.IsDependent || h.spec.Definition.Broadcast) && !slices.ContainsFunc(h.ledger.Runs, isWaitingForUpstream)
	})
	return ticks
}

func isFirstJoinedRun(request *state.Request) bool { return request.IsJoined && !request.Repeat }

// findEpochStart returns the last tick of timeline that belongs to an earlier shard epoch, or zero.
func (v *jobView) findEpochStart(timeline *state.Timeline) job.Millis {
	if v.Plan == nil {
		return 0
	}
	position := v.Plan.ReshardedThrough // the maximum over all triggers, and this one may have lagged
	for _, shardState := range v.states {
		position = min(position, timeline.GetConfirmedProgress(shardState).CompactedThrough)
	}
	return position
}

// ListTickOutcomes returns each shard's effective outcome of a scheduled tick, or nil if snapshot lacks the job or the trigger.
func ListTickOutcomes(snapshot *state.Snapshot, name, trigger string, tick job.Millis) []job.Result {
	if snapshot.Jobs[name] == nil {
		return nil
	}
	v := newJobView(snapshot, name)
	if timeline := state.FindTimeline(v.timelines, trigger); timeline != nil {
		return v.newHistory().describeScheduledTick(timeline, tick).Results
	}
	return nil
}

// describeScheduledTick gives each shard its effective outcome, which is that of a rerun if there was one.
func (h *History) describeScheduledTick(timeline *state.Timeline, position job.Millis) status.Tick {
	results := h.collectResults(func(int) bool { return true }, position, timeline.GetConfirmedProgress)
	outcomes := h.ResolveOutcomes(state.FindTimeline(h.Timelines, timeline.Trigger.Name), position, position, "")
	if h.spec.Definition.Broadcast { // it had the nodes of that time, which may not be today's
		for _, slot := range h.vacantSlots {
			if !slices.ContainsFunc(results, func(r job.Result) bool { return r.Shard == slot.Shard }) {
				results = append(results, job.Result{Shard: slot.Shard})
			}
		}
		results = slices.DeleteFunc(results, func(r job.Result) bool { return outcomes.vacantShards.Contains(r.Shard) })
		slices.SortFunc(results, func(a, b job.Result) int { return cmp.Compare(a.Shard, b.Shard) })
	}
	incomplete := outcomes.Incomplete
	for i, result := range results {
		effective := job.Result{Shard: result.Shard, Outcome: job.Succeeded}
		if index := slices.IndexFunc(incomplete, func(s Segment) bool { return s.Shards.Contains(result.Shard) }); index >= 0 {
			segment := &incomplete[index]
			effective.Outcome, effective.Reason = segment.Outcome, segment.Reason
			// The shard's own state may still have the reason that the ledger has replaced with that of another run.
			if segment.Outcome == job.Pending || segment.Outcome == result.Outcome && segment.ReasonsVary {
				continue
			}
			if segment.ReasonsVary || segment.Outcome == job.Unknown {
				effective.Reason = ""
			}
		}
		results[i] = effective
	}
	return status.Tick{
		Tick: job.FormatTickName(timeline.Trigger.Name, position), Trigger: timeline.Trigger.Name,
		Cause: job.CauseSchedule, Scheduled: toTime(position).In(timeline.Zone), Results: results,
	}
}

func describeRequestedTick(request *state.Request, results []job.Result) status.Tick {
	return status.Tick{
		Tick: request.Tick, Trigger: request.Trigger, Cause: request.Cause, Scheduled: toTime(request.Scheduled),
		Request: request.Revision, Requested: toTime(request.Created), Results: results,
	}
}

func (v *jobView) collectResults(
	isTargeted func(shard int) bool, position int64, getProgress func(*state.ShardState) state.TriggerProgress,
) []job.Result {
	results := make([]job.Result, 0, len(v.shards))
	for i, shardState := range v.states {
		shard, progress := &v.shards[i], getProgress(shardState)
		if shard.Shard < 0 || !isTargeted(shard.Shard) {
			continue
		}
		outcome, reason := progress.GetOutcome(position)
		if tick := shardState.InFlight; tick.Trigger == progress.Trigger && tick.Position == position {
			if isRunning(shard) {
				outcome = status.InFlight
			} else if tick.FailureCount > 0 {
				outcome = job.Retrying
			}
		}
		results = append(results, job.Result{Shard: shard.Shard, Outcome: outcome, Reason: reason})
	}
	return results
}
