package console

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

// newOneTimeJob returns a job whose only tick is due in two seconds.
func newOneTimeJob(name string, shardCount int) shardcron.Job {
	tickTime := time.Now().Add(2 * time.Second).Truncate(time.Second)
	return shardcron.Job{Name: name, Shards: shardCount, MisfireThreshold: time.Hour, Triggers: []shardcron.Trigger{{Name: "once", At: tickTime}}}
}

func TestPages_ShowJobsThatNeedAttention(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t)
	var isLedgerOpen atomic.Bool
	lateJob := newOneTimeJob("report", 1)
	lateJob.Deadline = time.Second
	f.joinInvoiceNode("alpha", func(ctx context.Context, run shardcron.Run) error {
		switch {
		case run.Job == "export":
			run.SetProgress(1204, 3880)
			<-t.Context().Done() // ignores the cancellation of ctx
		case run.Job == "report":
			run.SetProgress(7, 0)
			return blockUntilCanceled(ctx, run)
		case !isLedgerOpen.Load():
			return errors.New("the ledger is closed")
		}
		return nil
	}, shardcron.Job{Name: "settle eu", Cron: leapDayCron, Shards: 3}, shardcron.Job{Name: "payout", Cron: leapDayCron},
		shardcron.Job{Name: "export", Timeout: time.Second}, lateJob)
	f.triggerJob("export")
	f.waitForReply(f.triggerJob("settle eu"))
	f.waitForReply(f.triggerJob("payout"))
	isLedgerOpen.Store(true)
	f.waitForReply(f.triggerJob("settle eu"))
	_, err := f.client.Pause(t.Context(), shardcron.Scope{Job: "payout"})
	require.NoError(t, err)

	page := f.openLoggedInPage()
	page.waitForText(unresolvedCard+" .badges", "incomplete3 unresolved")
	page.waitForText(unresolvedCard+" .badges", "paused1 unresolved")
	page.waitForText("[aria-label='Missed deadlines']", "report")
	page.waitForText("[aria-label='Stuck runs']", "export")
	page.waitForText(".tile.error", "Need attention4")
	page.checkPage("attention-overview", "[aria-label='Running now']", "stuck1,204 of 3,880")
	page.clickElement(".tile.error", "")
	page.waitForCount("tbody tr", 4)
	page.checkPage("attention-jobs", ".tabs [aria-current]", "Need attention 4")
	page.openRoute("job?name=export")
	page.checkPage("job-stuck", "[aria-label='Running now']", "stuck1,204 of 3,880")
	page.openRoute("job?name=report")
	page.waitForText(".findings", "deadline")
	page.checkPage("job-past-deadline", "[aria-label='Running now']", "7 done")
	page.openRoute("job?name=settle+eu")
	page.checkPage("job-incomplete", unresolvedCard, "3 unresolved runs")

	page.clickElement("button", "Acknowledge all")
	page.submitDialog()
	page.waitForText(".heading .badge.success", "ok")
	page.waitForCount(".findings .error", 0)
	page.openRoute("jobs?state=ok")
	page.waitForText(".tabs [aria-current]", "OK 1")
	page.waitForCount("tbody tr", 1)
}

func TestEditor_KeepsDeadlineAndResolveOnSuccess(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t)
	storedJob := shardcron.Job{Name: "sync", Handler: "invoice", Cron: leapDayCron, Deadline: time.Hour, ResolveOnSuccess: true}
	require.NoError(t, f.client.CreateJobs(t.Context(), storedJob))
	page := f.openLoggedInPage()
	page.openRoute("job?name=sync")
	page.clickElement("button", "Edit")
	page.fillInput("timeout_ns", "5m")
	page.submitDialog()
	actual := f.describeJob("sync").Definition
	require.Equal(t, 5*time.Minute, actual.Timeout)
	require.Equal(t, time.Hour, actual.Deadline)
	require.True(t, actual.ResolveOnSuccess)

	page.waitForText("[aria-label=Settings]", "Timeout5m")
	page.clickElement("button", "Edit")
	page.clickElement("summary", "More settings")
	page.fillInput("deadline_ns", "2h")
	page.findElement("[name=resolve_on_success]", "").MustSelect("A rerun or an acknowledgement")
	page.checkPage("edit-deadline", "dialog", "Deadline")
	page.submitDialog()
	actual = f.describeJob("sync").Definition
	require.Equal(t, 2*time.Hour, actual.Deadline)
	require.False(t, actual.ResolveOnSuccess)
}

// readGridCells returns the outcome of each cell, by "tick/shard".
func (f *fixture) readGridCells(name string, tickCount int) map[string]string {
	if f.recorder != nil {
		require.NoError(f.t, f.recorder.Flush(f.t.Context()))
	}
	_, body := f.sendRequest(f.t, fmt.Sprintf("GET jobs/%s/grid?ticks=%d", name, tickCount), "")
	grid := decodeJSON[struct {
		Ticks []struct{ Tick string }
		Rows  []struct{ Cells []struct{ Outcome string } }
	}](f.t, body)
	outcomes := map[string]string{}
	for shard, row := range grid.Rows {
		for i, cell := range row.Cells {
			outcomes[fmt.Sprintf("%s/%d", grid.Ticks[i].Tick, shard)] = cell.Outcome
		}
	}
	return outcomes
}

func TestGrid_IgnoresWithdrawnAndSkippedReruns(t *testing.T) {
	for name, hasHistory := range map[string]bool{"with history": true, "without history": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			if hasHistory {
				f.withHistory()
			}
			f.joinInvoiceNode("alpha", func(_ context.Context, run shardcron.Run) error {
				if run.Cause == shardcron.CauseRerun {
					return shardcron.ErrSkip
				} else if run.Shard == 1 {
					return errors.New("the ledger is closed")
				}
				return nil
			}, newOneTimeJob("settle", 2))
			testutil.WaitUntil(t, "the scheduled tick to end", func() bool { return f.describeJob("settle").Counts.Total() == 2 })
			f.waitForReply(f.triggerJob("settle"))
			ticks, err := f.client.RecentTicks(t.Context(), "settle", 2)
			require.NoError(t, err)
			require.Len(t, ticks, 2)
			expected := map[string]string{}
			for _, tick := range ticks {
				expected[tick.Tick+"/0"], expected[tick.Tick+"/1"] = "succeeded", "failed"
			}
			require.Equal(t, expected, f.readGridCells("settle", 2))
			rerunTicks := func() (tickets []shardcron.Ticket) {
				for _, tick := range ticks {
					ticket, err := f.client.Rerun(t.Context(), "settle", shardcron.RerunOptions{Tick: tick.Tick})
					require.NoError(t, err)
					tickets = append(tickets, ticket)
				}
				return tickets
			}
			require.NoError(t, f.client.WaitAll(t.Context(), rerunTicks(), nil))
			require.Equal(t, expected, f.readGridCells("settle", 2), "after skipped reruns")

			_, err = f.client.Drain(t.Context(), "alpha")
			require.NoError(t, err)
			testutil.WaitUntil(t, "the node to release its shards", func() bool { return f.listNodes()[0].Shards == 0 })
			tickets := rerunTicks()
			_, err = f.client.Withdraw(t.Context(), "settle")
			require.NoError(t, err)
			require.Equal(t, expected, f.readGridCells("settle", 2), "with withdrawn reruns in the queue")
			_, err = f.client.Undrain(t.Context(), "alpha")
			require.NoError(t, err)
			require.NoError(t, f.client.WaitAll(t.Context(), tickets, nil))
			require.Equal(t, expected, f.readGridCells("settle", 2), "after withdrawn reruns")
			if hasHistory { // the only source once the replies have expired from etcd
				grid, err := f.reader.Grid(t.Context(), "settle", 2)
				require.NoError(t, err)
				require.Len(t, grid.Ticks, 2)
				for _, tick := range grid.Ticks {
					require.Equal(t, []shardcron.Outcome{shardcron.Succeeded, shardcron.Failed}, []shardcron.Outcome{tick.Cells[0].Outcome, tick.Cells[1].Outcome})
				}
			}
		})
	}
}
