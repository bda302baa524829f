package client

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

const benchmarkJobCount = 10_000

// newBenchmarkFixture gives the endpoint a scheme, so that nodes connect without a proxy of their own.
func newBenchmarkFixture(b *testing.B) *fixture {
	f := newFixture(b)
	f.Config.Endpoints = []string{"http://" + f.Config.Endpoints[0]}
	return f
}

// BenchmarkRead reads a namespace with two nodes and 10,000 jobs, each of which has run.
func BenchmarkRead(b *testing.B) {
	for _, kind := range []string{"stored", "declared"} {
		b.Run(kind, func(b *testing.B) {
			f, jobs := newBenchmarkFixture(b), newTenantJobs(benchmarkJobCount)
			for i := range jobs {
				jobs[i].Triggers = []shardcron.Trigger{{Name: "first", At: time.Now()}}
			}
			if kind == "stored" {
				f.createJobs(jobs...)
				jobs = nil
			}
			for i := range jobs {
				jobs[i].Handler = ""
			}
			f.startNode("a", nil, jobs...)
			f.startNode("b", nil, jobs...)
			isPending := func(j shardcron.JobStatus) bool { return j.State != shardcron.StateOK || j.Counts.Succeeded == 0 }
			testutil.WaitUntil(b, "every job to have run", func() bool {
				o := f.getOverview()
				return o.Nodes[0].Shards == benchmarkJobCount/2 && o.Nodes[1].Shards == benchmarkJobCount/2 && !slices.ContainsFunc(o.Jobs, isPending)
			})
			b.Run("first list", func(b *testing.B) {
				for b.Loop() {
					client, err := shardcron.NewClient(f.Config)
					require.NoError(b, err)
					listed, err := client.Jobs(f.ctx)
					require.NoError(b, err)
					require.Len(b, listed, benchmarkJobCount)
					require.NoError(b, client.Close())
				}
			})
			b.Run("list again", func(b *testing.B) {
				for b.Loop() {
					listed, err := f.client.Jobs(f.ctx)
					require.NoError(b, err)
					require.Len(b, listed, benchmarkJobCount)
				}
			})
			b.Run("describe", func(b *testing.B) {
				for b.Loop() {
					require.NoError(b, getError(f.client.Describe(f.ctx, "tenant-05000")))
				}
			})
		})
	}
}

// BenchmarkCreate stores 10,000 jobs while the leader assigns them.
func BenchmarkCreate(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		f, jobs := newBenchmarkFixture(b), newTenantJobs(benchmarkJobCount)
		node := f.startNode("a", nil)
		b.StartTimer()
		f.createJobs(jobs...)
		b.StopTimer()
		_ = node.Stop() // the drain is not under test
		b.StartTimer()
	}
}

// BenchmarkTrigger reports the median latency from the call of Trigger to the start of the handler.
func BenchmarkTrigger(b *testing.B) {
	f, startTimes := newBenchmarkFixture(b), make(chan time.Time, 1)
	f.startNode("a", func(context.Context, shardcron.Run) error {
		startTimes <- time.Now()
		return nil
	}, shardcron.Job{Name: "billing"})
	var latencies []time.Duration
	for b.Loop() {
		callTime := time.Now()
		ticket := f.triggerJob("billing")
		latencies = append(latencies, (<-startTimes).Sub(callTime))
		f.waitForOutcomes(ticket)
	}
	slices.Sort(latencies)
	b.ReportMetric(latencies[len(latencies)/2].Seconds()*1000, "median-ms")
}
