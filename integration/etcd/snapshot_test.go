package etcd

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func saveSnapshot(t *testing.T, etcd *clientv3.Client) string {
	t.Helper()
	stream, err := etcd.SnapshotWithVersion(t.Context())
	require.NoError(t, err)
	data, err := io.ReadAll(stream.Snapshot)
	require.NoError(t, err)
	require.NoError(t, stream.Snapshot.Close())
	path := filepath.Join(t.TempDir(), "snapshot")
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

// restoreSnapshot is etcdutl snapshot restore. It restarts the server, and returns a time at which etcd was down.
func (s *server) restoreSnapshot(path string, bump uint64) time.Time {
	s.t.Helper()
	s.stop()
	s.config.Dir = filepath.Join(s.t.TempDir(), "restored")
	require.NoError(s.t, snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath: path, OutputDataDir: s.config.Dir, RevisionBump: bump, MarkCompacted: bump > 0,
		Name: s.config.Name, PeerURLs: []string{embed.DefaultInitialAdvertisePeerURLs}, InitialCluster: s.config.InitialCluster,
	}))
	defer s.start()
	return time.Now()
}

// A restore rewinds cursors. A node that lived through it reports that, so that no tick repeats unmarked or under AtMostOnce.
// Without one, repeats are marked only on shards that had an owner in the snapshot. No fence decreases either way.
func TestSnapshotRestore_MarksRepeatsAndLosesNone(t *testing.T) {
	t.Parallel()
	const bump = 1_000_000
	for name, tc := range map[string]struct {
		bump                                    uint64
		isRunningAtSnapshot, isRunningAtRestore bool
	}{
		"under running nodes":                               {0, true, true},
		"under running nodes, bumped":                       {bump, true, true},
		"under stopped nodes":                               {0, true, false},
		"under stopped nodes, bumped":                       {bump, true, false},
		"taken with no node up, under running ones":         {0, false, true},
		"taken with no node up, under running ones, bumped": {bump, false, true},
		"taken and restored with no node up, bumped":        {bump, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startServer(t, func(*embed.Config) {})
			etcd := testutil.Dial(t, s.Addr())
			c := testcluster.New(t, etcd, shardcron.Config{Endpoints: s.Endpoints(), LeaseTTL: shortLeaseTTL},
				newCatchUpJob("at-least-once", shardcron.AtLeastOnce),
				newCatchUpJob("at-most-once", shardcron.AtMostOnce))
			var nodes []*testcluster.Node
			setNodesRunning := func(isRunning bool) {
				for ; !isRunning && len(nodes) > 0; nodes = nodes[1:] {
					require.NoError(t, nodes[0].Stop())
				}
				for isRunning && len(nodes) < 2 {
					nodes = append(nodes, c.StartNode())
				}
				if isRunning {
					c.WaitForOwners("at-least-once", nodes...)
					c.WaitForOwners("at-most-once", nodes...)
				}
			}
			setNodesRunning(true)
			setNodesRunning(tc.isRunningAtSnapshot)
			path := saveSnapshot(t, etcd)
			setNodesRunning(true)
			require.NoError(t, nodes[0].Stop()) // so that fences increase after the snapshot
			nodes = nodes[1:]
			setNodesRunning(true)
			setNodesRunning(tc.isRunningAtRestore)
			restoreTime := s.restoreSnapshot(path, tc.bump)
			if !tc.isRunningAtRestore {
				setNodesRunning(true)
			}
			// Running nodes keep their old grants until they detect the restore.
			for _, j := range c.Jobs {
				if j.Delivery == shardcron.AtMostOnce && tc.isRunningAtRestore {
					continue
				}
				c.WaitForCall("a tick of "+j.Name+" to run again", func(call testutil.Call) bool {
					return call.Job == j.Name && call.Start.After(restoreTime) && call.Scheduled.Before(restoreTime.Add(-time.Second))
				})
			}
			setNodesRunning(true)

			atLeastOnce, atMostOnce := computeRestoreStats(c, "at-least-once", restoreTime), computeRestoreStats(c, "at-most-once", restoreTime)
			t.Logf("AtLeastOnce %+v, AtMostOnce %+v", atLeastOnce, atMostOnce)
			require.Equal(t, tc.isRunningAtSnapshot || tc.isRunningAtRestore, atLeastOnce.unmarkedCount == 0, "all repeats are marked")
			require.Zero(t, atLeastOnce.lostCount)
			require.Equal(t, tc.isRunningAtRestore, atMostOnce.repeatCount == 0, "no AtMostOnce tick repeats")
			require.Zero(t, atLeastOnce.fenceDecreaseCount+atMostOnce.fenceDecreaseCount)
			checkup, err := c.NewClient().Doctor(t.Context())
			require.NoError(t, err)
			require.Equal(t, tc.isRunningAtRestore, slices.ContainsFunc(checkup.Findings, func(f shardcron.Finding) bool { return f.Topic == "rewind" }))
		})
	}
}

type restoreStats struct{ repeatCount, unmarkedCount, fenceDecreaseCount, lostCount int }

// computeRestoreStats compares a job's runs after a restore with those before. It stands in for the
// invariant checker, which assumes that etcd loses no data.
func computeRestoreStats(c *testcluster.Cluster, name string, restoreTime time.Time) (stats restoreStats) {
	for shard := range 2 {
		calls := c.FilterCalls(func(call testutil.Call) bool { return call.Job == name && call.Shard == shard })
		seenTicks, maxFence := map[int64]bool{}, int64(0)
		for _, call := range calls {
			if call.Start.After(restoreTime) && seenTicks[call.Scheduled.Unix()] {
				stats.repeatCount++
				if !call.Recovered {
					stats.unmarkedCount++
				}
			}
			if call.Fence < maxFence {
				stats.fenceDecreaseCount++
			}
			seenTicks[call.Scheduled.Unix()] = true
			maxFence = max(maxFence, call.Fence)
		}
		for tick := calls[0].Scheduled.Unix(); tick <= calls[len(calls)-1].Scheduled.Unix(); tick++ {
			if !seenTicks[tick] {
				stats.lostCount++
			}
		}
	}
	return stats
}

// txnBlocker fails a client's transactions while isBlocking is set, and records a list of the feed in that time.
type txnBlocker struct {
	isBlocking, hasListed atomic.Bool
}

func (b *txnBlocker) interceptRPC(
	ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	if _, isTxn := request.(*pb.TxnRequest); isTxn && b.isBlocking.Load() {
		return rpctypes.ErrGRPCTimeout
	}
	err := invoke(ctx, method, request, reply, conn, options...)
	if read, ok := request.(*pb.RangeRequest); ok && err == nil && b.isBlocking.Load() && bytes.HasSuffix(read.Key, []byte("/feed/")) {
		b.hasListed.Store(true)
	}
	return err
}

// After a restore with a revision bump, a node detects the restore only by a write. Its list can come first.
func TestSnapshotRestore_ListRestoresNoStaleGrant(t *testing.T) {
	t.Parallel()
	s := startServer(t, func(*embed.Config) {})
	var blocker txnBlocker
	interceptor := grpc.WithChainUnaryInterceptor(blocker.interceptRPC)
	blockedClient := dialEtcd(t, clientv3.Config{Endpoints: s.Endpoints(), DialOptions: []grpc.DialOption{interceptor}})
	etcd := testutil.Dial(t, s.Addr())
	// The lease must not expire during the restore, or the node would start nothing anyway.
	c := testcluster.New(t, etcd, shardcron.Config{Etcd: blockedClient, LeaseTTL: time.Hour},
		newCatchUpJob("at-least-once", shardcron.AtLeastOnce))
	node := c.StartNode()
	c.WaitForOwners("at-least-once", node)
	path := saveSnapshot(t, etcd)
	node.Standby()
	testutil.WaitUntil(t, "the first grants to end", func() bool { return node.Status().Shards == 0 })
	node.Resume()
	c.WaitForOwners("at-least-once", node)

	blocker.isBlocking.Store(true)
	restoreTime := s.restoreSnapshot(path, 1_000_000)
	testutil.WaitUntil(t, "the node to list the feed", blocker.hasListed.Load)
	c.WaitForOwners("at-least-once", node) // under whichever grants it has now
	blocker.isBlocking.Store(false)
	c.WaitForLog("has lost its lease", "its node key or its last write is missing from etcd")
	c.WaitForOwners("at-least-once", node)
	stats := computeRestoreStats(c, "at-least-once", restoreTime)
	require.Zero(t, stats.fenceDecreaseCount)
	require.Zero(t, stats.unmarkedCount)
	require.Zero(t, stats.lostCount)
}
