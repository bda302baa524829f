package registry

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/retryutil"
)

// TaskShard is a session's access to one shard of a queue. Its methods retry until ctx or the session ends.
type TaskShard struct {
	session    *Session
	keys       shardKeys
	logsPrefix string
}

// NewTaskShard does no I/O.
func (s *Session) NewTaskShard(name string, shard int) *TaskShard {
	keys := queueKeys{s.registry.keys, name}
	return &TaskShard{s, keys.forShard(shard), keys.shardPrefix(completionsDir, shard)}
}

// executeTxn sends the transaction that build returns until etcd responds. It requires the node's key, also for a read, so that a
// node whose lease was revoked loads no task that its successor does not doubt.
func (t *TaskShard) executeTxn(ctx context.Context, build func(previousErr error) txnPart) (*clientv3.TxnResponse, error) {
	s := t.session
	var err error
	for backoff := retryutil.NewBackoff(ctx); ctx.Err() == nil && s.ctx.Err() == nil; backoff.Wait(ctx) {
		txn := build(err)
		rpcCtx, cancel := newRPCContext(ctx, min(rpcTimeout*time.Duration(backoff.FailureCount()+1), bulkTimeout))
		var response *clientv3.TxnResponse
		response, err = s.registry.etcd().Txn(rpcCtx).If(keyExists(s.registry.keys.key(nodesDir, s.id))).Then(txn.ops...).Commit()
		if cancel(); err == nil && !response.Succeeded {
			s.abortSession("its lease expired")
			break
		} else if err == nil {
			s.observeRevision(response.Header.Revision)
			return response, nil
		}
		if ctx.Err() == nil && retryutil.ShouldLogFailure(backoff.FailureCount()) {
			s.log.Warn("cannot reach a queue's tasks in etcd; retrying", "error", err)
		}
	}
	return nil, cmp.Or(context.Cause(ctx), context.Cause(s.ctx))
}

func (t *TaskShard) read(ctx context.Context, reads ...clientv3.Op) (*clientv3.TxnResponse, error) {
	return t.executeTxn(ctx, func(error) txnPart { return txnPart{ops: reads} })
}

// Load returns the shard's claim and completion logs, and the revision at which they were read.
func (t *TaskShard) Load(ctx context.Context) (claim state.TaskClaim, logs []state.CompletionLog, revision int64, err error) {
	response, err := t.read(ctx, clientv3.OpGet(t.keys.claim), clientv3.OpGet(t.logsPrefix, clientv3.WithPrefix()))
	if err != nil {
		return claim, nil, 0, err
	}
	for _, kv := range response.Responses[0].GetResponseRange().Kvs {
		claim = decodeClaim(kv.Value)
	}
	for _, kv := range response.Responses[1].GetResponseRange().Kvs {
		log, err := decode[state.CompletionLog](kv)
		if err != nil { // its tasks lie below the claim
			t.session.log.Error("a log of completed tasks is unreadable, so they run again as Recovered", "error", err)
			log, claim.Owner = &state.CompletionLog{}, cmp.Or(claim.Owner, "unknown")
		}
		log.Name = string(kv.Key[len(t.logsPrefix):])
		logs = append(logs, *log)
	}
	return claim, logs, response.Header.Revision, nil
}

// Watch calls onTask for each task that is stored after revision, and onReset if it may have missed some, until ctx ends.
func (t *TaskShard) Watch(ctx context.Context, revision int64, onTask func(*state.Task), onReset func()) {
	for backoff := retryutil.NewBackoff(ctx); ctx.Err() == nil; backoff.Wait(ctx) {
		err := t.session.registry.watch(ctx, t.keys.index, revision, func(batch eventBatch) {
			backoff.Reset()
			revision = batch.revision
			for _, event := range batch.events {
				if !event.deleted {
					onTask(t.keys.decodeTask(event.KeyValue))
				}
			}
		}, clientv3.WithFilterDelete())
		if errors.Is(err, rpctypes.ErrCompacted) {
			response, err := t.read(ctx, clientv3.OpGet(t.keys.claim))
			if err != nil {
				return
			}
			revision = response.Header.Revision
			onReset()
		}
	}
}

// ReadTasks returns at most limit tasks with positions in [from, end), in order.
func (t *TaskShard) ReadTasks(ctx context.Context, from, end string, limit int, isKeysOnly bool) (tasks []*state.Task, hasMore bool, revision int64, err error) {
	options := []clientv3.OpOption{clientv3.WithRange(t.keys.index + max(from, end)), clientv3.WithLimit(int64(limit))}
	if isKeysOnly {
		options = append(options, clientv3.WithKeysOnly())
	}
	response, err := t.read(ctx, clientv3.OpGet(t.keys.index+from, options...))
	if err != nil {
		return nil, false, 0, err
	}
	page := response.Responses[0].GetResponseRange()
	for _, kv := range page.Kvs {
		tasks = append(tasks, t.keys.decodeTask(kv))
	}
	return tasks, page.More, response.Header.Revision, nil
}

// commit stores ops through the session's writer, so that no delayed attempt can follow a later write.
func (t *TaskShard) commit(ctx context.Context, key string, ops ...clientv3.Op) error {
	return t.session.waitForCommit(ctx, t.session.writer.enqueueUrgent(&write{key: key, build: fixedOps(ops...), ctx: ctx}))
}

// PutClaim stores the shard's claim. An empty one leaves no key.
func (t *TaskShard) PutClaim(ctx context.Context, claim state.TaskClaim) error {
	if claim == (state.TaskClaim{}) {
		return t.commit(ctx, t.keys.claim, clientv3.OpDelete(t.keys.claim))
	}
	return t.commit(ctx, t.keys.claim, clientv3.OpPut(t.keys.claim, encodeClaim(claim)))
}

// UpdateLogs stores added unless it is nil, and deletes the logs with the names in removed.
func (t *TaskShard) UpdateLogs(ctx context.Context, added *state.CompletionLog, removed []string) error {
	var ops []clientv3.Op
	for _, name := range removed {
		ops = append(ops, clientv3.OpDelete(t.logsPrefix+name))
	}
	if added != nil {
		ops = append(ops, clientv3.OpPut(t.logsPrefix+added.Name, encode(added)))
	}
	return t.commit(ctx, t.logsPrefix, ops...)
}

// ApplyOutcomes stores outcomes beside the session's writer, whose starts they must not delay. Each applies once, however often
// it is sent. A node has one transaction of deletions in flight, which leaves etcd to its other work.
func (t *TaskShard) ApplyOutcomes(ctx context.Context, outcomes []state.TaskOutcome) error {
	s, parts := t.session, make([]txnPart, len(outcomes))
	for i := range outcomes {
		parts[i] = t.keys.buildOutcome(&outcomes[i])
	}
	if outcomes[0].Next == nil && outcomes[0].Failure == nil {
		select {
		case s.deletionLock <- struct{}{}:
			defer func() { <-s.deletionLock }()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	for limits := newTxnLimits(0); len(parts) > 0; {
		var partCount int
		_, err := t.executeTxn(ctx, func(previousErr error) (txn txnPart) {
			limits.halveIfExceeded(previousErr)
			txn, partCount = limits.pack(slices.Values(parts))
			return txn
		})
		if err != nil {
			return err
		}
		parts = parts[partCount:]
	}
	return nil
}

func (k shardKeys) buildOutcome(outcome *state.TaskOutcome) txnPart {
	var ops []clientv3.Op
	if outcome.Next == nil {
		ops = k.buildTaskDeletion(outcome.Position)
	} else {
		ops = k.buildTaskWrite(outcome.Next, outcome.Position)
	}
	if outcome.Failure != nil {
		ops = append(ops, clientv3.OpPut(k.failures+outcome.Failure.ID, encode(outcome.Failure)))
	}
	return newNestedPart([]clientv3.Cmp{keyUnchanged(k.index+outcome.Position, outcome.Revision)}, ops...)
}

// newNestedPart returns a part whose conditions decide only its own operations.
func newNestedPart(conditions []clientv3.Cmp, ops ...clientv3.Op) txnPart {
	innerCount := 0
	for _, op := range ops {
		if op.IsTxn() {
			_, then, otherwise := op.Txn()
			innerCount = max(innerCount, len(then), len(otherwise), 1)
		}
	}
	return txnPart{ops: []clientv3.Op{clientv3.OpTxn(conditions, ops, nil)}, nestedOpCount: max(len(conditions), len(ops)) + innerCount}
}
