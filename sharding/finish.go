package sharding

import (
	"slices"

	"github.com/shardcron/shardcron/internal/state"
)

// isSlotFinished reports whether a slot has no owner and needs none. Its last owner released it under the same condition.
func (b *planBuilder) isSlotFinished(s *state.Slot) bool {
	return s.Owner == "" && len(b.records.Requests) == 0 && b.next.CanFinish() && s.State.IsFinished(b.getTimelines())
}

// reconcileFinish starts or stops the job's TTLAfterFinished, and reports whether every slot is finished.
func (b *planBuilder) reconcileFinish() (isFinished bool) {
	isFinished = b.next.CutoverStartedAt == 0
	for i := range b.next.Slots {
		if !b.isSlotFinished(&b.next.Slots[i]) {
			isFinished = false
		} else if move, found := b.pendingMoves[i]; found && move.Reason == reasonRebalanced {
			move.Reason = reasonFinished
			b.pendingMoves[i] = move
			b.cluster.displacedShardCount++
		}
	}
	// A job that a node declares would be created again at once, and could repeat its ticks.
	isRetained := !isFinished || b.desired.TTLAfterFinished == 0 || b.isDeclared || len(b.cluster.dependencies.namedBy[b.Job]) > 0 ||
		slices.ContainsFunc(b.next.Pauses, state.Pause.IsActive)
	if isRetained {
		setField(b, &b.next.TTLStartedAt, 0)
	} else if b.next.TTLStartedAt == 0 || b.next.TTLStartedAt > b.Now+b.MaxClockSkew { // the latter came from a wrong clock
		setField(b, &b.next.TTLStartedAt, b.Now)
	}
	return isFinished
}
