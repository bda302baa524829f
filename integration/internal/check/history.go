package check

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shardcron/shardcron/job"
)

// History holds the observations and etcd writes of one namespace.
type History struct {
	// Observations may be in any order; those with equal timestamps keep their relative order.
	Observations []Observation `json:"observations"`
	Records      Records       `json:"records"`
	// Audits are in revision order. They require complete Records, and an event for every outcome.
	Audits []Audit `json:"audits,omitempty"`
	// Due is a time after the last fault. Records must show every tick and request up to it as finalized.
	Due time.Time `json:"due"`
	// LeaseTTL bounds how long a node may keep using a revoked lease.
	LeaseTTL time.Duration `json:"lease_ttl_ns"`
	// LeaseGracePeriod is how long a resumed process may take to detect that its lease has expired.
	LeaseGracePeriod time.Duration `json:"lease_grace_period_ns,omitempty"`
	// MaxClockSkew bounds the difference between the clock of a leader and that of the timestamps.
	MaxClockSkew time.Duration `json:"max_clock_skew_ns,omitempty"`
	// LeakedGoroutineCount is the number of goroutines left after all schedulers have stopped.
	LeakedGoroutineCount int `json:"leaked_goroutine_count,omitempty"`
}

// Kind is the type of an [Observation].
type Kind string

// Kinds that an [Observer] records.
const (
	Started          Kind = "started"      // a handler or hook was called
	Cancelled        Kind = "cancelled"    // its context was cancelled while it ran
	Ended            Kind = "ended"        // it returned
	CheckpointSaved  Kind = "saved"        // At is the time of the acknowledgement
	CheckpointLoaded Kind = "loaded"       // At is the time of the request
	ResultSet        Kind = "result set"   // Text is the value
	ResultsRead      Kind = "results read" // of the job in Text, from At to Until; Outcome is Unknown if they were deleted
	EventEmitted     Kind = "event"        // a listener received Event
)

// Kinds that a test records. A fault with an empty Process affects all processes.
const (
	// Crashed ends the process's calls. Record it as soon as the process has exited.
	Crashed Kind = "crashed"
	// Frozen allows the process to overlap with a successor from At to Until.
	Frozen Kind = "frozen"
	// LeaseRevoked is a revocation before the TTL. It exempts the process's starts until At + LeaseTTL.
	LeaseRevoked Kind = "lease revoked"
	// ClockSkewed is a clock offset beyond MaxClockSkew. From At on it allows unmarked repeats of
	// ticks scheduled up to Until, which must include the size of the offset.
	ClockSkewed Kind = "clock skewed"
	// Disrupted is any other fault, including a drain timeout. It allows only marked repeats of finished runs.
	Disrupted Kind = "disrupted"
	// Annotation appears in the timeline and exempts nothing.
	Annotation Kind = "annotation"
)

// Observation is one step of a call, an event or a fault. Its JSON is also written by integration/upgrade's node program.
type Observation struct {
	Kind Kind `json:"kind"`
	// Process identifies one Scheduler instance; a restart needs a new name.
	Process string    `json:"process,omitempty"`
	At      time.Time `json:"at"`
	// Until is the end of a fault, or zero if it never ended.
	Until time.Time `json:"until,omitzero"`

	// CallID identifies a call within Process.
	CallID int64 `json:"call_id,omitempty"`
	// Run is set for Started and for checkpoints, and Results for the start of an after hook.
	Run     *job.Run     `json:"run,omitempty"`
	Results []job.Result `json:"results,omitempty"`
	// Outcome is set for Ended: Succeeded, Yielded, Skipped or Failed.
	Outcome job.Outcome `json:"outcome,omitempty"`
	// TimedOut means that any Outcome but Succeeded may count as a failure.
	TimedOut bool       `json:"timed_out,omitempty"`
	Event    *job.Event `json:"event,omitempty"`
	// Text is an error, a checkpoint, the cause of a cancellation, or a description of a fault.
	Text string `json:"text,omitempty"`
}

// Rule names an invariant.
type Rule string

// The rules that [History.Check] applies.
const (
	SingleOwner        Rule = "single owner"
	MonotonicFences    Rule = "monotonic fences"
	FencedWrites       Rule = "stale owner's writes rejected"
	SingleLeader       Rule = "only the leader writes plans"
	NoLoss             Rule = "every tick run or counted"
	Policy             Rule = "outcomes allowed by the job's policies"
	MarkedRepeats      Rule = "every repeat marked"
	NoSpuriousRepeats  Rule = "no repeat without a fault"
	AtMostOnce         Rule = "no repeat under AtMostOnce"
	ConsistentSharding Rule = "one shard epoch per tick"
	HookOrder          Rule = "hooks once and in order"
	Dependencies       Rule = "dependents requested once"
	JoinOrder          Rule = "dependents queued after all upstream runs"
	JoinTraces         Rule = "every upstream tick leaves a trace"
	ResultReads        Rule = "results read as stored"
	PoolLimit          Rule = "pools within their limit"
	Broadcast          Rule = "broadcast once on each node"
	Checkpoints        Rule = "checkpoints read as saved"
	FailureRecords     Rule = "ListFailures equals the stored outcomes"
	Verification       Rule = "VerifyTicks reports no false success"
	SingleRerun        Rule = "one rerun for each request"
	Expiry             Rule = "only a finished job with nothing unresolved expires"
	Recovery           Rule = "recovery without an operator"
	NoLeaks            Rule = "no leaked keys or goroutines"
)

// Violation is one failure of a rule.
type Violation struct {
	Rule Rule   `json:"rule"`
	Job  string `json:"job,omitempty"`
	Text string `json:"text"`
}

func (v Violation) String() string { return fmt.Sprintf("[%s] %s: %s", v.Rule, v.Job, v.Text) }

const maxViolationsPerRule = 3

// checker applies the rules to one history.
type checker struct {
	*History
	faults     []Observation
	jobs       map[string]*jobHistory
	violations []Violation
}

// Check returns the violations, at most three for each rule and job.
func (h *History) Check() []Violation {
	c := &checker{History: h.excludeQueues(), jobs: map[string]*jobHistory{}}
	c.replayObservations()
	liveKeys := c.replayWrites()
	for _, name := range slices.Sorted(maps.Keys(c.jobs)) {
		j := c.jobs[name]
		c.checkOverlaps(j)
		c.checkFences(j)
		c.checkRepeats(j)
		c.checkHookOrder(j)
		c.checkFailureRecords(j)
		if j.lastPlan != nil {
			c.checkCheckpointReads(j)
			c.checkDependencies(j)
			c.checkRecovery(j)
		}
		if j.wasBroadcast() {
			c.checkBroadcastRepeats(j)
			c.checkBroadcastCoverage(j, liveKeys)
		} else if c.checkSharding(j); j.lastPlan != nil {
			c.checkTickAccounting(j)
			c.checkPolicies(j)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.jobs)) { // these rules need the models of the upstream jobs
		if j := c.jobs[name]; j.model != nil {
			c.checkJoinedRequests(j)
			c.checkTraces(j)
			c.checkFinishedJob(j)
			c.checkHandover(j)
			c.checkResultReads(j)
		}
	}
	c.checkPools()
	c.checkLeaks(liveKeys)
	return c.violations
}

func (c *checker) addViolation(rule Rule, jobName, format string, args ...any) {
	if countMatches(c.violations, func(v Violation) bool { return v.Rule == rule && v.Job == jobName }) < maxViolationsPerRule {
		c.violations = append(c.violations, Violation{rule, jobName, fmt.Sprintf(format, args...)})
	}
}

func countMatches[T any](items []T, matches func(T) bool) (count int) {
	for _, item := range items {
		if matches(item) {
			count++
		}
	}
	return count
}

func (h *History) sortObservations() []Observation {
	return slices.SortedStableFunc(slices.Values(h.Observations), func(a, b Observation) int { return a.At.Compare(b.At) })
}

// IsTransient reports whether the violation may end without a further fault or command.
func (v Violation) IsTransient() bool {
	return v.Rule == Recovery || v.Rule == NoLeaks || v.Rule == JoinTraces
}
