package shardcron

import (
	"context"

	"github.com/shardcron/shardcron/registry"
)

// EnqueueTasks stores tasks in a queue, and returns one result for each, in order, also with an error. A task whose ID is pending
// or failed changes nothing unless it has Replace, so a call can be retried. The error sums up the tasks that were rejected, and
// matches their classes: [ErrInvalid], [ErrQueueFull], or [ErrNotFound] for an unknown queue. Concurrent calls share transactions.
func (c *Client) EnqueueTasks(ctx context.Context, queue string, tasks ...Task) ([]TaskResult, error) {
	return c.admin.EnqueueTasks(ctx, queue, tasks)
}

// CancelTasks deletes pending or failed tasks, with results as for [Client.EnqueueTasks]. A task that is [TaskCancelled] never
// starts afterwards. From a second before it is due it may be [TaskTooLate]; a recurring one then has no further run.
func (c *Client) CancelTasks(ctx context.Context, queue string, ids ...string) ([]TaskResult, error) {
	return c.admin.EditTasksByID(ctx, queue, registry.CancelTask, ids)
}

// RetryTasks makes failed tasks due now, marked Recovered and with all their retries. For a recurring task that is its latest
// failed run. [Client.RerunFailures] retries all of a queue's.
func (c *Client) RetryTasks(ctx context.Context, queue string, ids ...string) ([]TaskResult, error) {
	return c.admin.EditTasksByID(ctx, queue, registry.RetryTask, ids)
}

// GetTask returns a pending or failed task. One that has succeeded or was cancelled gives [ErrNotFound].
func (c *Client) GetTask(ctx context.Context, queue, id string) (TaskDetail, error) {
	return c.admin.GetTask(ctx, queue, id)
}

// ListTasks returns a page of a queue's pending and failed tasks, in the order of their IDs.
func (c *Client) ListTasks(ctx context.Context, queue string, options ListTasksOptions) (TaskPage, error) {
	return c.admin.ListTasks(ctx, queue, options)
}

// ListQueues returns every queue with its depth, lateness and failures, sorted by name.
func (c *Client) ListQueues(ctx context.Context) ([]QueueStatus, error) {
	return c.admin.ListQueues(ctx)
}
