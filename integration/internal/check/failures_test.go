package check

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

// addFailure adds a failed call at 3 s and its event. With isStored it adds the report that includes it.
func (f *fixture) addFailure(t *testing.T, isStored bool) {
	f.plan.Format, f.plan.Slots[0].State.Format = state.Format2, state.Format2
	f.addCall("a", 3, 3, 3.5, nil)
	f.Observations[len(f.Observations)-1].Outcome = job.Failed
	event := &job.Event{Kind: job.RunFinished, Run: *f.Observations[len(f.Observations)-2].Run, Outcome: job.Failed}
	f.Observations = append(f.Observations, Observation{Kind: EventEmitted, Process: "a", At: makeTime(3.5), Event: event})
	if isStored {
		stored := f.plan.Slots[0].State.Clone()
		stored.AdvanceCursor(job.DefaultTrigger, makeTime(3).UnixMilli(), 1, job.Failed, "")
		report, err := json.Marshal(state.Report{Entries: []state.ReportEntry{{Shards: []int{0}, Fence: 5, State: stored}}})
		require.NoError(t, err)
		f.extraWrites = append(f.extraWrites, Write{Key: progressDir + "a-1/j", Value: string(report)})
	}
}

func TestCheck_ComparesAuditsWithStoredOutcomes(t *testing.T) {
	makePage := func(count int64) status.FailurePage {
		return status.FailurePage{Unresolved: count, Failures: []status.Failure{
			{Trigger: job.DefaultTrigger, Shards: []int{0}, From: makeTime(3), To: makeTime(3), Outcome: job.Failed, Count: count},
		}}
	}
	for name, testCase := range map[string]struct {
		isStored bool
		audit    Audit
		expected []Rule
	}{
		"stored and listed":         {true, Audit{Failures: makePage(1)}, nil},
		"stored and omitted":        {true, Audit{}, []Rule{FailureRecords}},
		"counted twice":             {true, Audit{Failures: makePage(2)}, []Rule{FailureRecords}},
		"neither stored nor listed": {false, Audit{}, nil},
		"listed but not stored":     {false, Audit{Failures: makePage(1)}, []Rule{FailureRecords}},
		"verified as a success": {
			true, Audit{Failures: makePage(1), Verification: &status.Verification{From: makeTime(3), To: makeTime(3)}}, []Rule{Verification},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture()
			f.addFailure(t, testCase.isStored)
			testCase.audit.Job, testCase.audit.At = "j", makeTime(4)
			f.Audits = []Audit{testCase.audit}
			require.ElementsMatch(t, testCase.expected, f.listViolatedRules(t))
		})
	}
}
