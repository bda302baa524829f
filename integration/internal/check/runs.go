package check

import (
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// checkOverlaps checks that no two calls of one shard, or of different shard epochs, run concurrently.
func (c *checker) checkOverlaps(j *jobHistory) {
	var running []*call
	for _, b := range j.calls {
		running = slices.DeleteFunc(running, func(a *call) bool { return !a.end.After(b.start) })
		for _, a := range running {
			switch {
			case a.Shard == b.Shard && (a.process == b.process || c.hasOverlap(a, b)):
				c.addViolation(SingleOwner, j.name, "%v overlaps %v", b, a)
			case !hasSameSharding(a, b) && !j.isBroadcastCall(b) && c.hasOverlap(a, b):
				c.addViolation(ConsistentSharding, j.name, "%v overlaps %v of another shard epoch", b, a)
			}
		}
		running = append(running, b)
	}
}

func hasSameSharding(a, b *call) bool {
	return a.Shards == b.Shards && a.Param == b.Param && (a.Shard != b.Shard || a.ShardParam == b.ShardParam)
}

// checkFences checks that each fence of a shard is used by one process, and never after a higher one.
func (c *checker) checkFences(j *jobHistory) {
	highestByShard, lastByGrant := map[int]*call{}, map[grant]*call{}
	for _, b := range j.calls {
		if a := lastByGrant[grant{b.Shard, b.Fence}]; a != nil && a.process != b.process {
			c.addViolation(MonotonicFences, j.name, "%v has the same fence as %v", b, a)
		}
		lastByGrant[grant{b.Shard, b.Fence}] = b
		switch a := highestByShard[b.Shard]; {
		case a == nil || b.Fence > a.Fence:
			highestByShard[b.Shard] = b
		case b.Fence < a.Fence && b.start.After(a.start) && !c.startedWithStaleLease(b):
			c.addViolation(MonotonicFences, j.name, "%v starts after %v", b, a)
		}
	}
}

// checkRepeats compares each call with the earlier ones that have the same Key.
func (c *checker) checkRepeats(j *jobHistory) {
	isAtMostOnce := j.hasAlwaysMatched(func(d *state.Definition) bool { return d.Delivery == job.AtMostOnce })
	callsByKey := map[string][]*call{}
	for _, b := range j.calls {
		for _, a := range callsByKey[b.Key] {
			c.checkRepeat(j, a, b, isAtMostOnce)
		}
		callsByKey[b.Key] = append(callsByKey[b.Key], b)
	}
}

func (c *checker) checkRepeat(j *jobHistory, a, b *call, isAtMostOnce bool) {
	switch {
	case b.Cause == job.CauseRerun && !b.Recovered:
		c.addViolation(MarkedRepeats, j.name, "rerun %v is not marked Recovered", b)
	case a.Cause == job.CauseRerun || b.Cause == job.CauseRerun || a.generation != b.generation:
	case a.process != b.process && j.isBroadcastCall(b): // the shard now stands for another node
	case b.Cause == job.CauseDependency && j.countDependencyRequests(parseTickName(&b.Run)) > 1: // left to checkDependencies
	case b.Attempt > a.Attempt && (a.hasFailed() || a.outcome == job.Yielded || !isAtMostOnce && a.outcome == ""): // a retry
	case a.outcome == job.Yielded && b.Recovered:
	case isAtMostOnce:
		c.addViolation(AtMostOnce, j.name, "%v repeats %v", b, a)
	case !b.Recovered:
		// A freeze can delay the original start until after the recovered one.
		if !(a.Recovered && c.startedWithStaleLease(b)) && !c.isOutsideFaultModel(a) && !c.isOutsideFaultModel(b) {
			c.addViolation(MarkedRepeats, j.name, "%v repeats %v", b, a)
		}
	case a.outcome == job.Succeeded && !c.canLoseOutcome(a) && !c.startedWithStaleLease(b):
		c.addViolation(NoSpuriousRepeats, j.name, "%v repeats %v", b, a)
	}
}

// checkSharding checks that all calls of a tick have the same shard count and parameters.
func (c *checker) checkSharding(j *jobHistory) {
	isExempt := func(a *call) bool { return a.Cause == job.CauseRerun || c.isOutsideFaultModel(a) }
	for tickName, calls := range j.callsByTick {
		if j.countDependencyRequests(tickName) > 1 {
			continue
		}
		for i, b := range calls {
			if b.Shard >= b.Shards {
				c.addViolation(ConsistentSharding, j.name, "%v has a shard index out of range", b)
			}
			for _, a := range calls[:i] {
				if !hasSameSharding(a, b) && !isExempt(a) && !isExempt(b) {
					c.addViolation(ConsistentSharding, j.name, "%v and %v differ in shard count or parameters", a, b)
				}
			}
		}
	}
}
