package sharding

import (
	"cmp"
	"maps"
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

const (
	// maxRetainedTriggers bounds the retired triggers that a plan keeps although all their ticks are finalized.
	maxRetainedTriggers = 8
)

func (b *planBuilder) replaceDefinition() {
	previousStartTimes := b.next.TriggerStartTimes
	b.next.ReplaceDefinition(b.desired, b.computeChangeTime())
	b.updateExpiredTicks(previousStartTimes)
	b.next.TriggerStartTimes = b.cluster.startTimes.Intern(b.next.TriggerStartTimes)
}

// computeChangeTime returns the time from which the desired definition applies.
func (b *planBuilder) computeChangeTime() job.Millis {
	changedAt := b.Now
	// An operator's change applies from when it was made, so that no tick of a removed trigger is due after the call. The
	// operator's clock is trusted only as far back as the leader can have been unaware of the change.
	if s := b.getSettings(); s.ChangedAt != 0 && (b.records.plan == nil || s.ChangedAt != b.records.plan.SettingsChangedAt) {
		if s.Revision <= b.cluster.ListedRevision {
			changedAt = min(changedAt, s.ChangedAt)
		} else if b.records.plan != nil {
			changedAt = min(changedAt, max(s.ChangedAt, cmp.Or(b.next.CutoverStartedAt, b.Now)-b.MaxClockSkew))
		}
	}
	return changedAt
}

// updateExpiredTicks adds the one-time triggers that code has just declared and that are past the misfire threshold, so that an
// old jobs file in a new namespace does not repeat its work. A trigger that an operator sets is an explicit request, and runs.
func (b *planBuilder) updateExpiredTicks(previousStartTimes map[string]job.Millis) {
	triggers := b.desired.AllTriggers()
	expired := slices.DeleteFunc(slices.Clone(b.next.ExpiredTicks), func(e state.ExpiredTick) bool {
		hasTick := func(t job.Trigger) bool { return t.Name == e.Trigger && t.At.UnixMilli() == e.Time }
		return !slices.ContainsFunc(triggers, hasTick) &&
			!slices.ContainsFunc(b.next.RetiredTriggers, func(r state.RetiredTrigger) bool { return hasTick(r.Trigger) })
	})
	for _, trigger := range triggers {
		tick, since := trigger.At.UnixMilli(), b.next.TriggerStartTimes[trigger.Name]
		// An older node would ignore ExpiredTicks, and run its shards of a tick that the others skip.
		if trigger.At.IsZero() || since == previousStartTimes[trigger.Name] || tick <= since || b.cluster.Format < state.Format2 {
			continue
		}
		declared, found := job.FindTrigger(b.source.AllTriggers(), trigger.Name)
		isDeclared := b.source.Handler == "" && found && declared.SameTiming(trigger)
		if isDeclared && b.estimateDeclarationTime()-tick > b.desired.EffectiveMisfireThreshold().Milliseconds() {
			expired = append(expired, state.ExpiredTick{Trigger: trigger.Name, Time: tick})
		}
	}
	b.next.ExpiredTicks = expired
}

// estimateDeclarationTime returns when the definition was stored, or earlier, so that a tick that passed while the change waited
// for a leader or a cutover does not expire. A manifest from before this leader's term may be as old as its node.
func (b *planBuilder) estimateDeclarationTime() job.Millis {
	declaredAt := cmp.Or(b.next.CutoverStartedAt, b.Now)
	for _, node := range b.cluster.Nodes {
		if m := node.Manifest; m != nil && m.Revision <= b.cluster.ListedRevision && m.Jobs[b.Job] != nil && m.Jobs[b.Job].Equal(b.source) {
			declaredAt = min(declaredAt, node.JoinedAt)
		}
	}
	return declaredAt
}

// dropRetiredTriggers removes each retired trigger once every slot has applied the change and finalized its
// ticks.
func (b *planBuilder) dropRetiredTriggers() {
	if len(b.next.RetiredTriggers) == 0 {
		return
	}
	b.updateUnownedShards()
	states := b.next.ResolveStates(b.records.Reports)
	for i := range slices.Backward(states) {
		if b.next.Definition.Broadcast && b.next.Slots[i].Owner == "" { // a vacant slot owes no tick
			states = slices.Delete(states, i, i+1)
		}
	}
	hasPendingTicks := func(r state.RetiredTrigger) bool {
		timeline := state.FindTimeline(b.getTimelines(), r.Trigger.Name)
		return slices.ContainsFunc(states, func(shardState *state.ShardState) bool {
			progress := shardState.GetProgress(r.Trigger.Name)
			// Exporting a state of format 1 needs the trigger, to list the ticks in its outcome ranges.
			needsExport := b.cluster.Format >= state.Format2 && shardState.Format < state.Format2
			return needsExport || progress.TriggerVersion != timeline.Version() || timeline.Next(max(progress.Cursor, r.Since)) <= r.Until
		})
	}
	// Dropping a removed trigger drops its cursors. If a rollback restored it with a start in the past, its
	// ticks would run again.
	isRecentlyRemoved := func(r state.RetiredTrigger) bool {
		_, exists := b.next.TriggerStartTimes[r.Trigger.Name]
		return !exists && b.Now < r.Until+state.StartGracePeriod.Milliseconds() && len(b.next.RetiredTriggers) <= maxRetainedTriggers
	}
	kept := slices.DeleteFunc(slices.Clone(b.next.RetiredTriggers), func(r state.RetiredTrigger) bool {
		isDropped := !hasPendingTicks(r) && !isRecentlyRemoved(r)
		if isDropped {
			b.recordDroppedTrigger(r)
			b.recordRetiredVacancies(r)
		}
		return isDropped
	})
	if len(kept) < len(b.next.RetiredTriggers) {
		b.next.RetiredTriggers = kept
		b.changed = true
		b.compiledTimelines = nil
	}
}

// updateUnownedShards applies trigger changes to the slots that have no owner to do it.
func (b *planBuilder) updateUnownedShards() {
	for i := range b.next.Slots {
		if s := &b.next.Slots[i]; s.Owner == "" {
			shardState := s.State.Clone()
			shardState.ApplyTriggerChanges(b.getTimelines(), func(trigger string, ticks []job.Millis) {
				b.addToOutbox(state.NewRescheduledEntries(trigger, s.Shard, ticks, b.Now+b.MaxClockSkew)...)
			})
			if !shardState.Equal(&s.State) {
				s.State, b.changed = shardState, true
			}
		}
	}
}

// rewindFutureTimes corrects trigger times that were written by a leader whose clock was far ahead.
func (b *planBuilder) rewindFutureTimes() {
	limit := b.Now + b.MaxClockSkew
	for name, since := range b.next.TriggerStartTimes {
		if since > limit {
			b.next.TriggerStartTimes = maps.Clone(b.next.TriggerStartTimes)
			b.next.TriggerStartTimes[name], b.changed = b.Now, true
		}
	}
	for i, r := range b.next.RetiredTriggers {
		if r.Until > limit {
			b.next.RetiredTriggers = slices.Clone(b.next.RetiredTriggers)
			b.next.RetiredTriggers[i].Since, b.next.RetiredTriggers[i].Until, b.changed = min(r.Since, b.Now-1), b.Now, true
		}
	}
	if b.changed {
		b.compiledTimelines = nil
	}
}
