package testutil

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/shardcron/shardcron/embedded"
)

// EtcdServer is a real etcd in the test's process. Call Stop and Restart on the test's goroutine.
type EtcdServer struct {
	t      testing.TB
	config embedded.Config
	etcd   *embedded.Server // nil while stopped

	// proxy keeps the port bound while etcd is stopped, so that another test's etcd cannot take it.
	proxy  *Proxy
	client *clientv3.Client
}

// StartEtcd starts an etcd without fsync.
func StartEtcd(t testing.TB) *EtcdServer {
	t.Helper()
	s := &EtcdServer{t: t, config: embedded.Config{Dir: t.TempDir(), NoFsync: true}}
	t.Cleanup(s.Stop)
	s.proxy = NewProxy(t, "")
	s.Restart()
	s.client = Dial(t, s.Endpoints()...)
	return s
}

// Endpoints returns the server's address, which restarts do not change.
func (s *EtcdServer) Endpoints() []string { return s.proxy.Endpoints() }

// Client returns a shared client of the server. Use [Dial] for one that the test closes or modifies.
func (s *EtcdServer) Client() *clientv3.Client { return s.client }

// Stop stops the server and keeps its data. Connections are dropped until Restart.
func (s *EtcdServer) Stop() {
	s.t.Helper()
	if s.etcd == nil {
		return
	}
	s.proxy.Retarget("")
	assert.NoError(s.t, s.etcd.Close(), "stop etcd")
	s.etcd = nil
}

// Restart stops the server if it is running, and starts it on the same data.
func (s *EtcdServer) Restart() {
	s.t.Helper()
	s.Stop()
	etcd, err := embedded.Start(s.config)
	require.NoError(s.t, err, "start etcd")
	s.etcd = etcd
	s.proxy.Retarget(etcd.Endpoints()[0])
}

// Dial returns an etcd client that does not log and has a short reconnect backoff.
func Dial(t testing.TB, endpoints ...string) *clientv3.Client {
	t.Helper()
	client, err := clientv3.New(clientv3.Config{
		Endpoints: endpoints,
		Logger:    zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.5, MaxDelay: 200 * time.Millisecond},
			MinConnectTimeout: 5 * time.Second,
		})},
	})
	require.NoError(t, err, "dial etcd")
	t.Cleanup(func() { _ = client.Close() }) // the test may have closed it
	return client
}
