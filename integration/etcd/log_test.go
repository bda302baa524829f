package etcd

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func TestLeader_WarnsOnceOfCrashAndNeverOfShutdown(t *testing.T) {
	t.Parallel()
	const warning = "gone without releasing its shards"
	c := testcluster.NewWithEtcd(t, shardcron.Config{LeaseTTL: shortLeaseTTL}, shardcron.Job{Name: "j", Cron: everySecond, Shards: 3})
	leader := c.StartNode()
	testutil.WaitUntil(t, "a leader", func() bool { return leader.Status().Leader })
	stopped, crashed := c.StartNode(), c.StartNode()
	c.WaitForOwners("j", leader, stopped, crashed)
	require.NoError(t, stopped.Stop())
	nodeID := crashed.Status().NodeID
	crashed.Disconnect()
	c.WaitForOwners("j", leader)
	c.WaitForLog("level=WARN", warning, "gone="+nodeID)
	require.Equal(t, 1, strings.Count(c.Log.String(), warning))
}
