package inspect

import (
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// Graph gives the histories of a snapshot's jobs, each with the ticks that it inherits through DependsOn.
type Graph struct {
	snapshot  *state.Snapshot
	histories map[string]*History
}

// NewGraph returns the graph of snapshot, which must hold every job upstream of those that are asked for.
func NewGraph(snapshot *state.Snapshot) *Graph { return &Graph{snapshot, map[string]*History{}} }

// GetHistory returns the history of a job, or nil if it is missing, damaged or being deleted.
func (g *Graph) GetHistory(name string) *History {
	history, isCached := g.histories[name]
	if records := g.snapshot.Jobs[name]; !isCached && records != nil && len(records.DecodeErrors) == 0 && !records.Settings.Deleted {
		if view := newJobRecordsView(g.snapshot, name); view.desired != nil {
			history = g.newHistory(view)
		}
	}
	return history
}

func (g *Graph) newHistory(view *jobView) *History {
	timelines, _ := view.spec.CompileHistory(view.ledger.Triggers) // each version was valid when it was in force
	h := &History{jobView: view, Timelines: timelines, graph: g}
	g.histories[view.Name] = nil // ends the recursion on a cycle
	if h.Plan != nil && h.Plan.JoinedAfter != 0 {
		h.parent = g.GetHistory(h.Plan.Definition.DependsOn)
	}
	if h.HasActiveJoin() {
		h.inheritTimelines()
	}
	g.histories[view.Name] = h
	return h
}

// HasActiveJoin reports whether the job's parent exists, and no after hook up the chain still enqueues dependents as in format 1.
func (h *History) HasActiveJoin() bool {
	for ancestor := h; ancestor != nil; ancestor = ancestor.parent {
		if ancestor.Plan == nil || ancestor.Plan.Format < state.Format2 || len(ancestor.Plan.Dependents) > 0 {
			return false
		}
	}
	return h.parent != nil
}

func (h *History) inheritTimelines() {
	parent, since := h.parent, h.Plan.JoinedAfter
	for _, timeline := range parent.Timelines {
		start := parent.Plan.AnnouncedThrough[timeline.Trigger.Name]
		if parent.Plan.CreatedAt < since { // a newer parent's ticks all count, even one that was due before it was created
			start = max(start, since)
		}
		h.Inherited = append(h.Inherited, timeline.Inherit(start))
	}
	for _, timeline := range parent.Inherited {
		if parent.Plan.CreatedAt < since {
			timeline = timeline.Inherit(since)
		}
		h.Inherited = state.MergeTimeline(h.Inherited, timeline.Inherit(0))
	}
}

// ListTimelines returns the job's own timelines, and then the inherited ones.
func (h *History) ListTimelines() []*state.Timeline { return slices.Concat(h.Timelines, h.Inherited) }

// FindTimeline returns the timeline of series, or nil.
func (h *History) FindTimeline(series state.Series) *state.Timeline {
	switch {
	case series.Tick != "":
		return nil
	case series.IsDependent:
		return state.FindTimeline(h.Inherited, series.Trigger)
	}
	return state.FindTimeline(h.Timelines, series.Trigger)
}

// Parent returns the history of the job in DependsOn, or nil if there is no join.
func (h *History) Parent() *History { return h.parent }

// HasEligibleNode reports whether a live node can run the job.
func (h *History) HasEligibleNode() bool { return h.hasEligibleNode }

// FindManualTickTime returns the scheduled time of a manual tick, if one of the job's records still has it.
func (h *History) FindManualTickTime(tick string) (scheduled job.Millis, found bool) {
	requests := slices.Concat(h.Requests, h.Announcements)
	for _, reply := range h.Replies {
		requests = append(requests, reply.Request)
	}
	for _, r := range h.ledger.Runs {
		requests = append(requests, state.Request{Tick: r.Tick, Scheduled: r.From})
	}
	for _, request := range requests {
		if job.FormatDependentTickName(request.Tick) == job.FormatDependentTickName(tick) {
			return request.Scheduled, true
		}
	}
	return 0, false
}

// EmitTicksPassed emits an event for each shard of ticks that the leader finalized without a run.
func (h *History) EmitTicksPassed(ticks *Segment, emit func(job.Event)) {
	for _, shard := range ticks.Shards.List() {
		emit(job.Event{Kind: job.TicksPassed, Through: toTime(ticks.To), Count: ticks.TickCount, Outcome: ticks.Outcome, Reason: ticks.Reason, Run: job.Run{
			Job: h.Name, Cause: job.CauseDependency, Scheduled: toTime(ticks.From), Key: job.FormatKey(h.Name, ticks.FormatTickName(ticks.From), shard),
			Shard: shard, Shards: h.Plan.Definition.Shards, Attempt: 1,
		}})
	}
}
