package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/coalesce"
	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

// MaxTaskEdits is the most edits that one call of [TaskQueue.ApplyEdits] takes.
const MaxTaskEdits = 120

// TaskQueue is a client's access to the tasks of one queue. It is safe for concurrent use.
type TaskQueue struct {
	store      *AdminStore
	keys       queueKeys
	usage      atomic.Pointer[taskUsage]
	usageReads coalesce.Group[*taskUsage]
	space      atomic.Pointer[spaceSample]
}

// taskUsage is one count of a queue's tasks. Counting a million takes long, so it is reused for as long as counterVersion, which
// each transaction that may add tasks increments, shows that they cannot have filled the queue.
type taskUsage struct {
	taskCount, counterVersion int64
	// shardEpoch tells the queue from a deleted one of the same name.
	shardEpoch int64
}

type spaceSample struct {
	status.Space
	time time.Time
}

// NewTaskQueue does no I/O.
func (s *AdminStore) NewTaskQueue(name string) *TaskQueue {
	return &TaskQueue{store: s, keys: queueKeys{s.keys, name}}
}

// ApplyEdits makes one attempt at edits, which must be of different tasks, and sets the Result of those that are done. It fails
// with [ErrStaleRead] if the queue's records are no longer those given.
func (q *TaskQueue) ApplyEdits(ctx context.Context, records *state.Records, edits []*TaskEdit) error {
	if err := q.readEditedTasks(ctx, edits); err != nil {
		return err
	}
	guard := txnPart{conditions: append(q.keys.buildPlanConditions(records.Name, records.Plan.Revision),
		keyUnchanged(q.keys.key(settingsDir, records.Name), records.Settings.Revision))}
	capacity, fullErr, err := q.reserveCapacity(ctx, records.Plan, edits, &guard)
	if err != nil {
		return err
	}
	planned, parts, hasAdmitted := make([]plannedEdit, len(edits)), make([]txnPart, len(edits)), capacity > 0
	for i, edit := range edits {
		keys := q.keys.forShard(state.FindTaskShard(edit.Task.ID, records.Plan.Definition.Shards))
		if edit.addsTask() && capacity <= 0 {
			if planned[i] = edit.plan(keys, fullErr); hasAdmitted { // an admitted task may turn out to exist, and leave room
				planned[i].setResult = func(bool) {}
			}
		} else if planned[i] = edit.plan(keys, nil); edit.addsTask() {
			capacity--
		}
		parts[i] = planned[i].txnPart
	}
	for limits, index := newTxnLimits(len(guard.ops)), 0; index < len(parts); {
		txn, partCount := limits.pack(slices.Values(parts[index:]))
		response, err := q.store.executeTxn(ctx, txnPart{conditions: guard.conditions, ops: append(txn.ops, guard.ops...)})
		switch {
		case partCount > 1 && limits.halveIfExceeded(err):
			continue
		case isTxnTooLarge(err), IsPermanentError(err), errors.Is(err, rpctypes.ErrNoSpace):
			return q.store.wrapUnavailable(err)
		case err != nil:
			err = q.store.wrapUnavailable(fmt.Errorf("%w (the write may still take effect)", err))
			for _, edit := range edits[index : index+partCount] {
				edit.Result.Status, edit.Result.Err = job.TaskUnknown, err
			}
			return err
		case !response.Succeeded:
			q.usage.Store(nil)
			return ErrStaleRead
		}
		for _, result := range response.Responses[:partCount] {
			edits[index].applyResponse(&planned[index], result.GetResponseTxn())
			index++
		}
	}
	return nil
}

func (q *TaskQueue) readEditedTasks(ctx context.Context, edits []*TaskEdit) error {
	var reads []clientv3.Op
	targets := map[string]**mvccpb.KeyValue{}
	for _, edit := range edits {
		if edit.record, edit.failure = nil, nil; edit.Operation != EnqueueTask {
			recordKey, failureKey := q.keys.prefix(tasksDir)+edit.Task.ID, q.keys.prefix(failedTasksDir)+edit.Task.ID
			reads, targets[recordKey], targets[failureKey] = append(reads, clientv3.OpGet(recordKey), clientv3.OpGet(failureKey)), &edit.record, &edit.failure
		}
	}
	kvs, err := q.store.getKeys(ctx, reads...)
	for _, kv := range kvs {
		*targets[string(kv.Key)] = kv
	}
	return err
}

// reserveCapacity returns how many new tasks fit, and the error for the others. It adds to guard what keeps that true.
func (q *TaskQueue) reserveCapacity(ctx context.Context, plan *state.Plan, edits []*TaskEdit, guard *txnPart) (capacity int64, fullErr, err error) {
	if !slices.ContainsFunc(edits, (*TaskEdit).addsTask) {
		return 0, nil, nil
	}
	if fullErr := q.checkSpace(ctx); fullErr != nil {
		return 0, fullErr, nil
	}
	maxTasks, usage := int64(plan.Definition.Queue.MaxTasks), q.usage.Load()
	if usage == nil || usage.shardEpoch != plan.ShardEpoch || maxTasks-usage.taskCount < MaxTaskEdits {
		if usage, err = q.usageReads.Do(ctx, "", func() (*taskUsage, error) { return q.countTasks(ctx, plan.ShardEpoch) }); err != nil {
			return 0, nil, err
		}
	}
	if capacity = maxTasks - usage.taskCount; capacity > 0 {
		counterKey := q.keys.prefix(taskCountersDir)
		guard.conditions = append(guard.conditions, clientv3.Compare(clientv3.Version(counterKey), "<", usage.counterVersion+max(1, capacity/MaxTaskEdits)))
		guard.ops = append(guard.ops, clientv3.OpPut(counterKey, ""))
	}
	return capacity, errutil.Errorf(job.ErrQueueFull, "queue %q holds %d pending and failed tasks, and its MaxTasks is %d", q.keys.name, usage.taskCount, maxTasks), nil
}

func (q *TaskQueue) countTasks(ctx context.Context, shardEpoch int64) (*taskUsage, error) {
	response, err := q.store.executeTxn(ctx, txnPart{ops: []clientv3.Op{
		newCountRead(q.keys.prefix(tasksDir)), newCountRead(q.keys.prefix(failedTasksDir)), clientv3.OpGet(q.keys.prefix(taskCountersDir)),
	}})
	if err != nil {
		return nil, q.store.wrapUnavailable(err)
	}
	usage := &taskUsage{taskCount: response.Responses[0].GetResponseRange().Count + response.Responses[1].GetResponseRange().Count, shardEpoch: shardEpoch}
	for _, kv := range response.Responses[2].GetResponseRange().Kvs {
		usage.counterVersion = kv.Version
	}
	q.usage.Store(usage)
	return usage, nil
}

func newCountRead(prefix string, options ...clientv3.OpOption) clientv3.Op {
	return clientv3.OpGet(prefix, append(options, clientv3.WithPrefix(), clientv3.WithCountOnly())...)
}

// checkSpace refuses new tasks before etcd reaches its quota, which large payloads can do below MaxTasks.
func (q *TaskQueue) checkSpace(ctx context.Context) error {
	const maxUsedPercent, sampleInterval = 85, 250 * time.Millisecond
	sample := q.space.Load()
	if sample == nil || time.Since(sample.time) > sampleInterval {
		q.space.Store(&spaceSample{cmp.Or(sample, &spaceSample{}).Space, time.Now()}) // so that concurrent callers do not ask too
		space, _ := q.store.registry.GetSpace(ctx)                                    // without it, only MaxTasks applies
		sample = &spaceSample{space, time.Now()}
		q.space.Store(sample)
	}
	if sample.Quota > 0 && sample.InUse > sample.Quota/100*maxUsedPercent {
		return errutil.Errorf(job.ErrQueueFull, "queue %q takes no task while etcd uses over %d%% of its quota: %d of %d bytes",
			q.keys.name, maxUsedPercent, sample.InUse, sample.Quota)
	}
	return nil
}
