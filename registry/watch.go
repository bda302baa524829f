package registry

import (
	"context"
	"errors"

	"github.com/google/uuid"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/metadata"

	"github.com/shardcron/shardcron/internal/util/retryutil"
)

// keyEvent is one put or deletion of a key.
type keyEvent struct {
	*mvccpb.KeyValue
	deleted bool
}

// eventBatch holds the events up to revision, in order. A listing replaces all earlier state.
type eventBatch struct {
	events    []keyEvent
	revision  int64
	isListing bool
}

func newListingBatch(found []*mvccpb.KeyValue, revision int64) eventBatch {
	batch := eventBatch{events: make([]keyEvent, len(found)), revision: revision, isListing: true}
	for i, kv := range found {
		batch.events[i].KeyValue = kv
	}
	return batch
}

// listAndWatch delivers the keys under prefix and then every change to them, until ctx ends. After a compaction
// it lists again. isIgnored applies only to listings.
func (r *Registry) listAndWatch(ctx context.Context, prefix string, isIgnored keyFilter, deliver func(eventBatch)) {
	var revision int64
	for backoff := retryutil.NewBackoff(ctx); ctx.Err() == nil; {
		var err error
		if revision == 0 {
			var found []*mvccpb.KeyValue
			if found, revision, err = r.listKeysExcept(ctx, prefix, 0, isIgnored); err == nil {
				deliver(newListingBatch(found, revision))
			}
		}
		if err == nil {
			err = r.watch(ctx, prefix, revision, func(batch eventBatch) {
				revision = batch.revision
				backoff.Reset()
				deliver(batch)
			})
		}
		if errors.Is(err, rpctypes.ErrCompacted) {
			revision = 0
		}
		if backoff.Wait(ctx) && retryutil.ShouldLogFailure(backoff.FailureCount()) {
			r.log.Warn("cannot watch etcd; retrying", "error", err)
		}
	}
}

// watch delivers the changes under a prefix that come after a revision, until it fails or ctx ends.
func (r *Registry) watch(ctx context.Context, prefix string, after int64, deliver func(eventBatch), options ...clientv3.OpOption) error {
	// A partitioned member would otherwise keep the watch open and deliver nothing.
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer cancel()
	// The client shares a stream between watches with equal metadata, and an old stream's token may have expired.
	ctx = metadata.AppendToOutgoingContext(ctx, "shardcron-watch", uuid.NewString())
	for response := range r.etcd().Watch(ctx, prefix, append(options, clientv3.WithPrefix(), clientv3.WithRev(after+1))...) {
		if err := response.Err(); err != nil {
			return err
		}
		if len(response.Events) == 0 {
			continue
		}
		changes := eventBatch{events: make([]keyEvent, len(response.Events))}
		for i, event := range response.Events {
			changes.events[i] = keyEvent{KeyValue: event.Kv, deleted: event.Type == clientv3.EventTypeDelete}
			changes.revision = event.Kv.ModRevision
		}
		deliver(changes)
	}
	return errors.Join(errors.New("the watch ended"), context.Cause(ctx))
}
