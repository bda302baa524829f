package safety

import (
	"os"
	"testing"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

const (
	every100ms = "@every 100ms"
	shortTTL   = 3 * time.Second
)

func TestMain(m *testing.M) {
	if endpoint := os.Getenv(endpointVariable); endpoint != "" {
		runCrashingNode(endpoint)
	}
	testutil.RunWithParallelism(m, 8)
}

func describeJob(t *testing.T, client *shardcron.Client, name string) *shardcron.JobDetail {
	t.Helper()
	var detail *shardcron.JobDetail
	testutil.WaitUntil(t, "the job "+name, func() bool {
		var err error
		detail, err = client.Describe(t.Context(), name)
		return err == nil
	})
	return detail
}

// startLeaderAndOwner starts a leader that can run nothing, and then a node that offers the handler "h".
func startLeaderAndOwner(t *testing.T, c *testcluster.Cluster, handler shardcron.Handler) (leader, owner *testcluster.Node) {
	t.Helper()
	leader = c.JoinNode("leader", nil)
	testutil.WaitUntil(t, "a leader", func() bool { return leader.Status().Leader })
	return leader, c.NewNode("owner").OfferHandler("h", handler).Start().WaitUntilReady()
}
