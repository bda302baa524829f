package registry

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/util/retryutil"
)

const (
	// rpcTimeout bounds the first attempt of an RPC, so that an unresponsive member causes little delay.
	rpcTimeout = 2 * time.Second
	// bulkTimeout bounds an RPC that may transfer megabytes.
	bulkTimeout = 20 * time.Second
)

// newRPCContext returns the context for one RPC. RPCs go to the members round-robin, and a partitioned member
// must reject them at once instead of holding each until its timeout.
func newRPCContext(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(clientv3.WithRequireLeader(ctx), timeout)
}

// retryOnNoLeader repeats rpc while it reaches a member that has no raft leader. Such a member rejects
// the request without executing it, so a retry is safe. The etcd client does this only for plain reads.
func retryOnNoLeader[T any](ctx context.Context, rpc func() (T, error)) (T, error) {
	return retryutil.Retry(ctx, func(err error) bool { return errors.Is(err, rpctypes.ErrNoLeader) }, rpc)
}

// getKey reads one key, within rpcTimeout.
func (r *Registry) getKey(ctx context.Context, key string, options ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	ctx, cancel := newRPCContext(ctx, rpcTimeout)
	defer cancel()
	return r.etcd().Get(ctx, key, options...)
}

// IsPermanentError reports whether a retry cannot help: the credentials or the release are wrong, or the
// connection is closed.
func IsPermanentError(err error) bool {
	return errors.Is(err, ErrNewerFormat) || errors.Is(err, errClosed) || errors.Is(err, rpctypes.ErrAuthFailed) ||
		errors.Is(err, rpctypes.ErrPermissionDenied) || errors.Is(err, rpctypes.ErrUserEmpty)
}

// listKeys reads the keys under prefix, in pages, at one revision, which it returns: the given one, or with
// zero the latest.
func (r *Registry) listKeys(ctx context.Context, prefix string, revision int64, options ...clientv3.OpOption) ([]*mvccpb.KeyValue, int64, error) {
	return r.listKeysExcept(ctx, prefix, revision, nil, options...)
}

// keyFilter selects keys to leave out of a listing. nil selects none.
type keyFilter func(*mvccpb.KeyValue) bool

// listKeysExcept is listKeys without the keys that isIgnored selects, which it drops page by page.
func (r *Registry) listKeysExcept(ctx context.Context, prefix string, revision int64, isIgnored keyFilter,
	options ...clientv3.OpOption,
) ([]*mvccpb.KeyValue, int64, error) {
	const pageKeys = 10_000
	var found []*mvccpb.KeyValue
	options = append(options, clientv3.WithRange(clientv3.GetPrefixRangeEnd(prefix)), clientv3.WithLimit(pageKeys))
	for from := prefix; ; {
		rpcCtx, cancel := newRPCContext(ctx, bulkTimeout)
		page, err := r.etcd().Get(rpcCtx, from, append(options, clientv3.WithRev(revision))...)
		cancel()
		if err != nil {
			return nil, 0, err
		}
		revision = cmp.Or(revision, page.Header.Revision)
		for _, kv := range page.Kvs {
			if isIgnored == nil || !isIgnored(kv) {
				found = append(found, kv)
			}
		}
		if !page.More {
			return found, revision, nil
		}
		from = string(page.Kvs[len(page.Kvs)-1].Key) + "\x00"
	}
}
