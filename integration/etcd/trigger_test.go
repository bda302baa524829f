//go:build unix

package etcd

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
)

const callerCount = 128

// The test is not parallel, because it would starve the lease renewals of the others.
func TestTrigger_ConcurrentClientsFillQueueExactly(t *testing.T) {
	c := testcluster.NewWithEtcd(t, shardcron.Config{})
	clients := []*shardcron.Client{c.NewClient(), c.NewClient(), c.NewClient()}
	n := c.JoinNode("", nil, shardcron.Job{Name: "j"})
	testcluster.RequireManualRun(t, clients[0], "j")
	require.NoError(t, n.Stop())

	var mu sync.Mutex
	ticketIDs := map[int64]bool{}
	var wg sync.WaitGroup
	for i := range callerCount {
		wg.Go(func() {
			for {
				ticket, err := clients[i%len(clients)].Trigger(t.Context(), "j", shardcron.TriggerOptions{})
				if err != nil {
					assert.ErrorIs(t, err, shardcron.ErrQueueFull)
					return
				}
				mu.Lock()
				ticketIDs[ticket.ID] = true
				mu.Unlock()
			}
		})
	}
	wg.Wait()
	require.Len(t, ticketIDs, job.MaxPendingRequests)
	require.Len(t, c.ReadKeys("cluster/feed/requests/j/"), job.MaxPendingRequests)
}

// BenchmarkTrigger_OfferedRate has callerCount callers offer triggers to one job at a fixed rate, for 5 s an iteration.
// Each trigger names one shard, since a shard runs its requests one at a time. etcd, the node and the callers share the process.
func BenchmarkTrigger_OfferedRate(b *testing.B) {
	for _, shardCount := range []int{1, 8} {
		for _, rate := range []int{200, 2000, 8000} {
			b.Run(fmt.Sprintf("shards=%d/rate=%d", shardCount, rate), func(b *testing.B) { measureTriggers(b, shardCount, rate) })
		}
	}
}

func measureTriggers(b *testing.B, shardCount, rate int) {
	b.Helper()
	c := testcluster.NewWithEtcd(b, shardcron.Config{LeaseTTL: time.Minute})
	var runCount, acceptedCount, rejectedCount, rejectedNanos atomic.Int64
	n, client := c.NewNode("", func(config *shardcron.Config) { config.Listeners = nil }), c.NewClient()
	require.NoError(b, n.Replace(shardcron.Job{Name: "j", Shards: shardCount}, func(context.Context, shardcron.Run) error {
		runCount.Add(1)
		return nil
	}))
	n.Start().WaitUntilReady()
	testcluster.RequireManualRun(b, client, "j")
	runCount.Store(0)
	cpuBefore := testutil.ReadCPUTime(b)
	for b.Loop() {
		start := time.Now()
		end := start.Add(5 * time.Second)
		var offeredCount atomic.Int64
		var wg sync.WaitGroup
		for range callerCount {
			wg.Go(func() {
				for time.Now().Before(end) {
					index := int(offeredCount.Add(1))
					due := start.Add(time.Duration(index) * time.Second / time.Duration(rate))
					if due.After(end) {
						return
					}
					time.Sleep(time.Until(due))
					sent := time.Now()
					_, err := client.Trigger(b.Context(), "j", shardcron.TriggerOptions{Shards: []int{index % shardCount}})
					if errors.Is(err, shardcron.ErrQueueFull) {
						rejectedCount.Add(1)
						rejectedNanos.Add(int64(time.Since(sent)))
					} else if assert.NoError(b, err) {
						acceptedCount.Add(1)
					}
				}
			})
		}
		wg.Wait()
	}
	seconds := b.Elapsed().Seconds()
	b.ReportMetric(float64(acceptedCount.Load())/seconds, "accepted/s")
	b.ReportMetric(float64(runCount.Load())/seconds, "runs/s")
	b.ReportMetric(float64(rejectedCount.Load())/seconds, "rejected/s")
	b.ReportMetric(float64(rejectedNanos.Load())/1e6/float64(max(1, rejectedCount.Load())), "ms/rejection")
	b.ReportMetric(float64((testutil.ReadCPUTime(b)-cpuBefore).Microseconds())/float64(acceptedCount.Load()), "cpu-µs/accepted")
}
