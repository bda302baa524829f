package job

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Handler does one shard's work for one tick. An error fails the run; so does a panic.
type Handler func(ctx context.Context, run Run) error

// Middleware wraps a handler.
type Middleware func(Handler) Handler

// Values of [Run.Shard] in the hooks that run once per tick.
const (
	BeforeHook = -1
	AfterHook  = -2
)

// Cause is the origin of a tick.
type Cause string

// The causes of a tick.
const (
	CauseSchedule   Cause = "schedule"   // a trigger came due
	CauseManual     Cause = "manual"     // an operator asked for a run
	CauseRerun      Cause = "rerun"      // an operator asked for a past tick: a rerun or a backfill
	CauseDependency Cause = "dependency" // the job in Job.DependsOn succeeded
	CauseTask       Cause = "task"       // a task of a Queue came due
)

// Run is one shard working on one tick.
type Run struct {
	// Job is the job's name.
	Job string `json:"job"`
	// Trigger is the name of the trigger whose tick this is, if any.
	Trigger string `json:"trigger,omitempty"`
	// Cause is the origin of the tick.
	Cause Cause `json:"cause"`
	// Scheduled is the tick's due time, in its trigger's zone.
	Scheduled time.Time `json:"scheduled"`
	// Key names the job, tick and shard, in ASCII. Every repeat of a run has the same Key, so
	// it serves as an idempotency key.
	Key string `json:"key"`

	// Shard counts from 0.
	Shard int `json:"shard"`
	// Shards is the same for all runs of a tick.
	Shards int `json:"shards"`
	// ShardParam is this shard's entry in Job.ShardParams.
	ShardParam string `json:"shard_param,omitempty"`
	// Param is Job.Param.
	Param string `json:"param,omitempty"`
	// Data is the job's data, then the trigger's, then the request's. It is the run's own copy.
	Data map[string]string `json:"data,omitempty"`

	// TaskID and Payload are set for a task of a [Queue]. Payload is the run's own copy.
	TaskID  string `json:"task_id,omitempty"`
	Payload []byte `json:"payload,omitempty"`

	// Attempt counts from 1 and rises with each retry.
	Attempt int `json:"attempt"`
	// Missed counts the earlier ticks that were coalesced into this run.
	Missed int `json:"missed,omitempty"`
	// Recovered means that this run may have been started before.
	Recovered bool `json:"recovered,omitempty"`
	// Fence increases each time the shard is granted to a node. A store that rejects writes with a lower fence
	// than it has seen is safe from a previous owner.
	Fence int64 `json:"fence"`

	control Control
}

// Control is the scheduler's implementation of a run's methods.
type Control interface {
	Checkpoint(ctx context.Context) ([]byte, error)
	SaveCheckpoint(ctx context.Context, value []byte) error
	Wanted() <-chan struct{}
	SetOutput(output OutputTail)
	AppendOutput(output OutputTail)
	SetProgress(progress Progress)
	// RecordActivity shows that the run is not stuck.
	RecordActivity()
	SetResult(value []byte) error
	GetUpstreamResults(ctx context.Context, job string) ([]Result, error)
	ListResultSources() []string
}

// BindControl returns run with its methods connected to control.
func BindControl(run Run, control Control) Run {
	run.control = control
	return run
}

var errUnbound = errors.New("this Run was not created by a scheduler, so it has no checkpoint or results; in tests, use shardcrontest")

// Checkpoint returns the value last saved for this shard, by any node and in any tick, or nil.
// A change of Shards or ShardParams discards it.
func (r Run) Checkpoint(ctx context.Context) ([]byte, error) {
	if r.control == nil {
		return nil, errUnbound
	}
	return r.control.Checkpoint(ctx)
}

// SaveCheckpoint stores a value of at most [MaxCheckpointBytes] and returns once it is durable. An empty value
// clears it. On a node that has lost the shard it returns [ErrShardLost].
func (r Run) SaveCheckpoint(ctx context.Context, value []byte) error {
	if r.control == nil {
		return errUnbound
	}
	if len(value) > MaxCheckpointBytes {
		return fmt.Errorf("checkpoint of %d bytes: the limit is %d", len(value), MaxCheckpointBytes)
	}
	return r.control.SaveCheckpoint(ctx, value)
}

// Wanted is closed when a yield is requested: the shard is revoked or the node is draining. A long handler can
// then save a checkpoint and return [ErrYield], or just finish.
func (r Run) Wanted() <-chan struct{} {
	if r.control == nil {
		return nil
	}
	return r.control.Wanted()
}

// Progress is how much of its work a run has done.
type Progress struct {
	Done int64 `json:"done"`
	// Total is zero if it is not known.
	Total int64 `json:"total,omitempty"`
}

// SetProgress publishes that done of total units of work are done; total is zero if it is not known. Operators see it
// within two seconds, and each call shows that the run is not stuck. It does no I/O, so it may be called often.
func (r Run) SetProgress(done, total int64) {
	if r.control != nil {
		r.control.SetProgress(Progress{Done: max(0, done), Total: max(0, total)})
	}
}

// RecordActivity shows that run is not stuck, without changing its progress.
func RecordActivity(run Run) {
	if run.control != nil {
		run.control.RecordActivity()
	}
}
