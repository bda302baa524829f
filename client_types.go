package shardcron

import (
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

// The classes of error that a [Client] returns. Test for them with errors.Is.
var (
	// ErrNotFound means that there is no such job, group, trigger, shard, node, tick, request or run.
	ErrNotFound = job.ErrNotFound
	// ErrExists means that a job's name is taken, or that a namespace to restore into is not empty.
	ErrExists = job.ErrExists
	// ErrConflict means that the job has been edited since it was read, is being deleted or is damaged.
	ErrConflict = job.ErrConflict
	// ErrQueueFull means that the job would have more than [job.MaxPendingRequests], or the queue more than its MaxTasks.
	ErrQueueFull = job.ErrQueueFull
	// ErrDeclared means that code declares the job, so that it cannot be stored or deleted.
	ErrDeclared = job.ErrDeclared
	// ErrInvalid means that the input is invalid. For a job, the error also wraps a [*job.FieldError].
	ErrInvalid = job.ErrInvalid
	// ErrResharded is the [ErrInvalid] for a tick from before the shards changed, which [RerunOptions.PresentShards] suppresses.
	ErrResharded = job.ErrResharded
	// ErrUnavailable means that etcd did not respond, or rejected the call.
	ErrUnavailable = job.ErrUnavailable
	// ErrUnconfirmed means that a pause, a deletion or a change of trigger is stored, but that a node may still start a tick.
	ErrUnconfirmed = job.ErrUnconfirmed
)

// AnyVersion instead of a [JobStatus.Version] disables the check for concurrent edits.
const AnyVersion = job.AnyVersion

// The inputs of a [Client].
type (
	// Override replaces settings of a job that code declares.
	// Fields: [github.com/shardcron/shardcron/job.Override].
	Override = job.Override
	// Scope selects what to pause or resume.
	// Fields: [github.com/shardcron/shardcron/job.Scope].
	Scope = job.Scope
	// TriggerOptions configures a manual run.
	// Fields: [github.com/shardcron/shardcron/job.TriggerOptions].
	TriggerOptions = job.TriggerOptions
	// RerunOptions identifies one past tick.
	// Fields: [github.com/shardcron/shardcron/job.RerunOptions].
	RerunOptions = job.RerunOptions
	// BackfillOptions selects the past ticks of one trigger.
	// Fields: [github.com/shardcron/shardcron/job.BackfillOptions].
	BackfillOptions = job.BackfillOptions
	// RunFilter selects runs of a job.
	// Fields: [github.com/shardcron/shardcron/job.RunFilter].
	RunFilter = job.RunFilter
	// ListFailuresOptions selects a page of failures.
	// Fields: [github.com/shardcron/shardcron/job.ListFailuresOptions].
	ListFailuresOptions = job.ListFailuresOptions
	// RerunFailuresOptions selects the unresolved runs to rerun.
	// Fields: [github.com/shardcron/shardcron/job.RerunFailuresOptions].
	RerunFailuresOptions = job.RerunFailuresOptions
	// AcknowledgeOptions selects the unresolved runs to resolve without a run.
	// Fields: [github.com/shardcron/shardcron/job.AcknowledgeOptions].
	AcknowledgeOptions = job.AcknowledgeOptions
	// ListTicksOptions selects a page of ticks.
	// Fields: [github.com/shardcron/shardcron/job.ListTicksOptions].
	ListTicksOptions = job.ListTicksOptions
	// PipelineOptions selects a graph of jobs and a tick.
	// Fields: [github.com/shardcron/shardcron/job.PipelineOptions].
	PipelineOptions = job.PipelineOptions
	// VerifyOptions selects the scheduled ticks to verify.
	// Fields: [github.com/shardcron/shardcron/job.VerifyOptions].
	VerifyOptions = job.VerifyOptions
)

// The results of a [Client]. Package [status] has their fields, and the types of their parts.
type (
	// Overview is a whole namespace at one revision.
	// Fields: [github.com/shardcron/shardcron/sharding/status.Overview].
	Overview = status.Overview
	// JobStatus is the summary status of one job.
	// Fields: [github.com/shardcron/shardcron/sharding/status.Job].
	JobStatus = status.Job
	// JobDetail is the full status of one job.
	// Fields: [github.com/shardcron/shardcron/sharding/status.Detail].
	JobDetail = status.Detail
	// TriggerStatus is one of a job's schedules, with its next ticks.
	// Fields: [github.com/shardcron/shardcron/sharding/status.Trigger].
	TriggerStatus = status.Trigger
	// ShardStatus is one shard of a job.
	// Fields: [github.com/shardcron/shardcron/sharding/status.Shard].
	ShardStatus = status.Shard
	// NodeStatus is a live scheduler.
	// Fields: [github.com/shardcron/shardcron/sharding/status.Node].
	NodeStatus = status.Node
	// RunStatus is a run that has started and is not finalized.
	// Fields: [github.com/shardcron/shardcron/sharding/status.Flight].
	RunStatus = status.Flight
	// TickStatus is each shard's outcome for one tick.
	// Fields: [github.com/shardcron/shardcron/sharding/status.Tick].
	TickStatus = status.Tick
	// Ticket is a request in a job's queue.
	// Fields: [github.com/shardcron/shardcron/sharding/status.Ticket].
	Ticket = status.Ticket
	// Reply is the result of a request.
	// Fields: [github.com/shardcron/shardcron/sharding/status.Reply].
	Reply = status.Reply
	// Interruption is a run whose cancellation was requested.
	// Fields: [github.com/shardcron/shardcron/sharding/status.Interruption].
	Interruption = status.Interruption
	// Explanation says why a job is or is not running.
	// Fields: [github.com/shardcron/shardcron/sharding/status.Explanation].
	Explanation = status.Explanation
	// Checkup is the health of etcd and of a namespace.
	// Fields: [github.com/shardcron/shardcron/sharding/status.Checkup].
	Checkup = status.Checkup
	// Finding is one diagnostic message, with the recommended action.
	// Fields: [github.com/shardcron/shardcron/sharding/status.Finding].
	Finding = status.Finding
	// EtcdSpace is the storage usage of an etcd member.
	// Fields: [github.com/shardcron/shardcron/sharding/status.Space].
	EtcdSpace = status.Space
	// DumpSummary counts the contents of a dump.
	// Fields: [github.com/shardcron/shardcron/sharding/status.DumpSummary].
	DumpSummary = status.DumpSummary
	// Failure is a range of runs that did not succeed.
	// Fields: [github.com/shardcron/shardcron/sharding/status.Failure].
	Failure = status.Failure
	// ListJobsOptions selects a page of jobs.
	// Fields: [github.com/shardcron/shardcron/sharding/status.ListJobsOptions].
	ListJobsOptions = status.ListJobsOptions
	// JobPage is one page of jobs.
	// Fields: [github.com/shardcron/shardcron/sharding/status.JobPage].
	JobPage = status.JobPage
	// FailurePage is one page of failures.
	// Fields: [github.com/shardcron/shardcron/sharding/status.FailurePage].
	FailurePage = status.FailurePage
	// RerunSummary counts the runs that [Client.RerunFailures] selected.
	// Fields: [github.com/shardcron/shardcron/sharding/status.RerunSummary].
	RerunSummary = status.RerunSummary
	// Verification says whether every shard succeeded at every tick of a time range.
	// Fields: [github.com/shardcron/shardcron/sharding/status.Verification].
	Verification = status.Verification
	// Pipeline is a graph of jobs, with the state of each at one tick.
	// Fields: [github.com/shardcron/shardcron/sharding/status.Pipeline].
	Pipeline = status.Pipeline
	// PipelineJob is one job of a Pipeline.
	// Fields: [github.com/shardcron/shardcron/sharding/status.PipelineJob].
	PipelineJob = status.PipelineJob
	// TickResults holds the results of one tick.
	// Fields: [github.com/shardcron/shardcron/sharding/status.TickResults].
	TickResults = status.TickResults
	// PoolStatus is a pool with its holders and waiters.
	// Fields: [github.com/shardcron/shardcron/sharding/status.Pool].
	PoolStatus = status.Pool
	// Upgrade is the result of [Client.UpgradeFormat].
	// Fields: [github.com/shardcron/shardcron/sharding/status.Upgrade].
	Upgrade = status.Upgrade
	// JobState is the one-word status of a job or a shard.
	JobState = status.State
)

// The states of a job. If several apply, the first one is reported.
const (
	StateDamaged      = status.Damaged      // one of its records cannot be read
	StateDeleting     = status.Deleting     // it waits for the leader to remove it
	StateQuarantined  = status.Quarantined  // a shard is stopped, since its runs kept dying with their node
	StateStuck        = status.Stuck        // a handler ignores its cancellation, or has been inactive for far too long
	StatePaused       = status.Paused       // all of its ticks are skipped
	StateNoUpstream   = status.NoUpstream   // a job in its DependsOn or WaitFor does not exist
	StateCutover      = status.Cutover      // a change of Shards or parameters is blocked by some shards
	StateOverdue      = status.Overdue      // a tick or request is due and has not started
	StateNoNode       = status.NoNode       // no live node is eligible for it
	StatePlacing      = status.Placing      // a node is eligible, and the leader has not granted it yet
	StateFailing      = status.Failing      // a shard's latest run or attempt failed
	StateIncomplete   = status.Incomplete   // it has unresolved runs
	StatePastDeadline = status.PastDeadline // a tick is still incomplete after the job's Deadline
	StateRunning      = status.Running      // a run is in flight
	StateFinished     = status.Finished     // its triggers have no more ticks
	StateOnRequest    = status.OnRequest    // it has no trigger
	StateOK           = status.OK           // it waits for its next tick
)
