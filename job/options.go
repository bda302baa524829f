package job

import "time"

// AnyVersion disables the check for concurrent edits, when it is passed as the version of an edit.
const AnyVersion = -1

// Scope selects what to pause or resume: a job, one of its triggers or shards, or a group of jobs.
type Scope struct {
	// Exactly one of Job and Group must be set. Group selects the jobs that are in it at the time of the call.
	Job   string `json:"job,omitempty"`
	Group string `json:"group,omitempty"`
	// Trigger and Shard narrow a Job.
	Trigger string `json:"trigger,omitempty"`
	Shard   *int   `json:"shard,omitempty"`
}

// TriggerOptions configures a manual run.
type TriggerOptions struct {
	// Data is merged over the job's Data.
	Data map[string]string `json:"data,omitempty"`
	// Shards limits the run to some shards. Hooks and dependent jobs then do not run.
	Shards []int `json:"shards,omitempty"`
}

// RerunOptions identifies one past tick: by Tick, or by Trigger and At.
type RerunOptions struct {
	// Tick is a run's Key, or the middle part of one. Unless Shards is set, a Key selects only its own shard.
	// Only a Key can identify a tick of a schedule that the job no longer has.
	Tick string `json:"tick,omitempty"`
	// Trigger is optional if the job has only one. If it has none and depends on another job, Trigger and At identify that job's tick.
	Trigger string    `json:"trigger,omitempty"`
	At      time.Time `json:"at,omitzero"`
	// Shards limits the rerun to some shards. Hooks then do not run, and dependent jobs only if that completes a tick which blocked them.
	Shards []int `json:"shards,omitempty"`
	// Data replaces the data of the request that created the tick. If that request's reply is no longer retained,
	// both Data (empty if it had none) and At are required.
	Data map[string]string `json:"data,omitzero"`
	// PresentShards allows a tick from before a change of Shards or ShardParams. Its runs keep their Keys, which may now denote other work.
	PresentShards bool `json:"present_shards,omitempty"`
}

// BackfillOptions selects the past ticks of one trigger.
type BackfillOptions struct {
	// Trigger is optional if the job has only one.
	Trigger string `json:"trigger,omitempty"`
	// From and To are inclusive. A To that is zero or in the future means now.
	From time.Time `json:"from"`
	To   time.Time `json:"to,omitzero"`
	// Shards and PresentShards are as in [RerunOptions].
	Shards        []int `json:"shards,omitempty"`
	PresentShards bool  `json:"present_shards,omitempty"`
	// OnlyIncomplete leaves out the runs that are known to have succeeded, and those that are still pending.
	OnlyIncomplete bool `json:"only_incomplete,omitempty"`
}

// PipelineOptions selects a graph of jobs, and the tick at which to show it.
type PipelineOptions struct {
	// Job selects the jobs that are connected to it. Without it, all jobs that depend on another or have a dependent are selected.
	Job string `json:"job,omitempty"`
	// Tick is a tick of Job, by its name or a run's Key. At selects by time instead. With neither, it is Job's latest tick, or now.
	Tick string    `json:"tick,omitempty"`
	At   time.Time `json:"at,omitzero"`
	// Brief, with Job, reads only the connected jobs instead of the whole namespace. It omits a dependent that no leader has planned yet.
	Brief bool `json:"brief,omitempty"`
}
