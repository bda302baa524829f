package registry

import (
	"context"
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/status"
)

// dial creates the registry's own client.
func (r *Registry) dial(ctx context.Context) (*clientv3.Client, error) {
	// By default gRPC waits up to two minutes between reconnection attempts.
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay = 100 * time.Millisecond
	reconnect.MaxDelay = time.Second
	config := clientv3.Config{
		Endpoints: r.config.Endpoints, TLS: r.config.TLS, Logger: zap.NewNop(),
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 3 * time.Second,
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 5 * time.Second})},
	}
	var monitor *connectionMonitor
	if len(config.Endpoints) > 1 {
		monitor = newConnectionMonitor(config.Endpoints[0], config.TLS, r.log)
		config.DialOptions = append(config.DialOptions, grpc.WithTransportCredentials(monitor))
	}
	var auth *authenticator
	if r.config.Username != "" && r.config.Password != "" {
		auth = &authenticator{username: r.config.Username, password: r.config.Password, readableKey: r.keys.key(formatKey)}
		config.DialOptions = append(config.DialOptions, auth.buildDialOptions()...)
	}
	client, err := clientv3.New(config)
	if err != nil {
		return nil, err
	}
	if auth != nil {
		if err := logIn(ctx, client, auth); err != nil {
			_ = client.Close() // it only reports that its context is cancelled
			return nil, err
		}
	}
	if monitor != nil {
		r.monitorLoop.Go(func() { monitor.run(client) })
	}
	return client, nil
}

// logIn checks reachability first, with a short timeout. The login has a long one, since password verification is
// slow by design.
func logIn(ctx context.Context, client *clientv3.Client, auth *authenticator) error {
	rpcCtx, cancel := newRPCContext(ctx, rpcTimeout)
	defer cancel()
	if _, err := client.Get(rpcCtx, auth.readableKey); err != nil && rpcCtx.Err() != nil {
		return explainTimeout(ctx, client, err)
	}
	if err := auth.start(ctx, client); err != nil {
		return fmt.Errorf("logging in as %q: %w", auth.username, err)
	}
	return nil
}

// explainTimeout replaces a deadline error with its cause. The etcd client waits for a connection and then
// reports only the deadline; an RPC that does not wait reports why the connection failed.
func explainTimeout(ctx context.Context, client *clientv3.Client, err error) error {
	connection := client.ActiveConnection()
	if connection == nil || !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, rpcTimeout/4)
	defer cancel()
	if _, cause := pb.NewKVClient(connection).Txn(ctx, &pb.TxnRequest{}); cause != nil && ctx.Err() == nil {
		return errors.New(status.Convert(cause).Message())
	}
	return err
}
