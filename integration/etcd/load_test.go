package etcd

import (
	"context"
	"fmt"
	"path"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/stats"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

// rpcStats counts the RPCs of etcd clients by method, and their payload bytes.
type rpcStats struct {
	callCounts               map[string]int
	sentBytes, receivedBytes int
}

// rpcRecorder is a gRPC stats.Handler.
type rpcRecorder struct {
	mu sync.Mutex
	rpcStats
}

func (r *rpcRecorder) TagRPC(ctx context.Context, info *stats.RPCTagInfo) context.Context {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.callCounts[path.Base(info.FullMethodName)]++
	return ctx
}

func (r *rpcRecorder) HandleRPC(_ context.Context, event stats.RPCStats) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch message := event.(type) {
	case *stats.OutPayload:
		r.sentBytes += message.WireLength
	case *stats.InPayload:
		r.receivedBytes += message.WireLength
	}
}

func (r *rpcRecorder) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }

func (r *rpcRecorder) HandleConn(context.Context, stats.ConnStats) {}

// resetStats returns the stats since its previous call.
func (r *rpcRecorder) resetStats() rpcStats {
	r.mu.Lock()
	defer r.mu.Unlock()
	previous := r.rpcStats
	r.rpcStats = rpcStats{callCounts: map[string]int{}}
	return previous
}

// The test is not parallel: it saturates the CPUs, which would expire the short leases of other tests.
func TestStartup_BoundsEtcdLoadOfManyNodes(t *testing.T) { //nolint:paralleltest // see above
	const jobCount, shardCount = 40, 15
	nodeCount := 150
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		nodeCount = 30 // every node reads every plan, which takes minutes under the race detector
	}
	etcd, recorder := testutil.StartEtcd(t), &rpcRecorder{callCounts: map[string]int{}}
	c := testcluster.New(t, etcd.Client(), shardcron.Config{LeaseTTL: 30 * time.Second})
	for i := range jobCount {
		c.Jobs = append(c.Jobs, shardcron.Job{Name: fmt.Sprint("job-", i), Cron: "0 0 0 1 1 ? 2099", Shards: shardCount})
	}
	var nodes []*testcluster.Node
	for range nodeCount {
		c.Config.Etcd = dialEtcd(t, clientv3.Config{Endpoints: etcd.Endpoints(), DialOptions: []grpc.DialOption{grpc.WithStatsHandler(recorder)}})
		nodes = append(nodes, c.StartNode())
	}
	testutil.WaitUntil(t, "balanced shard counts", func() bool {
		return !slices.ContainsFunc(nodes, func(n *testcluster.Node) bool { return n.Status().Shards != jobCount*shardCount/nodeCount })
	})
	startup := recorder.resetStats()
	t.Logf("startup: %+v", startup)
	require.LessOrEqual(t, startup.callCounts["Txn"], 20*nodeCount)
	require.LessOrEqual(t, startup.callCounts["Watch"], nodeCount+5)
	require.LessOrEqual(t, startup.sentBytes, 30_000*nodeCount)
	require.LessOrEqual(t, startup.receivedBytes, 1_000_000*nodeCount)

	testutil.WaitUntil(t, "a second without a write", func() bool {
		time.Sleep(time.Second)
		return recorder.resetStats().callCounts["Txn"] == 0
	})
	c.VerifyInvariants()
	var wg sync.WaitGroup
	for _, n := range nodes {
		wg.Go(func() { assert.NoError(t, n.Stop()) })
	}
	wg.Wait()
	t.Logf("shutdown: %+v", recorder.resetStats())
}
