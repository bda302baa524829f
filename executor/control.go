package executor

import (
	"bytes"
	"context"
	"errors"

	"github.com/shardcron/shardcron/job"
)

// An attempt implements the [job.Control] of the job.Run that its handler receives.

var errRunEnded = errors.New("the handler has returned, so its run can no longer access its checkpoint or result")

var errTaskState = errors.New("a task has no checkpoint and no result, since it shares its shard with others")

// checkUsable rejects a call from a goroutine that outlived the handler, since the shard may have moved. The
// worker's lock must be held.
func (a *attempt) checkUsable() error {
	switch {
	case a.task != nil:
		return errTaskState
	case a.lost:
		return job.ErrShardLost
	case a.ended:
		return errRunEnded
	}
	return nil
}

// Checkpoint reads the store once for each grant and then uses the cache, since only the owner can change the
// value.
func (a *attempt) Checkpoint(ctx context.Context) ([]byte, error) {
	w, s := a.worker, a.slot
	w.mu.Lock()
	cached, err := s.checkpoint, a.checkUsable()
	w.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if cached != nil {
		return bytes.Clone(*cached), nil
	}
	value, err := w.executor.store.LoadCheckpoint(ctx, w.name, a.tick.spec.ShardEpoch, s.shard)
	if err == nil {
		a.cacheCheckpoint(value, 0) // not after a save, since one that failed may still commit
	}
	return value, err
}

func (a *attempt) SaveCheckpoint(ctx context.Context, value []byte) error {
	w, s := a.worker, a.slot
	// markEnded cancels ctx, so that no save is sent after the shard may have been released.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	w.mu.Lock()
	if err := a.checkUsable(); err != nil {
		w.mu.Unlock()
		return err
	}
	if a.pendingSaves == nil {
		a.pendingSaves = map[context.Context]context.CancelCauseFunc{}
	}
	isOnlySave := len(a.pendingSaves) == 0
	a.pendingSaves[ctx], s.checkpoint = cancel, nil
	s.saveCount++
	a.ensureWatch().hasActivity = true
	saveCount := s.saveCount
	w.mu.Unlock()

	err := w.executor.store.SaveCheckpoint(ctx, w.name, a.tick.spec.ShardEpoch, s.shard, value)
	if err == nil && isOnlySave {
		a.cacheCheckpoint(value, saveCount)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(a.pendingSaves, ctx)
	return err
}

// cacheCheckpoint caches a checkpoint's value, unless saveCount shows that another save has started.
func (a *attempt) cacheCheckpoint(value []byte, saveCount int) {
	copied := append([]byte(nil), value...)
	a.worker.mu.Lock()
	defer a.worker.mu.Unlock()
	if a.slot.saveCount == saveCount {
		a.slot.checkpoint = &copied
	}
}

func (a *attempt) Wanted() <-chan struct{} {
	a.worker.mu.Lock()
	defer a.worker.mu.Unlock()
	if a.yieldSignal == nil {
		a.yieldSignal = make(chan struct{})
		if a.yieldRequested {
			close(a.yieldSignal)
		}
	}
	return a.yieldSignal
}

func (a *attempt) SetOutput(output job.OutputTail) {
	a.worker.mu.Lock()
	defer a.worker.mu.Unlock()
	a.output = output
}

func (a *attempt) AppendOutput(output job.OutputTail) {
	a.worker.mu.Lock()
	defer a.worker.mu.Unlock()
	a.output = a.output.Append(output)
}

func (a *attempt) SetProgress(progress job.Progress) {
	a.worker.mu.Lock()
	defer a.worker.mu.Unlock()
	a.ensureWatch().progress, a.watch.hasActivity = progress, true
}

func (a *attempt) RecordActivity() {
	a.worker.mu.Lock()
	defer a.worker.mu.Unlock()
	a.ensureWatch().hasActivity = true
}

// requestYield closes the channel of Run.Wanted. The worker's lock must be held.
func (a *attempt) requestYield() {
	if !a.yieldRequested && a.yieldSignal != nil {
		close(a.yieldSignal)
	}
	a.yieldRequested = true
}

// markEnded rejects all further use of the attempt. The worker's lock must be held.
func (a *attempt) markEnded() {
	a.ended = true
	a.cancel(nil)
	for _, cancel := range a.pendingSaves {
		cancel(errRunEnded)
	}
}
