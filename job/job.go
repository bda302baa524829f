package job

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"github.com/shardcron/shardcron/internal/util/jsontext"
	"github.com/shardcron/shardcron/schedule"
)

// DefaultTrigger is the name of the trigger that [Job.Cron] stands for.
const DefaultTrigger = "default"

// NoTakeoverDelay as [Job.TakeoverDelay] cancels a run as soon as its node's lease is in doubt.
const NoTakeoverDelay time.Duration = -1

// Job describes work to be done on a schedule. Zero values are the defaults.
type Job struct {
	// Name identifies the job within its namespace.
	Name string `json:"name"`
	// Description is shown to operators.
	Description string `json:"description,omitempty"`
	// Group lets operators list, pause and resume related jobs together.
	Group string `json:"group,omitempty"`

	// Cron is a crontab or Quartz expression: the short way to give one trigger. A job with
	// neither Cron nor Triggers runs only on request.
	Cron string `json:"cron,omitempty"`
	// TimeZone is an IANA name or an offset such as GMT+08:00, for Cron and for triggers that
	// name no zone. The default is UTC.
	TimeZone string `json:"time_zone,omitempty"`
	// Exclude holds the times at which Cron does not fire.
	Exclude schedule.Calendar `json:"exclude,omitzero"`
	// Triggers are further named schedules.
	Triggers []Trigger `json:"triggers,omitempty"`
	// Spread delays every start by a fixed amount below Spread that is derived from Name.
	Spread time.Duration `json:"spread_ns,omitempty"`
	// DependsOn names a job. This one runs once for each of its ticks in which all shards succeed.
	DependsOn string `json:"depends_on,omitempty"`
	// WaitFor names further jobs. A tick of DependsOn runs once each has succeeded, on all shards, at its latest tick at or before that time.
	WaitFor []string `json:"wait_for,omitempty"`

	// Shards is the number of parts that each tick is split into. The default is 1.
	Shards int `json:"shards,omitempty"`
	// ShardParams gives shards a parameter each, as in "0=Beijing,1=Shanghai". For parameters with commas, use the list form:
	// a JSON array of one string per shard, which [FormatShardParams] returns.
	ShardParams string `json:"shard_params,omitempty"`
	// Param is passed to every run.
	Param string `json:"param,omitempty"`
	// Data is passed to every run, under the data of its trigger or request.
	Data map[string]string `json:"data,omitempty"`

	// Misfire is the policy for late ticks.
	Misfire Misfire `json:"misfire,omitempty"`
	// MisfireThreshold is how late a tick may start under MisfireSkip and, under any policy, how far in the past a
	// declared Trigger.At may be when it is first stored. The default is 5 s.
	MisfireThreshold time.Duration `json:"misfire_threshold_ns,omitempty"`
	// Delivery is the guarantee for a run whose node crashes.
	Delivery Delivery `json:"delivery,omitempty"`
	// MaxRecoveries is how many starts of a shard may crash with their node, in a row after the first, before its tick fails and
	// the shard is quarantined. The default is 3.
	MaxRecoveries int `json:"max_recoveries,omitempty"`
	// Timeout cancels an attempt that lasts longer. The default is no limit.
	Timeout time.Duration `json:"timeout_ns,omitempty"`
	// Retry repeats a failed run. The default is not to.
	Retry Retry `json:"retry,omitzero"`
	// Deadline is the time from Run.Scheduled by which every shard should have succeeded. A tick that misses it raises
	// an alert, also if it never started; nothing is cancelled.
	Deadline time.Duration `json:"deadline_ns,omitempty"`
	// ResolveOnSuccess is for a cumulative job, whose run covers the work of earlier ones: a shard's success then resolves
	// its earlier failures of the same trigger.
	ResolveOnSuccess bool `json:"resolve_on_success,omitempty"`
	// TakeoverDelay is how long a run may go on while its node cannot reach etcd, and so how long its successor waits after a
	// crash. The default is about a quarter of the run's elapsed time, from 10 s on, and at most 5 minutes. [NoTakeoverDelay]
	// turns it off.
	TakeoverDelay time.Duration `json:"takeover_delay_ns,omitempty"`
	// TTLAfterFinished deletes the job this long after its triggers have ended, if it has no unresolved run. The time does not run
	// while the job is paused, has dependents or is declared by a live node. The default is to keep the job.
	TTLAfterFinished time.Duration `json:"ttl_after_finished_ns,omitempty"`
	// MaxConcurrent caps how many of the job's shards run at once on each node.
	MaxConcurrent int `json:"max_concurrent,omitempty"`
	// Pool caps the runs of all jobs that name it, across the cluster.
	Pool Pool `json:"pool,omitzero"`

	// Broadcast runs each tick once on every eligible live node, in place of Shards. No run moves to another node.
	Broadcast bool `json:"broadcast,omitempty"`
	// Strategy names the algorithm that allocates shards to nodes. The default balances this job and the total
	// across jobs.
	Strategy string `json:"strategy,omitempty"`
	// Selector keeps the job on nodes that have all of these labels.
	Selector map[string]string `json:"selector,omitempty"`

	// Handler is for stored jobs only: it names a handler that nodes offer through Handle.
	Handler string `json:"handler,omitempty"`

	// Middleware wraps the handler, the first being outermost.
	Middleware []Middleware `json:"-"`
	// Before runs once per tick across the cluster, before any shard. If it fails, the shards
	// skip the tick. Its Run has Shard set to [BeforeHook].
	Before Handler `json:"-"`
	// After runs once per tick across the cluster, when every shard has finalized it, unless neither Before nor
	// any shard ran it. Its Run has Shard set to [AfterHook].
	After func(ctx context.Context, run Run, shards []Result) error `json:"-"`
}

// Trigger is a named schedule with its own cursor. Set exactly one of Cron, Every and At.
type Trigger struct {
	// Name is unique within the job.
	Name string `json:"name"`
	// Cron is a crontab or Quartz expression.
	Cron string `json:"cron,omitempty"`
	// Every is a fixed interval, anchored at Start or else at the Unix epoch.
	Every time.Duration `json:"every_ns,omitempty"`
	// Count ends an interval after so many ticks.
	Count int `json:"count,omitempty"`
	// At fires once. If it is already more than MisfireThreshold in the past when code first declares it, it is skipped.
	At time.Time `json:"at,omitzero"`
	// TimeZone overrides the job's.
	TimeZone string `json:"time_zone,omitempty"`
	// Start is the earliest time at which the trigger fires.
	Start time.Time `json:"start,omitzero"`
	// End is the latest time at which the trigger fires.
	End time.Time `json:"end,omitzero"`
	// Exclude holds the times at which the trigger does not fire.
	Exclude schedule.Calendar `json:"exclude,omitzero"`
	// Data is merged over the job's.
	Data map[string]string `json:"data,omitempty"`
}

// Spec returns the timing of the trigger.
func (t Trigger) Spec() schedule.Spec {
	return schedule.Spec{
		Cron: t.Cron, Every: t.Every, Count: t.Count, At: t.At,
		TimeZone: t.TimeZone, Start: t.Start, End: t.End, Exclude: t.Exclude,
	}
}

// AllTriggers returns the trigger that Cron stands for, if any, then Triggers, each with its
// time zone filled in.
func (j *Job) AllTriggers() []Trigger {
	all := make([]Trigger, 0, len(j.Triggers)+1)
	if j.Cron != "" {
		all = append(all, Trigger{Name: DefaultTrigger, Cron: j.Cron, TimeZone: j.TimeZone, Exclude: j.Exclude})
	}
	for _, t := range j.Triggers {
		t.TimeZone = cmp.Or(t.TimeZone, j.TimeZone)
		all = append(all, t)
	}
	return all
}

// Params returns each shard's parameter, or nil if none has one.
func (j *Job) Params() []string {
	params, _ := parseShardParams(j.ShardParams, j.ShardCount()) // checked by Validate
	return params
}

// FindTrigger returns the trigger with the given name.
func FindTrigger(triggers []Trigger, name string) (Trigger, bool) {
	for _, t := range triggers {
		if t.Name == name {
			return t, true
		}
	}
	return Trigger{}, false
}

// SameTiming reports whether both triggers have the same ticks.
func (t Trigger) SameTiming(other Trigger) bool {
	return bytes.Equal(jsontext.Encode(t.Spec()), jsontext.Encode(other.Spec()))
}

// ShardCount returns Shards, or its default of 1.
func (j *Job) ShardCount() int { return max(1, j.Shards) }
