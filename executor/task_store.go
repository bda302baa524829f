package executor

import (
	"context"

	"github.com/shardcron/shardcron/internal/state"
)

// TaskStore holds the tasks of one shard of a queue. Its methods retry until they succeed, and fail only once ctx or the lease has ended.
type TaskStore interface {
	// Load returns the shard's claim and completion logs, and the revision at which they were read.
	Load(ctx context.Context) (claim state.TaskClaim, logs []state.CompletionLog, revision int64, err error)
	// Watch calls onTask for each task that is stored after revision, and onReset if it may have missed some, until ctx ends.
	Watch(ctx context.Context, revision int64, onTask func(*state.Task), onReset func())
	// ReadTasks returns at most limit tasks with positions in [from, end), in order. With isKeysOnly they have only ID and Due.
	ReadTasks(ctx context.Context, from, end string, limit int, isKeysOnly bool) (tasks []*state.Task, hasMore bool, revision int64, err error)
	PutClaim(ctx context.Context, claim state.TaskClaim) error
	// UpdateLogs stores added unless it is nil, and deletes the logs with the names in removed.
	UpdateLogs(ctx context.Context, added *state.CompletionLog, removed []string) error
	// ApplyOutcomes stores outcomes, which must be of different tasks.
	ApplyOutcomes(ctx context.Context, outcomes []state.TaskOutcome) error
}
