package check

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

func makeTime(seconds float64) time.Time {
	return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(seconds * float64(time.Second)))
}

// fixture is a job of one shard whose ticks at 1 s and 2 s have succeeded on process a.
type fixture struct {
	History
	plan        state.Plan
	extraWrites []Write
}

func newFixture() *fixture {
	f := &fixture{Due: makeTime(2), LeaseTTL: 2 * time.Second}
	f.plan = state.Plan{
		Definition:        state.NewDefinition(job.Job{Name: "j", Cron: "* * * * * ?"}),
		TriggerStartTimes: map[string]job.Millis{job.DefaultTrigger: makeTime(0).UnixMilli()},
		Fence:             5,
		Slots: state.Slots{{Owner: "a-1", Fence: 5, State: state.ShardState{
			Progress: []state.TriggerProgress{{Trigger: job.DefaultTrigger, Cursor: makeTime(2).UnixMilli()}}, Counts: job.Counts{Succeeded: 2},
		}}},
	}
	f.addCall("a", 1, 1, 1.5, nil)
	f.addCall("a", 2, 2, 2.5, nil)
	return f
}

func (f *fixture) addCall(process string, tick, start, end float64, modify func(*job.Run)) {
	run := job.Run{Job: "j", Trigger: job.DefaultTrigger, Cause: job.CauseSchedule, Scheduled: makeTime(tick), Shards: 1, Attempt: 1, Fence: 5}
	if modify != nil {
		modify(&run)
	}
	run.Key = job.FormatKey("j", job.FormatTickName(job.DefaultTrigger, run.Scheduled.UnixMilli()), run.Shard)
	id := int64(len(f.Observations) + 1)
	f.Observations = append(f.Observations,
		Observation{Kind: Started, Process: process, At: makeTime(start), CallID: id, Run: &run},
		Observation{Kind: Ended, Process: process, At: makeTime(end), CallID: id, Outcome: job.Succeeded})
}

func (f *fixture) addFault(kind Kind, start, end float64) {
	f.Observations = append(f.Observations, Observation{Kind: kind, Process: "a", At: makeTime(start), Until: makeTime(end)})
}

// listViolatedRules checks the fixture's history after a JSON round trip.
func (f *fixture) listViolatedRules(t *testing.T) (rules []Rule) {
	t.Helper()
	plan, err := json.Marshal(&f.plan)
	require.NoError(t, err)
	f.Records.Writes = append([]Write{
		{Key: nodesDir + "a-1"}, {Key: leaderKey, Value: "a-1"}, {Key: plansDir + "j", Value: string(plan)},
	}, f.extraWrites...)
	encoded, err := json.Marshal(f.History)
	require.NoError(t, err)
	var history History
	require.NoError(t, json.Unmarshal(encoded, &history))
	for _, violation := range history.Check() {
		t.Log(violation)
		rules = append(rules, violation.Rule)
	}
	slices.Sort(rules)
	return slices.Compact(rules)
}

func TestCheck_ReportsViolationsUnlessExempt(t *testing.T) {
	asSuccessor := func(r *job.Run) { r.Fence = 6 }
	asRecovered := func(r *job.Run) { r.Fence, r.Recovered = 6, true }
	for name, testCase := range map[string]struct {
		modify   func(*fixture)
		expected []Rule
	}{
		"no violation": {func(*fixture) {}, nil},
		"overlap":      {func(f *fixture) { f.addCall("b", 3, 2.2, 3, asSuccessor) }, []Rule{SingleOwner}},
		"overlap while frozen": {func(f *fixture) {
			f.addCall("b", 3, 2.2, 3, asSuccessor)
			f.addFault(Frozen, 2.1, 2.5)
		}, nil},
		"overlap after the freeze": {func(f *fixture) {
			f.addCall("b", 3, 2.2, 3, asSuccessor)
			f.addFault(Frozen, 2.1, 2.3)
		}, []Rule{SingleOwner}},
		"lower fence":     {func(f *fixture) { f.addCall("b", 3, 3, 4, func(r *job.Run) { r.Fence = 4 }) }, []Rule{MonotonicFences}},
		"shared fence":    {func(f *fixture) { f.addCall("b", 3, 3, 4, nil) }, []Rule{MonotonicFences}},
		"spurious repeat": {func(f *fixture) { f.addCall("b", 2, 3, 4, asRecovered) }, []Rule{NoSpuriousRepeats}},
		"marked repeat after a crash": {func(f *fixture) {
			f.addFault(Crashed, 2.6, 2.6)
			f.addCall("b", 2, 3, 4, asRecovered)
		}, nil},
		"unmarked repeat after a crash": {func(f *fixture) {
			f.addFault(Crashed, 2.6, 2.6)
			f.addCall("b", 2, 3, 4, asSuccessor)
		}, []Rule{MarkedRepeats}},
		"at most once, even with a revoked lease": {func(f *fixture) {
			f.plan.Definition.Delivery = job.AtMostOnce
			f.addFault(LeaseRevoked, 1.9, 1.9)
			f.addCall("b", 2, 3, 4, asRecovered)
		}, []Rule{AtMostOnce}},
		"two shard counts": {func(f *fixture) {
			f.addCall("b", 2, 3, 4, func(r *job.Run) { r.Shard, r.Shards = 1, 2 })
		}, []Rule{ConsistentSharding}},
		"lost tick": {func(f *fixture) { f.Observations = f.Observations[2:] }, []Rule{NoLoss}},
		"miscount":  {func(f *fixture) { f.plan.Slots[0].State.Counts.Succeeded = 1 }, []Rule{NoLoss}},
		"skipped without cause": {func(f *fixture) {
			f.Observations = f.Observations[2:]
			shardState := &f.plan.Slots[0].State
			shardState.Counts = job.Counts{Succeeded: 1, Skipped: 1}
			shardState.Progress[0].OutcomeRanges = []state.OutcomeRange{{Through: makeTime(1).UnixMilli(), Outcome: job.Skipped}}
		}, []Rule{Policy}},
		"unfinalized tick": {func(f *fixture) { f.Due = makeTime(3) }, []Rule{Recovery}},
		"after hook overlaps a shard": {func(f *fixture) {
			f.addCall("a", 2, 2.2, 3, func(r *job.Run) { r.Shard = job.AfterHook })
		}, []Rule{HookOrder}},
		"dependent without a completed parent": {func(f *fixture) {
			f.plan.Definition.DependsOn = "parent"
			parent := job.Run{Job: "parent", Key: "parent/other/0", Shards: 1}
			f.Observations = append(f.Observations, Observation{Kind: Started, Process: "b", At: makeTime(1), CallID: 1, Run: &parent})
			f.addCall("a", 3, 3, 4, func(r *job.Run) { r.Cause = job.CauseDependency })
		}, []Rule{Dependencies}},
		"stale checkpoint": {func(f *fixture) {
			run := f.Observations[0].Run
			f.Observations = append(f.Observations,
				Observation{Kind: CheckpointSaved, Process: "a", At: makeTime(1.1), Run: run, Text: fmt.Sprintf(checkpointFormat, 5, 1, 0)},
				Observation{Kind: CheckpointLoaded, Process: "a", At: makeTime(1.2), Run: run})
		}, []Rule{Checkpoints}},
		"write of a dead node": {func(f *fixture) {
			f.extraWrites = []Write{{Key: progressDir + "b-1/j", Value: "{}"}}
		}, []Rule{FencedWrites, NoLeaks}},
		"leaked goroutine": {func(f *fixture) { f.LeakedGoroutineCount = 1 }, []Rule{NoLeaks}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture()
			testCase.modify(f)
			require.ElementsMatch(t, testCase.expected, f.listViolatedRules(t))
		})
	}
}
