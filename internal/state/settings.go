package state

import (
	"slices"

	"github.com/shardcron/shardcron/job"
)

// Settings holds what operators have set for a job. Deploys never change it.
type Settings struct {
	// Stored is the definition of a job that was created through the Client.
	Stored   *job.Job      `json:"stored,omitempty"`
	Override *job.Override `json:"override,omitempty"`
	Pauses   []Pause       `json:"pauses,omitempty"`
	// Deleted asks the leader to revoke the job's shards and then delete its keys.
	Deleted bool `json:"deleted,omitempty"`
	// ChangedAt is when Stored or Override last changed. New triggers start at that time.
	ChangedAt job.Millis `json:"changed,omitempty"`
	// ResumedQuarantines holds, by shard, the Quarantine.Since of a quarantine that an operator has ended.
	ResumedQuarantines map[int]job.Millis `json:"resumed,omitempty"`
	// Revision is the record's revision in etcd.
	Revision int64 `json:"-"`
}

// RetainedPauseCount is how many ended pauses a job keeps before it drops those that every shard has passed.
const RetainedPauseCount = 32

// StartPause adds p, unless its scope is paused already. It returns false if the job has [job.MaxPauses].
func (s *Settings) StartPause(p Pause) bool {
	if !s.IsPaused(p) && len(s.Pauses) < job.MaxPauses {
		s.Pauses = append(slices.Clip(s.Pauses), p)
	}
	return s.IsPaused(p)
}

// DropPassedPauses drops the pauses that ended before passedThrough. A shard behind a dropped pause would run its ticks.
func (s *Settings) DropPassedPauses(passedThrough job.Millis) {
	s.Pauses = slices.DeleteFunc(slices.Clone(s.Pauses), func(p Pause) bool { return !p.IsActive() && p.Until <= passedThrough })
}

// EndPause ends the pause with the given scope, and reports whether there was one.
func (s *Settings) EndPause(scope Pause, now job.Millis) bool {
	i := s.findActivePause(scope)
	if i >= 0 {
		s.Pauses[i].Until = now
	}
	return i >= 0
}

// IsPaused reports whether a pause with exactly this scope is active.
func (s *Settings) IsPaused(scope Pause) bool { return s.findActivePause(scope) >= 0 }

// findActivePause returns the index of the active pause with this scope, or -1.
func (s *Settings) findActivePause(scope Pause) int {
	return slices.IndexFunc(s.Pauses, func(p Pause) bool { return p.IsActive() && p.HasSameScope(scope) })
}
