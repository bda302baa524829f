package executor

import (
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// assign applies the leader's grants and the other nodes' reports.
func (w *worker) assign(assignment *state.Assignment) {
	if assignment.Spec == nil {
		assignment.Spec, assignment.Declared = w.Spec, w.Declared
	}
	specChanged, isRewound := assignment.Spec != w.Spec, assignment.RewoundAt != w.RewoundAt
	w.Assignment, w.halted = *assignment, false
	w.Grants = nil // the slots keep what is needed of them
	if specChanged {
		w.compileSpec()
		w.applyGrants(assignment.Grants)
	} else if isRewound {
		for _, s := range w.slots {
			w.applyRewind(s, false)
		}
	}
	w.stepSlots()
}

// compileSpec sets the fields that are derived from Spec.
func (w *worker) compileSpec() {
	w.timelines, _ = w.Spec.CompileTimelines() // Plan.Validate has compiled them
	w.params = w.Spec.Definition.Params()
	w.totalSlotCount = len(w.Spec.ListSlotShards())
	w.lastTick = nil
}

func (w *worker) applyGrants(grants []state.Grant) {
	previous := make(map[int]*slot, len(w.slots))
	for _, s := range w.slots {
		previous[s.shard] = s
	}
	w.executor.slotCount.Add(int64(len(grants) - len(w.slots)))
	w.slots = make([]*slot, len(grants))
	for i, grant := range grants {
		s := previous[grant.Shard]
		isKept := s != nil && s.fence == grant.Fence
		if isKept {
			delete(previous, grant.Shard)
		} else {
			s = &slot{shard: grant.Shard, fence: grant.Fence, state: grant.State.Clone()}
			s.claim.inherited = s.state.GetProgress(state.RequestQueue).InDoubtUntil
			if w.Spec.Definition.Queue != nil {
				w.startTaskShard(s)
			}
			if emit := w.executor.emit; emit != nil { // before applySpec, which may skip ticks
				emit(job.Event{Kind: job.ShardAssigned, Time: w.executor.host.config.Now(), Run: job.Run{Job: w.name, Shard: s.shard, Fence: s.fence}})
			}
		}
		s.revoked, w.slots[i] = grant.Revoked, s
		if !s.released {
			w.applySpec(s)
			w.applyRewind(s, !isKept)
			w.endQuarantineIfDue(s)
		}
	}
	for _, s := range previous {
		w.dropSlot(s)
		w.isDirty = true
	}
}

// applySpec brings a slot's state up to the current spec.
func (w *worker) applySpec(s *slot) {
	s.state.ApplyTriggerChanges(w.timelines, func(trigger string, ticks []job.Millis) {
		for _, tick := range ticks {
			w.emitTicksPassed(s, state.InFlightTick{Trigger: trigger, Position: tick}, tick, 1, job.Skipped, state.ReasonRescheduled)
		}
		config := &w.executor.host.config
		w.addToOutbox(s, state.NewRescheduledEntries(trigger, s.shard, ticks, config.Now().Add(config.MaxClockSkew).UnixMilli()))
	})
	if w.Spec.RequiresWriteAhead(s.shard) && !s.state.WriteAhead {
		s.state.WriteAhead, w.isDirty = true, true
		s.dropRequestClaim()
	}
	if len(w.Spec.Downstream) > 0 {
		w.isDirty = true // the leader sees only a watched report
	}
	if len(w.Spec.RetiredTriggers) > 0 {
		w.isDirty = true // the leader keeps retired triggers until a report shows the new version
	}
}

// dropSlot discards a slot. An attempt that is still active has lost its shard and becomes a straggler.
func (w *worker) dropSlot(s *slot) {
	w.releasePoolPermit(s)
	w.resultBuffer.notify()
	if s.tasks != nil {
		s.tasks.close()
	}
	if s.attempt != nil {
		w.abandonAttempt(s.attempt)
		s.attempt = nil
	}
}

func (w *worker) abandonAttempt(a *attempt) {
	a.cancel(job.ErrShardLost)
	a.lost = true
	w.runningCount--
	w.executor.host.addStraggler(a)
}

func (w *worker) close() {
	for _, s := range w.slots {
		w.dropSlot(s)
	}
	w.executor.slotCount.Add(-int64(len(w.slots)))
	w.slots = nil
	w.executor.host.timers.cancel(w)
}

// interrupt cancels the attempts with these keys, and finalizes matching ticks that are waiting for another
// attempt.
func (w *worker) interrupt(keys []string) {
	for _, s := range w.slots {
		if s.released || !s.state.InFlight.Exists() {
			continue
		}
		if s.attempt != nil {
			if slices.Contains(keys, s.attempt.formatKey()) {
				s.attempt.interrupted = true
				s.attempt.cancel(job.ErrInterrupted)
			}
		} else if t := w.describeTick(s.state.InFlight); slices.Contains(keys, t.formatKey(s.shard)) {
			w.abortInFlightTick(s, job.Interrupted, job.ErrInterrupted.Error())
		}
	}
	w.stepSlots()
}
