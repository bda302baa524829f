package registry

import (
	"context"
	"iter"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/util/retryutil"
)

// writer makes all of a node's writes, with one transaction in flight at a time.
type writer struct {
	writeQueue
	session *Session

	// Only the goroutine of run uses the remaining fields.
	sentSequence, ackedSequence int64
	// lastLatency is the duration of the last acknowledged transaction.
	lastLatency     time.Duration
	limits          txnLimits
	reportLocations map[string]reportLocation
}

func newWriter(s *Session) *writer {
	return &writer{
		wake: retryutil.NewNotifier(), pending: map[string]*write{},
		session: s, limits: newTxnLimits(1), reportLocations: map[string]reportLocation{},
	}
}

// run commits batches of queued writes until the session ends. A failed batch is rebuilt and sent again.
func (w *writer) run() {
	s := w.session
	var batch []*write
	for backoff := retryutil.NewBackoff(s.ctx); s.ctx.Err() == nil; {
		var idleDelay time.Duration
		if batch, idleDelay = w.fillBatch(batch, w.limits.maxOps); len(batch) == 0 {
			select {
			case <-w.wake:
			case <-time.After(idleDelay):
			case <-s.ctx.Done():
			}
			continue
		}
		// A cancelled write is not sent again, and the next sequence number fences off its earlier attempts.
		batch = slices.DeleteFunc(batch, func(queued *write) bool { return queued.ctx != nil && queued.ctx.Err() != nil })
		txn, writeCount := w.limits.pack(buildWrites(batch))
		if err := w.commit(txn.ops, backoff.FailureCount()); err != nil {
			w.limits.halveIfExceeded(err)
			if backoff.Wait(s.ctx) && retryutil.ShouldLogFailure(backoff.FailureCount()) {
				s.log.Warn("cannot write to etcd; retrying", "error", err)
			}
			continue
		}
		unfinished := slices.DeleteFunc(batch[:writeCount], func(done *write) bool {
			isDone := done.onCommit == nil || done.onCommit()
			if isDone && done.committed != nil {
				close(done.committed)
			}
			return isDone
		})
		batch = slices.Delete(batch, len(unfinished), writeCount)
		backoff.Reset()
	}
}

// buildWrites builds each write on demand. It stops at a repeated key, which etcd rejects within one transaction.
func buildWrites(batch []*write) iter.Seq[txnPart] {
	return func(yield func(txnPart) bool) {
		seen := make(map[string]bool, len(batch))
		for _, next := range batch {
			if seen[next.key] || !yield(txnPart{ops: next.build(), nestedOpCount: next.nestedOpCount}) {
				return
			}
			seen[next.key] = true
		}
	}
}

// commit stores ops under the write guard. If the guard fails, it ends the session.
func (w *writer) commit(ops []clientv3.Op, failureCount int) error {
	s := w.session
	w.sentSequence++
	rpcCtx, cancel := newRPCContext(s.ctx, w.computeTimeout(failureCount))
	defer cancel()
	sent := time.Now()
	guard := w.buildGuard()
	response, err := s.registry.etcd().Txn(rpcCtx).If(guard.conditions...).Then(append(ops, guard.ops...)...).Commit()
	if err != nil {
		return err
	}
	if !response.Succeeded {
		s.abortSession("its node key or its last write is missing from etcd")
		return context.Cause(s.ctx)
	}
	w.ackedSequence, w.lastLatency = w.sentSequence, time.Since(sent)
	s.observeRevision(response.Header.Revision)
	return nil
}

// computeTimeout is short while etcd is fast and has other endpoints, so that a write to an unresponsive member is soon
// sent to the next. That is safe at any time: its sequence number fences off the earlier attempt.
func (w *writer) computeTimeout(failureCount int) time.Duration {
	timeout := rpcTimeout
	if client := w.session.registry.etcd(); client.ActiveConnection() != nil && len(client.Endpoints()) > 1 {
		timeout = min(max(500*time.Millisecond, 4*w.lastLatency), rpcTimeout)
	}
	return min(timeout+time.Duration(failureCount)*timeout/2, bulkTimeout)
}

// buildGuard requires that the node's key exists, which freezes a dead node's records, and that no
// higher sequence number is stored, so that a delayed attempt cannot overwrite a later one.
func (w *writer) buildGuard() txnPart {
	s := w.session
	key := s.registry.keys.key(writersDir, s.id)
	return txnPart{
		conditions: []clientv3.Cmp{
			keyExists(s.registry.keys.key(nodesDir, s.id)),
			clientv3.Compare(clientv3.Value(key), "<", formatSortable(w.sentSequence)),
			// An acknowledged write can be missing only after a restore from a snapshot.
			clientv3.Compare(clientv3.Value(key), ">", formatSortable(w.ackedSequence-1)),
		},
		ops: []clientv3.Op{s.newLeasedPut(writersDir, formatSortable(w.sentSequence))},
	}
}
