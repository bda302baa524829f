package check

import (
	"slices"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/schedule"
)

type tick struct {
	trigger  string
	position job.Millis
}

func (t tick) String() string { return job.FormatTickName(t.trigger, t.position) }

func (t tick) isInRange(r state.OutcomeRange) bool {
	return r.After < t.position && t.position <= r.Through
}

// listTriggerVersions returns every version of the job's triggers with its interval. Until is Never for a current one.
func (j *jobHistory) listTriggerVersions() (versions []state.RetiredTrigger) {
	for _, plan := range j.plans {
		triggers := plan.Definition.AllTriggers()
		for i := range versions {
			version := &versions[i]
			_, exists := job.FindTrigger(triggers, version.Trigger.Name)
			if since := plan.TriggerStartTimes[version.Trigger.Name]; exists && since != version.Since {
				version.Until = min(version.Until, since)
			}
			for _, retired := range plan.RetiredTriggers {
				if retired.Trigger.Name == version.Trigger.Name && retired.Since == version.Since {
					version.Until = min(version.Until, retired.Until)
				}
			}
			if !exists && version.Until == state.Never { // a leader whose clock was behind rewound it while removing it
				version.Until = version.Since
			}
		}
		for _, trigger := range triggers {
			since := plan.TriggerStartTimes[trigger.Name]
			if !slices.ContainsFunc(versions, func(v state.RetiredTrigger) bool { return v.Trigger.Name == trigger.Name && v.Since == since }) {
				versions = append(versions, state.RetiredTrigger{Trigger: trigger, Since: since, Until: state.Never})
			}
		}
	}
	return versions
}

// hasExactTicks reports whether shards counted only the ticks of listTicks, once each. They count a
// retired trigger's ticks until they observe the change, and count ticks again after a cursor rewind.
func (c *checker) hasExactTicks(j *jobHistory) bool {
	return !c.Records.Partial && !c.hasClockSkew() &&
		!slices.ContainsFunc(j.listTriggerVersions(), func(v state.RetiredTrigger) bool { return v.Until != state.Never })
}

// listTicks computes the job's ticks up to position through, from its triggers alone.
func (c *checker) listTicks(j *jobHistory, through job.Millis) (ticks []tick) {
	versions := j.listTriggerVersions()
	for i, version := range versions {
		compiled, err := schedule.Compile(version.Trigger.Spec(), time.UnixMilli(version.Since), j.name)
		if err != nil {
			c.addViolation(NoLoss, j.name, "stored trigger %q is invalid: %v", version.Trigger.Name, err)
			continue
		}
		start, end := time.UnixMilli(c.computeStartTime(version, versions[:i])), min(version.Until, through)
		for next := compiled.Next(start); !next.IsZero() && next.UnixMilli() <= end; next = compiled.Next(next) {
			ticks = append(ticks, tick{version.Trigger.Name, next.UnixMilli()})
		}
	}
	return ticks
}

// computeStartTime corrects version.Since for clock skew. A leader whose clock is behind rewinds Since to
// before the trigger existed, and ticks in that interval are not required.
func (c *checker) computeStartTime(version state.RetiredTrigger, previous []state.RetiredTrigger) job.Millis {
	start := version.Since
	skewIndex := slices.IndexFunc(c.faults, isClockSkew)
	for _, other := range previous {
		if skewIndex >= 0 && other.Trigger.Name == version.Trigger.Name {
			start = max(start, min(other.Since, c.faults[skewIndex].At.UnixMilli()))
		}
	}
	return start
}

// isFinalized reports whether a slot's cursor has reached t, or its progress was dropped with t's trigger version.
func (j *jobHistory) isFinalized(slotIndex int, t tick) bool {
	since, isCurrent := j.lastPlan.TriggerStartTimes[t.trigger]
	isRetired := slices.ContainsFunc(j.lastPlan.RetiredTriggers, func(r state.RetiredTrigger) bool {
		return r.Trigger.Name == t.trigger && r.Since < t.position
	})
	return t.position <= j.finalStates[slotIndex].GetProgress(t.trigger).Cursor || !isRetired && (!isCurrent || t.position <= since)
}
