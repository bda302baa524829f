package check

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// jobHistory holds the observations and stored records of one job.
type jobHistory struct {
	name string
	// calls and each value of callsByTick are sorted by start time.
	calls         []*call
	callsByTick   map[string][]*call
	checkpointOps []Observation
	resultReads   []Observation
	// model is nil unless the history has audits of the job.
	model *failureModel
	// knownRanges come from events and stored states; storedRanges and storedStarts from stored states only.
	knownRanges, storedRanges outcomeRanges
	storedStarts              map[tickStart]bool
	grantLogs                 map[grant]*grantLog

	// plans are those since the job was last created. lastPlan is nil if the job is deleted.
	plans       []*state.Plan
	planWrites  []Write
	lastPlan    *state.Plan
	finalStates []*state.ShardState
	// requests and replies are keyed by the request's create revision.
	requests        map[int64]state.Request
	replies         map[int64]state.Reply
	pendingRequests []state.Request
	wasDeleted      bool
}

type shardTrigger struct {
	shard   int
	trigger string
}

type tickStart struct {
	shardTrigger
	position, fence int64
}

type outcomeRanges map[shardTrigger]map[state.OutcomeRange]bool

func (r outcomeRanges) add(key shardTrigger, outcomeRange state.OutcomeRange) {
	if r[key] == nil {
		r[key] = map[state.OutcomeRange]bool{}
	}
	r[key][outcomeRange] = true
}

// call is one invocation of a handler or hook.
type call struct {
	job.Run
	process string
	results []job.Result
	// result is the value that the call set.
	result string
	// end is the time of its return or of its process's crash. activeUntil is the earlier of end and its cancellation.
	start, activeUntil, end time.Time
	// outcome is empty if it never returned.
	outcome  job.Outcome
	timedOut bool
	// generation distinguishes deleted jobs of one name. It is zero for the current job.
	generation int64
}

func (c *call) hasFailed() bool {
	return c.outcome == job.Failed || c.timedOut && c.outcome != job.Succeeded
}

func (c *call) String() string {
	return fmt.Sprintf("%s on %s (%s to %s, %s)", formatRun(&c.Run), c.process, formatTime(c.start), formatTime(c.end), c.outcome)
}

func parseTickName(run *job.Run) string {
	return run.Key[strings.Index(run.Key, "/")+1 : strings.LastIndex(run.Key, "/")]
}

func (c *checker) ensureJob(name string) *jobHistory {
	if c.jobs[name] == nil {
		c.jobs[name] = &jobHistory{
			name: name, callsByTick: map[string][]*call{}, grantLogs: map[grant]*grantLog{},
			knownRanges: outcomeRanges{}, storedRanges: outcomeRanges{}, storedStarts: map[tickStart]bool{},
			requests: map[int64]state.Request{}, replies: map[int64]state.Reply{},
		}
	}
	return c.jobs[name]
}

// listOutcomes returns the outcomes other than Succeeded that were recorded for a shard's tick.
func (j *jobHistory) listOutcomes(shard int, t tick) (outcomes []job.Outcome) {
	for outcomeRange := range j.knownRanges[shardTrigger{shard, t.trigger}] {
		if t.isInRange(outcomeRange) {
			outcomes = append(outcomes, outcomeRange.Outcome)
		}
	}
	return outcomes
}

// hasSucceededBy reports whether a call of the shard's tick had returned nil by deadline.
func (j *jobHistory) hasSucceededBy(tickName string, shard int, deadline time.Time) bool {
	return slices.ContainsFunc(j.callsByTick[tickName], func(c *call) bool {
		return c.Shard == shard && c.outcome == job.Succeeded && !c.end.After(deadline)
	})
}

func allDefinitionsMatch(plans []*state.Plan, matches func(*state.Definition) bool) bool {
	return !slices.ContainsFunc(plans, func(p *state.Plan) bool { return !matches(p.Definition) || !matches(p.SourceDefinition()) })
}

// hasAlwaysMatched reports whether the job was never deleted and its definition matches in every plan.
func (j *jobHistory) hasAlwaysMatched(matches func(*state.Definition) bool) bool {
	return len(j.plans) > 0 && !j.wasDeleted && allDefinitionsMatch(j.plans, matches)
}

// hasMatchedSince reports whether the definition matches in every plan from the one that granted fence.
func (j *jobHistory) hasMatchedSince(fence int64, matches func(*state.Definition) bool) bool {
	index := j.findGrantingPlan(fence)
	if index < 0 || index == 0 && j.plans[0].Fence > fence {
		return false
	}
	// Earlier plans count too: a hook that a deploy is removing finalizes ticks without a call, and shards may reach those later.
	for index > 0 && matches(j.plans[index-1].Definition) {
		index--
	}
	return allDefinitionsMatch(j.plans[index:], matches)
}

// findGrantingPlan returns the index of the plan that granted fence, or -1.
func (j *jobHistory) findGrantingPlan(fence int64) int {
	return slices.IndexFunc(j.plans, func(p *state.Plan) bool { return p.Fence >= fence })
}

// markDeleted moves the job's calls to a generation of their own. A later job of the same name may
// run the same ticks again, but must use higher fences and not overlap with them.
func (j *jobHistory) markDeleted() {
	clear(j.callsByTick)
	for _, c := range j.calls {
		if j.lastPlan != nil && c.generation == 0 && c.Fence <= j.lastPlan.Fence {
			c.generation = j.lastPlan.Fence
		}
		j.indexCall(c)
	}
	j.plans, j.planWrites, j.lastPlan, j.wasDeleted = nil, nil, nil, true
	clear(j.requests)
	clear(j.replies)
	clear(j.storedRanges)
}

func (j *jobHistory) indexCall(c *call) {
	key := parseTickName(&c.Run)
	if c.generation != 0 {
		key = fmt.Sprint(key, "#", c.generation)
	}
	j.callsByTick[key] = append(j.callsByTick[key], c)
}
