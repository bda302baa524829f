package sharding

import (
	"maps"
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/jsontext"
)

// maxRetiredBytes bounds the JSON size of a plan's retired triggers. Above it, further changes wait.
const maxRetiredBytes = 16 << 10

// reconcileSpec moves the spec towards the desired definition: in place, or through a cutover.
func (b *planBuilder) reconcileSpec() {
	dependents := b.reconcileDependencies()
	b.reconcilePauses()
	if resumed := b.getSettings().ResumedQuarantines; !maps.Equal(resumed, b.next.ResumedQuarantines) {
		b.next.ResumedQuarantines, b.changed = resumed, true
	}
	desired := state.EffectiveSpec{Definition: b.desired, Dependents: dependents}
	if b.records.plan == nil {
		b.next.CreatedAt = b.Now
		b.applySpec(&desired)
		b.startShardEpoch(nil)
	} else {
		b.rewindFutureTimes()
		b.dropRetiredTriggers()
		b.reconcileDefinition(&desired)
	}
	b.reconcileJoin()
	b.reconcilePool()

	source := b.source
	if source.Equal(b.next.Definition) {
		source = nil
	}
	if (source == nil) != (b.next.Source == nil) || source != nil && !source.Equal(b.next.Source) {
		b.next.Source, b.changed = source, true
	}
}

func (b *planBuilder) reconcileDefinition(desired *state.EffectiveSpec) {
	if b.desired.Equal(b.next.Definition) {
		b.shareDesiredDefinition()
	} else if len(jsontext.Encode(b.next.RetiredTriggers)) > maxRetiredBytes {
		b.problems = append(b.problems, "a change waits until the shards have finalized the ticks of earlier triggers")
		if b.next.CutoverStartedAt == 0 {
			return
		}
	}
	current := b.next.Definition
	// The cutover gives the exact tick at which joins take over from the after hook.
	endsAnnouncements := b.next.Format >= state.Format2 && len(b.next.Dependents) > 0
	if (b.desired != current && !b.desired.HasSameSplit(current)) || endsAnnouncements || desired.HasHookSlots() != b.next.HasHookSlots() ||
		!b.desired.HasAfter && (len(desired.Dependents) > 0) != (len(b.next.Dependents) > 0) {
		b.advanceCutover(desired)
		return
	}
	if b.next.CutoverStartedAt != 0 { // the change was reverted
		b.next.CutoverStartedAt = 0
		b.next.CutoverPositions = nil
		b.changed = true
	}
	b.applySpec(desired)
}

// shareDesiredDefinition points the cached plan at the equal desired definition, which saves the next
// comparison and one copy in memory. The published plan is replaced, not modified.
func (b *planBuilder) shareDesiredDefinition() {
	if b.next.Definition != b.desired {
		shared := *b.records.plan
		shared.Definition, b.next.Definition, b.records.plan = b.desired, b.desired, &shared
	}
}

// applySpec puts the desired spec in force.
func (b *planBuilder) applySpec(desired *state.EffectiveSpec) {
	settings := b.getSettings()
	if !slices.Equal(b.next.Dependents, desired.Dependents) {
		b.next.Dependents, b.changed = desired.Dependents, true
	}
	if b.desired != b.next.Definition {
		b.replaceDefinition()
		b.changed = true
		b.redefined = true
		b.compiledTimelines = nil
	}
	setField(b, &b.next.SettingsRevision, settings.Revision)
	setField(b, &b.next.SettingsChangedAt, settings.ChangedAt)
}

// reconcilePauses copies the pauses from the settings. Until is capped at the leader's time, so that an
// operator's fast clock cannot extend a pause that has ended.
func (b *planBuilder) reconcilePauses() {
	pauses := slices.Clone(b.getSettings().Pauses)
	same := len(pauses) == len(b.next.Pauses)
	planned := b.next.Pauses // in the same order; the settings may have dropped some
	for i, p := range pauses {
		index := slices.IndexFunc(planned, func(k state.Pause) bool { return k.From == p.From && k.HasSameScope(p) })
		if index >= 0 && planned[index].IsActive() == p.IsActive() {
			pauses[i] = planned[index]
			planned = planned[index+1:]
		} else {
			pauses[i].Until = min(p.Until, b.Now)
			same = false
		}
	}
	if !same {
		b.next.Pauses, b.changed = pauses, true
	}
}
