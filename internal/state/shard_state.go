package state

import (
	"slices"

	"github.com/shardcron/shardcron/job"
)

// RequestQueue is the pseudo trigger name of a job's request queue. No real trigger can have it.
const RequestQueue = ""

// ShardState is the persisted progress of one shard. It passes whole from owner to owner.
type ShardState struct {
	Progress []TriggerProgress `json:"lanes,omitempty"`
	InFlight InFlightTick      `json:"flight,omitzero"`
	// WriteAhead means that the owner persists every start before it calls the handler, so that after a crash
	// only InFlight is in doubt.
	WriteAhead bool       `json:"strict,omitempty"`
	Counts     job.Counts `json:"counts,omitzero"`
	LastRun    LastRun    `json:"last,omitzero"`
	// LastDeadlineMiss is the scheduled time of the latest tick that was finalized after the job's Deadline.
	LastDeadlineMiss job.Millis `json:"late,omitempty"`
	Crashes          Crashes    `json:"crashes,omitzero"`
	Quarantine       Quarantine `json:"quarantine,omitzero"`
	// Tasks is set in a queue, and never modified. It is a pointer, since a node may hold 100,000 states.
	Tasks *TaskActivity `json:"tasks,omitzero"`
	// Format is [Format2] once every outcome of the shard goes to the ledger, and zero before.
	Format int `json:"v,omitempty"`
}

// InFlightTick is the tick that a shard has started and not finalized. It is zero if there is none.
type InFlightTick struct {
	Trigger     string `json:"trigger,omitempty"`
	Position    int64  `json:"position"`
	MissedCount int64  `json:"missed,omitempty"`
	// FailureCount is the number of attempts that have failed.
	FailureCount int `json:"failures,omitempty"`
	// NotBefore is the earliest start of the next attempt.
	NotBefore job.Millis `json:"not_before,omitempty"`
	// Suspended means that no handler is running the tick, so that resuming it is not a second start.
	Suspended bool `json:"parked,omitempty"`
	Recovered bool `json:"recovered,omitempty"`
	// CrashCount is the number of recovered starts that were never seen to end.
	CrashCount int `json:"deaths,omitempty"`
	// ResumeAt is when the takeover delay of a lost owner ends. Until then its handler may be running.
	ResumeAt job.Millis `json:"resume_at,omitempty"`
	AttemptStatus
}

// AttemptStatus describes an active attempt that is long, has reported progress or is stuck. It is zero for any other.
type AttemptStatus struct {
	StartedAt  job.Millis   `json:"started,omitempty"`
	Progress   job.Progress `json:"progress,omitzero"`
	StuckSince job.Millis   `json:"stuck,omitempty"`
	// IsCancelled means that the attempt is stuck because it ignores its cancellation.
	IsCancelled bool `json:"cancelled,omitempty"`
	// TakeoverDelayMillis is how long a successor must wait after the owner's lease has ended.
	TakeoverDelayMillis int64 `json:"takeover_ms,omitempty"`
}

// Exists reports whether there is a tick in flight.
func (f InFlightTick) Exists() bool { return f.Position != 0 }

// GetTaskActivity returns Tasks, or else zero.
func (s *ShardState) GetTaskActivity() TaskActivity {
	if s.Tasks == nil {
		return TaskActivity{}
	}
	return *s.Tasks
}

// GetProgress returns a copy of the progress through trigger, which is zero if the shard has none.
func (s *ShardState) GetProgress(trigger string) TriggerProgress {
	for i := range s.Progress {
		if s.Progress[i].Trigger == trigger {
			return s.Progress[i]
		}
	}
	return TriggerProgress{Trigger: trigger}
}

func (s *ShardState) ensureProgress(trigger string) *TriggerProgress {
	for i := range s.Progress {
		if s.Progress[i].Trigger == trigger {
			return &s.Progress[i]
		}
	}
	s.Progress = append(s.Progress, TriggerProgress{Trigger: trigger})
	return &s.Progress[len(s.Progress)-1]
}

// FinalizeTick gives the tick in flight the outcome of run, and counts the ticks that were coalesced into it.
func (s *ShardState) FinalizeTick(run LastRun) {
	tick := s.InFlight
	s.InFlight = InFlightTick{}
	if tick.MissedCount > 0 {
		s.AdvanceCursor(tick.Trigger, tick.Position-1, tick.MissedCount, job.Coalesced, "")
	}
	s.AdvanceCursor(tick.Trigger, tick.Position, 1, run.Outcome, run.Reason)
	if run.Outcome == job.Succeeded {
		run.Reason = ""
	} else {
		run.Reason = truncateReason(run.Reason, maxReasonBytes)
	}
	s.LastRun = s.LastRun.merge(run, tick.Trigger == RequestQueue)
}

// NoteRerun records that a tick of trigger was rerun. If the cursor has yet to pass it, its success must be recorded too.
func (s *ShardState) NoteRerun(trigger string, scheduled job.Millis) {
	if progress := s.ensureProgress(trigger); scheduled > progress.Cursor {
		progress.OverwriteThrough = max(progress.OverwriteThrough, scheduled)
	}
}

// AdvanceCursor moves a trigger's cursor up to through, and counts tickCount ticks under outcome.
func (s *ShardState) AdvanceCursor(trigger string, through, tickCount int64, outcome job.Outcome, reason string) {
	progress := s.ensureProgress(trigger)
	s.Counts.Add(outcome, tickCount)
	if outcome != job.Succeeded {
		progress.addOutcomeRange(OutcomeRange{After: progress.Cursor, Through: through, Outcome: outcome, Reason: truncateReason(reason, maxReasonBytes)})
	}
	progress.Cursor = max(progress.Cursor, through)
	progress.ReplayNext = false
	if progress.InDoubtUntil <= progress.Cursor {
		progress.InDoubtUntil = 0
	}
	if progress.OverwriteThrough <= progress.Cursor {
		progress.OverwriteThrough = 0
	}
}

// Clone returns a copy that shares no memory with s.
func (s *ShardState) Clone() ShardState {
	c := *s
	c.Progress = slices.Clone(s.Progress)
	for i := range c.Progress {
		c.Progress[i].OutcomeRanges = slices.Clone(c.Progress[i].OutcomeRanges)
	}
	return c
}

// Equal reports whether both states have the same content.
func (s *ShardState) Equal(other *ShardState) bool {
	return s.InFlight == other.InFlight && s.WriteAhead == other.WriteAhead && s.Counts == other.Counts && s.LastRun == other.LastRun &&
		s.LastDeadlineMiss == other.LastDeadlineMiss && s.Format == other.Format && s.Crashes == other.Crashes && s.Quarantine == other.Quarantine &&
		(s.Tasks == other.Tasks || s.GetTaskActivity() == other.GetTaskActivity()) &&
		slices.EqualFunc(s.Progress, other.Progress, func(a, b TriggerProgress) bool {
			return a.Trigger == b.Trigger && a.Cursor == b.Cursor && a.TriggerVersion == b.TriggerVersion && a.InDoubtUntil == b.InDoubtUntil &&
				a.ReplayNext == b.ReplayNext && a.OverwriteThrough == b.OverwriteThrough &&
				a.CompactedThrough == b.CompactedThrough && slices.Equal(a.OutcomeRanges, b.OutcomeRanges)
		})
}

// SetRequestClaim records that the requests up to revision may be started without a further write.
func (s *ShardState) SetRequestClaim(revision int64) {
	if progress := s.ensureProgress(RequestQueue); revision > progress.Cursor {
		progress.InDoubtUntil = revision
	} else {
		progress.InDoubtUntil = 0
	}
}
