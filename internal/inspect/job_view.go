// Package inspect computes the read models of package status from a [state.Snapshot]. It does no I/O, reads no clock
// and does not modify the snapshot.
package inspect

import (
	"cmp"
	"slices"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

const (
	// maxReportDelay is how long a start may take to appear in etcd, in addition to clock skew.
	maxReportDelay = 2 * time.Second
	// allShards is a shard index that no shard has, so that only a pause without a Shard covers it.
	allShards = job.MaxShards
)

// jobView is one job's records with the computed status of each shard. If desired is nil it has no spec and no shards.
type jobView struct {
	*state.Records
	snapshot *state.Snapshot
	now      job.Millis

	desired         *state.Definition
	spec            *state.EffectiveSpec
	timelines       []*state.Timeline
	hasEligibleNode bool
	ledger          *state.Ledger
	// slots, states and shards are parallel slices.
	slots  []state.Slot
	states []*state.ShardState
	shards []status.Shard
	// vacantSlots holds the slots of a broadcast job that have no node. They are not in slots, except the first if all are vacant.
	vacantSlots []state.Slot
}

func newJobView(snapshot *state.Snapshot, name string) *jobView {
	v := newJobRecordsView(snapshot, name)
	if v.desired != nil {
		v.computeShards(cmp.Or(v.Plan, &state.Plan{Definition: v.desired}).Definition.Params())
	}
	return v
}

// newJobRecordsView returns a view without shards, which is enough for a [History].
func newJobRecordsView(snapshot *state.Snapshot, name string) *jobView {
	v := &jobView{Records: snapshot.Jobs[name], snapshot: snapshot, now: snapshot.Now.UnixMilli()}
	v.ledger = v.BuildLedger()
	if v.desired = v.DesiredDefinition(); v.desired == nil {
		return v
	}
	v.spec = v.PredictSpec(v.now)
	v.timelines, _ = v.spec.CompileTimelines() // the definitions were validated when they were decoded
	for _, node := range snapshot.Nodes {
		v.hasEligibleNode = v.hasEligibleNode || node.IsEligible(v.spec.Definition) || node.IsEligible(v.desired)
	}
	if v.Plan != nil {
		v.slots, v.states = v.Plan.Slots, v.Plan.ResolveStates(v.Reports)
		if v.Plan.Definition.Broadcast {
			v.separateVacantSlots()
		}
		return v
	}
	for _, shard := range v.spec.ListSlotShards() {
		v.slots = append(v.slots, state.Slot{Shard: shard})
		v.states = append(v.states, &state.ShardState{})
	}
	return v
}

func (v *jobView) separateVacantSlots() {
	slots, states := v.slots, v.states
	v.slots, v.states = nil, nil
	for i, slot := range slots {
		if slot.Owner == "" {
			v.vacantSlots = append(v.vacantSlots, slot)
		} else {
			v.slots, v.states = append(v.slots, slot), append(v.states, states[i])
		}
	}
	if len(v.slots) == 0 {
		v.slots, v.states = slots[:1], states[:1]
	}
}

func (v *jobView) computeShards(shardParams []string) {
	inFlightByNode := map[string]int{}
	v.shards = make([]status.Shard, len(v.slots))
	for i, slot := range v.slots {
		shardState, shard := v.states[i], &v.shards[i]
		*shard = status.Shard{
			Shard: slot.Shard, Node: slot.Owner, NodeGone: slot.Owner != "" && v.snapshot.Nodes[slot.Owner] == nil,
			Moving: slot.Revoked, Fence: slot.Fence, Last: newLastRun(shardState.LastRun), Counts: shardState.Counts,
		}
		if node := v.snapshot.Nodes[slot.Owner]; node != nil && v.spec.Definition.Broadcast {
			shard.NodeJoined = toTime(node.JoinedAt)
		}
		if slot.Shard >= 0 && shardParams != nil {
			shard.Param = shardParams[slot.Shard]
		}
		shard.Flight = v.describeInFlightTick(shard, shardState.InFlight)
		if shardState.GetTaskActivity().RunningCount > 0 && shard.HasLiveOwner() {
			shard.Flight = v.describeInFlightTick(shard, shardState.Tasks.LongestRun)
		}
		if shard.Flight != nil && shard.HasLiveOwner() {
			inFlightByNode[shard.Node]++
		}
	}
	var unresolvedShards state.ShardSet
	for i := range v.ledger.Runs {
		if r := &v.ledger.Runs[i]; r.IsUnresolved() {
			unresolvedShards = unresolvedShards.Union(r.Shards)
		}
	}
	overdueCutoff := v.now - (v.snapshot.MaxClockSkew + maxReportDelay).Milliseconds()
	permitShards := v.listPermitShards()
	for i := range v.shards {
		shard := &v.shards[i]
		isWaitingForPool := permitShards.Contains(shard.Shard) || permitShards != "" && (v.spec.Definition.MaxConcurrent > 0 || v.spec.HasHookSlots())
		if isVacant := v.spec.Definition.Broadcast && !shard.HasLiveOwner(); !isVacant && !isWaitingForPool && !v.isBlockedByOwnJob(shard, inFlightByNode) {
			if dueTime := v.findFirstDueTime(shard.Shard, v.states[i]); dueTime < overdueCutoff {
				shard.OverdueSince = toTime(dueTime)
			}
		}
		shard.State = v.computeShardState(shard, v.states[i], unresolvedShards)
		if since := v.states[i].Quarantine.Since; since != 0 && v.Settings.ResumedQuarantines[shard.Shard] != since {
			shard.State = status.Quarantined
		}
	}
}

func isRunning(shard *status.Shard) bool  { return shard.Flight != nil && !shard.Flight.Waiting }
func isRetrying(shard *status.Shard) bool { return shard.Flight != nil && shard.Flight.Attempt > 1 }
func isStuck(shard *status.Shard) bool {
	return shard.Flight != nil && !shard.Flight.StuckSince.IsZero()
}

// isFailing reports whether shard is retrying, or its latest run failed and is unresolved.
func (v *jobView) isFailing(shard *status.Shard) bool {
	return isRetrying(shard) || v.isUnresolved(shard.Last, shard.Shard)
}

// isUnresolved reports whether run failed on shard and has not been resolved. A failure of the before hook, or of allShards,
// is resolved with those of all shards at its tick.
func (v *jobView) isUnresolved(run status.LastRun, shard int) bool {
	scheduled := run.Scheduled.UnixMilli()
	return run.Outcome.IsFailure() && (v.spec.Format < state.Format2 || slices.ContainsFunc(v.ledger.Runs, func(r state.RunRange) bool {
		_, found := r.Clip(scheduled, scheduled)
		return found && r.IsUnresolved() && (shard == job.BeforeHook || shard == allShards || r.Shards.Contains(shard))
	}))
}

func newLastRun(run state.LastRun) status.LastRun {
	return status.LastRun{Scheduled: toTime(run.Scheduled), Outcome: run.Outcome, Reason: run.Reason, Overran: run.Overran}
}

func (v *jobView) describeInFlightTick(shard *status.Shard, tick state.InFlightTick) *status.Flight {
	if !tick.Exists() {
		return nil
	}
	request := state.Request{
		Cause: job.CauseSchedule, Trigger: tick.Trigger, Scheduled: tick.Position, Tick: job.FormatTickName(tick.Trigger, tick.Position),
	}
	if v.IsQueue() {
		request = state.Request{Cause: job.CauseTask, Scheduled: tick.Position, Tick: job.FormatTaskTickName(tick.Trigger, tick.Position)}
	} else if tick.Trigger == state.RequestQueue {
		i := slices.IndexFunc(v.Requests, func(r state.Request) bool { return r.Revision == tick.Position })
		if i < 0 {
			return nil
		}
		request = v.Requests[i]
	}
	if !shard.HasLiveOwner() {
		tick.AttemptStatus = state.AttemptStatus{}
	}
	return &status.Flight{
		Job: v.Name, Shard: shard.Shard, Node: shard.Node, Key: job.FormatKey(v.Name, request.Tick, shard.Shard),
		Trigger: request.Trigger, Cause: request.Cause, Scheduled: toTime(request.Scheduled),
		Attempt: tick.FailureCount + 1, Recovered: tick.Recovered || request.Repeat, Waiting: tick.Suspended || tick.ResumeAt > v.now || !shard.HasLiveOwner(),
		Progress: tick.Progress, Started: toTime(tick.StartedAt), StuckSince: toTime(tick.StuckSince), IgnoresCancellation: tick.IsCancelled,
	}
}

// isBlockedByOwnJob reports whether the job's in-flight runs, MaxConcurrent or hooks can delay shard, which is then not overdue.
func (v *jobView) isBlockedByOwnJob(shard *status.Shard, inFlightByNode map[string]int) bool {
	limit := v.spec.Definition.MaxConcurrent
	return shard.HasLiveOwner() && (shard.Flight != nil || limit > 0 && inFlightByNode[shard.Node] >= limit ||
		shard.Shard == job.AfterHook || v.spec.Definition.HasBefore && len(inFlightByNode) > 0)
}

// findFirstDueTime returns the due time of the first tick or request that shard has yet to run, or [state.Never].
func (v *jobView) findFirstDueTime(shard int, shardState *state.ShardState) job.Millis {
	dueTime := job.Millis(state.Never)
	for _, timeline := range v.timelines {
		if tick := v.findNextUnpausedTick(timeline, shard, timeline.GetConfirmedProgress(shardState).Cursor); tick != state.Never {
			dueTime = min(dueTime, tick+timeline.Spread)
		}
	}
	cursor := shardState.GetProgress(state.RequestQueue).Cursor
	for _, request := range v.Requests {
		if request.Revision > cursor && request.TargetsShard(shard) && !request.Withdrawn &&
			(request.Cause != job.CauseDependency || !v.isPaused(state.RequestQueue, shard)) {
			return min(dueTime, request.Created)
		}
	}
	return dueTime
}

// findNextUnpausedTick returns the first tick after the given time that no active or ended pause skips for shard.
func (v *jobView) findNextUnpausedTick(timeline *state.Timeline, shard int, after job.Millis) job.Millis {
	if v.isPaused(timeline.Trigger.Name, shard) {
		return state.Never
	}
	for {
		tick := timeline.Next(after)
		i := slices.IndexFunc(v.Settings.Pauses, func(p state.Pause) bool { return p.Covers(timeline.Trigger.Name, shard) && p.IsSkipping(tick) })
		if i < 0 {
			return tick
		}
		after = v.Settings.Pauses[i].Until
	}
}

func (v *jobView) isPaused(trigger string, shard int) bool {
	return slices.ContainsFunc(v.Settings.Pauses, func(p state.Pause) bool { return p.IsActive() && p.Covers(trigger, shard) })
}

// isShardPaused reports whether all of a shard's ticks are skipped.
func (v *jobView) isShardPaused(shard int) bool {
	if len(v.Settings.Pauses) == 0 {
		return false
	}
	triggers := v.desired.AllTriggers()
	return v.isPaused(state.RequestQueue, shard) || len(triggers) > 0 && v.desired.DependsOn == "" &&
		!slices.ContainsFunc(triggers, func(t job.Trigger) bool { return !v.isPaused(t.Name, shard) })
}

func (v *jobView) computeShardState(shard *status.Shard, shardState *state.ShardState, unresolvedShards state.ShardSet) status.State {
	isFinished := v.isSlotFinished(shardState)
	switch {
	case isStuck(shard):
		return status.Stuck
	case v.isShardPaused(shard.Shard):
		return status.Paused
	case !shard.OverdueSince.IsZero():
		return status.Overdue
	case !isFinished && !shard.HasLiveOwner() && !v.hasEligibleNode:
		return status.NoNode
	case !isFinished && !shard.HasLiveOwner():
		return status.Placing
	case v.isFailing(shard):
		return status.Failing
	case unresolvedShards.Contains(shard.Shard):
		return status.Incomplete
	case isRunning(shard):
		return status.Running
	case isFinished:
		return status.Finished
	default:
		return status.OK
	}
}

// filterShards returns the shard indexes, hooks included, for which predicate holds.
func (v *jobView) filterShards(predicate func(*status.Shard) bool) (indexes []int) {
	for i := range v.shards {
		if predicate(&v.shards[i]) {
			indexes = append(indexes, v.shards[i].Shard)
		}
	}
	return indexes
}

func (v *jobView) listShardsInState(expected status.State) []int {
	return v.filterShards(func(s *status.Shard) bool { return s.State == expected })
}

func (v *jobView) getShard(shard int) *status.Shard { return &v.shards[v.findShardIndex(shard)] }

// findShardIndex returns the index of a shard or hook in slots, states and shards.
func (v *jobView) findShardIndex(shard int) int {
	return slices.IndexFunc(v.shards, func(s status.Shard) bool { return s.Shard == shard })
}

// isSlotFinished reports whether the slot with shardState needs no owner.
func (v *jobView) isSlotFinished(shardState *state.ShardState) bool {
	return len(v.Requests) == 0 && v.spec.CanFinish() && shardState.IsFinished(v.timelines)
}

// listCutoverBlockers returns the indexes of the shards that block a cutover in progress.
func (v *jobView) listCutoverBlockers() (indexes []int) {
	if v.Plan == nil || v.Plan.CutoverStartedAt == 0 {
		return nil
	}
	for i, slot := range v.slots {
		if v.Plan.IsCutoverBlocked(&slot, v.states[i]) {
			indexes = append(indexes, slot.Shard)
		}
	}
	return indexes
}

// isWaitingForFormat reports whether a node declares the job with a setting that the namespace's format lacks.
func (v *jobView) isWaitingForFormat() bool {
	return v.Declared != nil && v.Declared.RequiredFormat() > max(v.snapshot.Format, state.Format1)
}
