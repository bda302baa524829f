package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == childArgument {
		if err := serveParent(); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
		return
	}
	m.Run()
}

func TestHistogram_BoundsRelativeError(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		d := time.Duration(random.Int64N(int64(time.Hour)) >> random.IntN(40))
		upperBound := getUpperBound(getBucketIndex(d))
		require.GreaterOrEqual(t, upperBound, d)
		require.LessOrEqual(t, upperBound, d+d/64+time.Microsecond)
	}
}

func TestRecord_DoesNotAllocate(t *testing.T) {
	r, now := newRecorder(10), time.Now()
	r.startWindow(Window{From: now.Unix(), Seconds: 1})
	require.Zero(t, testing.AllocsPerRun(100, func() { r.record(3, now) }))
}

func TestRecordStats_CountsRepeatsSeparately(t *testing.T) {
	r, now := newRecorder(10), time.Now()
	r.startWindow(Window{From: now.Unix(), Seconds: 1})
	for shardIndex := range 10 {
		r.record(shardIndex/2, now)
		r.record(shardIndex, now.Add(-time.Second))
	}
	m := Measurement{Workload: newPlainWorkload(10, 1), Seconds: 1}
	m.recordStats(r.readStats())
	require.Equal(t, 10, m.Due)
	require.Equal(t, 5, m.Started)
	require.Equal(t, 5, m.Repeats)
	require.GreaterOrEqual(t, m.P99Ms, 1000.0)
	require.False(t, m.isSustained())
}

func TestMeasureWorkload_RealCluster(t *testing.T) {
	m := measureWorkload(t.Context(), options{seconds: 2, timeout: 2 * time.Minute, memoryLimitMB: 4000}, newPlainWorkload(5, 3))
	require.Empty(t, m.Failure)
	require.Equal(t, 30, m.Due)
	require.LessOrEqual(t, m.Started, m.Due)
	require.Zero(t, m.Repeats)
	require.NotZero(t, m.Etcd.DatabaseBytes)
	require.NotZero(t, m.MemoryMB)
}

func TestMeasureWorkload_StopsAtMemoryLimit(t *testing.T) {
	m := measureWorkload(t.Context(), options{seconds: 60, timeout: 2 * time.Minute, memoryLimitMB: 1}, newWorkloadAtRate(systemTimers, 10))
	require.Contains(t, m.Failure, "memory limit")
}

func TestJoinTimes_MeasureFromLastUpstreamEndOfAnyNode(t *testing.T) {
	const ms = int64(time.Millisecond)
	var times JoinTimes
	times.merge(JoinTimes{Starts: []int64{110 * ms, 0, 0, 0}, UpstreamEnds: []int64{50 * ms, 0, 0, 0}})
	times.merge(JoinTimes{Starts: []int64{0, 120 * ms, 0, 0}, UpstreamEnds: []int64{100 * ms, 0, 0, 0}})
	actual := times.computeDelays(2)
	require.Equal(t, int64(2), actual.sumCounts())
	require.InEpsilon(t, 10, toMilliseconds(actual.computeQuantile(0.5)), 0.02)
	require.InEpsilon(t, 20, toMilliseconds(actual.computeQuantile(1)), 0.02)
}
