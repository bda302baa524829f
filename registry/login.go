package registry

import (
	"context"
	"errors"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/singleflight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// authenticator attaches a token to each RPC, and logs in when etcd rejects it. It replaces the etcd client's own
// login, which runs for every new stream and carries the expired token, so that etcd before 3.4.28 rejects it.
type authenticator struct {
	username, password string
	// readableKey is a key that the user may read.
	readableKey string
	// client is set by start, before any concurrent use.
	client *clientv3.Client
	// token is nil before the first login, and empty if authentication is off.
	token  atomic.Pointer[string]
	logins singleflight.Group
}

func (a *authenticator) buildDialOptions() []grpc.DialOption {
	return []grpc.DialOption{grpc.WithChainUnaryInterceptor(a.interceptUnary), grpc.WithChainStreamInterceptor(a.interceptStream)}
}

// start logs in for the first time. Until then RPCs are anonymous.
func (a *authenticator) start(ctx context.Context, client *clientv3.Client) error {
	a.client = client
	return a.replaceToken(ctx, nil)
}

// replaceToken logs in, unless rejected has been replaced already. Concurrent callers share one login. It outlives
// ctx, since password verification can take longer than the timeout of a lease renewal.
func (a *authenticator) replaceToken(ctx context.Context, rejected *string) error {
	login := a.logins.DoChan("", func() (any, error) {
		if a.token.Load() != rejected {
			return nil, nil
		}
		ctx, cancel := context.WithTimeout(a.client.Ctx(), bulkTimeout)
		defer cancel()
		switch response, err := a.client.Authenticate(ctx, a.username, a.password); {
		case errors.Is(err, rpctypes.ErrAuthNotEnabled):
			a.token.Store(new(""))
		case err != nil:
			return nil, err
		default:
			a.token.Store(&response.Token)
		}
		return nil, nil
	})
	select {
	case result := <-login:
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (a *authenticator) interceptUnary(
	ctx context.Context, method string, request, response any, connection *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	const maxLoginCount = 3
	if a.client == nil || method == pb.Auth_Authenticate_FullMethodName {
		return invoke(ctx, method, request, response, connection, options...)
	}
	for loginCount := 0; ; loginCount++ {
		token := a.token.Load()
		err := invoke(attachToken(ctx, token), method, request, response, connection, options...)
		if loginCount == maxLoginCount || !isTokenRejected(err) {
			return err
		}
		if err := a.replaceToken(ctx, token); err != nil {
			return err
		}
	}
}

// interceptStream first makes a read, which replaces an expired token: a stream cannot change its token once open.
func (a *authenticator) interceptStream(
	ctx context.Context, description *grpc.StreamDesc, connection *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	if _, err := a.client.Get(ctx, a.readableKey, clientv3.WithSerializable(), clientv3.WithCountOnly()); IsPermanentError(err) {
		return nil, err
	}
	return open(attachToken(ctx, a.token.Load()), description, connection, method, options...)
}

func attachToken(ctx context.Context, token *string) context.Context {
	if token == nil || *token == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, *token)
}

// isTokenRejected reports whether etcd refused an RPC, without executing it, for a missing or outdated token.
func isTokenRejected(err error) bool {
	err = rpctypes.Error(err)
	return errors.Is(err, rpctypes.ErrInvalidAuthToken) || errors.Is(err, rpctypes.ErrAuthOldRevision) || errors.Is(err, rpctypes.ErrUserEmpty)
}
