package executor

import (
	"sync"
	"time"

	"github.com/shardcron/shardcron/job"
)

// timerSet wakes workers, with one shared timer for all that are due at the same millisecond.
type timerSet struct {
	onFire func([]*worker)

	mu      sync.Mutex
	pending map[job.Millis]*sharedTimer
}

type sharedTimer struct {
	at      job.Millis
	timer   *time.Timer
	workers []*worker
}

// timerEntry is a worker's position in a sharedTimer. timerSet.mu guards it.
type timerEntry struct {
	timer *sharedTimer
	index int
}

// schedule replaces a worker's timer.
func (timers *timerSet) schedule(w *worker, at job.Millis, now time.Time) {
	timers.mu.Lock()
	defer timers.mu.Unlock()
	timers.removeLocked(w)
	next := timers.pending[at]
	if next == nil {
		next = &sharedTimer{at: at}
		next.timer = time.AfterFunc(time.UnixMilli(at).Sub(now), func() { timers.onFire(timers.takeWorkers(next)) })
		timers.pending[at] = next
	}
	w.timerEntry = timerEntry{next, len(next.workers)}
	next.workers = append(next.workers, w)
}

func (timers *timerSet) cancel(w *worker) {
	timers.mu.Lock()
	defer timers.mu.Unlock()
	timers.removeLocked(w)
}

func (timers *timerSet) removeLocked(w *worker) {
	from := w.timerEntry.timer
	w.timerEntry.timer = nil
	if from == nil || len(from.workers) == 0 { // the timer has fired
		return
	}
	last := len(from.workers) - 1
	from.workers[last].timerEntry.index = w.timerEntry.index
	from.workers[w.timerEntry.index] = from.workers[last]
	from.workers[last] = nil
	from.workers = from.workers[:last]
	if last == 0 {
		from.timer.Stop()
		delete(timers.pending, from.at)
	}
}

func (timers *timerSet) takeWorkers(due *sharedTimer) []*worker {
	timers.mu.Lock()
	defer timers.mu.Unlock()
	workers := due.workers
	due.workers = nil
	if len(workers) > 0 {
		delete(timers.pending, due.at)
	}
	return workers
}

// resetAll recomputes every timer's delay, after the cluster's time has changed.
func (timers *timerSet) resetAll(now time.Time) {
	timers.mu.Lock()
	defer timers.mu.Unlock()
	for at, pending := range timers.pending {
		pending.timer.Reset(time.UnixMilli(at).Sub(now))
	}
}
