//go:build unix

package etcd

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func startIdleNodes(c *testcluster.Cluster) {
	for range 3 {
		c.JoinNode("", nil, shardcron.Job{Name: "idle"})
	}
}

// A login is a raft proposal, and a lease renewal is not, so an idle cluster leaves the raft index unchanged.
func TestAuth_RenewalsDoNotLogIn(t *testing.T) {
	t.Parallel()
	for _, hasOwnClient := range []bool{false, true} {
		t.Run(fmt.Sprint("own client=", hasOwnClient), func(t *testing.T) {
			t.Parallel()
			s := startServer(t, func(c *embed.Config) { c.BcryptCost = 4 }) // the default takes seconds under the race detector
			root, config := enableAuth(t, s.Addr())
			if hasOwnClient {
				config = shardcron.Config{Etcd: dialEtcd(t, clientv3.Config{Endpoints: config.Endpoints, Username: config.Username, Password: config.Password})}
			}
			config.LeaseTTL = 10 * time.Second
			c := testcluster.New(t, root, config)
			startIdleNodes(c)
			testutil.WaitUntil(t, "two renewal intervals without a raft proposal", func() bool {
				before := s.etcd.Server.AppliedIndex()
				time.Sleep(config.LeaseTTL * 2 / 5)
				return s.etcd.Server.AppliedIndex() == before
			})
			require.Len(t, c.ReadKeys("cluster/nodes/"), 3)
		})
	}
}

// BenchmarkAuth_IdleCPU measures three idle nodes and their etcd, which has the default bcrypt cost, for 10 s an iteration.
func BenchmarkAuth_IdleCPU(b *testing.B) {
	for _, hasPassword := range []bool{false, true} {
		b.Run(fmt.Sprint("password=", hasPassword), func(b *testing.B) {
			s := startServer(b, func(*embed.Config) {})
			etcd, config := testutil.Dial(b, s.Addr()), shardcron.Config{Endpoints: s.Endpoints()}
			if hasPassword {
				etcd, config = enableAuth(b, s.Addr())
			}
			startIdleNodes(testcluster.New(b, etcd, config))
			time.Sleep(3 * time.Second) // the first renewal opens a stream
			before := testutil.ReadCPUTime(b)
			for b.Loop() {
				time.Sleep(10 * time.Second)
			}
			b.ReportMetric(100*(testutil.ReadCPUTime(b)-before).Seconds()/b.Elapsed().Seconds(), "%core")
		})
	}
}
