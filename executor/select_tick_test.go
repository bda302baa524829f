package executor

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

func TestSelectNextTick_AppliesPolicyToBacklog(t *testing.T) {
	markInDoubt := func(f *fixture, assignment *state.Assignment) {
		timelines, _ := assignment.Spec.CompileTimelines()
		assignment.Grants[0].State.MarkInDoubt(timelines, f.toMillis(25))
	}
	setInFlight := func(crashCount int) func(*fixture, *state.Assignment) {
		return func(f *fixture, assignment *state.Assignment) {
			assignment.Grants[0].State = state.ShardState{
				Progress: []state.TriggerProgress{{Trigger: job.DefaultTrigger, TriggerVersion: f.toMillis(0)}},
				InFlight: state.InFlightTick{Trigger: job.DefaultTrigger, Position: f.toMillis(10), CrashCount: crashCount},
				Crashes:  state.Crashes{Count: crashCount},
			}
		}
	}
	// The shard is granted at 32 s, when the ticks at 10, 20 and 30 s are due.
	for name, test := range map[string]struct {
		job            job.Job
		prepare        func(*fixture, *state.Assignment)
		expectedRuns   []string
		expectedCounts job.Counts
	}{
		"coalesce": {
			expectedRuns: []string{"shard 0 tick 30s at 32s missed 2"}, expectedCounts: job.Counts{Succeeded: 1, Coalesced: 2},
		},
		"all": {
			job:            job.Job{Misfire: job.MisfireAll},
			expectedRuns:   []string{"shard 0 tick 10s at 32s", "shard 0 tick 20s at 32s", "shard 0 tick 30s at 32s"},
			expectedCounts: job.Counts{Succeeded: 3},
		},
		"skip": {
			job:          job.Job{Misfire: job.MisfireSkip},
			expectedRuns: []string{"shard 0 tick 30s at 32s"}, expectedCounts: job.Counts{Succeeded: 1, Skipped: 2},
		},
		"ended pause": {
			job: job.Job{Misfire: job.MisfireAll},
			prepare: func(f *fixture, assignment *state.Assignment) {
				assignment.Spec.Pauses = []state.Pause{{From: f.toMillis(15), Until: f.toMillis(25)}}
			},
			expectedRuns: []string{"shard 0 tick 10s at 32s", "shard 0 tick 30s at 32s"}, expectedCounts: job.Counts{Succeeded: 2, Skipped: 1},
		},
		"active pause": { // the tick before it waits, and so do those behind that tick
			job: job.Job{Misfire: job.MisfireAll},
			prepare: func(f *fixture, assignment *state.Assignment) {
				assignment.Spec.Pauses = []state.Pause{{From: f.toMillis(15)}}
			},
		},
		"in doubt": {
			job: job.Job{Misfire: job.MisfireSkip}, prepare: markInDoubt,
			expectedRuns:   []string{"shard 0 tick 10s at 32s recovered", "shard 0 tick 30s at 32s"},
			expectedCounts: job.Counts{Succeeded: 2, Skipped: 1},
		},
		"in doubt at most once": {
			job: job.Job{Delivery: job.AtMostOnce}, prepare: markInDoubt,
			expectedRuns: []string{"shard 0 tick 30s at 32s"}, expectedCounts: job.Counts{Succeeded: 1, Skipped: 2},
		},
		"in flight": {
			prepare:        setInFlight(2),
			expectedRuns:   []string{"shard 0 tick 10s at 32s recovered", "shard 0 tick 30s at 32s missed 1"},
			expectedCounts: job.Counts{Succeeded: 2, Coalesced: 1},
		},
		"in flight at most once": {
			job: job.Job{Delivery: job.AtMostOnce}, prepare: setInFlight(0),
			expectedRuns: []string{"shard 0 tick 30s at 32s missed 1"}, expectedCounts: job.Counts{Succeeded: 1, Coalesced: 1, Abandoned: 1},
		},
		"in flight at MaxRecoveries": {
			prepare:        setInFlight(3),
			expectedCounts: job.Counts{Failed: 1, Skipped: 2}, // the shard is quarantined
		},
		"cutover": {
			prepare: func(f *fixture, assignment *state.Assignment) {
				assignment.Spec.CutoverPositions = map[string]int64{job.DefaultTrigger: f.toMillis(20)}
			},
			expectedRuns: []string{"shard 0 tick 20s at 32s missed 1"}, expectedCounts: job.Counts{Succeeded: 1, Coalesced: 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			runFixture(t, 0, nil, func(t *testing.T, f *fixture) {
				assignment := f.newAssignment(test.job)
				if test.prepare != nil {
					test.prepare(f, assignment)
				}
				f.sleepUntil(32)
				f.Assign("j", assignment)
				f.sleepUntil(33)
				require.Equal(t, test.expectedRuns, f.formatRuns())
				require.Equal(t, test.expectedCounts, f.getEntry(0).State.Counts)
			})
		})
	}
}

func TestFindDueRequest_RunsOnlyTargetedShards(t *testing.T) {
	runFixture(t, 0, nil, func(t *testing.T, f *fixture) {
		assignment := f.newAssignment(job.Job{Shards: 2})
		assignment.Requests = []state.Request{
			{Revision: 5, Tick: "a", Scheduled: f.toMillis(0), Shards: []int{1}},
			{Revision: 6, Tick: "b", Scheduled: f.toMillis(0), Withdrawn: true},
		}
		f.Assign("j", assignment)
		f.sleepUntil(1)
		require.Equal(t, []string{"shard 1 tick 0s at 0s"}, f.formatRuns())
		require.EqualValues(t, 6, new(f.getEntry(0).State).GetProgress(state.RequestQueue).Cursor)
		require.True(t, f.BuildReport("j").Watched)
	})
}

func TestHooks_ShardsWaitForPersistedBeforeHook(t *testing.T) {
	for outcome, expected := range map[job.Outcome]job.Counts{job.Succeeded: {Succeeded: 1}, job.Failed: {Skipped: 1}} {
		runFixture(t, 0, nil, func(t *testing.T, f *fixture) {
			assignment := f.newAssignment(job.Job{Before: func(context.Context, job.Run) error { return nil }})
			assignment.Grants, assignment.PeerStates = assignment.Grants[:1], []*state.ShardState{{}, {}}
			f.Assign("j", assignment)
			f.sleepUntil(12)
			require.Empty(t, f.formatRuns())

			hook := &state.ShardState{Progress: []state.TriggerProgress{{Trigger: job.DefaultTrigger, TriggerVersion: f.toMillis(0)}}}
			hook.AdvanceCursor(job.DefaultTrigger, f.toMillis(10), 1, outcome, "")
			assignment.PeerStates = []*state.ShardState{{}, hook}
			f.Assign("j", assignment)
			f.sleepUntil(13)
			require.Equal(t, expected, f.getEntry(0).State.Counts)
		})
	}
}

func TestHooks_EnqueueDependentsOnlyAfterSuccess(t *testing.T) {
	runFixture(t, 0, nil, func(t *testing.T, f *fixture) {
		shard := &state.ShardState{Progress: []state.TriggerProgress{{Trigger: job.DefaultTrigger, TriggerVersion: f.toMillis(0)}}}
		shard.AdvanceCursor(job.DefaultTrigger, f.toMillis(10), 1, job.Failed, "")
		shard.AdvanceCursor(job.DefaultTrigger, f.toMillis(20), 1, job.Succeeded, "")
		assignment := f.newAssignment(job.Job{})
		assignment.Spec.Dependents = []string{"child"}
		assignment.Grants, assignment.PeerStates = []state.Grant{{Shard: job.AfterHook}}, []*state.ShardState{shard, {}}
		f.Assign("j", assignment)
		f.sleepUntil(21)
		require.Len(t, f.enqueued, 1)
		require.Equal(t, f.toMillis(20), f.enqueued[0].Scheduled)
	})
}
