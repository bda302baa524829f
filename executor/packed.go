package executor

import (
	"encoding/json"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/jsontext"
	"github.com/shardcron/shardcron/internal/util/timequeue"
	"github.com/shardcron/shardcron/job"
)

const (
	// A stored job is packed if its next start is at least minIdleMillis away, and is unpacked unpackLeadMillis before it, so
	// that decoding delays no start even if 100,000 jobs are due together.
	minIdleMillis    = 30_000
	unpackLeadMillis = 10_000
	// maxPackedSlotCount keeps a job with many local shards decoded, since its slots would be encoded one by one.
	maxPackedSlotCount = 32
)

// packedWorker holds an idle worker as JSON, which takes a fifth of its memory.
type packedWorker struct {
	encoded   string
	slotCount int
	packedAt  job.Millis
}

// workerRecord is the content of packedWorker.encoded. The fields that it omits are caches, or are zero in an idle worker.
type workerRecord struct {
	Spec *state.EffectiveSpec `json:"s"`
	// Declared is nil if it is Spec.Definition.
	Declared  *state.Definition `json:"d,omitempty"`
	RewoundAt job.Millis        `json:"r,omitzero"`
	Slots     []slotRecord      `json:"l"`
}

type slotRecord struct {
	Shard            int              `json:"i,omitzero"`
	Fence            int64            `json:"f"`
	State            state.ShardState `json:"s"`
	UsualDuration    int64            `json:"u,omitzero"`
	SupersededSeries []state.Series   `json:"p,omitempty"`
}

// isIdle reports whether the worker has no run, request or unwritten state, so that workerRecord holds all that it needs.
func (w *worker) isIdle() bool {
	if len(w.slots) == 0 || len(w.slots) > maxPackedSlotCount || w.runningCount > 0 || w.isSaveQueued || w.pendingCommit != nil ||
		!w.Spec.IsPackable() || w.halted || w.IsHeld || len(w.Requests) > 0 || w.outbox != nil ||
		w.resultBuffer != nil && w.resultBuffer.reservedCount > 0 {
		return false
	}
	for _, s := range w.slots {
		if s.revoked || s.released || s.attempt != nil || s.permit != nil || s.state.InFlight.Exists() || s.state.Format < w.Spec.Format {
			return false
		}
	}
	return true
}

// findNextDueTime returns when the first tick after any slot's cursor is due, or [state.Never].
func (w *worker) findNextDueTime() job.Millis {
	dueTime := job.Millis(state.Never)
	for _, s := range w.slots {
		for _, timeline := range w.timelines {
			if tick := timeline.Next(s.state.GetProgress(timeline.Trigger.Name).Cursor); tick != state.Never {
				dueTime = min(dueTime, tick+timeline.Spread)
			}
		}
	}
	return dueTime
}

// packIfIdle replaces an idle worker, whose lock is held, with a packedWorker.
func (w *worker) packIfIdle() {
	if !w.isIdle() {
		return
	}
	e := w.executor
	dueTime, now := w.findNextDueTime(), e.host.config.Now().UnixMilli()
	if dueTime-now < minIdleMillis {
		return
	}
	record := workerRecord{Spec: w.Spec, RewoundAt: w.RewoundAt}
	if w.Declared != w.Spec.Definition {
		record.Declared = w.Declared
	}
	for _, s := range w.slots {
		record.Slots = append(record.Slots, slotRecord{s.shard, s.fence, s.state, int64(s.usualDuration), s.supersededSeries})
	}
	packed := packedWorker{encoded: string(jsontext.Encode(&record)), slotCount: len(w.slots), packedAt: now}

	e.mu.Lock()
	defer e.mu.Unlock()
	if e.isClosed || e.draining.Load() {
		return
	}
	e.host.timers.cancel(w)
	w.slots, w.isPacked = nil, true
	delete(e.workers, w.name)
	e.packed.Set(w.name, dueTime-unpackLeadMillis, packed)
	if first, _, _ := e.packed.Peek(); first == w.name {
		e.resetUnpackTimer()
	}
}

// lockWorker returns a job's worker with its lock held, or nil if the job has none. It unpacks a packed job.
func (e *Executor) lockWorker(name string) *worker {
	for {
		w := e.getWorker(name)
		if w == nil {
			e.mu.Lock()
			w = e.unpackWorker(name)
			e.mu.Unlock()
		}
		if w == nil {
			return nil
		}
		if w.mu.Lock(); !w.isPacked {
			return w
		}
		w.mu.Unlock()
	}
}

// unpackWorker returns a job's worker, which it restores if the job is packed, or nil. e.mu must be held.
func (e *Executor) unpackWorker(name string) *worker {
	packed, found := e.packed.Remove(name)
	if !found {
		return e.workers[name]
	}
	var record workerRecord
	_ = json.Unmarshal([]byte(packed.encoded), &record) // packIfIdle encoded it
	w := &worker{executor: e, name: name}
	if w.Spec, w.Declared, w.RewoundAt = record.Spec, record.Declared, record.RewoundAt; w.Declared == nil {
		w.Declared = w.Spec.Definition
	}
	w.compileSpec()
	for _, r := range record.Slots {
		s := &slot{
			shard: r.Shard, fence: r.Fence, state: r.State,
			usualDuration: time.Duration(r.UsualDuration), supersededSeries: r.SupersededSeries,
		}
		s.claim.inherited = s.state.GetProgress(state.RequestQueue).InDoubtUntil
		w.slots = append(w.slots, s)
	}
	w.scheduleWake(w.findNextDueTime(), e.host.config.Now())
	e.workers[name] = w
	return w
}

// unpackWorkers unpacks the selected jobs, and resets unpackTimer to the cluster's time.
func (e *Executor) unpackWorkers(isSelected func(packedWorker) bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var names []string
	for name, packed := range e.packed.All() {
		if isSelected(packed) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		e.unpackWorker(name)
	}
	e.resetUnpackTimer()
}

// unpackDueWorkers takes e.mu for one job at a time, so that it delays no assignment or report.
func (e *Executor) unpackDueWorkers() {
	for isDue := true; isDue; {
		e.mu.Lock()
		name, unpackTime, found := e.packed.Peek()
		if isDue = found && unpackTime <= e.host.config.Now().UnixMilli(); isDue {
			e.unpackWorker(name)
		} else {
			e.resetUnpackTimer()
		}
		e.mu.Unlock()
	}
}

// resetUnpackTimer sets unpackTimer for the first packed job. e.mu must be held.
func (e *Executor) resetUnpackTimer() {
	if e.unpackTimer != nil {
		e.unpackTimer.Stop()
	}
	if _, unpackTime, found := e.packed.Peek(); found {
		const maxDelayMillis = 24 * 3600 * 1000 // a Duration cannot hold the delay of a job that is never due
		delay := min(unpackTime-e.host.config.Now().UnixMilli(), maxDelayMillis)
		e.unpackTimer = time.AfterFunc(time.Duration(delay)*time.Millisecond, e.unpackDueWorkers)
	}
}

// dropPackedWorkers discards the packed jobs, and keeps any other from being packed.
func (e *Executor) dropPackedWorkers() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, packed := range e.packed.All() {
		e.slotCount.Add(-int64(packed.slotCount))
	}
	e.packed, e.isClosed = timequeue.Queue[packedWorker]{}, true
	e.resetUnpackTimer()
}
