package registry

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

// ListTaskIDs returns at most limit IDs in a state, or with none in any, that begin with prefix and follow after.
func (q *TaskQueue) ListTaskIDs(ctx context.Context, taskState job.TaskState, prefix, after string, limit int) (ids []string, hasMore bool, err error) {
	ids, err = retryIfCompacted(func() (found []string, err error) {
		_, revision, err := q.store.connect(ctx) // one revision, so that a task that changes its state is not missed
		for dirState, dir := range map[job.TaskState]string{job.TaskPending: tasksDir, job.TaskFailed: failedTasksDir} {
			if start := q.keys.prefix(dir); err == nil && cmp.Or(taskState, dirState) == dirState {
				var kvs []*mvccpb.KeyValue
				kvs, err = q.store.listFirstKeys(ctx, revision, start+max(prefix, after+"\x00"), clientv3.GetPrefixRangeEnd(start+prefix), limit+1)
				for _, kv := range kvs {
					found = append(found, string(kv.Key[len(start):]))
				}
			}
		}
		return found, err
	})
	if err != nil {
		return nil, false, err
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	return ids[:min(len(ids), limit)], len(ids) > limit, nil
}

// listFirstKeys returns the first limit keys in [from, end), without their values. For a read with a limit, etcd counts the whole
// range. A stream without one, which etcd offers from 3.7, is not counted and can be cancelled.
func (s *AdminStore) listFirstKeys(ctx context.Context, revision int64, from, end string, limit int) (kvs []*mvccpb.KeyValue, err error) {
	options := []clientv3.OpOption{clientv3.WithRange(max(from, end)), clientv3.WithKeysOnly(), clientv3.WithRev(revision)}
	streamCtx, cancel := newRPCContext(ctx, rpcTimeout)
	defer cancel()
	chunks, err := s.registry.etcd().GetStream(streamCtx, from, options...)
	if err == nil {
		for chunk := range chunks { // to its end, or the client's goroutine leaks
			if kvs, err = append(kvs, chunk.GetKvs()...), chunk.Err(); len(kvs) >= limit {
				cancel()
			}
		}
	}
	if err == nil || len(kvs) >= limit {
		return kvs[:min(len(kvs), limit)], nil
	}
	return s.getKeys(ctx, clientv3.OpGet(from, append(options, clientv3.WithLimit(int64(limit)))...))
}

// ReadTasks returns those of the tasks that exist, in the order of their IDs.
func (q *TaskQueue) ReadTasks(ctx context.Context, shardCount int, ids []string) ([]status.Task, error) {
	return retryIfCompacted(func() ([]status.Task, error) {
		_, revision, err := q.store.connect(ctx)
		if err != nil {
			return nil, err
		}
		return q.readTasksAt(ctx, revision, shardCount, ids)
	})
}

func (q *TaskQueue) readTasksAt(ctx context.Context, revision int64, shardCount int, ids []string) ([]status.Task, error) {
	recordPrefix, failurePrefix, atRevision := q.keys.prefix(tasksDir), q.keys.prefix(failedTasksDir), clientv3.WithRev(revision)
	var reads []clientv3.Op
	for _, id := range ids {
		reads = append(reads, clientv3.OpGet(recordPrefix+id, atRevision), clientv3.OpGet(failurePrefix+id, atRevision))
	}
	kvs, err := q.store.getKeys(ctx, reads...)
	if err != nil {
		return nil, err
	}
	tasks, shards := map[string]status.Task{}, map[string]shardKeys{}
	reads = []clientv3.Op{clientv3.OpGet(q.keys.prefix(claimsDir), clientv3.WithPrefix(), atRevision)}
	for _, kv := range kvs {
		if id, isRecord := strings.CutPrefix(string(kv.Key), recordPrefix); isRecord {
			record, err := decode[taskRecord](kv)
			if err != nil {
				return nil, err
			}
			keys := q.keys.forShard(state.FindTaskShard(id, shardCount))
			indexKey := keys.index + (&state.Task{ID: id, Due: record.Due}).Position()
			reads, shards[indexKey] = append(reads, clientv3.OpGet(indexKey, atRevision)), keys
			continue
		}
		failed, err := decode[state.FailedTask](kv)
		if err != nil {
			return nil, err
		}
		failed.ID = string(kv.Key[len(failurePrefix):])
		task := q.describeTask(&failed.Task, job.TaskFailed)
		task.Failure = &status.TaskFailure{
			Scheduled: task.Scheduled, Time: time.UnixMilli(failed.FailedAt).UTC(), Outcome: failed.Outcome, Reason: failed.Reason, Count: failed.PriorCount + kv.Version,
		}
		tasks[task.ID] = task
	}
	if kvs, err = q.store.getKeys(ctx, reads...); err != nil {
		return nil, err
	}
	claimEnds := map[string]string{}
	for _, kv := range kvs {
		keys, isEntry := shards[string(kv.Key)]
		if !isEntry {
			claimEnds[string(kv.Key)] = decodeClaim(kv.Value).End
			continue
		}
		pending := keys.decodeTask(kv)
		task := q.describeTask(pending, job.TaskPending)
		task.Due, task.Claimed, task.Failure = time.UnixMilli(pending.Due).UTC(), pending.Position() < claimEnds[keys.claim], tasks[task.ID].Failure
		tasks[task.ID] = task
	}
	return slices.SortedFunc(maps.Values(tasks), func(a, b status.Task) int { return strings.Compare(a.ID, b.ID) }), nil
}

func (q *TaskQueue) describeTask(task *state.Task, taskState job.TaskState) status.Task {
	return status.Task{
		Queue: q.keys.name, ID: task.ID, State: taskState, Scheduled: time.UnixMilli(task.Scheduled).UTC(), Cron: task.Cron, TimeZone: task.TimeZone,
		Payload: task.Payload, FailedAttempts: task.FailureCount, Reason: task.Reason,
	}
}

// CountPending returns the number of tasks that have a run to come.
func (q *TaskQueue) CountPending(ctx context.Context) (int64, error) {
	pages, err := q.store.getRanges(ctx, newCountRead(q.keys.prefix(tasksDir)))
	if err != nil {
		return 0, err
	}
	return pages[0].Count, nil
}

// loadQueueUsage counts the failed and the unclaimed due tasks of each queue in the snapshot.
func (b *snapshotBuilder) loadQueueUsage(ctx context.Context) error {
	for name, records := range b.Jobs {
		if !records.IsQueue() {
			continue
		}
		keys, atRevision := queueKeys{b.store.keys, name}, clientv3.WithRev(b.Revision)
		pages, err := b.store.getRanges(ctx, newCountRead(keys.prefix(failedTasksDir), atRevision), b.newPrefixRead(claimsDir, name))
		if err != nil {
			return err
		}
		records.Queue.FailedCount = pages[0].Count
		claimEnds, now := map[string]string{}, state.FormatTaskBound(b.Now.UnixMilli())
		for _, kv := range pages[1].Kvs {
			claimEnds[string(kv.Key)] = decodeClaim(kv.Value).End
		}
		reads := make([]clientv3.Op, records.Plan.Definition.Shards)
		for shard := range reads {
			shardKeys := keys.forShard(shard)
			from := shardKeys.index + min(claimEnds[shardKeys.claim], now)
			reads[shard] = clientv3.OpGet(from, clientv3.WithRange(shardKeys.index+now), clientv3.WithLimit(1), clientv3.WithKeysOnly(), atRevision)
		}
		if pages, err = b.store.getRanges(ctx, reads...); err != nil {
			return err
		}
		for shard, page := range pages {
			addBacklog(&records.Queue, keys.forShard(shard), page)
		}
	}
	return nil
}

func addBacklog(usage *state.QueueUsage, keys shardKeys, page *pb.RangeResponse) {
	usage.BacklogCount += page.Count
	for _, kv := range page.Kvs {
		due := keys.decodeTask(kv).Due
		usage.OldestDue = min(cmp.Or(usage.OldestDue, due), due)
	}
}

// ReadQueues returns all records of the jobs that are task queues. It decodes no other plan.
func (s *AdminStore) ReadQueues(ctx context.Context) (*state.Snapshot, error) {
	_, revision, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	plans, err := s.listDir(ctx, plansDir, revision)
	if err != nil {
		return nil, err
	}
	names := []string{}
	for _, kv := range plans {
		if _, name, _ := s.keys.parseKey(string(kv.Key)); mayBeQueue(kv) {
			names = append(names, name)
		}
	}
	return s.ReadJobs(ctx, names...)
}

func mayBeQueue(plan *mvccpb.KeyValue) bool { return bytes.Contains(plan.Value, []byte(`"queue":{`)) }
