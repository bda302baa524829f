package cluster

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func TestInterval_WeeklyScheduleSurvivesDailyRestarts(t *testing.T) {
	f := newFixture(t)
	anchored := testJob{Name: "anchored", Triggers: []shardcron.Trigger{{Name: "t", Every: 7 * day, Start: time.Now().Add(36 * time.Hour)}}}
	plain := testJob{Name: "plain", Cron: "@every 168h"}
	for dayIndex := range 22 {
		// A due tick starts when its shard is assigned, and the drain waits for it.
		f.runNodeUntil(time.Duration(dayIndex)*day, func() bool {
			return len(f.FilterCalls(matchJob("anchored"))) >= (dayIndex+5)/7 && (dayIndex < 21 || len(f.FilterCalls(matchJob("plain"))) >= 3)
		}, anchored, plain)
	}
	for _, name := range []string{"anchored", "plain"} {
		calls := f.FilterCalls(matchJob(name))
		require.Len(t, calls, 3, name)
		require.Equal(t, 7*day, calls[1].Scheduled.Sub(calls[0].Scheduled), name)
		require.Equal(t, 7*day, calls[2].Scheduled.Sub(calls[1].Scheduled), name)
	}
}

func TestMisfire_AppliesPolicyAfterTwoWeeksOfDowntime(t *testing.T) {
	const (
		downtime    = 14 * day
		interval    = 5 * time.Second
		missedCount = int(downtime / interval)
	)
	for _, policy := range []shardcron.Misfire{shardcron.MisfireCoalesce, shardcron.MisfireSkip, shardcron.MisfireAll} {
		t.Run(policy.String(), func(t *testing.T) {
			f := newFixture(t)
			job := testJob{Name: "j", Cron: "0/5 * * * * ?", Misfire: policy}
			f.runNodeUntil(0, func() bool { return true }, job)
			restartTime := time.Now().Add(downtime)
			var hasCaughtUp atomic.Bool // polling the journal would copy up to missedCount calls each time
			job.handler = func(_ context.Context, run shardcron.Run) error {
				hasCaughtUp.Store(run.Scheduled.After(restartTime.Add(-interval)))
				return nil
			}
			f.runNodeUntil(downtime, hasCaughtUp.Load, job)
			calls := f.FilterCalls(matchNode(downtime.String()))
			firstTickAge := restartTime.Sub(calls[0].Scheduled)
			switch policy {
			case shardcron.MisfireCoalesce:
				require.LessOrEqual(t, firstTickAge, interval)
				require.GreaterOrEqual(t, calls[0].Missed, missedCount-1)
				require.LessOrEqual(t, calls[0].Missed, missedCount+12)
			case shardcron.MisfireSkip:
				require.LessOrEqual(t, firstTickAge, interval)
				require.Zero(t, calls[0].Missed)
				require.Contains(t, f.readPlan("j"), `"skipped":2419`)
			case shardcron.MisfireAll:
				require.GreaterOrEqual(t, firstTickAge, downtime-interval)
				for i, call := range calls {
					require.Equal(t, time.Duration(i)*interval, call.Scheduled.Sub(calls[0].Scheduled))
				}
			}
		})
	}
}

func TestClock_CorrectionRewindsCursorOfSingleNode(t *testing.T) {
	f := newFixture(t)
	job := testJob{Name: "j", Cron: every100ms}
	f.runNodeUntil(2*time.Hour, func() bool { return len(f.Calls()) > 0 }, job)
	f.runNodeUntil(0, func() bool { return len(f.FilterCalls(matchNode("0s"))) > 1 }, job)
	call := f.FilterCalls(matchNode("0s"))[0]
	require.True(t, call.Recovered)
	require.False(t, call.Scheduled.After(call.Start), "%v started early", call)
}

func TestTriggers_HaveOwnDataZoneAndCount(t *testing.T) {
	f := newFixture(t)
	start := time.Now().Truncate(time.Millisecond)
	f.startNode("a", testJob{
		Name: "j", Cron: every100ms, Misfire: shardcron.MisfireAll, Data: map[string]string{"a": "job", "b": "job"},
		Triggers: []shardcron.Trigger{
			{Name: "thrice", Every: tickInterval, Count: 3, Start: start, Data: map[string]string{"b": "trigger"}, TimeZone: "Asia/Tokyo"},
			{Name: "once", At: start.Add(tickInterval)},
			{Name: "never", Cron: every100ms, Exclude: shardcron.Calendar{Weekdays: []string{"mon", "tue", "wed", "thu", "fri", "sat", "sun"}}},
		},
	})
	f.waitForCalls("10 ticks of the default trigger", 10, func(call testutil.Call) bool { return call.Trigger == shardcron.DefaultTrigger })
	var actual []string
	for _, call := range f.FilterCalls(func(call testutil.Call) bool { return call.Trigger != shardcron.DefaultTrigger }) {
		actual = append(actual, fmt.Sprint(call.Trigger, " ", call.Scheduled.Sub(start), " ", call.Data, " ", call.Scheduled.Location()))
	}
	require.ElementsMatch(t, []string{
		"thrice 0s map[a:job b:trigger] Asia/Tokyo", "thrice 100ms map[a:job b:trigger] Asia/Tokyo",
		"thrice 200ms map[a:job b:trigger] Asia/Tokyo", "once 100ms map[a:job b:job] UTC",
	}, actual)
}

func TestSpread_DelaysStartButNotScheduledTime(t *testing.T) {
	f := newFixture(t)
	f.startNode("a", testJob{Name: "spread-out", Cron: "@every 1s", Spread: time.Second})
	e := f.waitForEvents("a start", 1, func(e shardcron.Event) bool { return e.Kind == shardcron.RunStarted })[0]
	offset := e.Due.Sub(e.Run.Scheduled)
	require.Positive(t, offset)
	require.Less(t, offset, time.Second)
	require.False(t, e.Started.Before(e.Due), "started at %s, due at %s", e.Started, e.Due)
	require.Zero(t, e.Run.Scheduled.Nanosecond())
}

func TestOverrun_DelaysNoOtherShard(t *testing.T) {
	f := newFixture(t)
	overrun := f.newLatch()
	f.startNode("a", testJob{Name: "j", Cron: every100ms, Shards: 2, handler: overrun.blockFirstShard})
	f.waitForCalls("shard 1 to keep running", 7, matchShard(1))
	overrun.release()
	calls := f.waitForCalls("the next run of shard 0", 2, matchShard(0))
	missedCount := int(calls[1].Scheduled.Sub(calls[0].Scheduled)/tickInterval) - 1
	require.GreaterOrEqual(t, missedCount, 5)
	require.Equal(t, missedCount, calls[1].Missed)
	f.waitForEvents("the coalesced range", 1, func(e shardcron.Event) bool {
		return e.Kind == shardcron.TicksPassed && e.Run.Shard == 0 && e.Count == int64(missedCount) &&
			e.Run.Scheduled.Equal(calls[0].Scheduled.Add(tickInterval)) && e.Through.Equal(calls[1].Scheduled.Add(-tickInterval))
	})
}
