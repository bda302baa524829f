package sharding_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/util/jsontext"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

func TestReplan_GrantsOnlyAfterRelease(t *testing.T) {
	f := newFixture(t, newJobs(1, 2)...)
	f.joinAndConverge("a")
	f.addNodes(f.manifest, "b")
	f.replanOnce()
	before := f.getPlan("job-0").Slots[1]
	f.MarkAllDirty()
	require.False(t, f.replanOnce(), "the plan changed before the release")
	require.Equal(t, "a", before.Owner)
	require.True(t, before.Revoked)
	f.reportState("job-0", 1, true, newStateAt(5))
	f.replanOnce()
	after, expected := f.getPlan("job-0").Slots[1], newStateAt(5)
	require.Equal(t, "b", after.Owner)
	require.Greater(t, after.Fence, before.Fence)
	require.Equal(t, expected, after.State)
}

func TestReplan_TakesOverFromFinalReports(t *testing.T) {
	f := newFixture(t, newJobs(1, 4)...)
	f.joinAndConverge("a")
	fence, report := f.getPlan("job-0").Slots[0].Fence, &state.Report{}
	released, progress, stale := newStateAt(3), newStateAt(4), newStateAt(9)
	report.AddEntry(0, fence, true, &released)
	report.AddEntry(1, fence, false, &progress)
	report.AddEntry(2, fence-1, true, &stale)
	f.options.Now = tickAt(10)
	f.expireNode("a", map[string]*state.Report{"job-0": report})
	f.joinAndConverge("b")
	for shard, expected := range [][2]int64{{tickAt(3), 0}, {tickAt(4), tickAt(12)}, {0, tickAt(12)}, {0, tickAt(12)}} {
		progress := f.getPlan("job-0").Slots[shard].State.GetProgress(job.DefaultTrigger)
		require.Equal(t, expected, [2]int64{progress.Cursor, progress.InDoubtUntil}, "shard %d", shard)
	}
}

func TestCutover_WaitsForLaggingShards(t *testing.T) {
	f := newFixture(t, newJobs(1, 2)...)
	f.joinAndConverge("a")
	shardEpoch := f.getPlan("job-0").ShardEpoch
	f.addNodes(f.newManifest(newJobs(1, 3)...), "b")
	f.replanOnce()
	f.reportState("job-0", 0, true, newStateAt(7))
	f.replanOnce()
	require.Equal(t, "=0 a=1", f.formatOwners("job-0"), "no shard may be granted while another is unreleased")
	f.reportState("job-0", 1, true, newStateAt(4))
	f.replanOnce()
	require.Equal(t, tickAt(7), f.getPlan("job-0").CutoverPositions[job.DefaultTrigger])
	require.Empty(t, f.getPlan("job-0").Slots[0].Owner)
	require.NotEmpty(t, f.getPlan("job-0").Slots[1].Owner, "the lagging shard must be granted again")
	f.reportState("job-0", 1, true, newStateAt(7))
	f.replanOnce()
	plan := f.getPlan("job-0")
	require.Len(t, plan.Slots, 3)
	require.Zero(t, plan.CutoverStartedAt)
	require.NotEqual(t, shardEpoch, plan.ShardEpoch)
	for _, slot := range plan.Slots {
		require.NotEmpty(t, slot.Owner)
		require.Equal(t, tickAt(7), slot.State.GetProgress(job.DefaultTrigger).Cursor, "shard %d", slot.Shard)
	}
}

func TestCutover_KeepsOutcomesOfSameShards(t *testing.T) {
	changed := newJobs(1, 2)
	f := newFixture(t, changed...)
	f.joinAndConverge("a")
	changed[0].Param = "other"
	f.addNodes(f.newManifest(changed...), "b")
	f.replanOnce()
	failed := newStateAt(6)
	failed.InFlight = state.InFlightTick{Trigger: job.DefaultTrigger, Position: tickAt(7)}
	failed.FinalizeTick(state.LastRun{Outcome: job.Failed, Reason: "no funds", Scheduled: tickAt(7)})
	f.reportState("job-0", 0, true, newStateAt(7))
	f.reportState("job-0", 1, true, failed)
	f.replanOnce()
	plan := f.getPlan("job-0")
	first, _ := plan.Slots[0].State.GetProgress(job.DefaultTrigger).GetOutcome(tickAt(7))
	second, reason := plan.Slots[1].State.GetProgress(job.DefaultTrigger).GetOutcome(tickAt(7))
	require.Equal(t, "other", plan.Definition.Param)
	require.Equal(t, []job.Outcome{job.Succeeded, job.Failed}, []job.Outcome{first, second})
	require.Equal(t, "no funds", reason)
	require.Equal(t, failed.LastRun, plan.Slots[1].State.LastRun)
}

func TestReplan_SelectsNewestDeclaration(t *testing.T) {
	oldJob, newJob := job.Job{Name: "j", Cron: "@hourly"}, job.Job{Name: "j", Cron: "@daily"}
	f := newFixture(t, oldJob)
	requireCron := func(when, cron string) {
		t.Helper()
		f.runUntilConverged()
		require.Equal(t, cron, f.getPlan("j").Definition.Cron, when)
	}
	f.joinAndConverge("old")
	f.addNodes(f.newManifest(newJob), "new")
	requireCron("after a deploy", "@daily")
	f.expireNode("old", nil)
	f.runUntilConverged()
	f.addNodes(f.newManifest(oldJob), "old-again")
	requireCron("after the last old replica has restarted", "@daily")
	f.expireNode("new", nil)
	requireCron("after a rollback", "@hourly")

	weekly := "@weekly"
	f.MarkDirty("j").Settings = &state.Settings{Override: &job.Override{Cron: &weekly}, Revision: f.Revision}
	requireCron("under an override", "@weekly")
	f.expireNode("old-again", nil)
	requireCron("with no node", "@weekly")
	f.MarkDirty("j").Settings = nil
	requireCron("after a reset with no node", "@hourly")
}

func TestReplan_KeepsRetiredTriggerWithPendingTicks(t *testing.T) {
	f := newFixture(t, newJobs(1, 1)...)
	f.joinAndConverge("a")
	f.options.Now = tickAt(10)
	f.addNodes(f.newManifest(job.Job{Name: "job-0", Cron: "@hourly"}), "b")
	f.runUntilConverged()
	shardState := newStateAt(9)
	for _, test := range []struct {
		cursor  job.Millis
		retired int
	}{{tickAt(9), 1}, {tickAt(10), 0}} {
		shardState.Progress[0].TriggerVersion, shardState.Progress[0].Cursor = tickAt(10), test.cursor
		f.GetJob("job-0").Reports = nil
		f.reportState("job-0", 0, false, shardState)
		f.replanOnce()
		require.Len(t, f.getPlan("job-0").RetiredTriggers, test.retired, "cursor %d", test.cursor)
	}
}

func TestReplan_IgnoresAndReportsCycleAcrossBuilds(t *testing.T) {
	f := newFixture(t, job.Job{Name: "x", DependsOn: "y"})
	f.addNodes(f.newManifest(job.Job{Name: "y", DependsOn: "x"}, job.Job{Name: "z", DependsOn: "x"}), "b")
	f.joinAndConverge("a")
	require.Contains(t, f.getPlan("x").Problem, "x → y → x")
	require.Equal(t, []string{"z"}, f.getPlan("x").Dependents)
	require.Nil(t, f.getPlan("y").Dependents)
}

func TestReplan_ReportsMissingParent(t *testing.T) {
	f := newFixture(t, job.Job{Name: "report", DependsOn: "settle"})
	requireProblem := func(problem string) {
		t.Helper()
		f.replanOnce()
		require.Equal(t, problem, f.getPlan("report").Problem)
	}
	const missing = `it depends on the job "settle", which does not exist`
	f.joinAndConverge("a")
	requireProblem(missing)
	f.MarkDirty("settle").Settings = &state.Settings{Stored: &job.Job{Name: "settle", Handler: "h"}}
	requireProblem("")
	f.MarkDirty("settle").Settings.Deleted = true
	requireProblem(missing)
}

func TestPlan_FitsOneRequestAtLimits(t *testing.T) {
	const etcdLimit, large = 1536 << 10, 9_999_999_999
	for _, triggers := range []int{1, 2, job.MaxTriggers} {
		j := job.Job{Name: "j", Shards: min(job.MaxShards, job.MaxCursors/triggers), Param: strings.Repeat("p", job.MaxDefinitionBytes-4000)}
		for i := range triggers {
			j.Triggers = append(j.Triggers, job.Trigger{Name: strings.Repeat("t", job.MaxTriggerNameBytes-1) + string(rune('A'+i%26+i/26*32)), Cron: "@daily"})
		}
		f := newFixture(t, j)
		f.joinAndConverge("a")
		plan := *f.getPlan("j")
		plan.Source = plan.Definition
		plan.RetiredTriggers = []state.RetiredTrigger{{Trigger: job.Trigger{Cron: j.Param + strings.Repeat("r", 20<<10)}}}
		for i := range plan.Slots {
			slot := &plan.Slots[i]
			slot.Owner = strings.Repeat("o", 100)
			slot.NextOwner = strings.Repeat("h", 100)
			slot.Revoked = true
			slot.Fence = large + int64(i)
			shardState := &slot.State
			for tick := range int64(400 / triggers) {
				for _, trigger := range append(j.Triggers, job.Trigger{Name: state.RequestQueue}) {
					shardState.InFlight = state.InFlightTick{Trigger: trigger.Name, Position: tickAt(2 * tick), MissedCount: 1}
					shardState.FinalizeTick(state.LastRun{Outcome: job.Interrupted, Reason: strings.Repeat("<\x00", 300), Scheduled: startTime})
					shardState.Compact(len(plan.Slots), func(string) int64 { return 0 })
				}
				if i > 2 && tick > 8 && len(plan.Slots) > 100 {
					break // small budgets are full long before
				}
			}
			for l := range shardState.Progress {
				shardState.Progress[l].TriggerVersion, shardState.Progress[l].InDoubtUntil, shardState.Progress[l].ReplayNext = startTime, startTime, true
			}
			shardState.Counts = job.Counts{Succeeded: large, Failed: large, Coalesced: large, Skipped: large, Interrupted: large, Abandoned: large}
			shardState.InFlight = state.InFlightTick{Trigger: j.Triggers[0].Name, Position: startTime, MissedCount: large, FailureCount: 99, NotBefore: startTime, Suspended: true, Recovered: true, CrashCount: 3}
		}
		plan.Pauses = slices.Repeat([]state.Pause{{Trigger: j.Triggers[0].Name, Shard: new(j.Shards - 1), From: startTime, Until: startTime}}, job.MaxPauses)
		data, err := json.Marshal(plan)
		require.NoError(t, err)
		require.LessOrEqual(t, len(data), etcdLimit-4000, "%d triggers", triggers)
	}
}

// The executor and the watch cache read a published plan without a lock.
func TestReplan_DoesNotModifyPublishedPlan(t *testing.T) {
	f := newFixture(t, newJobs(1, 4)...)
	f.joinAndConverge("a")
	published := f.getPlan("job-0")
	definition, encoded := published.Definition, jsontext.Encode(published)
	f.joinAndConverge("b")
	f.addNodes(f.newManifest(job.Job{Name: "job-0", Cron: "@hourly", Shards: 5}), "c")
	f.runUntilConverged()
	require.Same(t, definition, published.Definition)
	require.Equal(t, string(encoded), string(jsontext.Encode(published)))
}

func TestReplan_KeepsRetiredTriggerUntilOutcomesAreExported(t *testing.T) {
	f := newFixture(t, newJobs(1, 1)...)
	f.Format = state.Format1
	f.joinAndConverge("a")
	f.options.Now = tickAt(10)
	f.addNodes(f.newManifest(job.Job{Name: "job-0", Cron: "@hourly"}), "b")
	f.runUntilConverged()
	f.Format = state.Format2
	shardState := newStateAt(10)
	shardState.Progress[0].TriggerVersion = tickAt(10)
	for index, format := range []int{state.Format1, state.Format2} {
		shardState.Format, f.GetJob("job-0").Reports = format, nil
		f.reportState("job-0", 0, false, shardState)
		f.replanOnce()
		require.Len(t, f.getPlan("job-0").RetiredTriggers, 1-index, "format %d", format)
	}
}
