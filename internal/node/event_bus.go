package node

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/job"
)

// maxQueuedEvents is the capacity of one listener's queue. An event takes about 500 bytes.
const maxQueuedEvents = 100_000

// eventBus gives each listener a queue and a goroutine, so that a slow listener never blocks the node.
type eventBus struct {
	queues  []*listenerQueue
	dropped atomic.Int64
	closing chan struct{}
	done    sync.WaitGroup
	// batchDelay yields the processors to runs that are due at the same instant as an event.
	batchDelay time.Duration
}

type listenerQueue struct {
	listener job.Listener
	wake     retryutil.Notifier

	mu     sync.Mutex
	events []*job.Event
	// dropNotice is the EventsDropped event that is still to be delivered, if any.
	dropNotice *job.Event
}

// newEventBus returns a bus that queues events until it is started.
func newEventBus(listeners []job.Listener) *eventBus {
	b := &eventBus{closing: make(chan struct{}), batchDelay: time.Millisecond}
	for _, listener := range listeners {
		b.queues = append(b.queues, &listenerQueue{listener: listener, wake: retryutil.NewNotifier()})
	}
	return b
}

// hasListeners reports whether there is any listener.
func (b *eventBus) hasListeners() bool { return len(b.queues) > 0 }

// Dropped returns how many events listeners have lost.
func (b *eventBus) Dropped() int64 { return b.dropped.Load() }

// Emit queues an event for every listener whose queue has capacity.
func (b *eventBus) Emit(event *job.Event) {
	for _, q := range b.queues {
		q.mu.Lock()
		// Node and leader events are rare and matter more than one run's, so they get extra capacity.
		if len(q.events) < maxQueuedEvents || event.Run.Job == "" && len(q.events) < maxQueuedEvents+1000 {
			q.events = append(q.events, event)
		} else {
			if q.dropNotice == nil {
				q.dropNotice = &job.Event{Kind: job.EventsDropped, Time: event.Time, Namespace: event.Namespace, Node: event.Node}
			}
			q.dropNotice.Count++
			b.dropped.Add(1)
		}
		first := len(q.events) == 1
		q.mu.Unlock()
		if first {
			q.wake.Notify()
		}
	}
}

// Start begins to call the listeners.
func (b *eventBus) Start(log *slog.Logger) {
	for _, q := range b.queues {
		b.done.Go(func() {
			for open := true; open; {
				select {
				case <-q.wake:
					time.Sleep(b.batchDelay)
				case <-b.closing:
					open = false
				}
				for _, event := range q.takeEvents() {
					q.callListener(event, log)
				}
			}
		})
	}
}

func (q *listenerQueue) takeEvents() []*job.Event {
	q.mu.Lock()
	defer q.mu.Unlock()
	events := q.events
	if q.dropNotice != nil {
		events = append(events, q.dropNotice)
	}
	q.events, q.dropNotice = nil, nil
	return events
}

func (q *listenerQueue) callListener(event *job.Event, log *slog.Logger) {
	defer func() {
		if value := recover(); value != nil {
			log.Error("a listener panicked", "event", event.Kind, "panic", value)
		}
	}()
	q.listener(*event)
}

// Close waits until the queued events are delivered, or ctx ends.
func (b *eventBus) Close(ctx context.Context) {
	close(b.closing)
	finished := make(chan struct{})
	go func() {
		b.done.Wait()
		close(finished)
	}()
	select {
	case <-finished:
	case <-ctx.Done():
	}
}
