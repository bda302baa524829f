package check

import (
	"slices"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

const dependentTickPrefix = "after-"

// checkHookOrder checks that each tick runs its before hook, its shards and its after hook in that order.
func (c *checker) checkHookOrder(j *jobHistory) {
	for tickName, calls := range j.callsByTick {
		// A request for selected shards runs no hooks, and a tick that was requested twice runs them twice.
		if j.countDependencyRequests(tickName) > 1 ||
			j.countRequests(func(r state.Request) bool {
				return r.Tick == tickName && r.Cause != job.CauseRerun && len(r.Shards) > 0
			}) > 0 {
			continue
		}
		calls = slices.DeleteFunc(slices.Clone(calls), func(a *call) bool { return a.Cause == job.CauseRerun })
		for i, b := range calls {
			c.checkCallOrder(j, tickName, b, calls[:i])
		}
	}
}

func (c *checker) checkCallOrder(j *jobHistory, tickName string, b *call, earlierCalls []*call) {
	if b.Shard >= 0 && j.hasMatchedSince(b.Fence, func(d *state.Definition) bool { return d.HasBefore }) &&
		!j.hasSucceededBy(tickName, job.BeforeHook, b.start) {
		c.addViolation(HookOrder, j.name, "%v starts before its before hook has succeeded", b)
	}
	for _, result := range b.results {
		if result.Outcome == job.Pending || result.Outcome == job.Succeeded && !j.hasSucceededBy(tickName, result.Shard, b.start) {
			c.addViolation(HookOrder, j.name, "%v receives the incorrect result %s for shard %d", b, result.Outcome, result.Shard)
		}
	}
	stages := map[int]int{job.BeforeHook: -1, job.AfterHook: 1}
	for _, a := range earlierCalls {
		if stages[a.Shard] > stages[b.Shard] && !c.startedWithStaleLease(b) && !c.isOutsideFaultModel(a) && !c.isOutsideFaultModel(b) ||
			stages[a.Shard] < stages[b.Shard] && c.hasOverlap(a, b) {
			c.addViolation(HookOrder, j.name, "%v is out of order with %v", b, a)
		}
	}
}

func (j *jobHistory) countRequests(matches func(state.Request) bool) (count int) {
	for _, request := range j.requests {
		if matches(request) {
			count++
		}
	}
	return count
}

func (j *jobHistory) countDependencyRequests(tickName string) int {
	return j.countRequests(func(r state.Request) bool { return r.Cause == job.CauseDependency && r.Tick == tickName })
}

// checkDependencies checks that a dependent job runs only for ticks that its parent completed, once for each completion.
func (c *checker) checkDependencies(j *jobHistory) {
	parent := c.jobs[j.lastPlan.Definition.DependsOn]
	if parent == nil || !j.hasAlwaysMatched(func(d *state.Definition) bool { return d.DependsOn == parent.name }) {
		return
	}
	for tickName, calls := range j.callsByTick {
		if first := calls[0]; first.Cause == job.CauseDependency && !parent.hasCompletedBy(tickName, first.start) &&
			!parent.hasCompletedBy(strings.TrimPrefix(tickName, dependentTickPrefix), first.start) {
			c.addViolation(Dependencies, j.name, "%v starts before all shards of %s have succeeded", first, parent.name)
		}
	}
	for _, request := range j.requests {
		if request.Cause != job.CauseDependency || c.hasClockSkew() {
			continue
		}
		maxCount := 1 + parent.countRequests(func(r state.Request) bool {
			return r.Repeat && len(r.Shards) == 0 && formatDependentTick(r.Tick) == request.Tick
		})
		// Under format 1, a parent's own tick and the one that it inherits at the same time each enqueue the dependent.
		if len(parent.callsByTick[request.Tick]) > 0 && len(parent.callsByTick[strings.TrimPrefix(request.Tick, dependentTickPrefix)]) > 0 &&
			j.countRequests(func(r state.Request) bool {
				return r.Tick == request.Tick && r.Cause == job.CauseDependency && !r.IsJoined
			}) > 0 {
			maxCount++
		}
		if count := j.countDependencyRequests(request.Tick); count > maxCount {
			c.addViolation(Dependencies, j.name, "tick %s was requested %d times, expected at most %d", request.Tick, count, maxCount)
		}
		if request.IsJoined && !request.Repeat && j.countRequests(func(r state.Request) bool {
			return r.Cause == job.CauseDependency && r.Tick == request.Tick && !r.Repeat
		}) > 1 {
			c.addViolation(Dependencies, j.name, "tick %s was requested again without Repeat", request.Tick)
		}
	}
}

// hasCompletedBy reports whether all shards of a tick had succeeded by deadline.
func (j *jobHistory) hasCompletedBy(tickName string, deadline time.Time) bool {
	return slices.ContainsFunc(j.callsByTick[tickName], func(c *call) bool {
		for shard := range c.Shards {
			if !j.hasSucceededBy(tickName, shard, deadline) {
				return false
			}
		}
		return true
	})
}

// checkHookAndDependents checks that the after hook and the dependents followed a tick that successCount shards finalized as Succeeded.
func (c *checker) checkHookAndDependents(j *jobHistory, t tick, successCount int) {
	calls := j.callsByTick[t.String()]
	firstIndex := slices.IndexFunc(calls, func(a *call) bool { return a.Cause == job.CauseSchedule })
	if successCount == 0 || firstIndex < 0 || t.position > c.Due.UnixMilli() || c.Records.Partial ||
		slices.ContainsFunc(calls, c.isOutsideFaultModel) {
		return
	}
	hookOutcomes := j.listOutcomes(job.AfterHook, t)
	if j.hasMatchedSince(calls[firstIndex].Fence, func(d *state.Definition) bool { return d.HasAfter }) &&
		!slices.ContainsFunc(calls, func(a *call) bool { return a.Shard == job.AfterHook }) &&
		!slices.ContainsFunc(hookOutcomes, func(o job.Outcome) bool { return o != job.Skipped }) {
		c.addViolation(HookOrder, j.name, "the after hook was not called for tick %s", t)
	}
	if successCount < calls[firstIndex].Shards || slices.Contains(hookOutcomes, job.Interrupted) {
		return
	}
	for _, name := range j.lastPlan.Dependents {
		if !slices.ContainsFunc(j.plans, func(p *state.Plan) bool { return !slices.Contains(p.Dependents, name) }) &&
			c.ensureJob(name).countDependencyRequests(dependentTickPrefix+t.String()) == 0 {
			c.addViolation(Dependencies, name, "no request for tick %s, at which all shards of %s succeeded", t, j.name)
		}
	}
}
