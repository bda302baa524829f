//go:build unix

package process

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/embedded"
	"github.com/shardcron/shardcron/integration/internal/proccluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
)

// startBenchCluster returns a balanced three-node cluster on an etcd with fsync enabled.
func startBenchCluster(b *testing.B, spec proccluster.Spec) *proccluster.Cluster {
	b.Helper()
	etcd, err := embedded.Start(embedded.Config{})
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, etcd.Close()) })
	spec.Endpoints = etcd.Endpoints()
	c := proccluster.NewCluster(b, testutil.Dial(b, spec.Endpoints...), spec)
	c.StartMissingNodes()
	c.WaitForBalance()
	return c
}

// reportPercentiles reports the median, 99th percentile and largest of samples.
func reportPercentiles(b *testing.B, name string, samples []time.Duration) {
	b.Helper()
	slices.Sort(samples)
	for label, percent := range map[string]int{"p50": 50, "p99": 99, "max": 100} {
		rank := (len(samples)*percent + 99) / 100
		b.ReportMetric(samples[rank-1].Seconds()*1000, name+"-"+label+"-ms")
	}
	b.ReportMetric(float64(len(samples)), "samples")
	b.ReportMetric(0, "ns/op")
}

// computeLateness returns the start delay of each tick in (from, to]. A coalesced tick counts as started by the later run.
func computeLateness(calls []testutil.Call, from, to time.Time) (samples []time.Duration) {
	for _, call := range calls {
		for missedIndex := range call.Missed + 1 {
			if tick := call.Scheduled.Add(-time.Duration(missedIndex) * time.Second); tick.After(from) && !tick.After(to) {
				samples = append(samples, call.Start.Sub(tick))
			}
		}
	}
	return samples
}

// BenchmarkTakeover measures from kill -9 until the last of the dead node's
// shards has started elsewhere, with a lease of 10 s. An iteration is one kill.
func BenchmarkTakeover(b *testing.B) {
	for _, role := range []string{"leader", "follower"} {
		b.Run(role, func(b *testing.B) {
			c := startBenchCluster(b, proccluster.Spec{LeaseTTL: 10 * time.Second, Jobs: []proccluster.Job{quickJob, slowJob}})
			var samples []time.Duration
			for b.Loop() {
				target := nodeFinders[role](c)
				time.Sleep(time.Duration(len(samples)) * 700 * time.Millisecond % (2 * time.Second)) // vary the lease's age
				killTime := target.Kill()
				c.WaitForBalance()

				orphaned := map[string]bool{}
				var slowest time.Duration
				for _, call := range c.Calls() {
					shard := job.FormatKey(call.Job, "", call.Shard)
					if orphaned[shard] && call.Process != target.Name && call.Start.After(killTime) {
						slowest = call.Start.Sub(killTime)
					}
					orphaned[shard] = call.Process == target.Name
				}
				samples = append(samples, slowest)
				c.StartMissingNodes()
				c.WaitForBalance()
			}
			c.VerifyInvariants()
			reportPercentiles(b, "takeover", samples)
		})
	}
}

// BenchmarkRollingRestart measures start lateness while nodes are replaced, at
// varying phases of the second. An iteration replaces all three.
func BenchmarkRollingRestart(b *testing.B) {
	const ms = time.Millisecond
	phases := []time.Duration{0, 990 * ms, 5 * ms, 999 * ms, 100 * ms, 950 * ms, 500 * ms}
	c := startBenchCluster(b, proccluster.Spec{Jobs: []proccluster.Job{quickJob, slowJob}})
	from, replacedCount := time.Now(), 0
	for b.Loop() {
		for _, old := range c.ListLiveNodes() {
			replaceNode(c, old, phases[replacedCount%len(phases)])
			replacedCount++
		}
	}
	to := time.Now()
	c.VerifyInvariants()
	reportPercentiles(b, "late", computeLateness(c.Calls(), from, to))
}

// BenchmarkLateness measures start lateness with 100 jobs of 10 shards due
// every second. An iteration is one second.
func BenchmarkLateness(b *testing.B) {
	jobs := make([]proccluster.Job, 100)
	for i := range jobs {
		jobs[i] = proccluster.Job{Name: fmt.Sprint("job-", i), Shards: 10, Period: time.Second}
	}
	c := startBenchCluster(b, proccluster.Spec{Jobs: jobs, BufferReports: true})
	from := time.Now()
	for b.Loop() {
		time.Sleep(time.Second)
	}
	to := time.Now()
	time.Sleep(time.Second) // keeps the checker's CPU load from delaying the last tick
	c.VerifyInvariants()
	reportPercentiles(b, "late", computeLateness(c.Calls(), from, to))
}
