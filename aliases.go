package shardcron

import (
	"context"

	"github.com/shardcron/shardcron/executor/handlers"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/schedule"
	"github.com/shardcron/shardcron/sharding"
)

// The core types.
type (
	// Job describes work to be done on a schedule.
	// Fields: [github.com/shardcron/shardcron/job.Job].
	Job = job.Job
	// Trigger is one of a job's named schedules.
	// Fields: [github.com/shardcron/shardcron/job.Trigger].
	Trigger = job.Trigger
	// Calendar holds the times at which a trigger does not fire.
	// Fields: [github.com/shardcron/shardcron/schedule.Calendar].
	Calendar = schedule.Calendar
	// Misfire is the policy for late ticks.
	Misfire = job.Misfire
	// Delivery is the guarantee for a run whose node dies.
	Delivery = job.Delivery
	// Retry repeats a failed run.
	// Fields: [github.com/shardcron/shardcron/job.Retry].
	Retry = job.Retry
	// Pool caps the runs of several jobs across the cluster.
	// Fields: [github.com/shardcron/shardcron/job.Pool].
	Pool = job.Pool
	// FieldError is one validation error of a job.
	// Fields: [github.com/shardcron/shardcron/job.FieldError].
	FieldError = job.FieldError

	// Run is one shard working on one tick.
	// Fields: [github.com/shardcron/shardcron/job.Run].
	Run = job.Run
	// Handler executes a run.
	Handler = job.Handler
	// Middleware wraps a handler.
	Middleware = job.Middleware
	// Cause is the origin of a tick.
	Cause = job.Cause
	// Outcome is a shard's result for a tick.
	Outcome = job.Outcome
	// Progress is how much of its work a run has done.
	// Fields: [github.com/shardcron/shardcron/job.Progress].
	Progress = job.Progress
	// Result is one shard's outcome for one tick.
	// Fields: [github.com/shardcron/shardcron/job.Result].
	Result = job.Result

	// Listener observes a scheduler.
	Listener = job.Listener
	// Event is something that happened on a node.
	// Fields: [github.com/shardcron/shardcron/job.Event].
	Event = job.Event
	// EventKind is the type of an Event.
	EventKind = job.EventKind

	// Strategy is a custom shard placement function.
	Strategy = sharding.Strategy
	// Placement is the input of a Strategy.
	// Fields: [github.com/shardcron/shardcron/sharding.Placement].
	Placement = sharding.Placement
	// Candidate is a node that can run a job.
	// Fields: [github.com/shardcron/shardcron/sharding.Candidate].
	Candidate = sharding.Candidate
)

// The job kinds other than a plain [Handler]. The Handler method of each validates it and returns the handler for [Scheduler.Register].
type (
	// Dataflow fetches batches of items and processes them, once or as a stream.
	// Fields: [github.com/shardcron/shardcron/executor/handlers.Dataflow].
	Dataflow[T any] = handlers.Dataflow[T]
	// Script runs a program or a shell command.
	// Fields: [github.com/shardcron/shardcron/executor/handlers.Script].
	Script = handlers.Script
	// HTTP sends a request.
	// Fields: [github.com/shardcron/shardcron/executor/handlers.HTTP].
	HTTP = handlers.HTTP
)

// The misfire policies and the delivery guarantees.
const (
	MisfireCoalesce = job.MisfireCoalesce
	MisfireAll      = job.MisfireAll
	MisfireSkip     = job.MisfireSkip
	AtLeastOnce     = job.AtLeastOnce
	AtMostOnce      = job.AtMostOnce
)

// ElasticJob's strategies, for Job.Strategy.
const (
	AvgAllocation = job.AvgAllocation
	Odevity       = job.Odevity
	RoundRobin    = job.RoundRobin
)

// Values of Run.Trigger for Job.Cron, and of Run.Shard in hooks.
const (
	DefaultTrigger = job.DefaultTrigger
	BeforeHook     = job.BeforeHook
	AfterHook      = job.AfterHook
)

// NoTakeoverDelay turns off [Job.TakeoverDelay].
const NoTakeoverDelay = job.NoTakeoverDelay

// The values of [Cause].
const (
	CauseSchedule   = job.CauseSchedule
	CauseManual     = job.CauseManual
	CauseRerun      = job.CauseRerun
	CauseDependency = job.CauseDependency
	CauseTask       = job.CauseTask
)

// The values of [Outcome].
const (
	Succeeded   = job.Succeeded
	Failed      = job.Failed
	Coalesced   = job.Coalesced
	Skipped     = job.Skipped
	Interrupted = job.Interrupted
	Abandoned   = job.Abandoned
	Blocked     = job.Blocked
	Retrying    = job.Retrying
	Yielded     = job.Yielded
	Cancelled   = job.Cancelled
	Pending     = job.Pending
	Unknown     = job.Unknown
)

// The values of [EventKind].
const (
	ShardAssigned  = job.ShardAssigned
	RunStarted     = job.RunStarted
	RunFinished    = job.RunFinished
	RunOutput      = job.RunOutput
	RunStuck       = job.RunStuck
	TicksPassed    = job.TicksPassed
	ShardMoved     = job.ShardMoved
	NodeGone       = job.NodeGone
	JobTroubled    = job.JobTroubled
	NodeJoined     = job.NodeJoined
	NodeLeft       = job.NodeLeft
	LeaseDoubted   = job.LeaseDoubted
	LeaseConfirmed = job.LeaseConfirmed
	LeadingStarted = job.LeadingStarted
	LeadingStopped = job.LeadingStopped
	EventsDropped  = job.EventsDropped
)

// Why a handler's context was cancelled; read it with context.Cause.
var (
	ErrShardLost   = job.ErrShardLost
	ErrShutdown    = job.ErrShutdown
	ErrTimeout     = job.ErrTimeout
	ErrInterrupted = job.ErrInterrupted
)

// Errors that a handler can return or wrap: to continue on the shard's next owner, to skip the tick, or to fail without a retry.
var (
	ErrYield   = job.ErrYield
	ErrSkip    = job.ErrSkip
	ErrNoRetry = job.ErrNoRetry
)

// ErrResultGone is returned by Run.GetUpstreamResults for results that have been deleted.
var ErrResultGone = job.ErrResultGone

// Veto returns middleware that skips each run for which getSkipReason returns a reason.
func Veto(getSkipReason func(ctx context.Context, run Run) (reason string)) Middleware {
	return job.Veto(getSkipReason)
}

// FormatShardParams returns the list form of Job.ShardParams, which gives params[i] to shard i. A parameter may hold any UTF-8 text.
func FormatShardParams(params ...string) string { return job.FormatShardParams(params...) }
