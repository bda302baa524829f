package registry

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/sharding"
)

// errDeposed means that the term has ended.
var errDeposed = errors.New("this node is no longer the leader")

// errConflict means that a record changed after the leader read it. The watch will deliver the change.
var errConflict = errors.New("a record changed since the leader read it")

// Term is one period of leadership. Only the leader's loop may call its methods.
type Term struct {
	session *Session
	// createRevision and modRevision are those of the leader key.
	createRevision, modRevision int64
	// hasUnackedWrite means that a write got no response and may still commit.
	hasUnackedWrite bool

	ctx       context.Context
	cancelCtx context.CancelCauseFunc
	loops     sync.WaitGroup

	cache *clusterCache
	// scannedDepartedNodes means that scanDepartedNodes has run since the last listing.
	scannedDepartedNodes bool
	// timeoutCount counts consecutive RPCs without a response. Each adds a second to the next timeout.
	timeoutCount int
	limits       txnLimits
	// joinRetryTime and resultSweepTime are when waiting joins and old results are next checked.
	joinRetryTime, resultSweepTime time.Time

	wake    retryutil.Notifier
	mu      sync.Mutex
	batches []eventBatch
}

func (s *Session) startTerm(leader *mvccpb.KeyValue) *Term {
	t := &Term{session: s, createRevision: leader.CreateRevision, modRevision: leader.ModRevision, limits: newTxnLimits(1), wake: retryutil.NewNotifier()}
	t.ctx, t.cancelCtx = context.WithCancelCause(s.ctx)
	t.loops.Go(func() {
		s.waitForTermEnd(t.ctx, t.createRevision)
		t.cancelCtx(errDeposed)
	})
	t.loops.Go(func() {
		s.registry.listAndWatch(t.ctx, s.registry.keys.key(clusterDir), nil, func(b eventBatch) {
			t.mu.Lock()
			t.batches = append(t.batches, b)
			t.mu.Unlock()
			t.wake.Notify()
		})
	})
	return t
}

// Context ends with the term.
func (t *Term) Context() context.Context { return t.ctx }

// Close stops the term's goroutines. The leader's key stays until the lease ends.
func (t *Term) Close() {
	t.cancelCtx(errDeposed)
	t.loops.Wait()
}

// Changed is notified when [Term.Sync] has events to apply.
func (t *Term) Changed() <-chan struct{} { return t.wake }

// Sync applies the watch's pending events to the cluster. The cluster is nil until the first listing has
// arrived.
func (t *Term) Sync() (*sharding.Cluster, SyncResult) {
	t.mu.Lock()
	batches := t.batches
	t.batches = nil
	t.mu.Unlock()
	for _, b := range batches {
		if b.isListing {
			t.cache = newClusterCache(t.session.registry.keys)
			t.scannedDepartedNodes = false
		}
		t.cache.apply(b)
	}
	if t.cache == nil {
		return nil, SyncResult{}
	}
	syncResult := t.cache.syncResult
	t.cache.syncResult = SyncResult{}
	return t.cache.cluster, syncResult
}

// commit writes ops if this is still the leader and the conditions hold, and returns the revision.
func (t *Term) commit(conditions []clientv3.Cmp, ops []clientv3.Op) (int64, error) {
	s := t.session
	key := s.registry.keys.key(leaderKey)
	if t.hasUnackedWrite {
		// Putting the leader key again fences off the unacknowledged write. Its other conditions could become
		// true again, as when it creates a job's first plan and the job is then deleted.
		ops = append(ops, clientv3.OpPut(key, s.id, clientv3.WithLease(s.lease)))
	}
	ctx, cancel := newRPCContext(t.ctx, rpcTimeout+time.Duration(t.timeoutCount)*time.Second)
	defer cancel()
	response, err := s.registry.etcd().Txn(ctx).
		If(append(conditions, t.buildTermCondition())...).
		Then(ops...).Else(clientv3.OpGet(key)).Commit()
	if err != nil {
		t.hasUnackedWrite = true
		t.timeoutCount = min(t.timeoutCount+1, 10)
		return 0, err
	}
	t.timeoutCount = 0
	s.observeRevision(response.Header.Revision)
	if response.Succeeded {
		if t.hasUnackedWrite {
			t.hasUnackedWrite, t.modRevision = false, response.Header.Revision
		}
		return response.Header.Revision, nil
	}
	leaders := response.Responses[0].GetResponseRange().Kvs
	if len(leaders) == 0 || leaders[0].CreateRevision != t.createRevision {
		t.cancelCtx(errDeposed)
		return 0, errDeposed
	}
	t.modRevision = leaders[0].ModRevision // an unacknowledged write may have put it
	return 0, errConflict
}

// commitParts writes parts in order, in as few transactions as possible. It calls onCommit, if not nil, for each that is durable.
func (t *Term) commitParts(parts []txnPart, onCommit func(index int, revision int64)) error {
	for index := 0; index < len(parts); {
		txn, partCount := t.limits.pack(slices.Values(parts[index:]))
		revision, err := t.commit(txn.conditions, txn.ops)
		if err != nil {
			t.limits.halveIfExceeded(err)
			return err
		}
		for range partCount {
			if onCommit != nil {
				onCommit(index, revision)
			}
			index++
		}
	}
	return nil
}

// buildTermCondition requires that the leader key is as this term last wrote it, which rejects the
// writes of a deposed leader and this term's own delayed ones.
func (t *Term) buildTermCondition() clientv3.Cmp {
	return keyUnchanged(t.session.registry.keys.key(leaderKey), t.modRevision)
}
