package etcd

import (
	"context"
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

const (
	everySecond   = "* * * * * ?"
	shortLeaseTTL = 3 * time.Second
)

func TestMain(m *testing.M) {
	testutil.RunWithParallelism(m, 32)
}

// server is an etcd with custom settings, behind a proxy that keeps its address across restarts.
type server struct {
	*testutil.Proxy
	t      testing.TB
	config *embed.Config
	etcd   *embed.Etcd
}

func startServer(t testing.TB, configure func(*embed.Config)) *server {
	t.Helper()
	config := embed.NewConfig()
	config.Dir = t.TempDir()
	config.UnsafeNoFsync = true
	config.TickMs = 50
	config.ElectionMs = 250
	config.ListenPeerUrls = nil
	config.ListenClientUrls = []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	config.EnableGRPCGateway = false
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	configure(config)
	s := &server{Proxy: testutil.NewProxy(t, ""), t: t, config: config}
	s.start()
	t.Cleanup(s.stop)
	return s
}

func (s *server) start() {
	s.t.Helper()
	var err error
	s.etcd, err = embed.StartEtcd(s.config)
	require.NoError(s.t, err)
	select {
	case <-s.etcd.Server.ReadyNotify():
	case <-time.After(testutil.WaitTimeout):
		s.t.Fatal("etcd did not start")
	}
	s.Retarget(s.etcd.Clients[0].Addr().String())
}

func (s *server) stop() {
	s.Retarget("") // otherwise Close waits for open watches
	s.etcd.Close()
}

func dialEtcd(t testing.TB, config clientv3.Config) *clientv3.Client {
	t.Helper()
	config.Logger = zap.NewNop()
	client, err := clientv3.New(config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() }) // it only reports that its context is cancelled
	return client
}

// newCatchUpJob returns a job that runs every tick, however late, on two shards each second.
func newCatchUpJob(name string, delivery shardcron.Delivery) shardcron.Job {
	return shardcron.Job{Name: name, Cron: everySecond, Shards: 2, Misfire: shardcron.MisfireAll, Delivery: delivery}
}

// requireUnhealthy requires that Doctor reports a fault, and that its result contains substring.
func requireUnhealthy(t *testing.T, client *shardcron.Client, substring string) {
	t.Helper()
	checkup, err := client.Doctor(t.Context())
	require.NoError(t, err)
	require.False(t, checkup.Healthy)
	require.Contains(t, fmt.Sprint(checkup), substring)
}

// exerciseCluster makes every kind of etcd call that nodes and clients make. It sleeps for stepDelay between steps.
func exerciseCluster(t *testing.T, etcd *clientv3.Client, config shardcron.Config, stepDelay time.Duration) {
	t.Helper()
	c := testcluster.New(t, etcd, config,
		shardcron.Job{Name: "parent", Cron: everySecond, Shards: 2, Delivery: shardcron.AtMostOnce},
		shardcron.Job{Name: "child", DependsOn: "parent", Shards: 2})
	c.Handler = func(ctx context.Context, run shardcron.Run) error {
		if _, err := run.Checkpoint(ctx); err != nil {
			return err
		}
		return run.SaveCheckpoint(ctx, []byte(run.Key))
	}
	ctx, client, first := t.Context(), c.NewClient(), c.StartNode()
	c.WaitForOwners("child", first)
	second := c.StartNode()
	testcluster.RequireManualRun(t, client, "parent")

	time.Sleep(stepDelay)
	testcluster.RequireManualRun(t, client, "parent")
	require.NoError(t, client.Override(ctx, "parent", shardcron.Override{Shards: new(3)}, shardcron.AnyVersion))

	time.Sleep(stepDelay)
	require.NoError(t, first.Stop()) // the next leader opens a new watch
	c.WaitForOwners("child", second)

	time.Sleep(stepDelay)
	checkup, err := client.Doctor(ctx)
	require.NoError(t, err)
	require.True(t, checkup.Healthy, "%+v", checkup)
	require.Len(t, c.ListOwners("parent", time.Time{}), 3, "owners after the override")
	c.VerifyInvariants()
	require.NoError(t, second.Stop())
	require.Empty(t, c.FilterCalls(func(call testutil.Call) bool { return !call.Succeeded() || call.Recovered }), "failed or repeated runs")
}
