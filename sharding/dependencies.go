package sharding

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// dependencyGraph holds the DependsOn and WaitFor edges between jobs.
type dependencyGraph struct {
	// upstreams holds each job's [job.Job.ListUpstreams].
	upstreams map[string][]string
	// namedBy holds the reverse edges of upstreams, including those that are rejected.
	namedBy map[string]map[string]bool
	// stale holds the jobs whose edges have changed since recomputeDependents.
	stale map[string]bool

	// dependents holds the reverse edges of DependsOn, and downstream those of WaitFor too.
	dependents, downstream map[string][]string
	// rejections holds, by job, the reason why its edges are ignored.
	rejections map[string]string
}

func newDependencyGraph() dependencyGraph {
	return dependencyGraph{
		upstreams: map[string][]string{}, namedBy: map[string]map[string]bool{}, stale: map[string]bool{},
		dependents: map[string][]string{}, downstream: map[string][]string{}, rejections: map[string]string{},
	}
}

func (g *dependencyGraph) setUpstreams(name string, upstreams []string) {
	previous := g.upstreams[name]
	if slices.Equal(previous, upstreams) {
		return
	}
	if g.upstreams[name] = upstreams; upstreams == nil {
		delete(g.upstreams, name)
	}
	g.stale[name] = true
	for _, upstream := range previous {
		g.stale[upstream] = true
		if delete(g.namedBy[upstream], name); len(g.namedBy[upstream]) == 0 {
			delete(g.namedBy, upstream)
		}
	}
	for _, upstream := range upstreams {
		if g.namedBy[upstream] == nil {
			g.namedBy[upstream] = map[string]bool{}
		}
		g.namedBy[upstream][name] = true
	}
}

// markStale has the dependents of a job replanned, after it is created or deleted.
func (g *dependencyGraph) markStale(name string) {
	if len(g.downstream[name]) > 0 {
		g.stale[name] = true
	}
}

// takeStaleComponents returns the sorted jobs that a path of edges, in either direction, connects to a stale one.
func (g *dependencyGraph) takeStaleComponents() []string {
	names, isVisited := slices.Collect(maps.Keys(g.stale)), g.stale
	for index := 0; index < len(names); index++ {
		for _, neighbor := range slices.AppendSeq(slices.Clone(g.upstreams[names[index]]), maps.Keys(g.namedBy[names[index]])) {
			if !isVisited[neighbor] {
				names, isVisited[neighbor] = append(names, neighbor), true
			}
		}
	}
	g.stale = map[string]bool{}
	slices.Sort(names)
	return names
}

// recomputeDependents rebuilds the reverse edges of each connected component that has a stale job, and returns their jobs.
func (g *dependencyGraph) recomputeDependents() []string {
	if len(g.stale) == 0 {
		return nil
	}
	names, listUpstreams := g.takeStaleComponents(), func(name string) []string { return g.upstreams[name] }
	for _, name := range names {
		delete(g.rejections, name)
		delete(g.dependents, name)
		delete(g.downstream, name)
	}
	_, isOnCycle := job.SortByDependency(names, listUpstreams)
	for _, name := range names {
		upstreams := g.upstreams[name]
		if len(upstreams) == 0 {
			continue
		}
		for _, upstream := range upstreams {
			if err := job.CheckDependentCount(upstream, len(g.downstream[upstream])); err != nil {
				g.rejections[name] = "DependsOn is ignored, as " + err.Error()
			}
		}
		if len(isOnCycle) > 0 {
			if cycle, found := errors.AsType[*job.FieldError](job.CheckDependencyCycle(name, listUpstreams)); found {
				g.rejections[name] = "DependsOn is ignored, as it " + cycle.Rule
			}
		}
		if g.rejections[name] == "" {
			g.dependents[upstreams[0]] = append(g.dependents[upstreams[0]], name)
			for _, upstream := range upstreams {
				g.downstream[upstream] = append(g.downstream[upstream], name)
			}
		}
	}
	return names
}

// ListDependents returns the jobs whose DependsOn is the named job.
func (c *Cluster) ListDependents(name string) []string { return c.dependencies.dependents[name] }

// reconcileDependencies reports the job's broken edges, and returns its desired [state.EffectiveSpec.Dependents].
func (b *planBuilder) reconcileDependencies() (dependents []string) {
	graph := &b.cluster.dependencies
	if reason := graph.rejections[b.Job]; reason != "" {
		b.problems = append(b.problems, reason)
	}
	for _, upstream := range b.desired.ListUpstreams() {
		if !b.cluster.hasJob(upstream) {
			b.problems = append(b.problems, fmt.Sprintf("it depends on the job %q, which does not exist", upstream))
		}
	}
	if b.next.Format < state.Format2 {
		return graph.dependents[b.Job]
	}
	if downstream := graph.downstream[b.Job]; !slices.Equal(downstream, b.next.Downstream) {
		b.next.Downstream, b.changed = downstream, true
	}
	return nil
}

// reconcileJoin starts the job's join when a new DependsOn is in force, and ends it when there is none.
func (b *planBuilder) reconcileJoin() {
	parent, previous := b.next.Definition.DependsOn, b.records.plan
	switch {
	case b.next.Format < state.Format2:
	case parent == "" || b.cluster.dependencies.rejections[b.Job] != "":
		setField(b, &b.next.JoinedAfter, 0)
	case b.next.JoinedAfter != 0 && previous.Definition.DependsOn == parent:
	case previous != nil && previous.Format < state.Format2 && previous.Definition.DependsOn == parent && b.cluster.wasAnnouncedTo(parent, b.Job):
		setField(b, &b.next.JoinedAfter, 1) // the parent's AnnouncedThrough applies
	default:
		// Jobs that are stored in one call share ChangedAt, so a dependent gets its parent's first tick whichever is planned first.
		changedAt := b.computeChangeTime()
		if s := b.getSettings(); previous == nil && s.ChangedAt != 0 {
			changedAt = min(changedAt, max(s.ChangedAt, b.Now-b.MaxClockSkew))
		}
		setField(b, &b.next.JoinedAfter, changedAt)
	}
}

// wasAnnouncedTo reports whether the after hook of parent enqueued the named job under format 1.
func (c *Cluster) wasAnnouncedTo(parent, name string) bool {
	records := c.FindJob(parent)
	return records != nil && records.plan != nil && (slices.Contains(records.plan.Dependents, name) || records.plan.AnnouncedThrough != nil)
}
