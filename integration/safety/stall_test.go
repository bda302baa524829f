package safety

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/internal/state"
)

func TestCommitPlans_RejectedPlanDelaysNoOtherJob(t *testing.T) {
	t.Parallel()
	c := testcluster.NewWithEtcd(t, shardcron.Config{})
	rejectPlan := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		if txn, isTxn := request.(*pb.TxnRequest); isTxn && slices.ContainsFunc(txn.Success, func(op *pb.RequestOp) bool {
			return bytes.HasSuffix(op.GetRequestPut().GetKey(), []byte("/plans/a"))
		}) {
			return rpctypes.ErrGRPCPermissionDenied
		}
		return invoke(ctx, method, request, reply, conn, options...)
	}
	etcd, err := clientv3.New(clientv3.Config{
		Endpoints: c.Etcd.Endpoints(), Logger: zap.NewNop(), DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(rejectPlan)},
	})
	require.NoError(t, err)
	t.Cleanup(func() { _ = etcd.Close() })
	node := c.NewNode("leader", func(config *shardcron.Config) { config.Etcd, config.Endpoints = etcd, nil }).
		DeclareJobs(nil, shardcron.Job{Name: "a", Cron: every100ms}, shardcron.Job{Name: "b", Cron: every100ms}).Start()
	c.WaitForOwners("b", node)
	c.WaitForLog(`etcd rejects the plan of job \"a\"`)
}

func TestCollectGarbage_ContinuesDespiteCorruptRecord(t *testing.T) {
	t.Parallel()
	c := testcluster.NewWithEtcd(t, shardcron.Config{})
	healthy := shardcron.Job{Name: "healthy", Cron: every100ms, Shards: 2}
	leader := c.JoinNode("leader", nil, healthy)
	_, err := c.Etcd.Client().Put(t.Context(), testcluster.KeyPrefix+"cluster/feed/plans/corrupt", "{")
	require.NoError(t, err)
	for i := range 3 {
		node := c.JoinNode(fmt.Sprint("departed", i), nil, healthy)
		c.WaitForOwners("healthy", leader, node)
		require.NoError(t, node.Stop())
	}
	testutil.WaitUntil(t, "the departed nodes' records to be deleted", func() bool { return len(c.ReadKeys("progress/departed")) == 0 })
}

func TestDoctor_ReportsDifferentZoneData(t *testing.T) {
	t.Parallel()
	c := testcluster.NewWithEtcd(t, shardcron.Config{})
	node := c.JoinNode("a", nil, shardcron.Job{Name: "j", Cron: "@daily", TimeZone: "America/Mexico_City"})
	key, client := "cluster/nodes/"+node.Status().NodeID, c.NewClient()
	var record string
	testutil.WaitUntil(t, "the zone's digest", func() bool {
		record = c.ReadKeys(key)[key]
		return strings.Contains(record, "America/Mexico_City")
	})
	// Mexico City followed Chicago's rules until it abolished daylight saving time, so older data gives it Chicago's digest.
	year, digests := time.Now().Year(), map[string]string{}
	for _, name := range []string{"America/Mexico_City", "America/Chicago"} {
		zone, err := time.LoadLocation(name)
		require.NoError(t, err)
		digests[name] = state.ComputeZoneDigest(zone, year)
	}
	for digest, expectedCount := range map[string]int{digests["America/Mexico_City"]: 0, digests["America/Chicago"]: 1} {
		_, err := c.Etcd.Client().Put(t.Context(), testcluster.KeyPrefix+"cluster/nodes/b",
			fmt.Sprintf(`{"name":"b","max_format":2,"zones":{"America/Mexico_City %d":%q}}`, year, digest))
		require.NoError(t, err)
		overview, err := client.Overview(t.Context())
		require.NoError(t, err)
		require.Len(t, overview.Warnings, expectedCount)
	}
}
