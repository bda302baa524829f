package executor

import "sync"

// semaphore limits a node's concurrent attempts. Workers get permits in FIFO order.
type semaphore struct {
	mu        sync.Mutex
	available int
	waiters   []*worker
}

// newSemaphore returns nil for no limit.
func newSemaphore(limit int) *semaphore {
	if limit == 0 {
		return nil
	}
	return &semaphore{available: limit}
}

// tryAcquire takes a permit for a worker whose lock is held, or else adds the worker to waiters.
func (p *semaphore) tryAcquire(w *worker) bool {
	if p == nil {
		return true
	}
	if w.hasPermit {
		w.hasPermit = false
		return true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.available > 0 {
		p.available--
		return true
	}
	if !w.awaitsPermit {
		w.awaitsPermit, p.waiters = true, append(p.waiters, w)
	}
	return false
}

// release passes a permit to the first waiter that can still use it.
func (p *semaphore) release() {
	for p != nil {
		p.mu.Lock()
		if len(p.waiters) == 0 {
			p.available++
			p.mu.Unlock()
			return
		}
		w := p.waiters[0]
		p.waiters[0], p.waiters = nil, p.waiters[1:]
		p.mu.Unlock()
		if w.offerPermit() {
			return
		}
	}
}

// offerPermit reports whether the worker used a permit.
func (w *worker) offerPermit() bool {
	w.mu.Lock()
	w.awaitsPermit, w.hasPermit = false, true
	w.stepSlots()
	used := !w.hasPermit
	w.hasPermit = false
	w.flushAndUnlock()
	return used
}
