package state

import "github.com/shardcron/shardcron/job"

// Pause is an interval in which the ticks of a job, one trigger or one shard are skipped. An ended pause is
// kept for shards whose cursor has not passed it.
type Pause struct {
	Trigger string     `json:"trigger,omitempty"`
	Shard   *int       `json:"shard,omitempty"`
	From    job.Millis `json:"from"`
	// Until is zero while the pause is active.
	Until job.Millis `json:"until,omitempty"`
}

// HasSameScope reports whether both pauses have the same Trigger and Shard.
func (p Pause) HasSameScope(other Pause) bool {
	return p.Trigger == other.Trigger && (p.Shard == nil) == (other.Shard == nil) &&
		(p.Shard == nil || *p.Shard == *other.Shard)
}

// Covers reports whether the pause applies to a shard's ticks of a trigger.
func (p Pause) Covers(trigger string, shard int) bool {
	return (p.Trigger == "" || p.Trigger == trigger) && (p.Shard == nil || *p.Shard == shard)
}

// IsActive reports whether the pause has not ended.
func (p Pause) IsActive() bool { return p.Until == 0 }

// IsSkipping reports whether a tick or request that is due at dueAt, and that the pause covers, is skipped.
func (p Pause) IsSkipping(dueAt job.Millis) bool {
	return p.From < dueAt && (p.IsActive() || dueAt <= p.Until)
}
