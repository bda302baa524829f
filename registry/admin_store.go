package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/util/coalesce"
	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/job"
)

// ErrStaleRead means that a write was rejected because the records that it was computed from have changed.
// Package admin reads again and retries, so users see its text only after the last attempt.
var ErrStaleRead = errutil.Errorf(job.ErrConflict, "others keep changing the same records; try again")

// AdminStore reads and writes a namespace without joining it, and validates nothing: that is for package admin.
// Failures of etcd match [job.ErrUnavailable]. It is safe for concurrent use.
type AdminStore struct {
	registry     *Registry
	keys         keyspace
	maxClockSkew time.Duration
	// cachedRecords holds the records that the last ReadAll decoded.
	cachedRecords atomic.Pointer[cacheEntries]
	// cachedManifests holds the manifests that were last read, and decodedManifests the parts that ReadJobRange last decoded.
	cachedManifests  atomic.Pointer[encodedManifests]
	decodedManifests atomic.Pointer[cacheEntries]
	queueReads       coalesce.Group[*queueUsage]
}

// NewAdminStore returns a store that shares the connection of r.
func NewAdminStore(r *Registry, maxClockSkew time.Duration) *AdminStore {
	store := &AdminStore{registry: r, keys: r.keys, maxClockSkew: maxClockSkew}
	store.cachedRecords.Store(&cacheEntries{})
	store.cachedManifests.Store(&encodedManifests{})
	store.decodedManifests.Store(&cacheEntries{})
	return store
}

// connect returns the namespace's format and etcd's current revision. It uses rpcTimeout, so an unreachable etcd is detected long before bulkTimeout.
func (s *AdminStore) connect(ctx context.Context) (format int, revision int64, err error) {
	for range 2 { // the second attempt goes to another member
		if err = s.registry.connect(ctx); err == nil {
			format, revision, err = s.registry.readFormat(ctx)
		}
		if err == nil || errors.Is(err, ErrNewerFormat) {
			return format, revision, err
		}
		if ctx.Err() != nil || IsPermanentError(err) {
			break
		}
	}
	if errors.Is(err, rpctypes.ErrUserEmpty) {
		err = fmt.Errorf("%w; this etcd requires a login, so give a user and a password", err)
	}
	return 0, 0, errutil.Errorf(job.ErrUnavailable, "%w", err)
}

func (s *AdminStore) wrapUnavailable(err error) error {
	return errutil.Errorf(job.ErrUnavailable, "%w", s.registry.wrapWithEndpoints(err))
}

func (s *AdminStore) executeTxn(ctx context.Context, txn txnPart) (*clientv3.TxnResponse, error) {
	ctx, cancel := newRPCContext(ctx, bulkTimeout)
	defer cancel()
	return retryOnNoLeader(ctx, s.registry.etcd().Txn(ctx).If(txn.conditions...).Then(txn.ops...).Commit)
}

// getKeys is getRanges with the keys of all results concatenated.
func (s *AdminStore) getKeys(ctx context.Context, reads ...clientv3.Op) (kvs []*mvccpb.KeyValue, err error) {
	pages, err := s.getRanges(ctx, reads...)
	for _, page := range pages {
		kvs = append(kvs, page.Kvs...)
	}
	return kvs, err
}

// getRanges executes reads in as few transactions as possible.
func (s *AdminStore) getRanges(ctx context.Context, reads ...clientv3.Op) (pages []*pb.RangeResponse, err error) {
	parts := make([]txnPart, len(reads))
	for i := range reads {
		parts[i].ops = reads[i : i+1]
	}
	for limits := newTxnLimits(0); len(parts) > 0; {
		txn, partCount := limits.pack(slices.Values(parts))
		response, err := s.executeTxn(ctx, txn)
		if partCount > 1 && limits.halveIfExceeded(err) {
			continue
		} else if err != nil {
			return nil, s.wrapUnavailable(err)
		}
		for _, result := range response.Responses {
			pages = append(pages, result.GetResponseRange())
		}
		parts = parts[partCount:]
	}
	return pages, nil
}

// commit returns the revision of the write, or [ErrStaleRead] if one of conditions is false.
func (s *AdminStore) commit(ctx context.Context, conditions []clientv3.Cmp, ops ...clientv3.Op) (int64, error) {
	switch response, err := s.executeTxn(ctx, txnPart{conditions: conditions, ops: ops}); {
	case isTxnTooLarge(err), IsPermanentError(err), errors.Is(err, rpctypes.ErrNoSpace):
		return 0, s.wrapUnavailable(err)
	case err != nil:
		return 0, s.wrapUnavailable(fmt.Errorf("%w (the write may still take effect)", err))
	case !response.Succeeded:
		return 0, ErrStaleRead
	default:
		return response.Header.Revision, nil
	}
}

// guardBuilder returns up to four conditions and operations to add to a transaction. partCount is the number of parts
// committed once it succeeds, and previousRevision is the revision of the transaction before it, or zero.
type guardBuilder func(partCount int, previousRevision int64) txnPart

// commitParts writes parts in order, in as few transactions as possible, and returns how many were committed.
func (s *AdminStore) commitParts(ctx context.Context, parts []txnPart, buildGuard guardBuilder) (int, error) {
	const guardOpCount = 4
	committedCount, previousRevision := 0, int64(0)
	for limits := newTxnLimits(guardOpCount); committedCount < len(parts); {
		txn, partCount := limits.pack(slices.Values(parts[committedCount:]))
		guard := buildGuard(committedCount+partCount, previousRevision)
		revision, err := s.commit(ctx, append(txn.conditions, guard.conditions...), append(txn.ops, guard.ops...)...)
		if partCount > 1 && limits.halveIfExceeded(err) {
			continue
		} else if err != nil {
			return committedCount, err
		}
		committedCount, previousRevision = committedCount+partCount, revision
	}
	return committedCount, nil
}

func (s *AdminStore) listDir(ctx context.Context, dir string, revision int64) ([]*mvccpb.KeyValue, error) {
	kvs, _, err := s.registry.listKeys(ctx, s.keys.key(dir), revision)
	if err != nil {
		return nil, s.wrapUnavailable(err)
	}
	return kvs, nil
}
