package state

import "slices"

const (
	maxReasonBytes = 512
	// retainedRangeCount is how many outcome ranges a trigger keeps for display, beyond those that the protocol
	// needs.
	retainedRangeCount = 4
	// maxRangeBytes is the largest JSON size of an outcome range, without its reason.
	maxRangeBytes = 84
	// All states of one record share maxRecordBytes. The other two bound the fields that cannot be compacted.
	maxRecordBytes, fixedStateBytes, fixedProgressBytes = 1_200_000, 640, 150
)

// byteBudget returns how many bytes of outcome ranges and reasons the state may hold, as one of slotCount in a
// record.
func (s *ShardState) byteBudget(slotCount int) int {
	return min(max(maxRecordBytes/slotCount-fixedStateBytes-fixedProgressBytes*len(s.Progress), maxRangeBytes), 32<<10)
}

// Compact keeps a record of slotCount states within etcd's request limit. It discards old outcome ranges at or
// below their trigger's low watermark; if the byte budget is still exceeded, it shortens reasons and then
// discards the oldest remaining ranges.
func (s *ShardState) Compact(slotCount int, getLowWatermark func(trigger string) int64) {
	rangeCount, reasonBytes := 0, len(s.LastRun.Reason)
	for i := range s.Progress {
		progress := &s.Progress[i]
		for range progress.countObsoleteRanges(getLowWatermark) {
			progress.compactOldestRange()
		}
		rangeCount += len(progress.OutcomeRanges)
		for _, outcomeRange := range progress.OutcomeRanges {
			reasonBytes += len(outcomeRange.Reason)
		}
	}
	budget := s.byteBudget(slotCount)
	if rangeCount*maxRangeBytes+2*reasonBytes <= budget {
		return
	}
	for ; rangeCount*maxRangeBytes > budget; rangeCount-- {
		largest := slices.MaxFunc(s.Progress, func(a, b TriggerProgress) int { return len(a.OutcomeRanges) - len(b.OutcomeRanges) })
		s.ensureProgress(largest.Trigger).compactOldestRange()
	}
	// The remaining budget goes to the reasons, newest first.
	remainingBytes := (budget - rangeCount*maxRangeBytes) / 2
	shorten := func(reason *string) {
		*reason = truncateReason(*reason, remainingBytes)
		remainingBytes -= len(*reason)
	}
	shorten(&s.LastRun.Reason)
	for _, progress := range s.Progress {
		for i := len(progress.OutcomeRanges) - 1; i >= 0; i-- {
			shorten(&progress.OutcomeRanges[i].Reason)
		}
	}
}

// IsAtCapacity reports whether one more outcome range could evict that of a request above lowWatermark, whose
// reply has not been built yet.
func (s *ShardState) IsAtCapacity(slotCount int, lowWatermark int64) bool {
	neededCount := 0
	for _, outcomeRange := range s.GetProgress(RequestQueue).OutcomeRanges {
		if outcomeRange.Through > lowWatermark {
			neededCount++
		}
	}
	return neededCount > 0 && (neededCount+1)*maxRangeBytes*len(s.Progress) > s.byteBudget(slotCount)
}

// IsHookAtCapacity reports whether another tick of a before hook could evict an outcome range that a shard has yet to read. The hook
// has the budget of a record with one slot.
func (s *ShardState) IsHookAtCapacity(getLowWatermark func(trigger string) int64) bool {
	const rangesPerTick = 2 // its own, and that of the ticks coalesced into it
	keptCount := 0
	for _, progress := range s.Progress {
		keptCount += len(progress.OutcomeRanges) - progress.countObsoleteRanges(getLowWatermark)
	}
	return (keptCount+rangesPerTick)*maxRangeBytes > s.byteBudget(1)
}

// countObsoleteRanges returns how many of the oldest outcome ranges are needed neither by the protocol nor for display.
func (p *TriggerProgress) countObsoleteRanges(getLowWatermark func(trigger string) int64) (count int) {
	if maxCount := len(p.OutcomeRanges) - retainedRangeCount; maxCount > 0 {
		for limit := getLowWatermark(p.Trigger); count < maxCount && p.OutcomeRanges[count].Through <= limit; {
			count++
		}
	}
	return count
}

func (p *TriggerProgress) compactOldestRange() {
	p.CompactedThrough = max(p.CompactedThrough, p.OutcomeRanges[0].Through)
	p.OutcomeRanges = slices.Delete(p.OutcomeRanges, 0, 1)
}
