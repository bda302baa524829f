//go:build unix

package upgrade

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/integration/internal/proccluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func TestRollingUpgrade_HandsChainToJoinsWithEachTickOnce(t *testing.T) {
	t.Parallel()
	// A tick takes longer than Period to pass the chain, so one is always in flight.
	jobs := []proccluster.Job{
		{Name: "orders", Shards: nodeCount, Period: time.Second, RunDuration: 400 * time.Millisecond, MisfireAll: true},
		{Name: "invoices", Shards: nodeCount, DependsOn: "orders", RunDuration: 500 * time.Millisecond},
		{Name: "report", Shards: nodeCount, DependsOn: "invoices", RunDuration: 300 * time.Millisecond},
	}
	release, current, c := buildCommit(t, releaseCommit), buildWorkingTree(t), newCluster(t, jobs)
	c.startMissingNodes(release)
	firstTick := time.Now().Truncate(time.Second)
	for _, old := range c.ListLiveNodes() {
		c.replaceNode(old, current)
	}
	c.requireOnlyFormat1Writes()

	client := c.newLocalCluster().NewClient()
	upgradeTime := time.Now()
	upgrade, err := client.UpgradeFormat(t.Context())
	require.NoError(t, err)
	require.Equal(t, shardcron.Upgrade{PreviousFormat: 1, Format: 2}, upgrade)
	lastTick := c.WaitForCall("a tick that a join has queued", func(call testutil.Call) bool {
		return call.Job == "report" && call.Scheduled.After(upgradeTime) && c.isJoined(call)
	}).Scheduled.Add(2 * time.Second)
	testutil.WaitUntil(t, "VerifyTicks to find the last ticks of report complete", func() bool {
		verification, err := client.VerifyTicks(t.Context(), "report", shardcron.VerifyOptions{From: lastTick.Add(-time.Second), To: lastTick})
		return err == nil && verification.Complete && verification.Ticks == 2
	})
	c.VerifyInvariants()

	for _, j := range jobs {
		for tick := firstTick; !tick.After(lastTick); tick = tick.Add(time.Second) {
			var shards []int
			for _, call := range c.FilterCalls(func(call testutil.Call) bool { return call.Job == j.Name && call.Scheduled.Equal(tick) }) {
				shards = append(shards, call.Shard)
			}
			require.ElementsMatch(t, []int{0, 1, 2}, shards, "shards of %s that ran at %v; the format changed at %v", j.Name, tick, upgradeTime)
		}
	}
}

// isJoined reports whether joins, and not after hooks, queued the tick of call for every dependent.
func (c *mixedCluster) isJoined(call testutil.Call) bool {
	c.t.Helper()
	records, err := check.ReadRecords(c.t.Context(), c.etcd.Client(), proccluster.Namespace)
	require.NoError(c.t, err)
	tickName, requestCount := strings.Split(call.Key, "/")[1], 0
	for _, w := range records.Writes {
		if strings.HasPrefix(w.Key, "cluster/feed/requests/") && strings.Contains(w.Value, tickName) && strings.Contains(w.Value, `"joined":true`) {
			requestCount++
		}
	}
	return requestCount >= len(c.Spec.Jobs)-1
}
