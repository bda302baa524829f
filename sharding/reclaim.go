package sharding

import (
	"maps"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// The values of Move.Reason.
const (
	reasonNoOwner    = "it had no owner"
	reasonRebalanced = "rebalanced"
	reasonCutover    = "the split changed"
	reasonDrained    = "its node stopped taking it"
	reasonFinished   = "it has no more ticks"
	reasonNodeDied   = "its node died"
)

// reclaimShards clears the owner of each slot that is released or whose node has departed, and stores its final
// state. After a crash it marks the ticks that the owner may have started as in doubt.
func (b *planBuilder) reclaimShards() {
	b.targetOwners = make([]string, len(b.next.Slots))
	if b.records.plan == nil {
		return
	}
	for i, entry := range b.next.MatchReportEntries(b.listReports()) {
		s := &b.next.Slots[i]
		b.targetOwners[i] = s.TargetOwner()
		released := isReleased(s, entry)
		finalReports := b.cluster.DepartedNodes[s.Owner]
		if s.Owner == "" || !released && finalReports == nil {
			continue
		}
		shardState, reason := s.State.Clone(), b.getReleaseReason(s)
		if entry != nil {
			shardState = entry.State.Clone()
		}
		if !released && !finalReports.CleanExit {
			b.recordCrash(s, &shardState)
			shardState.MarkInDoubt(b.getTimelines(), b.computeInDoubtUntil())
			reason = reasonNodeDied
		}
		if b.pendingMoves == nil {
			b.pendingMoves = map[int]Move{}
		}
		b.pendingMoves[i] = Move{Shard: s.Shard, From: s.Owner, Reason: reason}
		*s = state.Slot{Shard: s.Shard, State: shardState}
		b.changed = true
		if b.next.Definition.Broadcast {
			b.clearBroadcastSlot(s)
		}
	}
}

// isReleased reports whether slot's owner has reported its final state. A revocation alone is not
// enough: the owner may still be running the shard.
func isReleased(slot *state.Slot, entry *state.ReportEntry) bool {
	return slot.Owner != "" && entry != nil && entry.Released
}

// recordCrash applies the loss of slot's owner to its last reported state: the takeover delay that the owner claimed starts now,
// and a start that the owner persisted counts as a crash.
func (b *planBuilder) recordCrash(slot *state.Slot, last *state.ShardState) {
	inFlight, granted := &last.InFlight, slot.State.InFlight
	if inFlight.TakeoverDelayMillis > 0 {
		inFlight.ResumeAt = b.Now + inFlight.TakeoverDelayMillis + b.MaxClockSkew
	}
	isNewStart := inFlight.Position != granted.Position || inFlight.CrashCount > granted.CrashCount
	if inFlight.Exists() && !inFlight.Suspended && isNewStart && (inFlight.CrashCount > 0 || b.next.Definition.Delivery == job.AtMostOnce) {
		const rejoinDelayMillis = 10_000 // for a process that only lost its lease to say so, before the shard is quarantined
		if last.Crashes.Add(slot.Owner, b.cluster.Survivors); last.Crashes.HasReachedLimit(b.next.Definition) {
			inFlight.ResumeAt = max(inFlight.ResumeAt, b.Now+rejoinDelayMillis)
		}
	}
}

// computeInDoubtUntil returns the latest tick that a crashed owner, whose clock may be ahead, can have started.
func (b *planBuilder) computeInDoubtUntil() job.Millis { return b.Now + b.MaxClockSkew }

// listReports returns the watched reports, and the final reports of departed nodes.
func (b *planBuilder) listReports() map[string]*state.Report {
	if len(b.cluster.DepartedNodes) == 0 {
		return b.records.Reports
	}
	all := map[string]*state.Report{}
	maps.Copy(all, b.records.Reports)
	for node, finalReports := range b.cluster.DepartedNodes {
		if report := finalReports.Reports[b.Job]; report != nil {
			all[node] = report
		}
	}
	return all
}

func (b *planBuilder) getReleaseReason(s *state.Slot) string {
	switch node := b.cluster.Nodes[s.Owner]; {
	case node == nil || !node.IsEligible(b.next.Definition):
		return reasonDrained
	case b.next.CutoverStartedAt != 0:
		return reasonCutover
	default:
		return reasonRebalanced
	}
}
