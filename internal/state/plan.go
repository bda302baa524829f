package state

import (
	"errors"
	"fmt"
	"slices"

	"github.com/shardcron/shardcron/job"
)

// Plan is the leader's record of one job. It is immutable once published, since goroutines share it without a
// lock.
type Plan struct {
	EffectiveSpec
	// Source is the definition that code declared or the Client stored, where that differs from the one in
	// force: under an override, or while a change is pending.
	Source *Definition `json:"source,omitempty"`
	// DefinitionDigests holds the digests of the definitions that code has declared, in order of first
	// appearance.
	DefinitionDigests []string `json:"lineage,omitempty"`
	// SettingsChangedAt is the last [Settings.ChangedAt] that the leader applied.
	SettingsChangedAt job.Millis `json:"changed,omitempty"`
	// CutoverStartedAt is when the current cutover began, or zero.
	CutoverStartedAt job.Millis `json:"cutover,omitempty"`
	// ReshardedThrough is the latest tick that was finalized under an earlier shard epoch.
	ReshardedThrough job.Millis `json:"resharded,omitempty"`
	// Problem says why the job cannot run as defined.
	Problem string `json:"problem,omitempty"`
	// PriorCounts totals the ticks before the last cutover, and PriorLastRun is the latest run among them.
	PriorCounts  job.Counts `json:"earlier,omitzero"`
	PriorLastRun LastRun    `json:"last,omitzero"`
	// Fence is the highest fence granted for the job.
	Fence int64 `json:"fence,omitempty"`
	// JoinedAfter is the time after which the ticks of DependsOn are the job's. It is zero if the job has no join.
	JoinedAfter job.Millis `json:"joined_after,omitempty"`
	// AnnouncedThrough holds, by trigger, the last tick that the after hook handled for Dependents. Joins go on from there.
	AnnouncedThrough map[string]job.Millis `json:"announced,omitempty"`
	// ManualTicks holds the latest manual runs of a job that has Downstream and no trigger, for WaitFor.
	ManualTicks []ManualTick `json:"manual_ticks,omitempty"`
	// TTLStartedAt is the time from which TTLAfterFinished counts. It is zero unless every slot is finished and nothing retains the job.
	TTLStartedAt job.Millis `json:"ttl_since,omitempty"`
	// Slots is in the order of [EffectiveSpec.ListSlotShards].
	Slots Slots `json:"slots"`

	// Revision is the record's revision in etcd.
	Revision int64 `json:"-"`
}

// SourceDefinition returns the definition that code declared or the Client stored, without any override.
func (p *Plan) SourceDefinition() *Definition {
	if p.Source != nil {
		return p.Source
	}
	return p.Definition
}

// Validate rejects an inconsistent plan, such as one edited by hand, before it can cause an index out of range.
func (p *Plan) Validate() error {
	if p.Definition == nil || p.Definition.Shards < 1 {
		return errors.New("the plan has no definition")
	}
	// In a cutover the old definition has the new one's handler and selector, which may take it past
	// the limit on size.
	if err := p.Definition.CheckFields(); err != nil {
		return err
	}
	if len(p.RetiredTriggers) > 0 {
		if _, err := p.CompileTimelines(); err != nil {
			return err
		}
	}
	if !slices.EqualFunc(p.ListSlotShards(), p.Slots, func(shard int, s Slot) bool { return shard == s.Shard }) {
		return fmt.Errorf("the plan's %d slots do not match its definition", len(p.Slots))
	}
	return nil
}

// ListGrants returns the slots that node owns.
func (p *Plan) ListGrants(node string) []Grant {
	var grants []Grant
	for i := range p.Slots {
		if s := &p.Slots[i]; s.Owner == node {
			grants = append(grants, Grant{Shard: s.Shard, Fence: s.Fence, Revoked: s.Revoked, State: s.State})
		}
	}
	return grants
}

// ResolveStates returns the latest known state of each slot: the one its owner reported under the slot's fence,
// or else the state at grant. reports is keyed by node.
func (p *Plan) ResolveStates(reports map[string]*Report) []*ShardState {
	states := make([]*ShardState, len(p.Slots))
	for i, entry := range p.MatchReportEntries(reports) {
		states[i] = &p.Slots[i].State
		if entry != nil {
			states[i] = &entry.State
		}
	}
	return states
}

// MatchReportEntries returns, for each slot, what its owner has reported under its fence, or nil.
func (p *Plan) MatchReportEntries(reports map[string]*Report) []*ReportEntry {
	entries := make([]*ReportEntry, len(p.Slots))
	for node, report := range reports {
		for e := range report.Entries {
			entry := &report.Entries[e]
			for _, shard := range entry.Shards {
				if i := p.findSlotIndex(shard); i >= 0 && p.Slots[i].Owner == node && p.Slots[i].Fence == entry.Fence {
					entries[i] = entry
				}
			}
		}
	}
	return entries
}

// FindSlot returns the slot of a shard or hook, which is empty if the plan has none.
func (p *Plan) FindSlot(shard int) *Slot {
	if index := p.findSlotIndex(shard); index >= 0 {
		return &p.Slots[index]
	}
	return &Slot{}
}

// findSlotIndex returns the index of shard in Slots, or -1.
func (p *Plan) findSlotIndex(shard int) int {
	shards := p.Definition.Shards
	if shard >= 0 && shard < shards {
		return shard
	}
	if i := slices.IndexFunc(p.Slots[shards:], func(s Slot) bool { return s.Shard == shard }); i >= 0 {
		return shards + i
	}
	return -1
}

// IsCutoverBlocked reports whether a slot delays the cutover: it still has an owner, or
// shardState has ticks to finalize up to CutoverPositions.
func (p *Plan) IsCutoverBlocked(slot *Slot, shardState *ShardState) bool {
	return slot.Owner != "" || p.CutoverPositions != nil && shardState.HasPendingTicks(p.CutoverPositions)
}
