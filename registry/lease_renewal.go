package registry

import (
	"context"
	"errors"
	"io"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/shardcron/shardcron/internal/util/retryutil"
)

// renewLease renews the lease periodically, and passes the send time of each acknowledged renewal to renewed.
func (s *Session) renewLease(renewed chan<- dualClockTime) {
	interval := s.ttl / renewalsPerTTL
	renewer := leaseRenewer{client: s.registry.etcd(), lease: s.lease}
	for delay := interval; retryutil.Sleep(s.ctx, delay); {
		monotonic, wall := s.clock.Read()
		// The next attempt goes to another member, so several must fit before the deadline.
		err := renewer.renewOnce(s.ctx, max(interval/2, 750*time.Millisecond))
		switch {
		case errors.Is(err, rpctypes.ErrLeaseNotFound):
			s.abortSession("its lease expired")
		case err != nil:
			delay = 100*time.Millisecond - time.Since(monotonic)
		default:
			delay = interval - time.Since(monotonic)
			select {
			case renewed <- dualClockTime{monotonic, wall}:
			case <-s.ctx.Done():
			}
		}
	}
}

// leaseRenewer keeps one stream open between renewals, because an etcd client with a password logs in for each new stream.
type leaseRenewer struct {
	client *clientv3.Client
	lease  clientv3.LeaseID
	// stream is discarded after any failure, so a late response is never taken for that of a later renewal.
	stream       pb.Lease_LeaseKeepAliveClient
	cancelStream context.CancelFunc
}

// renewOnce renews the lease within timeout. The stream stays open until sessionCtx ends.
func (r *leaseRenewer) renewOnce(sessionCtx context.Context, timeout time.Duration) (err error) {
	ctx, cancel := newRPCContext(sessionCtx, timeout)
	defer cancel()
	connection := r.client.ActiveConnection()
	if connection == nil { // an in-process client has none
		_, err = r.client.KeepAliveOnce(ctx, r.lease)
		return err
	}
	var streamCtx context.Context
	if r.stream == nil {
		streamCtx, r.cancelStream = context.WithCancel(clientv3.WithRequireLeader(sessionCtx))
	}
	stopTimeout := context.AfterFunc(ctx, r.cancelStream)
	if r.stream == nil {
		r.stream, err = pb.NewLeaseClient(connection).LeaseKeepAlive(streamCtx, grpc.WaitForReady(true))
	}
	if err == nil {
		err = r.sendAndReceive()
	}
	if !stopTimeout() || err != nil {
		r.cancelStream()
		r.stream = nil
	}
	return err
}

func (r *leaseRenewer) sendAndReceive() error {
	// After io.EOF, Recv returns the cause.
	if err := r.stream.Send(&pb.LeaseKeepAliveRequest{ID: int64(r.lease)}); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	response, err := r.stream.Recv()
	if err == nil && response.TTL <= 0 {
		return rpctypes.ErrLeaseNotFound
	}
	return rpctypes.Error(err)
}
