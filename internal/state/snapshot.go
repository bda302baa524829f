package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/schedule"
)

// Snapshot is a namespace, or some of its jobs, at one revision.
type Snapshot struct {
	Namespace    string
	Now          time.Time
	Revision     int64
	Format       int
	MaxClockSkew time.Duration
	// IsRestoring means that a restore has started and not finished.
	IsRestoring bool
	// RewoundAt is as in [Assignment].
	RewoundAt job.Millis
	// Leader is the leader's node ID, or empty.
	Leader string
	Nodes  map[string]*Node
	// ClockOffsets holds how far each node's clock was ahead of its peers'.
	ClockOffsets map[string]time.Duration
	// Jobs holds only the jobs for which [Records.Exists] is true.
	Jobs map[string]*Records
	// Permits holds the entries of the pools' queues, in order.
	Permits []Permit
	// SettingsRevisions holds the revision of every settings record that was read, even if its job is not in Jobs.
	SettingsRevisions map[string]int64
	// DecodeErrors describes the corrupt records that belong to no job.
	DecodeErrors []string
}

// ListJobNames returns the keys of Jobs, sorted.
func (s *Snapshot) ListJobNames() []string { return slices.Sorted(maps.Keys(s.Jobs)) }

// ListNodes returns the live nodes, sorted by ID.
func (s *Snapshot) ListNodes() []*Node {
	return slices.SortedFunc(maps.Values(s.Nodes), func(a, b *Node) int { return cmp.Compare(a.ID, b.ID) })
}

// Records holds the stored records of one job.
type Records struct {
	Name     string
	Settings Settings
	// Plan is nil until a leader has planned the job.
	Plan *Plan
	// Declared is set if a live node declares the job.
	Declared *Definition
	// Reports is keyed by node ID.
	Reports map[string]*Report
	// Requests and Replies are in queue order.
	Requests []Request
	Replies  []Reply
	// Ledger is nil until the leader has folded a batch. Outbox holds the batches that it has not, in order.
	Ledger *Ledger
	Outbox []*OutboxBatch
	// Join is nil until the leader has advanced it. Announcements holds the upstream ticks that no cursor covers: manual
	// runs and reruns. Each stays until it has left a trace.
	Join          *Join
	Announcements []Request
	// Queue is zero unless the job is a task queue.
	Queue QueueUsage
	// DecodeErrors describes the job's corrupt records.
	DecodeErrors []string

	effectiveLedger *Ledger
}

// Exists reports whether the records define a job. Reports and requests can outlive a deleted one.
func (r *Records) Exists() bool {
	return r.Plan != nil || r.Declared != nil || r.Settings.Stored != nil || r.Settings.Deleted || len(r.DecodeErrors) > 0
}

// IsQueue reports whether the job is planned as a task queue.
func (r *Records) IsQueue() bool { return r.Plan != nil && r.Plan.Definition.Queue != nil }

// SourceDefinition returns the definition before any override, or nil if its records are corrupt or deleted.
func (r *Records) SourceDefinition() *Definition {
	if r.Plan != nil && r.Declared != nil {
		return r.Plan.SourceDefinition() // the leader chooses among the versions that nodes declare
	}
	return SelectSource(r.Declared, &r.Settings, r.Plan)
}

// DesiredDefinition returns the definition that applies once a leader has processed Settings. It is nil if SourceDefinition is.
func (r *Records) DesiredDefinition() *Definition {
	if r.Plan != nil && r.Plan.Source == nil && r.Plan.SettingsChangedAt == r.Settings.ChangedAt {
		return r.Plan.Definition
	}
	definition := r.SourceDefinition()
	if definition != nil {
		definition, _ = definition.ApplyOverride(r.Settings.Override) // the leader reports an invalid override in Plan.Problem
		if r.Plan != nil && r.Plan.Definition.Broadcast && definition.Broadcast {
			definition = definition.WithShardCount(r.Plan.Definition.Shards)
		}
	}
	return definition
}

// PredictSpec returns the plan's spec with the changes to Settings that no leader has processed yet. SourceDefinition must not be nil.
func (r *Records) PredictSpec(now job.Millis) *EffectiveSpec {
	if r.Plan != nil && (r.Plan.SettingsChangedAt == r.Settings.ChangedAt || r.Plan.CutoverStartedAt != 0) {
		return &r.Plan.EffectiveSpec
	}
	var spec EffectiveSpec
	if r.Plan != nil {
		spec = r.Plan.EffectiveSpec
	}
	spec.ReplaceDefinition(r.DesiredDefinition(), cmp.Or(r.Settings.ChangedAt, now))
	return &spec
}

// CompileTimetable returns all ticks of one of the job's triggers, including those before its start time.
func (r *Records) CompileTimetable(trigger job.Trigger, now job.Millis) (*schedule.Timetable, error) {
	return schedule.Compile(trigger.Spec(), time.UnixMilli(cmp.Or(r.PredictSpec(now).TriggerStartTimes[trigger.Name], now)), r.Name)
}

// BuildLedger returns the job's effective ledger: the stored one with the outbox and any outcomes of format 1 applied.
// It is built once, and must not be modified.
func (r *Records) BuildLedger() *Ledger {
	if r.effectiveLedger == nil {
		r.effectiveLedger = r.foldOutbox()
	}
	return r.effectiveLedger
}

func (r *Records) foldOutbox() *Ledger {
	if r.Plan == nil {
		return &Ledger{}
	}
	batches := r.Outbox
	if entries := r.ExportLegacyOutcomes(); len(entries) > 0 {
		batches = append(slices.Clip(batches), &OutboxBatch{JobCreatedAt: r.Plan.CreatedAt, Entries: entries, Sequence: int64(len(entries))})
	} else if len(batches) == 0 {
		return cmp.Or(r.Ledger, &Ledger{})
	}
	return r.Ledger.Fold(r.Plan.CreatedAt, batches)
}

// ExportLegacyOutcomes returns the outcomes that are so far only in replies and shard states of format 1. Plan must not be nil.
func (r *Records) ExportLegacyOutcomes() []OutboxEntry {
	if !slices.ContainsFunc(r.Plan.Slots, func(slot Slot) bool { return slot.State.Format < Format2 }) {
		return nil
	}
	var builder OutboxBuilder
	if r.Plan.Format < Format2 {
		builder.Add(ExportReplies(r.Replies)...)
		if r.Plan.ReshardedThrough > 0 {
			builder.Add(OutboxEntry{Operation: RecordLayout, Layout: &ShardLayout{ThroughTime: r.Plan.ReshardedThrough}})
		}
	}
	var timelines []*Timeline
	for i, shardState := range r.Plan.ResolveStates(r.Reports) {
		if shardState.Format >= Format2 {
			continue
		}
		if timelines == nil && slices.ContainsFunc(shardState.Progress, func(p TriggerProgress) bool { return len(p.OutcomeRanges) > 0 }) {
			timelines, _ = r.Plan.CompileTimelines() // Plan.Validate has compiled them
		}
		builder.Add(shardState.ExportOutcomes(r.Plan.Slots[i].Shard, timelines, r.Requests)...)
	}
	return builder.TakeEntries()
}

// FindPassedThrough returns the time up to which every slot has finalized every tick and request. Reports must have been read.
func (r *Records) FindPassedThrough() job.Millis {
	if r.Plan == nil {
		return 0
	}
	passedThrough := job.Millis(Never)
	timelines, _ := r.Plan.CompileTimelines() // Plan.Validate has compiled them
	for _, shardState := range r.Plan.ResolveStates(r.Reports) {
		for _, timeline := range timelines {
			passedThrough = min(passedThrough, timeline.Next(timeline.GetConfirmedProgress(shardState).Cursor)-1)
		}
	}
	for _, request := range r.Requests {
		passedThrough = min(passedThrough, request.Created-1)
	}
	return passedThrough
}
