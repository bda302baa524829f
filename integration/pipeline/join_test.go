package pipeline

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
)

func TestJoin_RepairFlowsDownstreamOnce(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.failingKeys.Store("orders/"+f.formatTick(2)+"/3", true)
		f.failingKeys.Store("usage/"+f.formatTick(2)+"/1", true)
		f.addNodes(3, billingJobs...)
		f.advanceToHour(3)
		require.Equal(t, []string{"1", "3"}, f.listHours("report"))
		require.Equal(t, []string{`blocked 16 job "orders" failed on shard 3`}, f.listFailures("invoices", false))
		require.Equal(t, []string{`blocked 1 job "invoices" is blocked`}, f.listFailures("report", false))
		require.Equal(t, int64(2), f.verify("report", 1, 3).Succeeded)

		explanation, err := f.Client().Why(t.Context(), "report")
		require.NoError(t, err)
		require.Contains(t, explanation.Findings[0].Text, `job "orders" failed on shard 3 (orders/`+f.formatTick(2)+"/3): the database is down")
		require.Contains(t, explanation.Findings[0].Advice, "shardcron rerun orders "+f.formatTick(2)+" --failed")
		graph, err := f.Client().GetPipeline(t.Context(), shardcron.PipelineOptions{Job: "report", At: f.getTime(2)})
		require.NoError(t, err)
		require.Len(t, graph.Jobs, 4)
		require.Equal(t, shardcron.Blocked, graph.Jobs[3].Outcome)
		require.Len(t, graph.Jobs[3].Blockers, 2)

		summary, err := f.Client().RerunFailures(t.Context(), "invoices", shardcron.RerunFailuresOptions{})
		require.NoError(t, err)
		require.Equal(t, shardcron.RerunSummary{Blocked: 16}, summary)
		f.repair("orders")
		require.Equal(t, []string{"1", "3"}, f.listHours("invoices"))
		f.repair("usage")
		f.advanceToHour(4)
		require.Equal(t, []string{"1", "3", "2", "4"}, f.listHours("invoices"))
		require.Equal(t, []string{"1", "3", "2", "4"}, f.listHours("report"))
		require.Empty(t, f.listFailures("", false))
		require.True(t, f.verify("report", 1, 4).Complete)
		require.False(t, f.verify("report", 1, 5).Complete)
	})
}

func TestJoin_WholeRerunRepeatsDependentsMarked(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.failingKeys.Store("orders/"+f.formatTick(2)+"/0", true)
		f.addNodes(2, billingJobs...)
		f.advanceToHour(2)
		f.failingKeys.Clear()
		f.failingKeys.Store("orders/"+f.formatTick(1)+"/5", true)
		for _, hour := range []int{2, 1} {
			_, err := f.Client().Rerun(t.Context(), "orders", shardcron.RerunOptions{At: f.getTime(hour)})
			require.NoError(t, err)
			f.Advance(10 * time.Second)
		}
		require.Equal(t, []string{"1", "2"}, f.listHours("report"))
		f.repair("orders")
		require.Equal(t, []string{"1", "2", "1+"}, f.listHours("report"))
		require.Empty(t, f.listFailures("", false))
	})
}

func TestJoin_WaitsForLatestTickOfSlowerJob(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.handlers["rates"] = func(context.Context, shardcron.Run) error {
			time.Sleep(90 * time.Minute)
			return nil
		}
		f.addNodes(2, billingJobs[0], shardcron.Job{Name: "rates", Cron: "0 2-23/3 * * *"},
			shardcron.Job{Name: "invoices", DependsOn: "orders", WaitFor: []string{"rates"}, Deadline: 30 * time.Minute})
		f.advanceToHour(3)
		require.Empty(t, f.listHours("invoices"))
		detail, err := f.Client().Describe(t.Context(), "invoices")
		require.NoError(t, err)
		require.Equal(t, f.getTime(2).UTC(), detail.DeadlineMissed)
		f.advanceToHour(4)
		require.Equal(t, []string{"2", "3", "4"}, f.listHours("invoices"))
		require.Equal(t, []string{`blocked 1 job "rates" is not known to have succeeded: before the trigger's first known tick`}, f.listFailures("invoices", false))
	})
}

func TestJoin_SkipsWithUpstreamUntilItIsBackfilled(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.addNodes(1, billingJobs...)
		_, err := f.Client().Pause(t.Context(), shardcron.Scope{Job: "usage"})
		require.NoError(t, err)
		f.advanceToHour(3)
		require.Empty(t, f.listFailures("", false))
		require.Equal(t, []string{`skipped 3 job "invoices" was skipped on shards 0, 1, 2, 3, 4 and 11 more`}, f.listFailures("report", true))
		_, err = f.Client().Backfill(t.Context(), "invoices", shardcron.BackfillOptions{From: f.getTime(1), OnlyIncomplete: true})
		require.ErrorContains(t, err, `job "usage" was skipped`)
		_, err = f.Client().Backfill(t.Context(), "usage", shardcron.BackfillOptions{From: f.getTime(1), To: f.getTime(2)})
		require.NoError(t, err)
		f.Advance(time.Minute)
		require.Equal(t, []string{"1", "2"}, f.listHours("report"))
		require.True(t, f.verify("report", 1, 2).Complete)
	})
}

func TestJoin_ManualRunJoinsBothSidesOfDiamond(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.handlers["slow"] = func(_ context.Context, run shardcron.Run) error {
			if time.Sleep(time.Minute); !run.Recovered {
				return shardcron.ErrNoRetry
			}
			return nil
		}
		f.addNodes(2, shardcron.Job{Name: "root"}, shardcron.Job{Name: "fast", DependsOn: "root"}, shardcron.Job{Name: "middle", DependsOn: "root"},
			shardcron.Job{Name: "slow", DependsOn: "middle"}, shardcron.Job{Name: "end", DependsOn: "fast", WaitFor: []string{"slow"}})
		_, err := f.Client().Trigger(t.Context(), "root", shardcron.TriggerOptions{})
		require.NoError(t, err)
		f.Advance(2 * time.Minute)
		require.Equal(t, []string{`blocked 1 job "slow" failed on shard 0`}, f.listFailures("end", false))
		f.repair("slow")
		f.Advance(2 * time.Minute)
		require.Equal(t, []string{"0"}, f.listHours("end"))
		require.Empty(t, f.listFailures("", false))
	})
}

func TestJoin_BusyDependentMissesNoTick(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.handlers["child"] = func(context.Context, shardcron.Run) error {
			time.Sleep(time.Until(f.startTime.Add(20 * time.Minute)))
			return nil
		}
		f.addNodes(1, shardcron.Job{Name: "parent", Cron: "* * * * * *"}, shardcron.Job{Name: "child", DependsOn: "parent"})
		f.Advance(21 * time.Minute)
		require.Greater(t, len(f.Attempts("parent")), 1200)
		require.Len(t, f.Attempts("child"), len(f.Attempts("parent")))
		require.Empty(t, f.listFailures("", false))
	})
}

func TestJoin_RemovedDependentFollowsItsMisfirePolicy(t *testing.T) {
	for policy, expected := range map[shardcron.Misfire][]string{
		shardcron.MisfireCoalesce: {"1", "5", "6"}, shardcron.MisfireSkip: {"1", "6"}, shardcron.MisfireAll: {"1", "2", "3", "4", "5", "6"},
	} {
		t.Run(policy.String(), func(t *testing.T) {
			runFixture(t, func(t *testing.T, f *fixture) {
				child := shardcron.Job{Name: "child", DependsOn: "orders", Misfire: policy}
				node := f.addNodes(1, billingJobs[0], child)[0]
				f.advanceToHour(1)
				require.NoError(t, node.Scheduler.Unregister("child"))
				f.advanceToHour(5)
				detail, err := f.Client().Describe(t.Context(), "child")
				require.NoError(t, err)
				require.Empty(t, detail.Requests)
				require.NoError(t, node.Scheduler.Register(child, f.handleRun))
				f.advanceToHour(6)
				require.Equal(t, expected, f.listHours("child"))
				require.Empty(t, f.listFailures("", false))
				require.Equal(t, int64(len(expected)), f.verify("child", 1, 6).Succeeded)
			})
		})
	}
}

func TestDeleteJobs_RefusesUpstreamOfRemainingJob(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.addNodes(1, shardcron.Job{Name: "orphan", DependsOn: "missing"})
		jobs := []shardcron.Job{{Name: "a", Handler: "h"}, {Name: "b", Handler: "h"}, {Name: "c", Handler: "h", DependsOn: "a", WaitFor: []string{"b"}}}
		require.NoError(t, f.Client().CreateJobs(t.Context(), jobs...))
		for range 2 { // before and after a leader has planned them
			require.ErrorContains(t, f.Client().DeleteJobs(t.Context(), "b"), "these jobs depend on it: c")
			f.Advance(time.Second)
		}
		require.NoError(t, f.Client().DeleteJobs(t.Context(), "b", "c"))
		detail, err := f.Client().Describe(t.Context(), "orphan")
		require.NoError(t, err)
		require.Equal(t, shardcron.StateNoUpstream, detail.State)
		require.True(t, detail.NeedsAttention())
	})
}

func TestJoin_EachSuccessSupersedesBlockedTicks(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.failingKeys.Store("orders/"+f.formatTick(2)+"/0", true)
		f.addNodes(1, billingJobs[0], shardcron.Job{Name: "totals", DependsOn: "orders", ResolveOnSuccess: true})
		f.advanceToHour(2)
		require.Len(t, f.listFailures("totals", false), 1)
		f.advanceToHour(3)
		require.Empty(t, f.listFailures("totals", false))
	})
}

func TestJoin_WaitsForEveryShardOfTickRepairedAfterReshard(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.failingKeys.Store("orders/"+f.formatTick(1)+"/0", true)
		f.addNodes(1, billingJobs[0], shardcron.Job{Name: "invoices", DependsOn: "orders", Shards: 2}, billingJobs[3])
		f.advanceToHour(2)
		require.NoError(t, f.Client().Override(t.Context(), "invoices", shardcron.Override{Shards: new(3)}, shardcron.AnyVersion))
		f.Advance(10 * time.Second)
		f.handlers["invoices"] = func(_ context.Context, run shardcron.Run) error {
			time.Sleep(time.Duration(run.Shard/2) * time.Minute)
			return nil
		}
		f.repair("orders")
		require.False(t, f.verify("invoices", 1, 1).Complete, "shard 2 is still running")
		require.Equal(t, []string{"2"}, f.listHours("report"))
		f.Advance(time.Minute)
		require.Equal(t, []string{"2", "1"}, f.listHours("report"))
	})
}

func TestJoin_TriggerAddedToParentHasNoEarlierTicks(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.addNodes(1, billingJobs[0], shardcron.Job{Name: "invoices", DependsOn: "orders"}, billingJobs[3])
		f.advanceToHour(2)
		require.NoError(t, f.Client().Reschedule(t.Context(), "invoices", shardcron.Trigger{Cron: "30 * * * *"}, shardcron.AnyVersion))
		f.advanceToHour(3)
		require.Equal(t, []string{"1", "2", "2", "3"}, f.listHours("report"))
		require.Equal(t, int64(4), f.verify("report", 1, 3).Succeeded)
	})
}
