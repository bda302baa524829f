package cluster

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func TestCreateJobs_ExceedsFenceOfDeletedJob(t *testing.T) {
	t.Parallel()
	c := testcluster.NewWithEtcd(t, shardcron.Config{})
	client := c.NewClient()
	var fences []int64
	for _, clockOffset := range []time.Duration{time.Hour, 0} {
		node := c.NewNode("").OfferHandler("noop", func(context.Context, shardcron.Run) error { return nil })
		node.SetClockOffset(clockOffset)
		node.Start().WaitUntilReady()
		require.NoError(t, client.CreateJobs(t.Context(), shardcron.Job{Name: "job", Handler: "noop"}))
		testcluster.RequireManualRun(t, client, "job")
		calls := c.Calls()
		fences = append(fences, calls[len(calls)-1].Fence)
		require.NoError(t, client.DeleteJobs(t.Context(), "job"))
		testutil.WaitUntil(t, "the job to be deleted", func() bool { return len(c.ReadKeys("cluster/jobs/")) == 0 })
		require.NoError(t, node.Stop())
	}
	require.Greater(t, fences[1], fences[0])
}
