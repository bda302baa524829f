package admin

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"

	"github.com/shardcron/shardcron/internal/inspect"
	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/registry"
	"github.com/shardcron/shardcron/sharding/status"
)

// GetTask returns one pending or failed task.
func (a *Admin) GetTask(ctx context.Context, name, id string) (status.Task, error) {
	if err := job.CheckTaskID(id); err != nil {
		return status.Task{}, errutil.Errorf(job.ErrInvalid, "%w", err)
	}
	records, err := a.readQueue(ctx, name)
	if err != nil {
		return status.Task{}, err
	}
	tasks, err := a.store.NewTaskQueue(name).ReadTasks(ctx, records.Plan.Definition.Shards, []string{id})
	if len(tasks) == 0 {
		return status.Task{}, cmp.Or(err, errutil.Errorf(job.ErrNotFound, "queue %q has no pending or failed task %q", name, id))
	}
	return tasks[0], nil
}

// ListTasks returns one page of a queue's tasks.
func (a *Admin) ListTasks(ctx context.Context, name string, options job.ListTasksOptions) (status.TaskPage, error) {
	page, limit := status.TaskPage{Tasks: []status.Task{}}, cmp.Or(options.Limit, 100)
	after, cursorErr := base64.RawURLEncoding.DecodeString(options.Cursor)
	switch {
	case limit < 0 || limit > job.MaxTaskPageSize:
		return page, errutil.Errorf(job.ErrInvalid, "Limit %d: must be from 1 to %d", limit, job.MaxTaskPageSize)
	case !slices.Contains([]job.TaskState{"", job.TaskPending, job.TaskFailed}, options.State):
		return page, errutil.Errorf(job.ErrInvalid, "State %.80q: must be %s or %s", options.State, job.TaskPending, job.TaskFailed)
	case cursorErr != nil || len(after) > job.MaxNameBytes:
		return page, errutil.Errorf(job.ErrInvalid, "Cursor %.80q is not the Next of an earlier page", options.Cursor)
	case len(options.Prefix) > job.MaxNameBytes:
		return page, errutil.Errorf(job.ErrInvalid, "Prefix is %d bytes long; the limit of an ID is %d", len(options.Prefix), job.MaxNameBytes)
	}
	records, err := a.readQueue(ctx, name)
	if err != nil {
		return page, err
	}
	queue := a.store.NewTaskQueue(name)
	ids, hasMore, err := queue.ListTaskIDs(ctx, options.State, options.Prefix, string(after), limit)
	if err != nil {
		return page, err
	}
	if hasMore {
		page.Next = base64.RawURLEncoding.EncodeToString([]byte(ids[len(ids)-1]))
	}
	tasks, err := queue.ReadTasks(ctx, records.Plan.Definition.Shards, ids)
	page.Tasks = append(page.Tasks, tasks...)
	return page, err
}

// ListQueues returns the status of every queue, sorted by name.
func (a *Admin) ListQueues(ctx context.Context) ([]status.Queue, error) {
	snapshot, err := a.store.ReadQueues(ctx)
	if err != nil {
		return nil, err
	}
	queues := []status.Queue{}
	for _, name := range snapshot.ListJobNames() {
		if snapshot.Jobs[name].IsQueue() {
			queue := inspect.DescribeQueue(snapshot, name)
			if queue.Depth, err = a.store.NewTaskQueue(name).CountPending(ctx); err != nil {
				return nil, err
			}
			queues = append(queues, queue)
		}
	}
	return queues, nil
}

// retryFailedTasks is [Admin.RerunFailures] for a queue.
func (a *Admin) retryFailedTasks(ctx context.Context, name string) (summary status.RerunSummary, err error) {
	queue := a.store.NewTaskQueue(name)
	for after, hasMore := "", true; hasMore; {
		var ids []string
		if ids, hasMore, err = queue.ListTaskIDs(ctx, job.TaskFailed, "", after, job.MaxPageSize); len(ids) == 0 {
			break
		}
		results, err := a.EditTasksByID(ctx, name, registry.RetryTask, ids)
		for _, result := range results {
			if result.Status == job.TaskRetried {
				summary.Queued++
			}
		}
		if after = ids[len(ids)-1]; err != nil {
			return summary, err
		}
	}
	return summary, err
}
