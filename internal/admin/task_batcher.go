package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/registry"
)

// maxBatchesInFlight lets etcd's disk and processors work at the same time, while concurrent callers still share transactions.
const maxBatchesInFlight = 4

// taskBatcher merges the edits of one queue, from any number of callers, into transactions.
type taskBatcher struct {
	admin *Admin
	name  string
	queue *registry.TaskQueue
	// records caches the queue's plan and settings, which each transaction requires to be unchanged.
	records atomic.Pointer[state.Records]

	mu          sync.Mutex
	pending     []pendingEdit
	senderCount int
	// inFlight holds the batches that are being sent.
	inFlight []*editBatch
}

type editBatch struct {
	edits []pendingEdit
	// cancel frees the sender once every caller has returned, so that lost requests do not block later calls.
	cancel context.CancelFunc
}

type pendingEdit struct {
	*registry.TaskEdit
	call *editCall
}

// editCall is one caller's edits. taskBatcher.mu guards all but done.
type editCall struct {
	// results holds the Result of each edit that is done or, as unknown, being sent.
	results        map[*registry.TaskEdit]job.TaskResult
	remainingCount int
	isAbandoned    bool
	done           chan struct{}
}

// applyEdits returns the result of each of edits, which must be of different tasks. If ctx ends, the rest are not sent.
func (b *taskBatcher) applyEdits(ctx context.Context, edits []*registry.TaskEdit) []job.TaskResult {
	call := &editCall{results: make(map[*registry.TaskEdit]job.TaskResult, len(edits)), remainingCount: len(edits), done: make(chan struct{})}
	b.mu.Lock()
	if ctx.Err() == nil {
		for _, edit := range edits {
			b.pending = append(b.pending, pendingEdit{edit, call})
		}
	}
	for count := 0; b.senderCount < maxBatchesInFlight && count < len(b.pending); count += registry.MaxTaskEdits {
		b.senderCount++
		go b.sendBatches(context.WithoutCancel(ctx)) // it serves other callers too, and ends when none is waiting
	}
	b.mu.Unlock()
	select {
	case <-call.done:
	case <-ctx.Done():
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	if call.remainingCount > 0 {
		b.pending = slices.DeleteFunc(b.pending, func(p pendingEdit) bool { return p.call == call })
		call.isAbandoned = true
		for _, batch := range b.inFlight {
			if !slices.ContainsFunc(batch.edits, func(p pendingEdit) bool { return !p.call.isAbandoned }) {
				batch.cancel()
			}
		}
	}
	results := make([]job.TaskResult, len(edits))
	for i, edit := range edits {
		results[i] = call.results[edit]
		results[i].ID = edit.Task.ID
		if results[i].Status = cmp.Or(results[i].Status, job.TaskRejected); results[i].Status == job.TaskRejected || results[i].Status == job.TaskUnknown {
			results[i].Err = cmp.Or(results[i].Err, context.Cause(ctx))
		}
	}
	return results
}

func (b *taskBatcher) sendBatches(ctx context.Context) {
	for batch, hasEdits := (&editBatch{}), true; hasEdits; {
		batchCtx, cancel := context.WithCancel(ctx)
		if hasEdits = b.takeBatch(batch, cancel); hasEdits {
			edits := make([]*registry.TaskEdit, len(batch.edits))
			for i := range edits {
				edits[i] = batch.edits[i].TaskEdit
			}
			b.sendBatch(batchCtx, edits)
		}
		cancel()
	}
}

// takeBatch publishes the results of a sender's batch and refills it. If no edit is pending, the sender must exit.
func (b *taskBatcher) takeBatch(batch *editBatch, cancel context.CancelFunc) (hasEdits bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, done := range batch.edits {
		done.call.results[done.TaskEdit] = done.Result
		if done.call.remainingCount--; done.call.remainingCount == 0 {
			close(done.call.done)
		}
	}
	isTaken := map[string]bool{}
	batch.edits, batch.cancel = nil, cancel
	b.inFlight = slices.DeleteFunc(b.inFlight, func(other *editBatch) bool { return other == batch })
	for len(b.pending) > 0 && len(batch.edits) < registry.MaxTaskEdits && !isTaken[b.pending[0].Task.ID] {
		next := b.pending[0]
		batch.edits, isTaken[next.Task.ID], next.call.results[next.TaskEdit] = append(batch.edits, next), true, job.TaskResult{Status: job.TaskUnknown}
		b.pending[0], b.pending = pendingEdit{}, b.pending[1:]
	}
	if len(batch.edits) == 0 {
		b.senderCount--
		return false
	}
	b.inFlight = append(b.inFlight, batch)
	return true
}

// sendBatch gives each of edits a result.
func (b *taskBatcher) sendBatch(ctx context.Context, edits []*registry.TaskEdit) {
	isDone := func(edit *registry.TaskEdit) bool { return edit.Result.Status != "" }
	err := retryOnConflict(ctx, func() error {
		for len(edits) > 0 {
			records, err := b.getRecords(ctx)
			if err != nil {
				return err
			}
			previousCount := len(edits)
			if err = b.queue.ApplyEdits(ctx, records, edits); errors.Is(err, registry.ErrStaleRead) {
				b.records.Store(nil)
			}
			if edits = slices.DeleteFunc(edits, isDone); len(edits) == previousCount || err != nil && !errors.Is(err, registry.ErrStaleRead) {
				return cmp.Or(err, registry.ErrStaleRead)
			}
		}
		return nil
	})
	for _, edit := range edits {
		edit.Result = job.TaskResult{Status: job.TaskRejected, Err: err}
	}
	if errors.Is(err, job.ErrUnavailable) && ctx.Err() == nil { // each later batch would wait for its own timeout
		b.rejectPending(err)
	}
}

func (b *taskBatcher) rejectPending(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, rejected := range b.pending {
		rejected.call.results[rejected.TaskEdit] = job.TaskResult{Status: job.TaskRejected, Err: err}
		if rejected.call.remainingCount--; rejected.call.remainingCount == 0 {
			close(rejected.call.done)
		}
	}
	b.pending = nil
}

func (b *taskBatcher) getRecords(ctx context.Context) (records *state.Records, err error) {
	if records = b.records.Load(); records == nil {
		if records, err = b.admin.readQueue(ctx, b.name); err == nil {
			b.records.Store(records)
		}
	}
	return records, err
}
