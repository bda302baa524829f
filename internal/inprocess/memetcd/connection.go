package memetcd

import (
	"context"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

// Connection is one process's connection to a [Server]. It implements inprocess.Backend.
type Connection struct {
	server         *Server
	isDisconnected bool // guarded by server.mu
}

// Connect returns a new connection.
func (s *Server) Connect() *Connection { return &Connection{server: s} }

// Disconnect makes every later call block until its context ends. The leases that c was granted expire after leaseTimeout,
// whatever their TTL.
func (c *Connection) Disconnect(leaseTimeout time.Duration) {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	c.isDisconnected = true
	for _, l := range c.server.leases {
		if l.grantee == c {
			l.expiry.Reset(leaseTimeout)
		}
	}
}

// callServer runs call under the server's lock, unless ctx has ended or c is disconnected.
func callServer[T any](ctx context.Context, c *Connection, call func() (T, error)) (response T, err error) {
	c.server.mu.Lock()
	if c.isDisconnected || ctx.Err() != nil {
		c.server.mu.Unlock()
		<-ctx.Done()
		return response, ctx.Err()
	}
	defer c.server.mu.Unlock()
	return call()
}

// Range implements inprocess.Backend.
func (c *Connection) Range(ctx context.Context, request *pb.RangeRequest) (*pb.RangeResponse, error) {
	return callServer(ctx, c, func() (*pb.RangeResponse, error) {
		if len(request.Key) == 0 {
			return nil, rpctypes.ErrGRPCEmptyKey
		}
		if err := c.server.checkRevision(request.Revision); err != nil {
			return nil, err
		}
		return c.server.readRange(request), nil
	})
}

// Txn implements inprocess.Backend.
func (c *Connection) Txn(ctx context.Context, request *pb.TxnRequest) (*pb.TxnResponse, error) {
	return callServer(ctx, c, func() (*pb.TxnResponse, error) { return c.server.commitTxn(request) })
}

// Compact implements inprocess.Backend.
func (c *Connection) Compact(ctx context.Context, request *pb.CompactionRequest) (*pb.CompactionResponse, error) {
	return callServer(ctx, c, func() (*pb.CompactionResponse, error) { return c.server.compactHistory(request.Revision) })
}

// GrantLease implements inprocess.Backend.
func (c *Connection) GrantLease(ctx context.Context, ttlSeconds int64) (*pb.LeaseGrantResponse, error) {
	return callServer(ctx, c, func() (*pb.LeaseGrantResponse, error) { return c.server.grantLease(ttlSeconds, c), nil })
}

// RenewLease implements inprocess.Backend.
func (c *Connection) RenewLease(ctx context.Context, id int64) (ttlSeconds int64, err error) {
	return callServer(ctx, c, func() (int64, error) { return c.server.renewLease(id) })
}

// RevokeLease implements inprocess.Backend.
func (c *Connection) RevokeLease(ctx context.Context, id int64) error {
	_, err := callServer(ctx, c, func() (struct{}, error) { return struct{}{}, c.server.revokeLease(id) })
	return err
}
