package state

import (
	"slices"

	"github.com/shardcron/shardcron/job"
)

// ReasonRescheduled is the reason for a tick that a shard's cursor passed under the previous version of its
// trigger.
const ReasonRescheduled = "the trigger changed while the shard was following the old one"

// ApplyTriggerChanges brings Progress up to the timelines' versions. A tick of a new version that the cursor
// passed under the old one is counted as skipped, and given to onSkipped, so that it is not taken for a
// success.
func (s *ShardState) ApplyTriggerChanges(timelines []*Timeline, onSkipped func(trigger string, ticks []job.Millis)) {
	s.Progress = slices.DeleteFunc(s.Progress, func(progress TriggerProgress) bool {
		return progress.Trigger != RequestQueue && !s.isInFlight(progress.Trigger) && FindTimeline(timelines, progress.Trigger) == nil
	})
	for _, timeline := range timelines {
		name := timeline.Trigger.Name
		progress, version := s.ensureProgress(name), timeline.Version()
		if progress.TriggerVersion == version {
			continue
		}
		var skipped []job.Millis
		for tick := timeline.Next(timeline.getVersionEnd(progress.TriggerVersion)); tick <= s.lastStartedPosition(name); tick = timeline.Next(tick) {
			if !timeline.existedInVersion(tick, progress.TriggerVersion) {
				s.Counts.Add(job.Skipped, 1)
				progress.addOutcomeRange(OutcomeRange{After: tick - 1, Through: tick, Outcome: job.Skipped, Reason: ReasonRescheduled})
				skipped = append(skipped, tick)
			}
		}
		if len(skipped) > 0 {
			onSkipped(name, skipped)
		}
		progress.TriggerVersion = version
	}
}

func (s *ShardState) isInFlight(trigger string) bool {
	return s.InFlight.Exists() && s.InFlight.Trigger == trigger
}

// lastStartedPosition returns the highest position of trigger that is finalized or in flight.
func (s *ShardState) lastStartedPosition(trigger string) int64 {
	if s.isInFlight(trigger) {
		return s.InFlight.Position
	}
	return s.GetProgress(trigger).Cursor
}

// MaxStartedPosition returns the highest position of trigger that the shard may have started.
func (s *ShardState) MaxStartedPosition(trigger string) int64 {
	return max(s.lastStartedPosition(trigger), s.GetProgress(trigger).InDoubtUntil)
}

// MarkInDoubt records that an owner that crashed may have started ticks up to until without persisting it. The
// successor then marks those runs as Recovered.
func (s *ShardState) MarkInDoubt(timelines []*Timeline, until job.Millis) {
	s.InFlight.AttemptStatus = AttemptStatus{}
	if s.WriteAhead {
		return
	}
	for _, timeline := range timelines {
		progress := s.ensureProgress(timeline.Trigger.Name)
		progress.InDoubtUntil = max(progress.InDoubtUntil, until)
		progress.ReplayNext = true
	}
}

// MarkRewound puts the ticks up to until in doubt, even under WriteAhead, since etcd has lost writes.
func (s *ShardState) MarkRewound(timelines []*Timeline, until job.Millis) {
	for _, timeline := range timelines {
		if progress := s.ensureProgress(timeline.Trigger.Name); progress.Cursor < until {
			progress.InDoubtUntil = max(progress.InDoubtUntil, until)
		}
	}
}

// RewindCursors moves each cursor beyond limit back to now, since only a wrong clock can have put it there, and
// leaves the ticks in between in doubt. It reports whether it moved any.
func (s *ShardState) RewindCursors(timelines []*Timeline, now, limit job.Millis) bool {
	moved := false
	for i := range s.Progress {
		progress := &s.Progress[i]
		// Finalizing a tick in flight would move the cursor back over the discarded outcomes, which would then read as successes.
		if progress.Trigger == RequestQueue || progress.Cursor <= limit || s.isInFlight(progress.Trigger) {
			continue
		}
		progress.InDoubtUntil = max(progress.InDoubtUntil, progress.Cursor)
		if s.Format >= Format2 {
			progress.OverwriteThrough = max(progress.OverwriteThrough, progress.Cursor)
		}
		progress.Cursor = now
		progress.CompactedThrough = min(progress.CompactedThrough, now)
		moved = true
		// Outcomes up to now are kept, as hooks and dependents may not have read them yet.
		timeline := FindTimeline(timelines, progress.Trigger)
		for g := range progress.OutcomeRanges {
			r := &progress.OutcomeRanges[g]
			if r.Through > now && timeline != nil && r.Outcome.NeedsRepair() {
				_, r.Through = timeline.CountBetween(r.After, now) // ExportOutcomes takes Through for a tick that failed
			}
			r.Through = min(r.Through, now)
		}
		progress.OutcomeRanges = slices.DeleteFunc(progress.OutcomeRanges, func(r OutcomeRange) bool { return r.After >= r.Through })
	}
	return moved
}

// HasPendingTicks reports whether a tick is in flight, or a cursor is below its cutover position.
func (s *ShardState) HasPendingTicks(cutoverPositions map[string]int64) bool {
	for trigger, lastPosition := range cutoverPositions {
		if s.GetProgress(trigger).Cursor < lastPosition {
			return true
		}
	}
	return s.InFlight.Exists()
}
