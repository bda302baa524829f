package simulation

import (
	"context"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/lease"
	"go.etcd.io/etcd/server/v3/storage/mvcc"

	"github.com/shardcron/shardcron/internal/inprocess"
	"github.com/shardcron/shardcron/internal/util/retryutil"
)

// newClient returns an etcd client whose RPCs go through the link.
func (l *link) newClient() *clientv3.Client { return inprocess.NewClient(l) }

func (l *link) Range(ctx context.Context, request *pb.RangeRequest) (*pb.RangeResponse, error) {
	return sendRPC(ctx, l, 0, func(ctx context.Context) (*pb.RangeResponse, error) { return l.etcd.kv.Range(ctx, request) })
}

func (l *link) Txn(ctx context.Context, request *pb.TxnRequest) (*pb.TxnResponse, error) {
	return sendRPC(ctx, l, max(l.takeWriteDelay(request), l.getDeletionDelay(request)), func(ctx context.Context) (*pb.TxnResponse, error) {
		response, err := l.etcd.kv.Txn(ctx, request)
		if err == nil && slices.ContainsFunc(response.Responses, func(r *pb.ResponseOp) bool { return r.GetResponsePut() != nil }) {
			l.etcd.recordWriter(response.Header.Revision, l.processName)
		}
		return response, err
	})
}

func (l *link) Compact(ctx context.Context, request *pb.CompactionRequest) (*pb.CompactionResponse, error) {
	return sendRPC(ctx, l, 0, func(ctx context.Context) (*pb.CompactionResponse, error) { return l.etcd.kv.Compact(ctx, request) })
}

func (l *link) GrantLease(ctx context.Context, ttl int64) (*pb.LeaseGrantResponse, error) {
	granted, err := sendRPC(ctx, l, 0, func(ctx context.Context) (*pb.LeaseGrantResponse, error) {
		return l.etcd.leases.LeaseGrant(ctx, &pb.LeaseGrantRequest{TTL: ttl})
	})
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.leaseID = granted.ID
	return granted, nil
}

func (l *link) RevokeLease(ctx context.Context, id int64) error {
	_, err := sendRPC(ctx, l, 0, func(ctx context.Context) (*pb.LeaseRevokeResponse, error) {
		return l.etcd.leases.LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: id})
	})
	return err
}

func (l *link) RenewLease(ctx context.Context, id int64) (int64, error) {
	return sendRPC(ctx, l, 0, func(ctx context.Context) (int64, error) {
		ttl, err := l.etcd.server.LeaseRenew(ctx, lease.LeaseID(id))
		if err != nil {
			return 0, rpctypes.ErrGRPCLeaseNotFound // the only error of an etcd leader
		}
		return ttl, nil
	})
}

func (l *link) addWatchCount(delta int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watchCount += delta
	l.peakWatchCount = max(l.peakWatchCount, l.watchCount)
}

// Watch reads etcd's own watch stream, because clientv3's watcher would block the fake clock.
func (l *link) Watch(ctx context.Context, watch clientv3.Op, responses chan<- clientv3.WatchResponse) {
	l.addWatchCount(+1)
	defer l.addWatchCount(-1)
	if !l.waitUntil(ctx, func(f *linkFaults) time.Time { return f.requestsBlockedUntil }) {
		return
	}
	stream := l.etcd.server.Watchable().NewWatchStream()
	defer stream.Close()
	if _, err := stream.Watch(ctx, 0, watch.KeyBytes(), watch.RangeBytes(), watch.Rev()); err != nil {
		return
	}
	l.mu.Lock()
	watchReset := l.watchReset
	l.mu.Unlock()
	for {
		var response clientv3.WatchResponse
		select {
		case <-ctx.Done():
			return
		case <-watchReset:
			return
		case first := <-stream.Chan():
			response.Events = first.Events
			response.CompactRevision = first.CompactRevision
		}
		if watch.IsPrevKV() {
			response.Events = l.etcd.addPreviousValues(response.Events)
		}
		if !retryutil.Sleep(ctx, l.latency) ||
			!l.waitUntil(ctx, func(f *linkFaults) time.Time { return f.getWatchBlockEnd(watch.KeyBytes()) }) {
			return
		}
		select {
		case <-watchReset:
			return
		default:
		}
		select {
		case responses <- response:
		case <-ctx.Done():
			return
		}
	}
}

// addPreviousValues returns a copy of events with PrevKv set, which etcd does in its gRPC layer.
func (s *etcdServer) addPreviousValues(events []*clientv3.Event) []*clientv3.Event {
	events = slices.Clone(events)
	for i, event := range events {
		events[i] = &clientv3.Event{Type: event.Type, Kv: event.Kv}
		previous, err := s.server.KV().Range(context.Background(), event.Kv.Key, nil, mvcc.RangeOptions{Rev: event.Kv.ModRevision - 1})
		if err == nil && len(previous.KVs) > 0 { // the revision may be compacted
			events[i].PrevKv = previous.KVs[0]
		}
	}
	return events
}
