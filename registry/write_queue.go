package registry

import (
	"context"
	"slices"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/util/retryutil"
)

// deferredWriteDelay is how long a deferred write is held, so that a short run's start and end become one
// write, and one transaction carries many jobs.
const deferredWriteDelay = 250 * time.Millisecond

// write is a queued write. Writes with the same key coalesce.
type write struct {
	key string
	// build is called for each attempt, and returns the operations for the value at that time.
	build func() []clientv3.Op
	// onCommit is called, if set, when the operations from the last call of build are committed. If it returns false, the
	// write has more operations, and stays at the head of the batch.
	onCommit func() (isDone bool)
	// ctx, if set, stops further attempts when it ends.
	ctx context.Context
	// nestedOpCount is as in [txnPart].
	nestedOpCount int

	queuedAt      time.Time
	committed     chan struct{}
	urgent, taken bool
}

func fixedOps(ops ...clientv3.Op) func() []clientv3.Op { return func() []clientv3.Op { return ops } }

// writeQueue holds a node's writes until its writer takes them.
type writeQueue struct {
	wake retryutil.Notifier

	mu sync.Mutex
	// pending holds the writes that the writer has not taken yet, by key.
	pending map[string]*write
	// Deferred writes move to due after deferredWriteDelay. One that is marked urgent stays in both lists.
	urgent, due, deferred []*write
	// oldestQueuedAt is when the oldest write of the current batch was queued.
	oldestQueuedAt time.Time
}

// enqueueDeferred queues a write that may wait for deferredWriteDelay.
func (q *writeQueue) enqueueDeferred(next *write) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.pending[next.key] == nil {
		next.queuedAt = time.Now()
		q.pending[next.key] = next
		q.deferred = append(q.deferred, next)
		if len(q.deferred) == 1 {
			q.wake.Notify()
		}
	}
}

// enqueueUrgent queues a write for the next transaction, and returns a channel that is closed on its commit.
func (q *writeQueue) enqueueUrgent(next *write) <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if existing := q.pending[next.key]; existing != nil {
		existing.build = next.build
		existing.onCommit = next.onCommit
		existing.ctx = next.ctx
		next = existing
	} else {
		next.queuedAt = time.Now()
		q.pending[next.key] = next
	}
	return q.markUrgent(next)
}

func (q *writeQueue) markUrgent(queued *write) <-chan struct{} {
	if !queued.urgent {
		queued.urgent = true
		queued.committed = make(chan struct{})
		q.urgent = append(q.urgent, queued)
		q.wake.Notify()
	}
	return queued.committed
}

// flush returns a channel that is closed when every write queued so far is committed.
func (q *writeQueue) flush() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, queued := range slices.Concat(q.due, q.deferred) {
		if !queued.taken {
			q.markUrgent(queued)
		}
	}
	return q.markUrgent(&write{build: fixedOps(), queuedAt: time.Now()})
}

// computeLag returns the age of the oldest uncommitted write.
func (q *writeQueue) computeLag() time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	var lag time.Duration
	if !q.oldestQueuedAt.IsZero() {
		lag = time.Since(q.oldestQueuedAt)
	}
	for _, queue := range [][]*write{q.urgent, q.due, q.deferred} {
		if i := slices.IndexFunc(queue, func(queued *write) bool { return !queued.taken }); i >= 0 {
			lag = max(lag, time.Since(queue[i].queuedAt))
		}
	}
	return lag
}

// fillBatch appends queued writes to currentBatch until its length reaches limit. If the returned batch is
// empty, the duration is the time until the next deferred write is due.
func (q *writeQueue) fillBatch(currentBatch []*write, limit int) ([]*write, time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	idleDelay := time.Hour
	if len(q.deferred) > 0 {
		idleDelay = deferredWriteDelay - time.Since(q.deferred[0].queuedAt)
		if idleDelay <= 0 {
			q.due, q.deferred = append(q.due, q.deferred...), nil
		}
	}
	// Due writes get part of each transaction, so that a stream of urgent ones cannot starve them.
	for _, phase := range []struct {
		queue *[]*write
		upTo  int
	}{{&q.urgent, limit * 3 / 4}, {&q.due, limit}, {&q.urgent, limit}} {
		for ; len(*phase.queue) > 0 && len(currentBatch) < phase.upTo; *phase.queue = (*phase.queue)[1:] {
			// An urgent write is taken only from the urgent list, which keeps a flush marker behind all of
			// them.
			if next := (*phase.queue)[0]; !next.taken && (!next.urgent || phase.queue == &q.urgent) {
				next.taken, currentBatch = true, append(currentBatch, next)
				delete(q.pending, next.key)
			}
			(*phase.queue)[0] = nil
		}
	}
	q.oldestQueuedAt = time.Time{}
	if len(currentBatch) > 0 {
		q.oldestQueuedAt = currentBatch[0].queuedAt
	}
	return currentBatch, idleDelay
}
