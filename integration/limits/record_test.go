package limits

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

// The largest record is the plan of a job that is at every limit, right after a takeover: each shard
// has a distinct state, filled with error messages that JSON must escape.
func TestPlan_LargestFitsInEtcdRequest(t *testing.T) {
	t.Parallel()
	const tickCount = 3
	for _, tc := range []struct {
		shardCount, triggerCount int
		escapedChar              string
	}{{1024, 2, `"`}, {256, 2, "<"}, {64, 32, `"`}} {
		t.Run(fmt.Sprintf("%d×%d of %s", tc.shardCount, tc.triggerCount, tc.escapedChar), func(t *testing.T) {
			t.Parallel()
			j := shardcron.Job{Name: makeNameNeedingEscapes(200), Handler: "h", Shards: tc.shardCount, Misfire: shardcron.MisfireAll}
			c := testcluster.NewWithEtcd(t, shardcron.Config{LeaseTTL: shortLeaseTTL, NodeName: strings.Repeat(tc.escapedChar, 63)})
			start := time.Now().Add(4 * time.Second).Truncate(time.Millisecond)
			for i := range tc.triggerCount {
				name := fmt.Sprintf("%02d%s", i, strings.Repeat(tc.escapedChar, 38))
				j.Triggers = append(j.Triggers, shardcron.Trigger{Name: name, Every: 100 * time.Millisecond, Start: start, Count: tickCount})
			}
			c.Config.Logger = slog.New(slog.DiscardHandler) // the errors would amount to megabytes
			c.Handler = func(_ context.Context, run shardcron.Run) error {
				if run.Shard%2 == 0 && run.Cause == shardcron.CauseSchedule && run.Scheduled.Equal(start) {
					return nil // otherwise shards with no byte budget for reasons share one state
				}
				return fmt.Errorf("%d@%d %s", run.Shard, run.Scheduled.Unix(), strings.Repeat(tc.escapedChar, 600))
			}
			c.Jobs = []shardcron.Job{padJobToSize(j, 64<<10)}
			ctx, client := t.Context(), c.NewClient()
			require.NoError(t, client.CreateJobs(ctx, c.Jobs...))
			requireAllShardsFail := func() {
				ticket, err := client.Trigger(ctx, j.Name, shardcron.TriggerOptions{})
				require.NoError(t, err)
				reply := testcluster.WaitForReply(t, client, ticket)
				require.Len(t, reply.Results, tc.shardCount)
				for _, result := range reply.Results {
					require.Equal(t, shardcron.Failed, result.Outcome, "shard %d", result.Shard)
				}
			}

			first := c.StartNode()
			testutil.WaitUntil(t, "every tick to fail", func() bool {
				time.Sleep(200 * time.Millisecond)
				return len(c.Calls()) >= tickCount*tc.shardCount*tc.triggerCount
			})
			requireAllShardsFail()
			first.Disconnect()
			c.StartNode()
			requireAllShardsFail()

			plan, err := c.Etcd.Client().Get(ctx, testcluster.KeyPrefix+"cluster/feed/plans/", clientv3.WithPrefix())
			require.NoError(t, err)
			const overrideBytes, maxRequestBytes = 64 << 10, 1536 << 10
			size := len(plan.Kvs[0].Value)
			t.Logf("the plan takes %d kB", size/1000)
			require.GreaterOrEqual(t, size, 400_000, "the test must produce a large plan")
			require.LessOrEqual(t, size+overrideBytes, maxRequestBytes)
		})
	}
}
