package check

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

func formatDependentTick(tickName string) string {
	return dependentTickPrefix + strings.TrimPrefix(tickName, dependentTickPrefix)
}

// findPlanBefore returns the job's last plan that was stored before revision, or nil.
func (j *jobHistory) findPlanBefore(revision int64) (found *state.Plan) {
	for i, plan := range j.plans {
		if j.planWrites[i].Revision < revision {
			found = plan
		}
	}
	return found
}

// findRoot returns the job whose triggers give j its ticks, or nil if that has changed.
func (c *checker) findRoot(j *jobHistory) *jobHistory {
	if j.lastPlan == nil {
		return nil
	}
	parent := j.lastPlan.Definition.DependsOn
	if !j.hasAlwaysMatched(func(d *state.Definition) bool {
		return d.DependsOn == parent && (parent == "" || len(d.AllTriggers()) == 0)
	}) {
		return nil
	}
	if parent == "" {
		return j
	}
	return c.findRoot(c.ensureJob(parent))
}

// listInputTicks returns the names of the ticks of upstream that a tick of a dependent may follow. If isExact is false, a change of
// upstream's triggers makes its latest tick ambiguous, and the list has each earlier tick.
func (c *checker) listInputTicks(upstream *jobHistory, isParent bool, tickName string, scheduled job.Millis) (names []string, isExact bool) {
	shared := []string{formatDependentTick(tickName), strings.TrimPrefix(tickName, dependentTickPrefix)}
	isManual := getSeriesName(tickName) == ""
	if isParent && strings.HasPrefix(tickName, dependentTickPrefix) || isManual && len(upstream.callsByTick[shared[0]])+len(upstream.callsByTick[shared[1]]) > 0 {
		return shared, true
	}
	root := c.findRoot(upstream)
	if root == upstream && c.hasExactTicks(root) && maps.Equal(root.plans[0].TriggerStartTimes, root.lastPlan.TriggerStartTimes) {
		var latest job.Millis
		for _, t := range c.listTicks(root, scheduled) {
			if t.position > latest {
				names, latest = nil, t.position
			}
			if t.position == latest {
				names = append(names, t.String())
			}
		}
		if len(names) > 0 {
			return names, true
		}
	}
	for name, calls := range upstream.callsByTick {
		if calls[0].Scheduled.UnixMilli() <= scheduled {
			names = append(names, name)
		}
	}
	return names, false
}

// hasStoredSuccess reports whether a success of every shard of a tick was stored before revision.
func (m *failureModel) hasStoredSuccess(tickName string, revision int64) bool {
	findSuccesses := func(shard int) []storedSuccess {
		return slices.DeleteFunc(slices.Clone(m.successes[runKey{tickName, shard}]), func(s storedSuccess) bool { return s.write.Revision >= revision })
	}
	return slices.ContainsFunc(findSuccesses(0), func(first storedSuccess) bool {
		shardCount := first.run.Shards
		if first.run.Cause == job.CauseRerun { // with PresentShards it repairs a tick of an earlier shard count
			shardCount = m.minShardCount
		}
		for shard := range shardCount {
			if len(findSuccesses(shard)) == 0 {
				return false
			}
		}
		return true
	})
}

// checkJoinedRequests checks that the leader queues a tick only after a success of each of its upstream runs has been stored.
func (c *checker) checkJoinedRequests(j *jobHistory) {
	for revision, request := range j.requests {
		if !request.IsJoined {
			continue
		}
		for i, name := range j.findPlanBefore(revision).Definition.ListUpstreams() {
			upstream := c.ensureJob(name)
			ticks, _ := c.listInputTicks(upstream, i == 0, request.Tick, request.Scheduled)
			if upstream.model == nil || !slices.ContainsFunc(ticks, func(tick string) bool { return upstream.model.hasStoredSuccess(tick, revision) }) {
				c.addViolation(JoinOrder, j.name, "revision %d queues %s before all shards of %s have succeeded at any of %v", revision, request.Tick, name, ticks)
			}
		}
	}
}

// isTickComplete reports whether the latest stored attempt of each shard of a tick succeeded, all under the job's only shard count.
func (m *failureModel) isTickComplete(tickName string) bool {
	for shard := range m.minShardCount {
		if r := m.runs[runKey{tickName, shard}]; r == nil || r.outcome != job.Succeeded || r.isLegacy {
			return false
		}
	}
	return m.minShardCount == m.maxShardCount
}

// hasCompleteInputs reports whether every upstream run of a dependent's tick is known to have succeeded in the end.
func (c *checker) hasCompleteInputs(j *jobHistory, tickName string, scheduled job.Millis) bool {
	for i, name := range j.lastPlan.Definition.ListUpstreams() {
		upstream := c.ensureJob(name)
		ticks, isExact := c.listInputTicks(upstream, i == 0, tickName, scheduled)
		if !isExact || upstream.model == nil {
			return false
		}
		if completeCount := countMatches(ticks, upstream.model.isTickComplete); completeCount == 0 || i > 0 && completeCount < len(ticks) {
			return false
		}
	}
	return true
}

// findJoinStart returns the time after which each tick of trigger must leave a trace on j. A pause may hold ticks for ever.
func (c *checker) findJoinStart(j *jobHistory, trigger string) job.Millis {
	if j.lastPlan == nil || j.lastPlan.Format < state.Format2 || slices.ContainsFunc(j.lastPlan.Pauses, state.Pause.IsActive) {
		return state.Never
	}
	start := max(j.lastPlan.JoinedAfter, j.lastPlan.AnnouncedThrough[trigger])
	for i, name := range j.lastPlan.Definition.ListUpstreams() {
		if upstreamStart := c.findJoinStart(c.ensureJob(name), trigger); i == 0 || upstreamStart == state.Never {
			start = max(start, upstreamStart)
		}
	}
	return start
}

// checkTraces checks that each upstream tick was queued or recorded on a dependent, and that none waits for upstream runs that
// have all succeeded.
func (c *checker) checkTraces(j *jobHistory) {
	root := c.findRoot(j)
	if root == nil || root == j || c.hasClockSkew() {
		return
	}
	for _, t := range c.listTicks(root, c.Due.UnixMilli()) {
		name := formatDependentTick(t.String())
		if t.position <= c.findJoinStart(j, t.trigger) || j.countRequests(func(r state.Request) bool { return r.Tick == name }) > 0 {
			continue
		}
		traces := slices.DeleteFunc(slices.Clone(j.model.traces), func(r state.RunRange) bool {
			return r.Trigger != t.trigger || t.position < r.From || t.position > r.To || (t.position-r.From)%max(1, r.Step) != 0
		})
		if len(traces) == 0 {
			c.addViolation(JoinTraces, j.name, "tick %s of %s was neither queued nor recorded", t, root.name)
			continue
		}
		isResolved := false
		for key, r := range j.model.runs {
			isResolved = isResolved || key.tickName == name && r.isResolved
		}
		if last := traces[len(traces)-1]; (last.Outcome == job.Blocked || last.IsUpstreamSkip) && !isResolved && c.hasCompleteInputs(j, name, t.position) {
			c.addViolation(JoinTraces, j.name, "tick %s is still %s, although its upstream runs have succeeded", name, last.Outcome)
		}
	}
}

// checkHandover checks that a dependent gets each tick that its parent completed at once, whether the after hook of format 1 or
// the join was responsible for it.
func (c *checker) checkHandover(j *jobHistory) {
	if c.findRoot(j) == nil || c.hasClockSkew() || j.plans[0].Format >= state.Format2 || c.findJoinStart(j, "") == state.Never {
		return
	}
	parent := c.jobs[j.lastPlan.Definition.DependsOn]
	if parent == nil || slices.ContainsFunc(parent.plans, func(p *state.Plan) bool {
		return p.Format < state.Format2 && !slices.Contains(p.Dependents, j.name)
	}) {
		return
	}
	for tickName, calls := range parent.callsByTick {
		name, scheduled := formatDependentTick(tickName), calls[0].Scheduled.UnixMilli()
		hook := parent.model.runs[runKey{tickName, job.AfterHook}]
		if scheduled > c.Due.UnixMilli() || !parent.model.hasStoredSuccess(tickName, math.MaxInt64) || hook != nil && hook.outcome != job.Succeeded ||
			slices.ContainsFunc(calls, c.isOutsideFaultModel) ||
			parent.countRequests(func(r state.Request) bool { return r.Tick == tickName && (r.Repeat || len(r.Shards) > 0) }) > 0 {
			continue
		}
		if j.countDependencyRequests(name) == 0 && !slices.ContainsFunc(j.model.traces, func(r state.RunRange) bool {
			return r.From <= scheduled && scheduled <= r.To && r.FormatTickName(scheduled) == name && !r.IsWaitingForUpstream()
		}) {
			c.addViolation(JoinTraces, j.name, "no request for tick %s, at which all shards of %s succeeded", tickName, parent.name)
		}
	}
}

// applyTrace applies an entry in which a join records ticks that it did not queue.
func (m *failureModel) applyTrace(operation state.Operation, r *state.RunRange) {
	m.traces = append(m.traces, *r)
	for scheduled := r.From; r.Outcome == job.Blocked && scheduled <= r.To; scheduled += max(1, r.Step) {
		for _, shard := range r.Shards.List() {
			key := runKey{r.FormatTickName(scheduled), shard}
			if _, isSkipped := m.skips[key]; operation == state.RecordAttempt || m.runs[key] == nil && !isSkipped {
				m.runs[key] = &expectedRun{scheduled: scheduled, outcome: job.Blocked}
			}
		}
	}
}
