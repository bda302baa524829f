package pipeline

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/inspect"
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// Results that no unresolved or pending tick needs stay for resultRetention, and only for a job's latest retainedTickCount ticks.
const (
	resultRetention   = 7 * 24 * time.Hour
	retainedTickCount = 50
)

// ListOldResults returns the ticks of index that are past their retention, ordered by scheduled time. It never has the latest
// scheduled or the latest manual tick, which WaitFor may need however old they are.
func ListOldResults(index *state.ResultIndex, now job.Millis) []state.ResultTick {
	ticks := slices.SortedFunc(maps.Keys(index.WriteTimes), func(a, b state.ResultTick) int {
		return cmp.Or(cmp.Compare(index.WriteTimes[b], index.WriteTimes[a]), compareTicks(b, a))
	})
	latest := map[bool]job.Millis{}
	for _, tick := range ticks {
		latest[isManual(tick)] = max(latest[isManual(tick)], tick.Scheduled)
	}
	var old []state.ResultTick
	for i, tick := range ticks {
		if (i >= retainedTickCount || now-index.WriteTimes[tick] > resultRetention.Milliseconds()) && tick.Scheduled < latest[isManual(tick)] {
			old = append(old, tick)
		}
	}
	slices.SortFunc(old, compareTicks)
	return old
}

func isManual(tick state.ResultTick) bool { return !strings.HasSuffix(tick.Name, "Z") }

func compareTicks(a, b state.ResultTick) int {
	return cmp.Or(cmp.Compare(a.Scheduled, b.Scheduled), cmp.Compare(a.Name, b.Name))
}

// IsResultNeeded reports whether a run of the job, or of one downstream, may still read its results of tick.
func IsResultNeeded(graph *inspect.Graph, history *inspect.History, tick state.ResultTick) bool {
	if hasOpenTick(history, tick.Scheduled, tick.Scheduled) || history.Plan.HasHookSlots() && !isManual(tick) && tick.Scheduled > history.FindPassedThrough() {
		return true
	}
	lastRead := job.Millis(state.Never) // the last time for which tick is the job's latest
	for _, timeline := range history.ListTimelines() {
		lastRead = min(lastRead, timeline.Next(tick.Scheduled)-1)
	}
	for _, manual := range history.Plan.ManualTicks {
		if manual.Scheduled > tick.Scheduled {
			lastRead = min(lastRead, manual.Scheduled)
		}
	}
	for _, name := range history.Plan.Downstream {
		reader, through := graph.GetHistory(name), tick.Scheduled
		if reader == nil || reader.Plan == nil {
			continue
		}
		if reader.Plan.Definition.DependsOn != history.Name && (!isManual(tick) || len(history.ListTimelines()) == 0) {
			through = lastRead
		}
		if hasOpenTick(reader, tick.Scheduled, through) || hasUnjoinedTick(reader, tick.Scheduled, through) {
			return true
		}
	}
	return false
}

// hasOpenTick reports whether the job has an unresolved or queued tick from from to to.
func hasOpenTick(history *inspect.History, from, to job.Millis) bool {
	isInRange := func(request state.Request) bool { return from <= request.Scheduled && request.Scheduled <= to }
	return slices.ContainsFunc(history.Requests, isInRange) || slices.ContainsFunc(history.Announcements, isInRange) ||
		slices.ContainsFunc(history.Ledger().Runs, func(r state.RunRange) bool {
			_, found := r.Clip(from, to)
			return found && (r.IsUnresolved() || r.RerunEpoch != 0)
		})
}

// hasUnjoinedTick reports whether the job's join has yet to reach a tick from from to to, and will then run it.
func hasUnjoinedTick(history *inspect.History, from, to job.Millis) bool {
	for ancestor := history; ancestor != nil; ancestor = ancestor.Parent() {
		isAbsent := ancestor.Join != nil && ancestor.Join.IsAbsent || ancestor.Parent() == nil && !ancestor.HasEligibleNode()
		if isAbsent && ancestor.Plan.Definition.Misfire != job.MisfireAll {
			return false // all but its latest tick will be dropped
		}
	}
	return slices.ContainsFunc(history.Inherited, func(timeline *state.Timeline) bool {
		return timeline.Next(max(from-1, history.Join.GetConfirmedCursor(timeline))) <= min(to, state.Never-1)
	})
}
