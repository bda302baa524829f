package inspect

import (
	"cmp"
	"maps"
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

// BuildPipeline describes the jobs that are connected to the named one, or with no name all that have an edge, at one tick.
// series is zero unless the tick is a manual run. snapshot must hold all jobs.
func BuildPipeline(snapshot *state.Snapshot, name string, series state.Series, scheduled job.Millis) status.Pipeline {
	graph, upstreams, neighbors := NewGraph(snapshot), map[string][]string{}, map[string][]string{}
	for dependent, records := range snapshot.Jobs {
		if definition := records.SourceDefinition(); definition != nil && !records.Settings.Deleted {
			upstreams[dependent] = definition.ListUpstreams()
		}
		for _, upstream := range upstreams[dependent] {
			neighbors[dependent], neighbors[upstream] = append(neighbors[dependent], upstream), append(neighbors[upstream], dependent)
		}
	}
	names := slices.Collect(maps.Keys(neighbors))
	if name != "" {
		names = []string{name}
		for i, isListed := 0, map[string]bool{name: true}; i < len(names); i++ {
			for _, neighbor := range neighbors[names[i]] {
				if !isListed[neighbor] {
					names, isListed[neighbor] = append(names, neighbor), true
				}
			}
		}
	}
	slices.Sort(names)
	names, _ = job.SortByDependency(names, func(name string) []string { return upstreams[name] })
	pipeline := status.Pipeline{Scheduled: toTime(scheduled), Jobs: make([]status.PipelineJob, len(names))}
	for i, name := range names {
		pipeline.Jobs[i] = status.PipelineJob{Name: name, Outcome: job.Unknown, Reason: "it does not exist or cannot be read"}
		if history := graph.GetHistory(name); history != nil {
			pipeline.Jobs[i] = history.describePipelineJob(series, scheduled)
		}
	}
	return pipeline
}

func (h *History) describePipelineJob(series state.Series, scheduled job.Millis) status.PipelineJob {
	result := status.PipelineJob{Name: h.Name, DependsOn: h.desired.DependsOn, WaitFor: h.desired.WaitFor, Shards: h.desired.Shards, Outcome: job.Pending}
	if h.Plan == nil {
		return result
	}
	tick := h.ResolveSharedTick(series, scheduled, scheduled)
	result.Outcome, result.Reason, result.AffectedShards, result.Unresolved = tick.Outcome, tick.Reason, tick.Shards.List(), tick.IsUnresolved
	if tick.Scheduled == 0 {
		return result
	}
	result.Tick, result.Scheduled = tick.Series.FormatTickName(tick.Scheduled), toTime(tick.Scheduled)
	if tick.Outcome == job.Pending && slices.ContainsFunc(h.states, func(s *state.ShardState) bool {
		flight := h.describeInFlightTick(&status.Shard{}, s.InFlight)
		return flight != nil && flight.Key == job.FormatKey(h.Name, result.Tick, 0)
	}) {
		result.Outcome = status.InFlight
	} else if (tick.IsWaitingForUpstream || tick.Outcome == job.Pending) && tick.Series.Cause() == job.CauseDependency {
		for _, blocker := range h.ListBlockers(tick.Series, tick.Scheduled) {
			result.Blockers = append(result.Blockers, newBlocker(&blocker))
		}
	}
	return result
}

func newBlocker(tick *TickState) status.Blocker {
	blocker := status.Blocker{Job: tick.Job, Scheduled: toTime(tick.Scheduled), Outcome: tick.Outcome, Shards: tick.Shards.List(), Reason: tick.Reason}
	if tick.Scheduled == 0 {
		return blocker
	}
	blocker.Tick = tick.Series.FormatTickName(tick.Scheduled)
	switch {
	case tick.Outcome == job.Pending:
	case tick.IsUnresolved && !tick.IsWaitingForUpstream:
		blocker.Repair = formatCommandLine("rerun", tick.Job, blocker.Tick, "--failed")
	default:
		blocker.Repair = formatCommandLine("rerun", tick.Job, blocker.Tick)
	}
	return blocker
}

// countBlocked counts the unresolved blocked runs, and the ticks of the shard that has most of them.
func countBlocked(ledger *state.Ledger) (runCount, tickCount int64) {
	var tickCounts map[int]int64
	for i := range ledger.Runs {
		r := &ledger.Runs[i]
		if r.Outcome != job.Blocked || !r.IsUnresolved() {
			continue
		}
		if runCount += r.RunCount(); tickCounts == nil {
			tickCounts = map[int]int64{}
		}
		shards := r.Shards.List()
		for _, shard := range shards {
			tickCounts[shard] += max(1, r.RunCount()/int64(len(shards))) // a merged range has only its run count
			tickCount = max(tickCount, tickCounts[shard])
		}
	}
	return runCount, tickCount
}

// explainBlockedTicks follows the oldest blocked tick up the graph, and a tick that has been waiting.
func (v *jobView) explainBlockedTicks(f *findings) {
	blocked := SelectRuns(v.ledger, &state.Selection{}, func(a state.RunAttributes) bool { return a.Outcome == job.Blocked && a.IsUnresolved() })
	history := v.newHistory()
	if len(blocked) > 0 {
		oldest := slices.MinFunc(blocked, func(a, b state.RunRange) int { return cmp.Compare(a.From, b.From) })
		tick := oldest.FormatTickName(oldest.From)
		for _, blocker := range history.ListBlockers(oldest.Series, oldest.From) {
			described := newBlocker(&blocker)
			advice := "Ask " + formatCommand("why", blocker.Job) + "."
			if described.Repair != "" {
				advice = "Fix the cause, then run `" + described.Repair + "`. The blocked tick then runs by itself."
			}
			text := blocker.Describe()
			if described.Tick != "" {
				text += " (" + job.FormatKey(blocker.Job, described.Tick, append(described.Shards, 0)[0]) + ")"
			}
			if blocker.Reason != "" && blocker.Outcome != job.Unknown {
				text += ": " + blocker.Reason
			}
			f.add(status.Fault, "blocked", advice, "Its tick %s is blocked, since %s", tick, text)
		}
	}
	for _, timeline := range history.Inherited {
		if tick := timeline.Next(v.Join.GetConfirmedCursor(timeline)); tick <= v.now {
			for _, blocker := range history.ListBlockers(timeline.Series(), tick) {
				f.add(status.Fine, "dependency", "", "Its tick %s waits, since %s.", timeline.Series().FormatTickName(tick), blocker.Describe())
			}
		}
	}
}
