package state

import (
	"maps"
	"slices"
	"time"

	"github.com/shardcron/shardcron/job"
)

// StartGracePeriod is how far in the past the At or Start of a new or changed trigger may lie and
// still have its tick: an operator's "now" has passed by the time that the leader reads it.
const StartGracePeriod = time.Minute

// ReplaceDefinition puts next in force as of changedAt. Triggers with unchanged timing keep their
// start time, others start anew, and those that they replace are appended to RetiredTriggers. It
// does not modify the map and slice that s shares with published plans.
func (s *EffectiveSpec) ReplaceDefinition(next *Definition, changedAt job.Millis) {
	var previousTriggers []job.Trigger
	if s.Definition != nil {
		previousTriggers = s.Definition.AllTriggers()
	}
	startTimes := map[string]job.Millis{}
	for _, trigger := range next.AllTriggers() {
		if previous, found := job.FindTrigger(previousTriggers, trigger.Name); found && previous.SameTiming(trigger) {
			startTimes[trigger.Name] = s.TriggerStartTimes[trigger.Name]
		} else {
			startTimes[trigger.Name] = s.computeStartTime(trigger, changedAt)
		}
	}
	s.RetiredTriggers = slices.Clip(s.RetiredTriggers)
	for _, trigger := range previousTriggers {
		since := s.TriggerStartTimes[trigger.Name]
		until, isKept := startTimes[trigger.Name]
		if !isKept {
			until = max(changedAt, since+1)
		}
		if until != since {
			s.RetiredTriggers = append(s.RetiredTriggers, RetiredTrigger{Trigger: trigger, Since: since, Until: until})
		}
	}
	s.Definition, s.TriggerStartTimes = next, startTimes
}

// computeStartTime returns the time after which a new or changed trigger has ticks. It is later than
// every earlier version of that name, since the start time identifies the version.
func (s *EffectiveSpec) computeStartTime(trigger job.Trigger, changedAt job.Millis) job.Millis {
	start := changedAt
	for _, first := range []time.Time{trigger.At, trigger.Start} {
		isNewOneTimeJob := first.Equal(trigger.At) && s.Definition == nil // it has its tick however late; see ExpiredTick
		if !first.IsZero() && (first.Add(StartGracePeriod).UnixMilli() > start || isNewOneTimeJob) {
			start = min(start, first.UnixMilli()-1)
		}
	}
	start = max(start, s.TriggerStartTimes[trigger.Name]+1)
	for _, retired := range s.RetiredTriggers {
		if retired.Trigger.Name == trigger.Name {
			start = max(start, retired.Until+1)
		}
	}
	return start
}

// StartTimesInterner lets the plans of jobs that were deployed together share one
// [EffectiveSpec.TriggerStartTimes] map, which is a third of a small plan's memory.
type StartTimesInterner struct{ last map[string]job.Millis }

// Intern returns a map equal to startTimes. The caller must not modify it.
func (i *StartTimesInterner) Intern(startTimes map[string]job.Millis) map[string]job.Millis {
	if !maps.Equal(startTimes, i.last) {
		i.last = startTimes
	}
	return i.last
}

// ExpiredTick is the tick of a one-time trigger that had passed by more than the misfire threshold when code first declared it.
type ExpiredTick struct {
	Trigger string     `json:"trigger"`
	Time    job.Millis `json:"time"`
}

// FindExpiredTick returns the first expired tick of trigger at or after from, or [Never].
func (s *EffectiveSpec) FindExpiredTick(trigger string, from job.Millis) job.Millis {
	first := job.Millis(Never)
	for _, expired := range s.ExpiredTicks {
		if expired.Trigger == trigger && expired.Time >= from {
			first = min(first, expired.Time)
		}
	}
	return first
}
