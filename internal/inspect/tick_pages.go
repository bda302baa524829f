package inspect

import (
	"cmp"
	"maps"
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

// TickWindow selects the ticks scheduled at the Limit latest times from From to To, or with IsForward the earliest.
type TickWindow struct {
	From, To  job.Millis
	Limit     int
	IsForward bool
}

// seriesTick identifies one tick of a job.
type seriesTick struct {
	state.Series
	scheduled job.Millis
}

// ListTicks returns the ticks in window, including those of former triggers and shard layouts, newest first. A tick's requests
// are further entries, which precede its own.
func ListTicks(snapshot *state.Snapshot, name string, window TickWindow) []status.Tick {
	v, ticks := newJobView(snapshot, name), []status.Tick{}
	if v.desired == nil {
		return ticks
	}
	h := v.newHistory()
	recorded := h.collectRecordedTicks(window)
	var times []job.Millis
	for tick := range recorded {
		times = append(times, tick.scheduled)
	}
	for _, request := range v.Requests {
		times = append(times, request.Scheduled)
	}
	for _, reply := range v.Replies {
		times = append(times, reply.Request.Scheduled)
	}
	isSelected := window.selectTimes(times)

	nodeCountByTick := map[string]int{} // of a broadcast job, whose vacant slots owed no run
	addRequest := func(request *state.Request, results []job.Result) {
		tick := describeRequestedTick(request, results)
		tick.Data, tick.Shards = request.Data, h.countShards(seriesTick{request.GetSeries(), request.Scheduled})
		if v.spec.Definition.Broadcast && len(request.Shards) == 0 {
			nodeCountByTick[tick.Tick] = max(nodeCountByTick[tick.Tick], len(results))
		}
		ticks = append(ticks, tick)
	}
	getQueueProgress := func(s *state.ShardState) state.TriggerProgress { return s.GetProgress(state.RequestQueue) }
	for _, request := range slices.Backward(v.Requests) {
		if isSelected[request.Scheduled] {
			addRequest(&request, v.collectResults(request.TargetsShard, request.Revision, getQueueProgress))
		}
	}
	for _, reply := range slices.Backward(v.Replies) {
		if isSelected[reply.Request.Scheduled] {
			addRequest(&reply.Request, reply.Shards)
		}
	}
	for tick := range recorded {
		if isSelected[tick.scheduled] {
			ticks = append(ticks, h.describeRecordedTick(tick))
		}
	}
	for i := range ticks {
		if tick := &ticks[i]; tick.Trigger == "" {
			tick.Shards = cmp.Or(nodeCountByTick[tick.Tick], tick.Shards)
		}
	}
	slices.SortStableFunc(ticks, func(a, b status.Tick) int {
		return cmp.Or(b.Scheduled.Compare(a.Scheduled), cmp.Compare(b.Tick, a.Tick))
	})
	return ticks
}

// selectTimes returns the members of times that are in the window.
func (w TickWindow) selectTimes(times []job.Millis) map[job.Millis]bool {
	slices.Sort(times)
	if !w.IsForward {
		slices.Reverse(times)
	}
	isSelected := map[job.Millis]bool{}
	for _, time := range times {
		if w.From <= time && time <= w.To && len(isSelected) < w.Limit {
			isSelected[time] = true
		}
	}
	return isSelected
}

// collectRecordedTicks returns the window's ticks of each timeline and of each range of the ledger, which adds backfilled ticks and
// requested ones whose replies have expired.
func (h *History) collectRecordedTicks(window TickWindow) map[seriesTick]bool {
	ticks := map[seriesTick]bool{}
	for _, timeline := range h.ListTimelines() {
		if timeline.Series().IsDependent && h.spec.Definition.Broadcast {
			continue // only a reply says which nodes ran such a tick
		}
		from, to := max(1, window.From), min(window.To, h.now-timeline.Spread)
		for range window.Limit {
			var position job.Millis
			if window.IsForward {
				position = timeline.Next(from - 1)
			} else {
				position = timeline.FindLast(to)
			}
			if position < from || position > to {
				break
			}
			ticks[seriesTick{timeline.Series(), position}] = true
			if window.IsForward {
				from = position + 1
			} else {
				to = position - 1
			}
		}
	}
	for _, r := range h.ledger.Runs {
		r, found := r.Clip(window.From, window.To)
		for i := int64(0); found && r.MergedCount == 0 && i < min(r.TickCount(), int64(window.Limit)); i++ {
			position := r.To - i*r.Step
			if window.IsForward {
				position = r.From + i*r.Step
			}
			ticks[seriesTick{r.Series, position}] = true
		}
	}
	for i := range h.Requests {
		if request := &h.Requests[i]; isFirstJoinedRun(request) { // the request's own entry says which shards are running
			delete(ticks, seriesTick{request.GetSeries(), request.Scheduled})
		}
	}
	return ticks
}

// countShards returns the number of shards that the job had at tick or, if that is not known, has now.
func (h *History) countShards(tick seriesTick) int {
	for _, layout := range h.ListLayouts() {
		if tick.scheduled <= layout.GetEnd(tick.Series) {
			return cmp.Or(layout.Shards, h.desired.Shards)
		}
	}
	return h.desired.Shards
}

// describeRecordedTick gives each shard its effective outcome. For a tick of no timeline it has only the runs that the ledger lists.
func (h *History) describeRecordedTick(tick seriesTick) status.Tick {
	result := status.Tick{Tick: tick.FormatTickName(tick.scheduled), Cause: tick.Cause(), Scheduled: toTime(tick.scheduled), Shards: h.countShards(tick)}
	results := map[int]job.Result{}
	addRuns := func(r *state.RunRange) {
		for _, shard := range r.Shards.List() {
			results[shard] = job.Result{Shard: shard, Outcome: r.Outcome, Reason: r.Reason}
			if r.ReasonsVary && r.To != tick.scheduled {
				results[shard] = job.Result{Shard: shard, Outcome: r.Outcome}
			}
		}
	}
	if result.Cause == job.CauseSchedule {
		result.Trigger = tick.Trigger
	}
	timeline, current := h.FindTimeline(tick.Series), state.FindTimeline(h.timelines, result.Trigger)
	switch {
	case current != nil && tick.scheduled > max(h.findEpochStart(current), current.StartTime()):
		result.Results = h.describeScheduledTick(current, tick.scheduled).Results
		result.Shards = len(result.Results)
		return result
	case timeline != nil:
		outcomes := h.ResolveOutcomes(timeline, tick.scheduled, tick.scheduled, "")
		if outcomes.SucceededCount > 0 && !(tick.IsDependent && h.spec.Definition.Broadcast) {
			addRuns(&state.RunRange{Outcome: job.Succeeded, Shards: state.NewFullShardSet(result.Shards).Subtract(outcomes.vacantShards)})
		}
		for _, segment := range outcomes.Incomplete {
			if segment.ReasonsVary {
				segment.Reason = ""
			}
			addRuns(&segment.RunRange)
		}
	default:
		for _, r := range h.ledger.Runs {
			if _, found := r.Clip(tick.scheduled, tick.scheduled); found && r.Series == tick.Series && r.MergedCount == 0 {
				result.Data = r.Data
				addRuns(&r)
			}
		}
	}
	result.Results = slices.SortedFunc(maps.Values(results), func(a, b job.Result) int { return cmp.Compare(a.Shard, b.Shard) })
	return result
}
