package shardcron

import (
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

// The types of task queues.
type (
	// Queue describes a set of tasks that share a handler.
	// Fields: [github.com/shardcron/shardcron/job.Queue].
	Queue = job.Queue
	// Task is one delayed or recurring piece of work.
	// Fields: [github.com/shardcron/shardcron/job.Task].
	Task = job.Task
	// TaskResult is the result of a call for one task.
	// Fields: [github.com/shardcron/shardcron/job.TaskResult].
	TaskResult = job.TaskResult
	// TaskStatus says what a call did with one task.
	TaskStatus = job.TaskStatus
	// TaskState says whether a task has a run to come.
	TaskState = job.TaskState
	// ListTasksOptions selects a page of tasks.
	// Fields: [github.com/shardcron/shardcron/job.ListTasksOptions].
	ListTasksOptions = job.ListTasksOptions
	// TaskDetail is a pending or a failed task.
	// Fields: [github.com/shardcron/shardcron/sharding/status.Task].
	TaskDetail = status.Task
	// TaskPage is one page of tasks.
	// Fields: [github.com/shardcron/shardcron/sharding/status.TaskPage].
	TaskPage = status.TaskPage
	// QueueStatus is the status of a queue.
	// Fields: [github.com/shardcron/shardcron/sharding/status.Queue].
	QueueStatus = status.Queue
)

// The values of [TaskStatus].
const (
	TaskEnqueued  = job.TaskEnqueued
	TaskReplaced  = job.TaskReplaced
	TaskExists    = job.TaskExists
	TaskCancelled = job.TaskCancelled
	TaskRetried   = job.TaskRetried
	TaskNotFound  = job.TaskNotFound
	TaskTooLate   = job.TaskTooLate
	TaskRejected  = job.TaskRejected
	TaskUnknown   = job.TaskUnknown
)

// The values of [TaskState].
const (
	TaskPending = job.TaskPending
	TaskFailed  = job.TaskFailed
)
