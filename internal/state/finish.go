package state

import (
	"slices"

	"github.com/shardcron/shardcron/job"
)

// CanFinish reports whether a slot whose state [ShardState.IsFinished] needs no owner while the job has no request. A leader
// of format 1 would grant it again, and a broadcast job's slots stand for nodes.
func (s *EffectiveSpec) CanFinish() bool {
	return s.Format >= Format2 && len(s.TriggerStartTimes) > 0 && s.Definition.DependsOn == "" && !s.Definition.Broadcast &&
		s.CutoverPositions == nil && len(s.Dependents) == 0
}

// IsFinished reports whether the shard has finalized every tick of timelines, and has nothing else for an owner to do.
func (s *ShardState) IsFinished(timelines []*Timeline) bool {
	return !s.InFlight.Exists() && s.Quarantine.Since == 0 && s.Format >= Format2 &&
		!slices.ContainsFunc(timelines, func(t *Timeline) bool { return t.Next(t.GetConfirmedProgress(s).Cursor) != Never })
}

// GetExpiryTime returns when the job's TTLAfterFinished ends, or zero if it is not running.
func (p *Plan) GetExpiryTime() job.Millis {
	if p == nil || p.TTLStartedAt == 0 {
		return 0
	}
	return p.TTLStartedAt + p.Definition.TTLAfterFinished.Milliseconds()
}

// HasPendingWork reports whether a run is unresolved or waits for a rerun in shardEpoch. Either keeps a finished job from expiring.
func (l *Ledger) HasPendingWork(shardEpoch int64) bool {
	return slices.ContainsFunc(l.Runs, func(r RunRange) bool { return r.IsUnresolved() || r.RerunEpoch == shardEpoch })
}
