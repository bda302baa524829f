package memetcd

import (
	"context"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/util/retryutil"
)

// watcher queues the responses of one watch without bound, so that a slow reader never blocks a write.
type watcher struct {
	server *Server
	op     clientv3.Op
	wake   retryutil.Notifier
	// Server.mu guards queue.
	queue []clientv3.WatchResponse
}

// addWatcher queues the past events that op asks for, and subscribes to later ones.
func (s *Server) addWatcher(op clientv3.Op) *watcher {
	w := &watcher{server: s, op: op, wake: retryutil.NewNotifier()}
	if op.IsCreatedNotify() {
		w.enqueueResponse(clientv3.WatchResponse{Created: true})
	}
	if op.Rev() > 0 && op.Rev() < s.compactRevision {
		w.enqueueResponse(clientv3.WatchResponse{Canceled: true, CompactRevision: s.compactRevision})
		return w
	}
	if op.Rev() > 0 {
		w.enqueueEvents(s.listEventsFrom(op.Rev()))
	}
	s.watchers[w] = struct{}{}
	return w
}

// enqueueEvents queues the matching events as one response, so that a revision is never split.
func (w *watcher) enqueueEvents(events []*mvccpb.Event) {
	var matching []*mvccpb.Event
	watched := keyRange{w.op.KeyBytes(), w.op.RangeBytes()}
	for _, event := range events {
		isFiltered := event.Type == mvccpb.Event_PUT && w.op.IsFilterPut() || event.Type == mvccpb.Event_DELETE && w.op.IsFilterDelete()
		if isFiltered || event.Kv.ModRevision < w.op.Rev() || !watched.contains(event.Kv.Key) {
			continue
		}
		copied := &mvccpb.Event{Type: event.Type, Kv: cloneKeyValue(event.Kv)}
		if w.op.IsPrevKV() {
			copied.PrevKv = cloneKeyValue(w.server.findPreviousValue(event))
		}
		matching = append(matching, copied)
	}
	if len(matching) > 0 {
		w.enqueueResponse(clientv3.WatchResponse{Events: matching})
	}
}

// findPreviousValue returns the key at the revision before event, or nil if that is compacted or event created the key.
func (s *Server) findPreviousValue(event *mvccpb.Event) *mvccpb.KeyValue {
	revision := event.Kv.ModRevision
	if revision <= s.compactRevision {
		return nil
	}
	if event.PrevKv.GetModRevision() < revision {
		return event.PrevKv
	}
	// The same transaction put the key and then deleted it.
	if found := s.listKeys(keyRange{start: event.Kv.Key}, revision-1); len(found) > 0 {
		return found[0]
	}
	return nil
}

func (w *watcher) enqueueResponse(response clientv3.WatchResponse) {
	response.Header = w.server.newHeader()
	w.queue = append(w.queue, response)
	w.wake.Notify()
}

// Watch implements inprocess.Backend. It sends no progress notifications.
func (c *Connection) Watch(ctx context.Context, op clientv3.Op, responses chan<- clientv3.WatchResponse) {
	s := c.server
	w, err := callServer(ctx, c, func() (*watcher, error) { return s.addWatcher(op), nil })
	if err != nil {
		return
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watchers, w)
	}()
	for {
		select {
		case <-w.wake:
		case <-ctx.Done():
		}
		queue, err := callServer(ctx, c, func() (queue []clientv3.WatchResponse, _ error) {
			queue, w.queue = w.queue, nil
			return queue, nil
		})
		if err != nil {
			return
		}
		for _, response := range queue {
			select {
			case responses <- response:
			case <-ctx.Done():
			}
			if response.Canceled || ctx.Err() != nil {
				return
			}
		}
	}
}
