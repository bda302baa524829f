package registry

import (
	"context"
	"errors"
	"maps"
	"slices"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/job"
)

// replyWaiter waits for the replies to some requests of one job. A request's ID is its create revision.
type replyWaiter struct {
	store      *AdminStore
	name       string
	pendingIDs map[int64]bool
	onReply    func(state.Reply)
}

// WaitForReplies calls onReply as each of a job's requests gets its reply. After the first RPC succeeds, it retries through outages.
func (s *AdminStore) WaitForReplies(ctx context.Context, name string, ids []int64, onReply func(state.Reply)) error {
	if _, _, err := s.connect(ctx); err != nil {
		return err
	}
	w := &replyWaiter{store: s, name: name, pendingIDs: map[int64]bool{}, onReply: onReply}
	for _, id := range ids {
		w.pendingIDs[id] = true
	}
	isRetryable := func(err error) bool { return errors.Is(err, job.ErrUnavailable) && !IsPermanentError(err) }
	_, err := retryutil.Retry(ctx, isRetryable, func() (struct{}, error) { return struct{}{}, w.listAndWatch(ctx) })
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// listAndWatch watches the queue instead of the replies, so that it detects a request that is deleted without a reply.
func (w *replyWaiter) listAndWatch(ctx context.Context) error {
	_, revision, err := w.store.connect(ctx)
	if err != nil {
		return err
	}
	prefix := w.store.keys.key(requestsDir, w.name, "")
	idsByKey, isQueued := map[string]int64{}, map[int64]bool{}
	listQueue := func(revision int64) error {
		kvs, err := w.store.getKeys(ctx, clientv3.OpGet(prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly(), clientv3.WithRev(revision)))
		for _, kv := range kvs {
			idsByKey[string(kv.Key)], isQueued[kv.CreateRevision] = kv.CreateRevision, true
		}
		return err
	}
	if err := listQueue(revision); err != nil {
		return err
	}
	watchAfter := revision
	for _, id := range slices.Sorted(maps.Keys(w.pendingIDs)) {
		if isQueued[id] {
			continue
		}
		if found, err := w.deliverReply(ctx, id, revision); err != nil {
			return err
		} else if found {
			continue
		}
		// Only the latest replies are retained, but a watch from the request's revision can replay this one.
		if id > 0 && id <= revision {
			if err := listQueue(id); err != nil && !errors.Is(err, rpctypes.ErrCompacted) {
				return err
			}
		}
		watchAfter = min(watchAfter, id)
		if !isQueued[id] {
			return errutil.Errorf(job.ErrNotFound, "job %q has no request %d, or no longer retains it", w.name, id)
		}
	}
	if len(w.pendingIDs) == 0 {
		return nil
	}

	watchCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	var deliveryErr error
	err = w.store.registry.watch(watchCtx, prefix, watchAfter, func(batch eventBatch) {
		for _, event := range batch.events {
			if id := idsByKey[string(event.Key)]; event.deleted && w.pendingIDs[id] && deliveryErr == nil {
				var found bool
				if found, deliveryErr = w.deliverReply(ctx, id, event.ModRevision); deliveryErr == nil && !found {
					deliveryErr = errutil.Errorf(job.ErrNotFound, "job %q was deleted before request %d was done", w.name, id)
				}
			}
		}
		if deliveryErr != nil || len(w.pendingIDs) == 0 {
			cancel()
		}
	})
	if deliveryErr != nil || len(w.pendingIDs) == 0 {
		return deliveryErr
	}
	return w.store.wrapUnavailable(err)
}

// deliverReply calls onReply if request id had a reply at revision, and reports whether it did.
func (w *replyWaiter) deliverReply(ctx context.Context, id, revision int64) (bool, error) {
	kvs, err := w.store.getKeys(ctx, clientv3.OpGet(w.store.keys.key(repliesDir, w.name, formatSortable(id)), clientv3.WithRev(revision)))
	if len(kvs) == 0 {
		return false, err
	}
	reply, err := decodeReply(kvs[0], formatSortable(id))
	if err != nil {
		return false, err
	}
	delete(w.pendingIDs, id)
	w.onReply(*reply)
	return true, nil
}
