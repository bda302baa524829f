package console

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/job"
)

func TestBuildColumns_UsesLatestOutcomeOfEitherSource(t *testing.T) {
	for _, test := range []struct {
		name                                                string
		etcdOutcome, historyOutcome, rerunOutcome, expected job.Outcome
	}{
		{"tick not started", job.Pending, "", "", job.Pending},
		{"outcome compacted in etcd", job.Unknown, job.Failed, "", job.Failed},
		{"history lags", job.Failed, history.Running, "", job.Failed},
		{"history dropped the result", job.Succeeded, history.Lost, "", job.Succeeded},
		{"node crashed", job.Pending, history.Lost, "", history.Lost},
		{"history lags behind a rerun", job.Succeeded, job.Failed, job.Succeeded, job.Succeeded},
		{"rerun queued", job.Failed, job.Failed, job.Pending, job.Failed},
		{"rerun withdrawn", job.Failed, "", job.Skipped, job.Failed},
		{"rerun withdrawn, with history", job.Succeeded, job.Skipped, job.Skipped, job.Succeeded},
		{"rerun of a coalesced tick withdrawn", job.Coalesced, job.Skipped, job.Skipped, job.Coalesced},
	} {
		t.Run(test.name, func(t *testing.T) {
			ticks := []shardcron.TickStatus{{Tick: "t", Cause: job.CauseSchedule, Results: []job.Result{{Outcome: test.etcdOutcome}}}}
			if test.rerunOutcome != "" {
				ticks = slices.Insert(ticks, 0, shardcron.TickStatus{Tick: "t", Cause: job.CauseRerun, Results: []job.Result{{Outcome: test.rerunOutcome}}})
			}
			historyGrid := history.Grid{Shards: []int{0}, Ticks: []history.GridTick{{Tick: "t", Cells: []history.Cell{{Outcome: test.historyOutcome}}}}}
			columns := buildColumns(ticks, historyGrid)
			require.Len(t, columns, 1)
			require.Equal(t, test.expected, columns[0].cells[0].Outcome)
		})
	}
}

func TestBuildColumns_AppliesOnlyExecutedRerunsToManualTick(t *testing.T) {
	newTick := func(cause job.Cause, outcome job.Outcome) shardcron.TickStatus {
		return shardcron.TickStatus{Tick: "request-1", Cause: cause, Results: []job.Result{{Outcome: outcome}}}
	}
	for rerunOutcome, expected := range map[job.Outcome]job.Outcome{job.Succeeded: job.Succeeded, job.Skipped: job.Failed, job.Pending: job.Failed} {
		columns := buildColumns([]shardcron.TickStatus{newTick(job.CauseRerun, rerunOutcome), newTick(job.CauseManual, job.Failed)}, history.Grid{})
		require.Equal(t, expected, columns[0].cells[0].Outcome, "after a rerun that is %s", rerunOutcome)
	}
	require.Empty(t, buildColumns([]shardcron.TickStatus{newTick(job.CauseRerun, job.Skipped)}, history.Grid{}), "without the original run")
}
