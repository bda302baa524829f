package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/shardcron/shardcron/internal/state"
)

// hasUnresolvedRun reports whether a run is unresolved. With includesUnknown, one that may be counts too.
func (m *failureModel) hasUnresolvedRun(includesUnknown bool) bool {
	for _, r := range m.runs {
		if r.isUnknown && includesUnknown || !r.isUnknown && r.isUnresolved() {
			return true
		}
	}
	return false
}

// hasFinalizedAllTicks reports whether no shard of plan, with states, has a tick in flight or to come.
func hasFinalizedAllTicks(plan *state.Plan, states []*state.ShardState) bool {
	timelines, _ := plan.CompileTimelines() // listTicks reports an invalid trigger
	return len(plan.Definition.AllTriggers()) > 0 && !slices.ContainsFunc(states, func(s *state.ShardState) bool {
		return s.InFlight.Exists() || slices.ContainsFunc(timelines, func(t *state.Timeline) bool {
			return t.Next(s.GetProgress(t.Trigger.Name).Cursor) != state.Never
		})
	})
}

// checkTombstone checks a write of the job's settings, at index in the records: a node may mark only an expired job as deleted.
func (c *checker) checkTombstone(j *jobHistory, m *failureModel, index int) {
	w := c.Records.Writes[index]
	if settings := c.decodeValue[state.Settings](w); settings == nil || !settings.Deleted || m.plan == nil {
		return
	}
	isByNode, requests, previous := false, map[string]bool{}, &state.Settings{}
	for _, earlier := range c.Records.Writes[:index] {
		isByNode = isByNode || w.WriterName != "" && strings.HasPrefix(earlier.Key, nodesDir+w.WriterName+"-")
		if earlier.Key == w.Key {
			previous = cmp.Or(c.decodeValue[state.Settings](earlier), &state.Settings{})
		}
		if name, _, _ := parseKey(earlier.Key, requestsDir); name == j.name {
			if requests[earlier.Key] = true; earlier.Deleted {
				delete(requests, earlier.Key)
			}
		}
	}
	var reason string
	switch {
	case !isByNode:
		return
	case m.plan.Definition.TTLAfterFinished == 0:
		reason = "has no TTLAfterFinished"
	case previous.ChangedAt != m.plan.SettingsChangedAt:
		reason = "has an edit that its plan lacks"
	case !hasFinalizedAllTicks(m.plan, m.plan.ResolveStates(nil)):
		reason = "has a tick to run"
	case len(requests) > 0:
		reason = "has a pending request"
	case m.hasUnresolvedRun(false):
		reason = "has an unresolved run"
	default:
		return
	}
	c.addViolation(Expiry, j.name, "revision %d expires a job that %s", w.Revision, reason)
}

// checkFinishedJob checks that a stored job that is finished at the end has no owner and, with a TTL, is retained for a reason.
func (c *checker) checkFinishedJob(j *jobHistory) {
	plan := j.lastPlan
	if plan == nil || plan.Format < state.Format2 || plan.Definition.Handler == "" || !hasFinalizedAllTicks(plan, j.finalStates) ||
		slices.ContainsFunc(j.finalStates, func(s *state.ShardState) bool { return s.Quarantine.Since != 0 }) {
		return
	}
	if slices.ContainsFunc(plan.Slots, func(slot state.Slot) bool { return slot.Owner != "" }) {
		c.addViolation(Recovery, j.name, "the job is finished, and still has an owner")
	}
	if plan.Definition.TTLAfterFinished > 0 && !j.model.hasUnresolvedRun(true) && !slices.ContainsFunc(plan.Pauses, state.Pause.IsActive) {
		c.addViolation(Recovery, j.name, "the job is finished with nothing unresolved, and has not expired")
	}
}
