// Package inprocess builds an etcd client on function calls instead of gRPC, whose network I/O would stop the fake
// clock of testing/synctest. The simulation backs it with a real etcd server, and shardcrontest with package memetcd.
package inprocess

import (
	"context"
	"errors"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
)

// Backend is one process's connection to etcd. Its errors are ctx's, or the gRPC errors of package rpctypes.
type Backend interface {
	Range(ctx context.Context, request *pb.RangeRequest) (*pb.RangeResponse, error)
	Txn(ctx context.Context, request *pb.TxnRequest) (*pb.TxnResponse, error)
	Compact(ctx context.Context, request *pb.CompactionRequest) (*pb.CompactionResponse, error)
	GrantLease(ctx context.Context, ttlSeconds int64) (*pb.LeaseGrantResponse, error)
	RenewLease(ctx context.Context, id int64) (ttlSeconds int64, err error)
	RevokeLease(ctx context.Context, id int64) error
	// Watch sends to responses until ctx ends or the watch fails.
	Watch(ctx context.Context, watch clientv3.Op, responses chan<- clientv3.WatchResponse)
}

// NewClient returns a client that supports what backend does; any other call panics on a nil interface.
// It starts no goroutine except for a watch, and must not be closed.
func NewClient(backend Backend) *clientv3.Client {
	client := clientv3.NewCtxClient(context.Background())
	client.KV = clientv3.NewKVFromKVClient(kvClient{backend: backend}, client)
	client.Lease = leaseClient{backend: backend}
	client.Watcher = watchClient{backend: backend}
	return client
}

type kvClient struct {
	pb.KVClient
	backend Backend
}

func (c kvClient) Range(ctx context.Context, request *pb.RangeRequest, _ ...grpc.CallOption) (*pb.RangeResponse, error) {
	return c.backend.Range(ctx, request)
}

// RangeStream fails, as on an etcd before 3.7.
func (kvClient) RangeStream(context.Context, *pb.RangeRequest, ...grpc.CallOption) (pb.KV_RangeStreamClient, error) {
	return nil, errors.ErrUnsupported
}

func (c kvClient) Txn(ctx context.Context, request *pb.TxnRequest, _ ...grpc.CallOption) (*pb.TxnResponse, error) {
	return c.backend.Txn(ctx, request)
}

func (c kvClient) Compact(ctx context.Context, request *pb.CompactionRequest, _ ...grpc.CallOption) (*pb.CompactionResponse, error) {
	return c.backend.Compact(ctx, request)
}

func (c kvClient) Put(ctx context.Context, request *pb.PutRequest, _ ...grpc.CallOption) (*pb.PutResponse, error) {
	response, err := c.commitOp(ctx, &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: request}})
	return response.GetResponsePut(), err
}

func (c kvClient) DeleteRange(ctx context.Context, request *pb.DeleteRangeRequest, _ ...grpc.CallOption) (*pb.DeleteRangeResponse, error) {
	response, err := c.commitOp(ctx, &pb.RequestOp{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: request}})
	return response.GetResponseDeleteRange(), err
}

// commitOp sends op as a transaction, so that a backend has one write path.
func (c kvClient) commitOp(ctx context.Context, op *pb.RequestOp) (*pb.ResponseOp, error) {
	response, err := c.backend.Txn(ctx, &pb.TxnRequest{Success: []*pb.RequestOp{op}})
	if err != nil {
		return nil, err
	}
	return response.Responses[0], nil
}

type leaseClient struct {
	clientv3.Lease
	backend Backend
}

func (c leaseClient) Grant(ctx context.Context, ttlSeconds int64) (*clientv3.LeaseGrantResponse, error) {
	granted, err := c.backend.GrantLease(ctx, ttlSeconds)
	if err != nil {
		return nil, clientv3.ContextError(ctx, err)
	}
	return &clientv3.LeaseGrantResponse{ResponseHeader: granted.Header, ID: clientv3.LeaseID(granted.ID), TTL: granted.TTL}, nil
}

func (c leaseClient) Revoke(ctx context.Context, id clientv3.LeaseID) (*clientv3.LeaseRevokeResponse, error) {
	return &clientv3.LeaseRevokeResponse{}, clientv3.ContextError(ctx, c.backend.RevokeLease(ctx, int64(id)))
}

func (c leaseClient) KeepAliveOnce(ctx context.Context, id clientv3.LeaseID) (*clientv3.LeaseKeepAliveResponse, error) {
	ttlSeconds, err := c.backend.RenewLease(ctx, int64(id))
	return &clientv3.LeaseKeepAliveResponse{ID: id, TTL: ttlSeconds}, clientv3.ContextError(ctx, err)
}

type watchClient struct {
	clientv3.Watcher
	backend Backend
}

func (c watchClient) Watch(ctx context.Context, key string, options ...clientv3.OpOption) clientv3.WatchChan {
	responses := make(chan clientv3.WatchResponse)
	go func() {
		defer close(responses)
		c.backend.Watch(ctx, clientv3.OpWatch(key, options...), responses)
	}()
	return responses
}
