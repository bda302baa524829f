package registry

import (
	"cmp"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// TaskOperation is what a [TaskEdit] does.
type TaskOperation int

// The operations.
const (
	EnqueueTask TaskOperation = iota
	ReplaceTask
	CancelTask
	RetryTask
)

// TaskEdit is one change to one task.
type TaskEdit struct {
	Operation TaskOperation
	// Task has only an ID, and for a retry Due, unless it is to be stored.
	Task state.Task
	// Result has no Status until the edit is done.
	Result job.TaskResult

	// record and failure are the task's keys as they were read, or nil. EnqueueTask reads neither.
	record, failure *mvccpb.KeyValue
}

// plannedEdit is the transaction of an edit. setResult is called if its conditions held, with whether the task was claimed.
type plannedEdit struct {
	txnPart
	setResult func(isClaimed bool)
}

// addsTask reports whether the edit takes capacity if it applies.
func (e *TaskEdit) addsTask() bool {
	return e.Operation == EnqueueTask || e.Operation == ReplaceTask && e.record == nil && e.failure == nil
}

// plan returns the edit's transaction. With fullErr, a new task is rejected with it.
func (e *TaskEdit) plan(keys shardKeys, fullErr error) plannedEdit {
	id, result := e.Task.ID, &e.Result
	conditions := []clientv3.Cmp{keyUnchanged(keys.records+id, e.record.GetModRevision()), keyUnchanged(keys.failures+id, e.failure.GetModRevision())}
	finish := func(status job.TaskStatus, ops ...clientv3.Op) plannedEdit {
		return plannedEdit{newNestedPart(conditions, ops...), func(isClaimed bool) {
			if result.Status = status; isClaimed && status == job.TaskReplaced {
				result.MayHaveStarted = true
			} else if isClaimed {
				result.Status = job.TaskTooLate
			} else if status == job.TaskRejected {
				result.Err = fullErr
			}
		}}
	}
	var record taskRecord
	var position string
	var failureDeletion []clientv3.Op
	if e.record != nil {
		decoded, err := decode[taskRecord](e.record)
		if err != nil {
			fullErr = err
			return finish(job.TaskRejected)
		}
		record, position = *decoded, (&state.Task{ID: id, Due: decoded.Due}).Position()
	}
	if e.failure != nil {
		failureDeletion = []clientv3.Op{clientv3.OpDelete(keys.failures + id)}
	}
	result.MayHaveStarted = e.Operation != RetryTask && (record.HasStarted || e.failure != nil && e.record == nil)
	switch {
	case e.addsTask() && fullErr != nil:
		return finish(job.TaskRejected)
	case e.addsTask():
		return finish(job.TaskEnqueued, keys.buildTaskWrite(&e.Task, "")...)
	case e.Operation == ReplaceTask:
		return finish(job.TaskReplaced, append(failureDeletion, e.buildReplacement(keys, record, position)...)...)
	case e.failure == nil && (e.record == nil || e.Operation == RetryTask):
		return finish(job.TaskNotFound)
	case e.Operation == CancelTask && e.record == nil:
		return finish(job.TaskCancelled, failureDeletion...)
	case e.Operation == CancelTask && record.IsRecurring: // some run of a frequent task is always claimed
		return finish(job.TaskCancelled, append(slices.Concat(failureDeletion, keys.buildTaskDeletion(position)), keys.newClaimBranch(position, nil, nil))...)
	case e.Operation == CancelTask:
		return finish(job.TaskCancelled, keys.newClaimBranch(position, nil, append(failureDeletion, keys.buildTaskDeletion(position)...)))
	case record.HasStarted: // a later run of the recurring task is being retried
		return finish(job.TaskTooLate)
	}
	failed, err := decode[state.FailedTask](e.failure)
	if err != nil {
		fullErr = err
		return finish(job.TaskRejected)
	}
	task := failed.Task
	task.ID, task.Due, task.Recovered, task.FailureCount, task.Reason = id, e.Task.Due, true, 0, ""
	task.ResumeAt = cmp.Or(record.Scheduled, record.Due)
	if ops := slices.Concat(failureDeletion, keys.buildTaskWrite(&task, position)); e.record != nil {
		return finish(job.TaskRetried, keys.newClaimBranch(position, nil, ops))
	}
	return finish(job.TaskRetried, append(failureDeletion, keys.buildTaskWrite(&task, "")...)...)
}

// buildReplacement marks the new task as Recovered if it has the key of a run that may have started.
func (e *TaskEdit) buildReplacement(keys shardKeys, record taskRecord, position string) []clientv3.Op {
	task := e.Task
	if record.IsRecurring && task.Cron != "" {
		skipPastRuns(&task)
	}
	marked := task
	if e.failure != nil {
		failed, _ := decode[state.FailedTask](e.failure) // an unreadable one is replaced all the same
		task.Recovered = task.Recovered || failed != nil && failed.Scheduled == task.Scheduled
	}
	if e.record == nil {
		return keys.buildTaskWrite(&task, "")
	}
	hasSameKey := cmp.Or(record.Scheduled, record.Due) == task.Scheduled
	task.Recovered, marked.Recovered = task.Recovered || hasSameKey && record.HasStarted, task.Recovered || hasSameKey
	return []clientv3.Op{keys.newClaimBranch(position, keys.buildTaskWrite(&marked, position), keys.buildTaskWrite(&task, position))}
}

// skipPastRuns moves a recurring task past the times that its edit has waited for, which the task that it replaces may have run.
func skipPastRuns(task *state.Task) {
	if now := time.Now(); task.Scheduled <= now.UnixMilli() {
		if timetable, err := job.CompileTaskSchedule(task.Cron, task.TimeZone); err == nil && !timetable.Next(now).IsZero() {
			task.Scheduled = timetable.Next(now).UnixMilli()
			task.Due = task.Scheduled
		} else { // that was its last time
			task.Recovered = true
		}
	}
}

// applyResponse sets the edit's result, unless the task changed since it was read.
func (e *TaskEdit) applyResponse(planned *plannedEdit, response *pb.TxnResponse) {
	if response.Succeeded {
		planned.setResult(slices.ContainsFunc(response.Responses, func(r *pb.ResponseOp) bool { return r.GetResponseTxn().GetSucceeded() }))
	} else if e.Operation == EnqueueTask {
		e.Result.Status = job.TaskExists
	}
}
