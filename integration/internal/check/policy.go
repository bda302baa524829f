package check

import (
	"cmp"
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// checkPolicies checks that each stored outcome has a cause. Otherwise a scheduler could pass
// checkTickAccounting by counting every tick as Skipped.
func (c *checker) checkPolicies(j *jobHistory) {
	if !c.hasExactTicks(j) {
		return
	}
	for _, t := range c.listTicks(j, c.Due.UnixMilli()) {
		for key, ranges := range j.storedRanges {
			for r := range ranges {
				if key.trigger == t.trigger && t.isInRange(r) && !c.isOutcomeAllowed(j, key.shard, t, r.Outcome) {
					c.addViolation(Policy, j.name, "shard %s counts tick %s as %s (%s)", job.FormatShard(key.shard), t, r.Outcome, r.Reason)
				}
			}
		}
	}
}

func (c *checker) isOutcomeAllowed(j *jobHistory, shard int, t tick, outcome job.Outcome) bool {
	hasPlan := func(matches func(*state.Plan) bool) bool { return slices.ContainsFunc(j.plans, matches) }
	hasCall := func(matches func(*call) bool) bool {
		return slices.ContainsFunc(j.callsByTick[t.String()], func(a *call) bool {
			return a.Shard == shard && a.Cause == job.CauseSchedule && matches(a)
		})
	}
	wasAtMostOnce := hasPlan(func(p *state.Plan) bool { return p.Definition.Delivery == job.AtMostOnce })
	// A run whose start was stored must finish, regardless of Misfire and pauses.
	wasStarted := hasCall(func(a *call) bool {
		return j.storedStarts[tickStart{shardTrigger{shard, t.trigger}, t.position, a.Fence}]
	})
	switch outcome {
	case job.Coalesced:
		return !wasStarted && hasPlan(func(p *state.Plan) bool { return p.Definition.Misfire == job.MisfireCoalesce })
	case job.Skipped:
		// A pause lasts until the owner observes its end, so only its start is checked.
		isSkippedByPlan := hasPlan(func(p *state.Plan) bool {
			return p.Definition.Misfire == job.MisfireSkip || wasAtMostOnce && p.Definition.Delivery != job.AtMostOnce ||
				slices.ContainsFunc(p.Pauses, func(pause state.Pause) bool { return pause.Covers(t.trigger, shard) && pause.From < t.position })
		})
		// A quarantine needs a grant whose state has as many crashes as the job allows.
		isSkippedByPlan = isSkippedByPlan || hasPlan(func(p *state.Plan) bool {
			return slices.ContainsFunc(p.Slots, func(slot state.Slot) bool {
				return slot.Shard == shard && slot.State.Crashes.Count >= cmp.Or(p.Definition.MaxRecoveries, 3)
			})
		})
		isSkippedByPlan = isSkippedByPlan || hasPlan(func(p *state.Plan) bool {
			return p.Definition.Handler == "" && slices.Contains(p.ExpiredTicks, state.ExpiredTick{Trigger: t.trigger, Time: t.position})
		})
		isSkippedByHook := shard == job.AfterHook || shard >= 0 && len(j.listOutcomes(job.BeforeHook, t)) > 0
		return hasCall(func(a *call) bool { return a.outcome == job.Skipped }) || !wasStarted && (isSkippedByPlan || isSkippedByHook)
	case job.Abandoned:
		return wasAtMostOnce && len(c.faults) > 0
	case job.Failed:
		return hasCall((*call).hasFailed) || len(c.faults) > 0
	default:
		return outcome == job.Interrupted
	}
}
