package state

import "github.com/shardcron/shardcron/job"

// EffectiveSpec is the part of a plan that shard owners execute. Only the leader changes it.
type EffectiveSpec struct {
	// Format is zero under format 1. It must be the first field: an older release refuses a record that begins with it.
	Format int `json:"format,omitempty"`
	// CreatedAt is when the job was first planned, or zero if a release of format 1 did that.
	CreatedAt  job.Millis  `json:"created,omitempty"`
	Definition *Definition `json:"definition"`
	// TriggerStartTimes holds the time at which each trigger got its current timing. Its ticks come after that
	// time.
	TriggerStartTimes map[string]job.Millis `json:"since,omitempty"`
	// RetiredTriggers holds superseded triggers, oldest first, until every shard has finalized their ticks.
	RetiredTriggers []RetiredTrigger `json:"retired,omitempty"`
	// ExpiredTicks holds the ticks of one-time triggers that every shard skips, while their trigger is current or retired.
	ExpiredTicks []ExpiredTick `json:"expired,omitempty"`
	Pauses       []Pause       `json:"pauses,omitempty"`
	// Dependents is for format 1, which has no joins: the jobs that the after hook enqueues when all shards of a tick have succeeded.
	Dependents []string `json:"dependents,omitempty"`
	// ShardEpoch is the generation of the shard numbering. Checkpoints belong to one epoch.
	ShardEpoch int64 `json:"split"`
	// SettingsRevision is the revision of the [Settings] that Definition reflects.
	SettingsRevision int64 `json:"settings,omitempty"`
	// CutoverPositions is set in the second phase of a cutover: for each trigger, the last position that runs
	// under this spec.
	CutoverPositions map[string]int64 `json:"cuts,omitempty"`
	// ResumedQuarantines holds, by shard, the Quarantine.Since of a quarantine that an operator has ended.
	ResumedQuarantines map[int]job.Millis `json:"resumed,omitempty"`
	// Downstream holds the jobs whose joins read this one's outcomes, through DependsOn or WaitFor.
	Downstream []string `json:"downstream,omitempty"`
	// PoolLimit is the lowest limit that any job gives to this job's pool.
	PoolLimit int `json:"pool_limit,omitempty"`
}

// RetiredTrigger is the version of a trigger that was in force in (Since, Until].
type RetiredTrigger struct {
	Trigger job.Trigger `json:"trigger"`
	Since   job.Millis  `json:"since"`
	Until   job.Millis  `json:"until"`
}

// ListSlotShards returns the shard number of each slot: the shards, then the hooks. A hook is owned, fenced and
// recovered like a shard. The after hook also enqueues the dependents' requests.
func (s *EffectiveSpec) ListSlotShards() []int {
	shards := make([]int, s.Definition.Shards, s.Definition.Shards+2)
	for i := range shards {
		shards[i] = i
	}
	if s.Definition.HasBefore {
		shards = append(shards, job.BeforeHook)
	}
	if s.Definition.HasAfter || len(s.Dependents) > 0 {
		shards = append(shards, job.AfterHook)
	}
	return shards
}

// HasHookSlots reports whether shards and hooks wait for one another, and so must watch each other's reports.
func (s *EffectiveSpec) HasHookSlots() bool {
	return s.Definition.HasBefore || s.Definition.HasAfter || len(s.Dependents) > 0
}

// RequiresWriteAhead reports whether every start of shard must be persisted before its handler is called.
func (s *EffectiveSpec) RequiresWriteAhead(shard int) bool {
	return s.Definition.Delivery == job.AtMostOnce || s.Definition.HasBefore || shard < 0
}

// IsPackable reports whether an owner may keep the job encoded while it is idle: it is stored, and no report of it is watched.
func (s *EffectiveSpec) IsPackable() bool {
	return s.Definition.Handler != "" && s.Definition.Queue == nil &&
		!s.HasHookSlots() && len(s.Downstream)+len(s.RetiredTriggers) == 0 && s.CutoverPositions == nil
}
