package sharding

import (
	"maps"
	"slices"
	"strings"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
)

// ReplanOptions holds the inputs of [Cluster.Replan] other than the cluster.
type ReplanOptions struct {
	Now job.Millis
	// MaxClockSkew bounds the difference between the nodes' clocks.
	MaxClockSkew job.Millis
	// Rebalance allows shards to be revoked from owners that are still eligible.
	Rebalance bool
	// Strategies are the custom strategies configured on this leader.
	Strategies map[string]Strategy
}

// Change holds the writes that one job needs.
type Change struct {
	Job string
	// Plan is the next plan, with the Revision of the one that it replaces, or nil if the plan is unchanged.
	Plan *state.Plan
	// Replies are for the requests that every slot has finalized.
	Replies []state.Reply
	// Announcements holds, by the revision of a reply's request, what the job's dependents get in the reply's transaction.
	Announcements map[int64]state.Request
	// Outbox holds entries for the job's ledger, which must not be committed later than Replies and Plan.
	Outbox []state.OutboxEntry
	// ReleaseHold deletes the hold with this revision, with Plan or after it.
	ReleaseHold int64
	// Remove deletes every record of the job.
	Remove bool
	// Moves and NewProblem are emitted to listeners once the change is committed.
	Moves      []Move
	NewProblem string
}

// Move is a change of owner. From is empty for a shard that had none, To for one that gets none.
type Move struct {
	Shard    int
	From, To string
	Fence    int64
	Reason   string
}

// planBuilder builds the next plan of one job.
type planBuilder struct {
	Change
	*ReplanOptions
	cluster *Cluster
	records *JobRecords

	next     state.Plan
	changed  bool
	problems []string
	outbox   state.OutboxBuilder
	// source is the declared or stored definition, and desired is source with its override.
	source, desired *state.Definition
	// isDeclared means that a live node declares the job.
	isDeclared bool
	// redefined means that the definition in force changed in this replan.
	redefined bool
	// pendingMoves holds, by slot index, the moves of slots that lost their owner in this replan and have no
	// new one yet.
	pendingMoves map[int]Move
	// targetOwners holds each slot's target owner in the stored plan, by index, so that a released shard goes
	// where it was revoked for.
	targetOwners      []string
	compiledTimelines []*state.Timeline
}

// Replan returns the changes that the dirty jobs need, and one batch of the backlog, and clears the dirty set. The plans take
// effect through [Cluster.SetPlan], once they are committed.
func (c *Cluster) Replan(options ReplanOptions) []Change {
	builders := c.openBuilders(&options)
	c.hasReplanned = true
	allocator := newAllocator(c)
	for _, b := range builders {
		b.reclaimShards()
		if b.desired == nil { // the job is being deleted
			b.Remove = b.revokeAllShards()
			continue
		}
		b.migrateFormat()
		b.buildReplies()
		b.reconcileSpec()
		if b.reconcileFinish() {
			allocator.adjustLoads(b.records.plan, -1)
		} else {
			allocator.addJob(b)
		}
	}
	allocator.balanceJobs()

	var changes []Change
	for _, b := range builders {
		if b.buildChange() {
			changes = append(changes, b.Change)
		}
		// A batch is balanced against loads that lack the base shares of later batches, so the result may need a correction.
		if options.Rebalance && c.HasBacklog() && b.changed && len(b.next.Slots) > 1 {
			c.displacedShardCount += len(b.next.Slots)
		}
	}
	return changes
}

// openBuilders returns a builder for each dirty job, and for each job whose dependents or parent those change.
func (c *Cluster) openBuilders(options *ReplanOptions) []*planBuilder {
	var builders []*planBuilder
	manifests := c.listManifests()
	open := func(name string) {
		stored := c.GetJob(name)
		if len(stored.CorruptRecords) > 0 {
			return
		}
		b := &planBuilder{Change: Change{Job: name}, ReplanOptions: options, cluster: c, records: stored}
		if b.resolveDefinition(manifests) {
			builders, c.packCandidates = append(builders, b), append(c.packCandidates, name)
		} else if stored.Settings == nil && stored.Join == nil && len(stored.Reports) == 0 {
			delete(c.jobs, name)
		}
	}
	c.takeBacklogBatch()
	dirty := c.dirty
	c.dirty = map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(dirty)) {
		open(name)
	}
	for _, name := range append(c.dependencies.recomputeDependents(), c.pools.recomputeLimits()...) {
		if !dirty[name] {
			dirty[name] = true
			open(name)
		}
	}
	return builders
}

// buildChange completes Change, and reports whether there is anything to write.
func (b *planBuilder) buildChange() bool {
	if b.Remove {
		return true
	}
	b.Moves, b.Outbox = append(b.Moves, b.listUnassignedMoves()...), b.outbox.TakeEntries()
	const maxProblemBytes = 1000
	problem := textfmt.Truncate(strings.Join(b.problems, "; "), maxProblemBytes, "")
	if problem != b.next.Problem {
		b.next.Problem = problem
		b.NewProblem = problem
		b.changed = true
	}
	if b.changed {
		plan := b.next
		b.Plan = &plan
	}
	if b.desired != nil {
		b.ReleaseHold = b.records.HoldRevision
	}
	return b.changed || len(b.Replies) > 0 || b.ReleaseHold != 0
}

// setField sets a field of the next plan, and marks the plan as changed if the value differs.
func setField[T comparable](b *planBuilder, field *T, value T) {
	if *field != value {
		*field, b.changed = value, true
	}
}

// getTimelines returns the timelines of the next plan, compiled on first use.
func (b *planBuilder) getTimelines() []*state.Timeline {
	if b.compiledTimelines == nil {
		b.compiledTimelines, _ = b.next.CompileTimelines() // Plan.Validate has compiled them
	}
	return b.compiledTimelines
}

// revokeAllShards revokes every slot that has an owner, and reports whether none has one.
func (b *planBuilder) revokeAllShards() bool {
	allUnowned := true
	for i := range b.next.Slots {
		if s := &b.next.Slots[i]; s.Owner != "" {
			setField(b, &s.Revoked, true)
			allUnowned = false
		}
	}
	return allUnowned
}

// listUnassignedMoves returns pendingMoves in slot order.
func (b *planBuilder) listUnassignedMoves() []Move {
	var moves []Move
	for _, i := range slices.Sorted(maps.Keys(b.pendingMoves)) {
		moves = append(moves, b.pendingMoves[i])
	}
	return moves
}

// computeFence returns the fence for this replan's grants. It exceeds every earlier fence of the job, those of a deleted job of
// the same name and, being at least the time, those that a restore has erased.
func (b *planBuilder) computeFence() int64 {
	if b.records.plan == nil {
		return max(b.Now, b.cluster.Revision, b.cluster.DeletedFence+1)
	}
	return max(b.Now, b.records.plan.Fence+1)
}
