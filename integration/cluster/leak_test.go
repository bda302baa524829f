package cluster

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

// The test is not parallel, because it measures the whole process.
func TestDeleteJobs_LeaksNothingForThousandsOfJobs(t *testing.T) {
	const jobCount = 3000
	defer func(rate int) { runtime.MemProfileRate = rate }(runtime.MemProfileRate)
	runtime.MemProfileRate = 16 << 10 // the default's sampling error exceeds the limit
	c := testcluster.NewWithEtcd(t, shardcron.Config{LeaseTTL: time.Minute})
	var runCount atomic.Int64
	startNode := func() *testcluster.Node {
		// Neither calls nor events are recorded, because the journal would count as a leak.
		node := c.NewNode("", func(config *shardcron.Config) { config.Listeners = nil })
		require.NoError(t, node.Handle("count", func(context.Context, shardcron.Run) error {
			runCount.Add(1)
			return nil
		}))
		return node.Start().WaitUntilReady()
	}
	a, b := startNode(), startNode()
	createAndDeleteJobs := func(round, count int) {
		names, jobs := make([]string, count), make([]shardcron.Job, count)
		for i := range jobs {
			names[i] = fmt.Sprint("job-", round, "-", i)
			jobs[i] = shardcron.Job{Name: names[i], Handler: "count", Cron: "@yearly", Triggers: []shardcron.Trigger{{Name: "now", At: time.Now()}}}
		}
		runCount.Store(0)
		require.NoError(t, a.Client().CreateJobs(t.Context(), jobs...))
		testutil.WaitUntil(t, "every job to run", func() bool { return runCount.Load() == int64(count) })
		require.NoError(t, a.Client().DeleteJobs(t.Context(), names...))
		testutil.WaitUntil(t, "the jobs to be deleted", func() bool {
			const remainingKeyCount = 4 // the leader, two clocks and the sync request
			return a.Status().Shards+b.Status().Shards == 0 && len(c.ReadKeys("cluster/feed/"))+len(c.ReadKeys("progress/")) == remainingKeyCount
		})
	}
	createAndDeleteJobs(0, jobCount) // maps do not shrink, so the baseline follows a full round
	goroutineCount, keyCount, heapBytes := runtime.NumGoroutine(), len(c.ReadKeys("")), estimateLibraryHeap()
	createAndDeleteJobs(1, jobCount)
	// A leaked watch would show as a goroutine. Each node opens its lease renewal stream after the baseline; etcd serves it with two.
	goroutineCount += 2 * 2
	testutil.WaitUntil(t, "goroutines and keys to return to the baseline", func() bool {
		return runtime.NumGoroutine() <= goroutineCount && len(c.ReadKeys("")) == keyCount
	})
	growth := estimateLibraryHeap() - heapBytes
	t.Logf("the heap grew by %d bytes", growth)
	require.LessOrEqual(t, growth, int64(200*jobCount), "heap growth in bytes; a map may still have doubled")
}

// estimateLibraryHeap estimates the live bytes that shardcron allocated, excluding the etcd server's.
func estimateLibraryHeap() (byteCount int64) {
	runtime.GC()
	runtime.GC()
	recordCount, _ := runtime.MemProfile(nil, false)
	records := make([]runtime.MemProfileRecord, recordCount+1000)
	recordCount, _ = runtime.MemProfile(records, false)
	for _, record := range records[:recordCount] {
		for frames, more := runtime.CallersFrames(record.Stack()), record.InUseObjects() > 0; more; {
			var frame runtime.Frame
			frame, more = frames.Next()
			if isLibraryFunction(frame.Function) {
				// The profile samples one allocation per MemProfileRate bytes.
				objectSize := float64(record.InUseBytes()) / float64(record.InUseObjects())
				byteCount += int64(float64(record.InUseBytes()) / (1 - math.Exp(-objectSize/float64(runtime.MemProfileRate))))
				break
			}
		}
	}
	return byteCount
}

func isLibraryFunction(name string) bool {
	return strings.Contains(name, "shardcron/shardcron/") && !strings.Contains(name, "/integration/") && !strings.Contains(name, "/embedded")
}
