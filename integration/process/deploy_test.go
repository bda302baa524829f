//go:build unix

package process

import (
	"testing"
	"time"

	"github.com/shardcron/shardcron/integration/internal/proccluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

// replaceNode drains old and starts another node, each at the given phase of the second.
func replaceNode(c *proccluster.Cluster, old *proccluster.Node, phase time.Duration) {
	proccluster.SleepUntilPhase(phase)
	old.Drain()
	proccluster.SleepUntilPhase(phase)
	c.StartNode()
	c.WaitForBalance()
}

func TestRollingRestart_LosesAndRepeatsNoTick(t *testing.T) {
	t.Parallel()
	const ms = time.Millisecond
	for name, phases := range map[string][3]time.Duration{
		"just before the tick": {999 * ms, 995 * ms, 970 * ms},
		"on the tick":          {0, 1 * ms, 5 * ms},
		"during and after":     {75 * ms, 151 * ms, 500 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, _ := startCluster(t, longTTL, quickJob, slowJob)
			for i, old := range c.ListLiveNodes() {
				replaceNode(c, old, phases[i])
			}
			c.VerifyInvariants()
		})
	}
}

func TestLeaderDrain_AtTickTimeLosesNoTick(t *testing.T) {
	t.Parallel()
	c, _ := startCluster(t, longTTL, quickJob, slowJob)
	for range 3 {
		replaceNode(c, c.WaitForLeader(), 0)
	}
	c.VerifyInvariants()
}

func TestStaggeredStart_RunsEachTickOnce(t *testing.T) {
	t.Parallel()
	single := proccluster.Job{Name: "single", Shards: 1, Period: time.Second, RunDuration: time.Millisecond}
	etcd := testutil.StartEtcd(t)
	c := proccluster.NewCluster(t, etcd.Client(), proccluster.Spec{
		Endpoints: etcd.Endpoints(), LeaseTTL: longTTL, Jobs: []proccluster.Job{single, quickJob},
	})
	for i := range 3 {
		proccluster.SleepUntilPhase(time.Duration(i) * time.Second / 3)
		c.StartNode()
		c.WaitForBalance()
	}
	c.VerifyInvariants()
}
