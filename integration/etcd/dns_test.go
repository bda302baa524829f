package etcd

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
)

func TestDNS_RecoversFromLookupFailures(t *testing.T) {
	t.Parallel()
	etcd := testutil.StartEtcd(t)
	var canResolve atomic.Bool
	dialer := grpc.WithContextDialer(func(ctx context.Context, name string) (net.Conn, error) {
		if !canResolve.Load() {
			return nil, &net.DNSError{Err: "no such host", Name: name, IsNotFound: true}
		}
		return (&net.Dialer{}).DialContext(ctx, "tcp", etcd.Endpoints()[0])
	})
	clientByName := dialEtcd(t, clientv3.Config{Endpoints: []string{"etcd.test:2379"}, DialOptions: []grpc.DialOption{dialer}})
	c := testcluster.New(t, etcd.Client(), shardcron.Config{Etcd: clientByName, LeaseTTL: shortLeaseTTL},
		newCatchUpJob("j", shardcron.AtLeastOnce))

	a, b := c.StartNode(), c.StartNode()
	c.WaitForLog("waiting for etcd", "etcd.test:2379", "no such host")
	_, err := c.NewClient().Jobs(t.Context())
	require.ErrorContains(t, err, "no such host")
	canResolve.Store(true)
	c.WaitForOwners("j", a, b)

	endFault := c.RecordFault(check.Disrupted, "", "the name does not resolve, and etcd restarts")
	canResolve.Store(false)
	etcd.Restart()
	testutil.WaitUntil(t, "the leases to expire", func() bool {
		time.Sleep(100 * time.Millisecond)
		leases, err := etcd.Client().Leases(t.Context())
		return err == nil && len(leases.Leases) == 0
	})
	canResolve.Store(true)
	endFault()
	c.WaitForOwners("j", a, b)
	c.VerifyInvariants()
	require.GreaterOrEqual(t, len(c.FilterEvents(job.NodeJoined)), 4, "both nodes must join twice")
}
