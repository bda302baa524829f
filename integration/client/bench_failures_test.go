package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// BenchmarkIncompleteJobs reads a namespace of 10,000 jobs that have each run once, and of which every tenth has failed.
func BenchmarkIncompleteJobs(b *testing.B) {
	jobCount := testutil.ScaleBenchmarkSize(benchmarkJobCount)
	f, jobs := newBenchmarkFixture(b), newTenantJobs(jobCount)
	for i := range jobs {
		jobs[i].Triggers = []shardcron.Trigger{{Name: "first", At: time.Now()}}
	}
	f.createJobs(jobs...)
	f.startNode("a", func(_ context.Context, run shardcron.Run) error {
		if strings.HasSuffix(run.Job, "9") {
			return errors.New("the ledger is closed")
		}
		return nil
	})
	testutil.WaitUntil(b, "every job to have run", func() bool {
		time.Sleep(time.Second)
		return !slices.ContainsFunc(f.listJobs(), func(j shardcron.JobStatus) bool { return j.Counts.Total() == 0 })
	})
	for _, query := range []struct {
		name            string
		countUnresolved func(*shardcron.Client) (int64, error)
	}{
		{"ListFailures", func(client *shardcron.Client) (int64, error) {
			page, err := client.ListFailures(b.Context(), shardcron.ListFailuresOptions{Limit: job.MaxPageSize})
			return int64(len(page.Failures)), err
		}},
		{"Overview", func(client *shardcron.Client) (runCount int64, err error) {
			overview, err := client.Overview(b.Context())
			for i := range overview.Jobs {
				runCount += overview.Jobs[i].Unresolved
			}
			return runCount, err
		}},
	} {
		runQuery := func(b *testing.B, client *shardcron.Client) {
			actual, err := query.countUnresolved(client)
			require.NoError(b, err)
			require.EqualValues(b, jobCount/10, actual)
		}
		b.Run(query.name+"/new client", func(b *testing.B) {
			for b.Loop() {
				client, err := shardcron.NewClient(f.Config)
				require.NoError(b, err)
				runQuery(b, client)
				require.NoError(b, client.Close())
			}
		})
		b.Run(query.name+"/same client", func(b *testing.B) {
			for b.Loop() {
				runQuery(b, f.client)
			}
		})
	}
}

const minutesPerYear = 365 * 24 * 60

// seedYear stores the job "settle" as if it had run every minute for the year up to the returned time, and had failed on all
// shards at failedTickCount ticks, which getTickIndex numbers from 0. It leaves no node running.
func (f *fixture) seedYear(shardCount, failedTickCount int, getTickIndex func(int) int) (first, last time.Time) {
	definition := newStoredJob("settle", "* * * * *")
	definition.Shards = shardCount
	f.createJobs(definition)
	node := f.startNode("seed", nil)
	const planKey = "cluster/feed/plans/settle"
	testutil.WaitUntil(f.t, "the plan", func() bool { return f.ReadKeys(planKey)[planKey] != "" })
	require.NoError(f.t, node.Stop())
	_, err := f.Etcd.Client().Delete(f.ctx, testcluster.KeyPrefix+"progress/", clientv3.WithPrefix())
	require.NoError(f.t, err)

	last = time.Now().Truncate(time.Minute)
	first = last.Add(-(minutesPerYear - 1) * time.Minute)
	var plan state.Plan
	require.NoError(f.t, json.Unmarshal([]byte(f.ReadKeys(planKey)[planKey]), &plan))
	plan.CreatedAt = first.UnixMilli() - 1
	plan.TriggerStartTimes[job.DefaultTrigger] = plan.CreatedAt
	for i := range plan.Slots {
		progress := state.TriggerProgress{Trigger: job.DefaultTrigger, Cursor: last.UnixMilli(), TriggerVersion: plan.CreatedAt}
		plan.Slots[i] = state.Slot{Shard: i, State: state.ShardState{Format: state.Format2, Progress: []state.TriggerProgress{progress}}}
	}
	batch := &state.OutboxBatch{Source: "seed", Sequence: int64(failedTickCount)}
	for i := range failedTickCount {
		tick := first.Add(time.Duration(getTickIndex(i)) * time.Minute).UnixMilli()
		batch.Entries = append(batch.Entries, state.OutboxEntry{Operation: state.RecordAttempt, Runs: &state.RunRange{
			Trigger: job.DefaultTrigger, Outcome: job.Failed, Reason: "the ledger is closed", From: tick, To: tick, Shards: state.NewFullShardSet(shardCount),
		}})
	}
	ledger := new(state.Ledger).Fold(0, []*state.OutboxBatch{batch})
	for key, record := range map[string]any{planKey: &plan, "cluster/ledgers/settle": ledger} {
		value, err := json.Marshal(record)
		require.NoError(f.t, err)
		f.putKey(key, string(value))
	}
	return first, last
}

// BenchmarkVerifyTicks verifies a year of a job of 4 shards that runs every minute.
func BenchmarkVerifyTicks(b *testing.B) {
	const shardCount = 4
	for _, testCase := range []struct {
		name            string
		failedTickCount int
		getTickIndex    func(int) int
	}{
		{"500 failed ticks", 500, func(i int) int { return 2 * i * i }}, // unevenly spaced, so that they share few ranges
		{"every second tick failed", minutesPerYear / 2, func(i int) int { return 2 * i }},
	} {
		b.Run(testCase.name, func(b *testing.B) {
			f := newBenchmarkFixture(b)
			first, last := f.seedYear(shardCount, testCase.failedTickCount, testCase.getTickIndex)
			for b.Loop() {
				actual, err := f.client.VerifyTicks(f.ctx, "settle", shardcron.VerifyOptions{From: first, To: last})
				require.NoError(b, err)
				require.EqualValues(b, minutesPerYear, actual.Ticks)
				require.EqualValues(b, (minutesPerYear-testCase.failedTickCount)*shardCount, actual.Succeeded)
			}
		})
	}
}

// BenchmarkRerunFailures times the rerun of 10,000 failed runs, from the call until none is unresolved.
func BenchmarkRerunFailures(b *testing.B) {
	runCount := testutil.ScaleBenchmarkSize(10_000)
	for _, shardCount := range []int{100, 1} {
		b.Run(fmt.Sprintf("shards=%d", shardCount), func(b *testing.B) {
			var callDuration time.Duration
			for b.Loop() {
				b.StopTimer()
				f := newBenchmarkFixture(b)
				f.seedYear(shardCount, runCount/shardCount, func(i int) int { return 2 * i })
				var rerunCount atomic.Int64
				node := f.startNode("a", func(_ context.Context, run shardcron.Run) error {
					if run.Cause == job.CauseRerun {
						rerunCount.Add(1)
					}
					return nil
				})
				b.StartTimer()
				callTime := time.Now()
				summary, err := f.client.RerunFailures(f.ctx, "settle", shardcron.RerunFailuresOptions{})
				callDuration += time.Since(callTime)
				require.NoError(b, err)
				require.EqualValues(b, runCount, summary.Queued)
				for f.describeJob("settle").Unresolved > 0 { // f.ctx bounds the wait
					time.Sleep(50 * time.Millisecond)
				}
				b.StopTimer()
				require.NoError(b, node.Stop())
				require.EqualValues(b, runCount, rerunCount.Load())
				b.StartTimer()
			}
			b.ReportMetric(callDuration.Seconds()*1000/float64(b.N), "call-ms/op")
		})
	}
}
