package executor

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// A result is stored in the transaction that carries its outcome. These bound a job's uncommitted results, so that they fit it.
const (
	maxBufferedResults     = 32
	maxBufferedResultBytes = 128 << 10
)

// resultBuffer holds a job's results until they are committed with a report. The worker's lock guards it.
type resultBuffer struct {
	results []state.StoredResult
	// sealedCount is the number of results in the last report that was built.
	sealedCount int
	// reservedCount and reservedBytes also count the attempts that are about to add theirs.
	reservedCount, reservedBytes int
	// changed is closed when space is freed or a slot is dropped.
	changed chan struct{}
}

func (b *resultBuffer) notify() {
	if b != nil && b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}

func (a *attempt) SetResult(value []byte) error {
	a.worker.mu.Lock()
	defer a.worker.mu.Unlock()
	if err := a.checkUsable(); err != nil || a.hasReservedResult {
		return cmp.Or(err, errRunEnded)
	}
	a.result = bytes.Clone(value)
	a.hasResult.Store(true)
	return nil
}

// reserveResult waits until the buffer has space for a successful attempt's result. A rerun that sets none deletes the earlier one.
func (a *attempt) reserveResult() {
	if !a.hasResult.Load() && (a.task != nil || a.tick.cause == job.CauseSchedule || !a.inFlight.Recovered) {
		return
	}
	w := a.worker
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.resultBuffer == nil {
		w.resultBuffer = &resultBuffer{}
	}
	b := w.resultBuffer
	for !a.lost && (b.reservedCount >= maxBufferedResults || b.reservedBytes >= maxBufferedResultBytes) {
		if b.changed == nil {
			b.changed = make(chan struct{})
		}
		changed := b.changed
		w.needsCommit = true
		w.flushAndUnlock()
		<-changed
		w.mu.Lock()
	}
	a.hasReservedResult = true
	b.reservedCount, b.reservedBytes = b.reservedCount+1, b.reservedBytes+len(a.result)
}

// recordResult adds a reserved result to the buffer, unless its attempt has lost its shard.
func (w *worker) recordResult(a *attempt) {
	b := w.resultBuffer
	if a.lost {
		b.reservedCount, b.reservedBytes = b.reservedCount-1, b.reservedBytes-len(a.result)
		b.notify()
		return
	}
	b.results = append(b.results, state.StoredResult{
		Tick: a.tick.getResultTick(), Shard: a.slot.shard, ShardCount: a.tick.spec.Definition.Shards, Value: a.result,
		IsInherited: a.tick.series.Cause() == job.CauseDependency,
	})
	w.needsCommit = w.needsCommit || b.changed != nil
}

func (t *tick) getResultTick() state.ResultTick {
	return state.ResultTick{Scheduled: t.scheduled.UnixMilli(), Name: job.FormatDependentTickName(t.name)}
}

// sealResults returns the results that are not committed yet.
func (w *worker) sealResults() []state.StoredResult {
	if w.resultBuffer == nil {
		return nil
	}
	w.resultBuffer.sealedCount = len(w.resultBuffer.results)
	return slices.Clone(w.resultBuffer.results)
}

// AcknowledgeResults discards the first count results of a job's last report, which are committed.
func (e *Executor) AcknowledgeResults(name string, count int) {
	if w := e.getWorker(name); w != nil {
		w.withLock(func(w *worker) {
			b := w.resultBuffer
			if b == nil || b.sealedCount < count { // the job was assigned anew since the report was built
				return
			}
			for _, result := range b.results[:count] {
				b.reservedCount, b.reservedBytes = b.reservedCount-1, b.reservedBytes-len(result.Value)
			}
			b.results, b.sealedCount = slices.Delete(b.results, 0, count), 0
			b.notify()
		})
	}
}
