package pipeline

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
)

func TestBroadcast_RunsOnceOnEachLiveNode(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		flush := shardcron.Job{Name: "flush", Cron: "0 * * * *", Broadcast: true, Misfire: shardcron.MisfireAll}
		nodes := f.addNodes(2, flush, shardcron.Job{Name: "next", DependsOn: "flush"})
		f.failingKeys.Store("flush/"+f.formatTick(1)+"/1", true)
		f.advanceToHour(1)
		page, err := f.Client().ListFailures(t.Context(), shardcron.ListFailuresOptions{Job: "flush"})
		require.NoError(t, err)
		failed := f.Attempts("flush")[1].Node
		require.Equal(t, failed.Scheduler.Status().NodeID, page.Failures[0].Node)

		f.addNodes(1, flush, shardcron.Job{Name: "next", DependsOn: "flush"})
		f.advanceToHour(2)
		failed.Crash()
		f.advanceToHour(4)
		require.Empty(t, f.listFailures("flush", false))
		f.addNodes(1, flush)
		ticket, err := f.Client().Trigger(t.Context(), "flush", shardcron.TriggerOptions{})
		require.NoError(t, err)
		reply, err := f.Client().Wait(t.Context(), ticket)
		require.NoError(t, err)
		require.Len(t, reply.Results, 3)
		f.advanceToHour(5)

		hoursByNode := map[string][]int{}
		for _, attempt := range f.Attempts("flush") {
			if attempt.Cause == shardcron.CauseSchedule {
				hoursByNode[attempt.Node.Name] = append(hoursByNode[attempt.Node.Name], attempt.Scheduled.Hour())
			}
		}
		survivor := nodes[1-slices.Index(nodes, failed)]
		require.Equal(t, map[string][]int{failed.Name: {1, 2}, survivor.Name: {1, 2, 3, 4, 5}, "node-3": {2, 3, 4, 5}, "node-4": {5}}, hoursByNode)
		verification := f.verify("flush", 2, 5)
		require.True(t, verification.Complete)
		require.Equal(t, int64(3+2+2+3), verification.Runs)
		require.Equal(t, []string{"2", "3", "4", "4", "5"}, f.listHours("next"))

		for _, node := range f.Nodes() {
			require.NoError(t, node.Stop())
		}
		f.Advance(time.Hour)
		require.Contains(t, fmt.Sprint(f.verify("flush", 6, 6).Incomplete), "no node was up")
	})
}

func TestBroadcast_NewNodeHasNoSuccessAtTicksOfFormerTrigger(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		refresh := shardcron.Job{Name: "refresh", Cron: "0 * * * *", Broadcast: true}
		f.addNodes(1, refresh)
		f.advanceToHour(2)
		require.NoError(t, f.Client().Reschedule(t.Context(), "refresh", shardcron.Trigger{Cron: "30 * * * *"}, shardcron.AnyVersion))
		f.Advance(time.Minute)
		f.addNodes(1, refresh)
		actual := f.verify("refresh", 1, 2)
		require.True(t, actual.Complete)
		require.Equal(t, int64(2), actual.Succeeded)
	})
}

func TestRecentTicks_ListsNodesThatBroadcastJobHadAtEachTick(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		jobs := []shardcron.Job{{Name: "clean", Cron: "@hourly", Broadcast: true}, {Name: "warm", DependsOn: "clean", Broadcast: true}}
		requireRunCounts := func(expected ...int) {
			for _, j := range jobs {
				ticks, err := f.Client().RecentTicks(t.Context(), j.Name, 10)
				require.NoError(t, err)
				var actual []int
				for _, tick := range ticks {
					actual = append(actual, len(tick.Results))
				}
				require.Equal(t, expected, actual, j.Name)
			}
		}
		f.addNodes(1, jobs...)
		f.advanceToHour(1)
		second := f.addNodes(1, jobs...)[0]
		f.advanceToHour(2)
		requireRunCounts(2, 1)
		require.NoError(t, second.Stop())
		f.advanceToHour(3)
		requireRunCounts(1, 2, 1)
		f.advanceToHour(6)
		for _, j := range jobs {
			actual := f.verify(j.Name, 1, 6)
			require.True(t, actual.Complete, j.Name)
			require.Equal(t, int64(7), actual.Succeeded, j.Name)
		}
	})
}
