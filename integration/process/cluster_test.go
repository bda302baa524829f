//go:build unix

package process

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardcron/shardcron/integration/internal/proccluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
)

const (
	// shortTTL keeps the tests that wait for an expiry short.
	shortTTL = 3 * time.Second
	// longTTL exceeds testutil.WaitTimeout, so a test that passes with it did not depend on a lease expiry.
	longTTL = 10 * time.Minute
)

// Both jobs have a shard for every node.
var (
	quickJob = proccluster.Job{Name: "quick", Shards: 3, Period: time.Second, RunDuration: time.Millisecond}
	slowJob  = proccluster.Job{Name: "slow", Shards: 4, Period: time.Second, RunDuration: 150 * time.Millisecond, MisfireAll: true}
)

func TestMain(m *testing.M) { proccluster.Main(m) }

// startCluster returns a balanced three-node cluster on its own etcd.
func startCluster(t *testing.T, ttl time.Duration, jobs ...proccluster.Job) (*proccluster.Cluster, *testutil.EtcdServer) {
	t.Helper()
	etcd := testutil.StartEtcd(t)
	c := proccluster.NewCluster(t, etcd.Client(), proccluster.Spec{Endpoints: etcd.Endpoints(), LeaseTTL: ttl, Jobs: jobs})
	c.StartMissingNodes()
	c.WaitForBalance()
	return c, etcd
}

// hasTicksPassedEvent reports whether any node emitted TicksPassed for tick with outcome.
func hasTicksPassedEvent(c *proccluster.Cluster, tick time.Time, outcome job.Outcome) bool {
	return slices.ContainsFunc(c.FilterEvents(job.TicksPassed), func(e job.Event) bool {
		return e.Run.Scheduled.Equal(tick) && e.Outcome == outcome
	})
}

// waitForRepeat waits for another start of a call's tick.
func waitForRepeat(c *proccluster.Cluster, call testutil.Call) testutil.Call {
	return c.WaitForCall("a repeat of "+call.String(), func(repeat testutil.Call) bool {
		return repeat.Key == call.Key && repeat.Start.After(call.Start)
	})
}

// waitForShardLost waits for a call to be cancelled with ErrShardLost.
func waitForShardLost(c *proccluster.Cluster, blocked testutil.Call) {
	c.WaitForCall("the handler to be cancelled with ErrShardLost", func(call testutil.Call) bool {
		isSameCall := call.Process == blocked.Process && call.Key == blocked.Key && call.Start.Equal(blocked.Start)
		return isSameCall && strings.HasPrefix(call.Error, job.ErrShardLost.Error())
	})
}
