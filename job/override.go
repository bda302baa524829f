package job

import (
	"time"

	"github.com/shardcron/shardcron/schedule"
)

// Millis is an instant in Unix milliseconds, the resolution of ticks. Zero means unset.
type Millis = int64

// Override replaces settings of a job that code declares. Nil fields leave the declared value.
type Override struct {
	Cron          *string            `json:"cron,omitempty"`
	TimeZone      *string            `json:"time_zone,omitempty"`
	Triggers      *[]Trigger         `json:"triggers,omitempty"`
	Shards        *int               `json:"shards,omitempty"`
	ShardParams   *string            `json:"shard_params,omitempty"`
	Param         *string            `json:"param,omitempty"`
	Data          *map[string]string `json:"data,omitempty"`
	Misfire       *Misfire           `json:"misfire,omitempty"`
	Timeout       *time.Duration     `json:"timeout_ns,omitempty"`
	Retry         *Retry             `json:"retry,omitempty"`
	MaxConcurrent *int               `json:"max_concurrent,omitempty"`
	Strategy      *string            `json:"strategy,omitempty"`
	// RetryInherits selects the fields of Retry that follow the declared value instead.
	RetryInherits RetryFields `json:"retry_inherits,omitzero"`
}

// RetryFields selects fields of [Retry]. A release that does not know it uses all of [Override.Retry], so the selected fields
// should hold the declared values.
type RetryFields struct {
	Max        bool `json:"max,omitempty"`
	Backoff    bool `json:"backoff_ns,omitempty"`
	MaxBackoff bool `json:"max_backoff_ns,omitempty"`
}

// Apply returns j with the override's values. A nil override changes nothing.
func (o *Override) Apply(j Job) Job {
	if o == nil {
		return j
	}
	overrideField(&j.Cron, o.Cron)
	overrideField(&j.TimeZone, o.TimeZone)
	overrideField(&j.Triggers, o.Triggers)
	overrideField(&j.Shards, o.Shards)
	overrideField(&j.ShardParams, o.ShardParams)
	overrideField(&j.Param, o.Param)
	overrideField(&j.Data, o.Data)
	overrideField(&j.Misfire, o.Misfire)
	overrideField(&j.Timeout, o.Timeout)
	if o.Retry != nil {
		overrideUnlessInherited(&j.Retry.Max, o.Retry.Max, o.RetryInherits.Max)
		overrideUnlessInherited(&j.Retry.Backoff, o.Retry.Backoff, o.RetryInherits.Backoff)
		overrideUnlessInherited(&j.Retry.MaxBackoff, o.Retry.MaxBackoff, o.RetryInherits.MaxBackoff)
	}
	if o.Cron != nil && *o.Cron == "" {
		j.Exclude = schedule.Calendar{} // it applies only to Cron
	}
	overrideField(&j.MaxConcurrent, o.MaxConcurrent)
	overrideField(&j.Strategy, o.Strategy)
	return j
}

func overrideField[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

func overrideUnlessInherited[T any](field *T, value T, isInherited bool) {
	if !isInherited {
		*field = value
	}
}
