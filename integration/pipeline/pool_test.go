package pipeline

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
)

func TestPool_CapsRunsOfAllJobsAtLowestLimit(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		var mu sync.Mutex
		var runningCount, peakCount int
		count := func(delta int) {
			mu.Lock()
			defer mu.Unlock()
			runningCount += delta
			peakCount = max(peakCount, runningCount)
		}
		handler := func(context.Context, shardcron.Run) error {
			count(1)
			defer count(-1)
			time.Sleep(2 * time.Minute)
			return nil
		}
		f.handlers = map[string]shardcron.Handler{"a": handler, "b": handler}
		f.addNodes(3, shardcron.Job{Name: "a", Cron: "0 * * * *", Shards: 15, Pool: shardcron.Pool{Name: "db", Limit: 5}},
			shardcron.Job{Name: "b", Cron: "0 * * * *", Shards: 15, MaxConcurrent: 2, Pool: shardcron.Pool{Name: "db", Limit: 9}})
		f.advanceToHour(1)
		pools, err := f.Client().ListPools(t.Context())
		require.NoError(t, err)
		require.Len(t, pools[0].Holders, 5)
		require.NotEmpty(t, pools[0].Waiters)
		checkup, err := f.Client().Doctor(t.Context())
		require.NoError(t, err)
		require.True(t, checkup.Healthy, checkup.Findings)
		require.Contains(t, fmt.Sprint(checkup.Findings), `the lowest holds: 5 in job "a", 9 in job "b"`)

		f.Advance(30 * time.Minute)
		require.Equal(t, 5, peakCount)
		require.True(t, f.verify("a", 1, 1).Complete)
		require.True(t, f.verify("b", 1, 1).Complete)
		pools, err = f.Client().ListPools(t.Context())
		require.NoError(t, err)
		require.Empty(t, pools[0].Holders)
	})
}

func TestPool_KeepsDeadNodesPermitUntilTakeoverDelayEnds(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.handlers["a"] = func(ctx context.Context, run shardcron.Run) error {
			if len(f.Attempts("a")) <= 1 {
				<-ctx.Done()
			}
			return ctx.Err()
		}
		f.addNodes(2, shardcron.Job{Name: "a", Cron: "0 * * * *", Shards: 2, TakeoverDelay: 2 * time.Minute, Pool: shardcron.Pool{Name: "db", Limit: 1}})
		f.advanceToHour(1)
		f.Attempts("a")[0].Node.Crash()
		f.Advance(2 * time.Minute)
		require.Len(t, f.Attempts("a"), 1)
		f.Advance(time.Minute)
		require.True(t, f.verify("a", 1, 1).Complete)
	})
}
