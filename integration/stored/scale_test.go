package stored

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
)

// newHourlyJobs returns stored jobs that are packed between their ticks.
func newHourlyJobs(count, shardCount int) []shardcron.Job {
	jobs := make([]shardcron.Job, count)
	for i := range jobs {
		jobs[i] = shardcron.Job{Name: fmt.Sprintf("job-%05d", i), Handler: handlerName, Cron: "0 * * * *", Shards: shardCount, Param: fmt.Sprint(i)}
	}
	return jobs
}

func TestPackedJobs_RunEachTickOnceAndOnTime(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		nodes := f.addNodes(2)
		f.createJobs(newHourlyJobs(3, 3)...)
		f.advanceToHour(1)
		f.addNodes(1)
		f.advanceToHour(2)
		nodes[0].Crash()
		f.advanceToHour(3)
		require.NoError(t, nodes[1].Stop())
		require.Equal(t, []int{9}, f.listShardCounts())
		f.advanceToHour(4)
		for i := range 3 {
			keys := map[string]bool{}
			attempts := f.Attempts(fmt.Sprintf("job-%05d", i))
			for _, attempt := range attempts {
				keys[attempt.Key] = true
				require.Equal(t, fmt.Sprint(i), attempt.Param)
				require.False(t, attempt.Recovered)
				require.WithinDuration(t, attempt.Scheduled, attempt.Started, 0)
			}
			require.Len(t, attempts, 4*3)
			require.Len(t, keys, 4*3)
		}
	})
}

// The leader replans 2,000 packed jobs at a time.
func TestPackedJobs_AreTakenOverAndRebalancedInBatches(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		const jobCount = 2400
		f.createJobs(newHourlyJobs(jobCount, 1)...)
		nodes := f.addNodes(2)
		require.Equal(t, []int{jobCount / 2, jobCount / 2}, f.listShardCounts())
		nodes[0].Crash()
		f.Advance(time.Minute)
		require.Equal(t, []int{jobCount}, f.listShardCounts())
		f.addNodes(1)
		require.Equal(t, []int{jobCount / 2, jobCount / 2}, f.listShardCounts())
	})
}

func TestPackedJobs_FollowTheirDeclaration(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		const jobCount = 2400
		jobs := newHourlyJobs(jobCount, 1)
		for i := range jobs {
			jobs[i].Handler = ""
		}
		nodes := f.addNodes(2, jobs...)
		require.Equal(t, []int{jobCount / 2, jobCount / 2}, f.listShardCounts())
		last := &jobs[jobCount-1]
		last.Param = "redeployed"
		f.addNodes(1, jobs...)
		nodes[0].Crash()
		f.Advance(time.Minute)
		require.Equal(t, []int{jobCount / 2, jobCount / 2}, f.listShardCounts())
		_, err := f.client.Trigger(f.ctx, last.Name, shardcron.TriggerOptions{})
		require.NoError(t, err)
		f.Advance(time.Second)
		require.Equal(t, "redeployed", f.Attempts(last.Name)[0].Param)
	})
}

func TestDeleteJobs_ReplansOthersOnlyIfLoadsAreUneven(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		// The leader calls a job's strategy in each replan of that job.
		var replanCount atomic.Int64
		strategies := map[string]shardcron.Strategy{"counted": func(shardcron.Placement) []string {
			replanCount.Add(1)
			return nil
		}}
		f.AddNode(shardcron.Config{Strategies: strategies}, func(s *shardcron.Scheduler) error { return s.Handle(handlerName, f.handleRun) })
		f.addNodes(1)
		jobs := newHourlyJobs(100, 1)
		f.createJobs(append(jobs, shardcron.Job{Name: "bystander", Handler: handlerName, Strategy: "counted"})...)
		require.Positive(t, replanCount.Swap(0))

		require.NoError(t, f.client.DeleteJobs(f.ctx, jobs[0].Name))
		f.Advance(time.Minute)
		require.Zero(t, replanCount.Load())

		nodes, err := f.client.Nodes(f.ctx)
		require.NoError(t, err)
		for _, holding := range nodes[0].Holds {
			if holding.Job != "bystander" {
				require.NoError(t, f.client.DeleteJobs(f.ctx, holding.Job))
			}
		}
		f.Advance(time.Minute)
		counts := f.listShardCounts()
		require.LessOrEqual(t, slices.Max(counts)-slices.Min(counts), 1)
	})
}
