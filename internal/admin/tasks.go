package admin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/registry"
)

// readQueue returns the plan and settings of a queue. If one is declared and not planned yet, it waits for the leader.
func (a *Admin) readQueue(ctx context.Context, name string) (*state.Records, error) {
	const planTimeout = 15 * time.Second
	deadline, errUnplanned := time.Now().Add(planTimeout), errors.New("no leader has created it yet")
	return retryutil.Retry(ctx, func(err error) bool { return errors.Is(err, errUnplanned) && time.Now().Before(deadline) }, func() (*state.Records, error) {
		snapshot, err := a.planReads.Do(ctx, name, func() (*state.Snapshot, error) { return a.store.ReadPlan(ctx, name) })
		if err != nil {
			return nil, err
		}
		switch records := cmp.Or(snapshot.Jobs[name], &state.Records{}); {
		case records.IsQueue() || len(records.DecodeErrors) > 0:
			return getMutableJob(snapshot, name, job.AnyVersion)
		case records.Plan == nil && (records.Declared != nil && records.Declared.Queue != nil || a.IsLocalQueue != nil && a.IsLocalQueue(name)):
			return nil, errutil.Errorf(job.ErrNotFound, "queue %q is registered, but %w", name, errUnplanned)
		case records.Exists():
			return nil, errutil.Errorf(job.ErrNotFound, "%q is a job, not a queue", name)
		}
		return nil, errutil.Errorf(job.ErrNotFound, "namespace %q has no queue %.200q", snapshot.Namespace, name)
	})
}

// getBatcher returns the batcher of a queue that exists.
func (a *Admin) getBatcher(ctx context.Context, name string) (*taskBatcher, error) {
	batcher, found := a.batchers.Load(name)
	if !found {
		records, err := a.readQueue(ctx, name)
		if err != nil {
			return nil, err
		}
		created := &taskBatcher{admin: a, name: name, queue: a.store.NewTaskQueue(name)}
		created.records.Store(records)
		batcher, _ = a.batchers.LoadOrStore(name, created)
	}
	return batcher.(*taskBatcher), nil
}

// EnqueueTasks stores the valid ones of tasks.
func (a *Admin) EnqueueTasks(ctx context.Context, name string, tasks []job.Task) ([]job.TaskResult, error) {
	now, edits := time.Now(), make([]registry.TaskEdit, len(tasks))
	for i := range tasks {
		task, edit := &tasks[i], &edits[i]
		edit.Task.ID = task.ID
		if edit.Task.Scheduled, edit.Result.Err = task.FindFirstRun(now); edit.Result.Err != nil {
			continue
		}
		// A past time would put the task below its shard's claim, where it could not be cancelled.
		edit.Task.Due = max(edit.Task.Scheduled, now.UnixMilli())
		edit.Task.Cron, edit.Task.TimeZone, edit.Task.Payload = task.Cron, task.TimeZone, bytes.Clone(task.Payload)
		if task.Replace {
			edit.Operation = registry.ReplaceTask
		}
	}
	return a.editTasks(ctx, name, edits)
}

// EditTasksByID cancels or retries tasks.
func (a *Admin) EditTasksByID(ctx context.Context, name string, operation registry.TaskOperation, ids []string) ([]job.TaskResult, error) {
	now, edits := time.Now().UnixMilli(), make([]registry.TaskEdit, len(ids))
	for i, id := range ids {
		edits[i] = registry.TaskEdit{Operation: operation, Task: state.Task{ID: id, Due: now}, Result: job.TaskResult{Err: job.CheckTaskID(id)}}
	}
	return a.editTasks(ctx, name, edits)
}

// editTasks applies the edits that have no Result.Err, those of one ID in order. Its error sums up the results that have one.
func (a *Admin) editTasks(ctx context.Context, name string, edits []registry.TaskEdit) ([]job.TaskResult, error) {
	results := make([]job.TaskResult, len(edits))
	batcher, queueErr := a.getBatcher(ctx, name)
	var rounds [][]int // of indexes; an ID occurs once in each
	occurrenceCounts := make(map[string]int, len(edits))
	for i := range edits {
		id := edits[i].Task.ID
		if results[i] = (job.TaskResult{ID: id, Status: job.TaskRejected, Err: queueErr}); queueErr != nil {
			continue
		}
		if err := edits[i].Result.Err; err != nil {
			results[i].Err = errutil.Errorf(job.ErrInvalid, "%w", err)
			continue
		}
		if occurrenceCounts[id] == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[occurrenceCounts[id]] = append(rounds[occurrenceCounts[id]], i)
		occurrenceCounts[id]++
	}
	if queueErr != nil {
		return results, queueErr
	}
	for _, indexes := range rounds {
		round := make([]*registry.TaskEdit, len(indexes))
		for i, index := range indexes {
			round[i] = &edits[index]
		}
		for i, result := range batcher.applyEdits(ctx, round) {
			results[indexes[i]] = result
		}
	}
	return results, summarizeTaskErrors(results)
}

func summarizeTaskErrors(results []job.TaskResult) error {
	var errs []error
	errorCount, isListed := 0, map[string]bool{}
	for _, result := range results {
		if result.Err == nil {
			continue
		}
		if errorCount++; len(errs) < maxErrorCount && !isListed[result.Err.Error()] {
			errs, isListed[result.Err.Error()] = append(errs, result.Err), true
		}
	}
	if errorCount == 0 || len(results) == 1 {
		return cmp.Or(errs...)
	}
	return fmt.Errorf("%d of %d tasks have an error: %w", errorCount, len(results), errors.Join(errs...))
}
