package executor

import (
	"slices"
	"sync"

	"github.com/shardcron/shardcron/internal/util/retryutil"
)

// dispatcher runs a node's work on as few goroutines as the handlers allow. A goroutine for each of 100,000
// runs that are due together would spend longer growing stacks than starting them.
//
// Whenever work is queued, at least one goroutine is free: outside any handler. It gets a processor as soon as
// one is idle or a handler blocks, so no run waits for another's handler. At most maxFreeCount are free, since
// more would starve lease renewal and the leader of CPU time.
type dispatcher struct {
	mu sync.Mutex
	// In order of priority: every due attempt starts before any is finished. ends cannot starve, since a shard
	// starts nothing until its last attempt is finished.
	starts queue[*attempt]
	wakes  queue[*worker]
	ends   queue[*attempt]

	freeCount, maxFreeCount int
	// active holds the attempts that are in a handler, for the watchdog. Each knows its index.
	active []*attempt
	// activated is notified when active stops being empty.
	activated retryutil.Notifier
}

func (d *dispatcher) enqueueStarts(runs []*attempt) {
	if len(runs) > 0 {
		d.mu.Lock()
		d.starts.push(runs...)
		d.spawnAndUnlock()
	}
}

// enqueueWakes is called on a timer's goroutine, which then serves the queues.
func (d *dispatcher) enqueueWakes(workers []*worker) {
	d.mu.Lock()
	d.wakes.push(workers...)
	d.freeCount++
	d.mu.Unlock()
	d.serve()
}

// enqueueEnd is for an attempt whose goroutine is exiting through runtime.Goexit.
func (d *dispatcher) enqueueEnd(a *attempt) {
	d.mu.Lock()
	d.pushEnd(a)
	d.spawnAndUnlock()
}

// pushEnd moves an attempt from active to ends.
func (d *dispatcher) pushEnd(a *attempt) {
	lastIndex := len(d.active) - 1
	d.active[lastIndex].activeIndex = a.activeIndex
	d.active[a.activeIndex], d.active[lastIndex] = d.active[lastIndex], nil
	d.active = d.active[:lastIndex]
	d.ends.push(a)
}

func (d *dispatcher) listActiveAttempts() []*attempt {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.active)
}

// spawnAndUnlock starts a goroutine if work is queued and none is free, and releases mu.
func (d *dispatcher) spawnAndUnlock() {
	if d.freeCount == 0 && d.starts.len()+d.wakes.len()+d.ends.len() > 0 {
		d.freeCount++
		go d.serve()
	}
	d.mu.Unlock()
}

// serve processes the queues, on a goroutine that is counted in freeCount, until they are empty or too many are
// free.
func (d *dispatcher) serve() {
	d.mu.Lock()
	for needed := true; needed && d.freeCount <= d.maxFreeCount; {
		switch {
		case d.starts.len() > 0:
			a := d.starts.pop()
			d.freeCount--
			a.activeIndex, d.active = len(d.active), append(d.active, a)
			if a.activeIndex == 0 {
				d.activated.Notify()
			}
			d.spawnAndUnlock()
			a.execute()
			d.mu.Lock()
			d.freeCount++
			d.pushEnd(a)
		case d.wakes.len() > 0:
			w := d.wakes.pop()
			d.mu.Unlock()
			w.handleTimer()
			d.mu.Lock()
		case d.ends.len() > 0:
			a := d.ends.pop()
			d.mu.Unlock()
			a.worker.finishAttempt(a)
			d.mu.Lock()
		default:
			needed = false
		}
	}
	d.freeCount--
	d.mu.Unlock()
}

// queue is first in, first out, and reuses its memory.
type queue[T any] struct {
	items []T
	head  int
}

func (q *queue[T]) len() int { return len(q.items) - q.head }

func (q *queue[T]) push(items ...T) { q.items = append(q.items, items...) }

func (q *queue[T]) pop() T {
	item := q.items[q.head]
	q.head++
	if q.head >= q.len() {
		q.items = slices.Delete(q.items, 0, q.head)
		q.head = 0
	}
	return item
}
