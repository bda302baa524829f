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

const unresolvedCard = "[aria-label='Unresolved runs']"

func TestOverview_ResolvesOneSelectedAndAllRuns(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t)
	var jobs []shardcron.Job
	for i := range 25 { // more than one page
		jobs = append(jobs, shardcron.Job{Name: fmt.Sprintf("settle-%02d", i), Shards: 2})
	}
	f.joinTwoNodes(func(_ context.Context, run shardcron.Run) error {
		if run.Cause == shardcron.CauseRerun {
			return nil
		}
		return errors.New("the ledger is closed")
	}, jobs...)
	page := f.openLoggedInPage()
	page.checkPage("overview-well", ".verdict", "All is well")
	f.triggerJob("settle-00", 1)
	for _, j := range jobs {
		f.triggerJob(j.Name)
	}
	page.waitForText(unresolvedCard+" h2", "51 unresolved runs in 25 jobs")
	page.waitForCount(".verdict", 0)

	page.clickElement(unresolvedCard+" button", "Show runs")
	page.waitForCount(".range", 2)
	page.checkPage("overview-ranges", ".range", "the ledger is closed")
	page.clickElement(".range button", "Acknowledge")
	page.waitForText("dialog h2", "Acknowledge 1 run of settle-00")
	page.fillInput("note", "paid by hand")
	page.submitDialog()
	page.waitForText(unresolvedCard+" h2", "50 unresolved runs in 25 jobs")

	page.clickElement("[aria-label='Select settle-01']", "")
	page.clickElement("[aria-label='Select settle-03']", "")
	page.clickElement("button", "Acknowledge 2 selected")
	page.checkPage("acknowledge", "dialog h2", "4 runs of 2 jobs")
	page.submitDialog()
	page.waitForText(unresolvedCard+" h2", "46 unresolved runs in 23 jobs")

	page.clickElement(unresolvedCard+" footer button", "Next")
	page.waitForText("footer", "21–23 of 23")
	page.clickElement("button", "Rerun all")
	page.waitForText("dialog h2", "Rerun 46 runs of 23 jobs")
	page.submitDialog()
	page.waitForText(".verdict", "All is well")
	require.Len(t, f.FilterCalls(func(call testutil.Call) bool { return call.Cause == shardcron.CauseRerun }), 46)
	require.Contains(t, f.auditLog.String(), `note="paid by hand" runs=1`)
}

func TestOverview_ReportsSkipsAndPausesInsteadOfAllIsWell(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t)
	f.joinTwoNodes(func(_ context.Context, run shardcron.Run) error {
		if run.Shard == 217 && run.Cause == shardcron.CauseSchedule {
			return fmt.Errorf("bank holiday: %w", shardcron.ErrSkip)
		}
		return nil
	})
	storedJob := newOneTimeJob("settle", 300)
	storedJob.Handler = "invoice"
	require.NoError(t, f.client.CreateJobs(t.Context(), storedJob))
	testutil.WaitUntil(t, "the tick to end", func() bool { return f.describeJob("settle").Counts.Total() == 300 })
	f.waitForReply(f.triggerJob("settle", 4, 5))
	page := f.openLoggedInPage()
	page.waitForText(".verdict", "Skipped in the last day: 1 run")
	page.checkPage("overview-skipped", "[aria-label='Skipped in the last day']", "shard 217 skipped")

	page.openRoute("job?name=settle")
	page.waitForCount(".summary-row [data-outcome=partial]", 2)
	page.waitForText(".summary-row [title*='299 of 300 succeeded']", "½")
	page.waitForText(".grid-caption", "2 of 300 succeeded")
	page.waitForText(".findings", "Shard 217 skipped")
	page.checkPage("job-partial", ".grid tbody tr:nth-child(2)[data-shard='217']", "")

	_, err := f.client.Pause(t.Context(), shardcron.Scope{Job: "settle", Shard: new(3)})
	require.NoError(t, err)
	page.openRoute("")
	page.waitForText(".verdict", "Paused, wholly or partly: 1 job")
}

func TestOverview_ListsQuarantinedShard(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t)
	var startCount atomic.Int64
	crashingJob := shardcron.Job{Name: "settle", MaxRecoveries: 1}
	f.Config.LeaseTTL = 3 * time.Second
	for i := range int64(2) {
		node := f.joinInvoiceNode(fmt.Sprint("crashing-", i), func(ctx context.Context, run shardcron.Run) error {
			startCount.Add(1)
			return blockUntilCanceled(ctx, run)
		}, crashingJob)
		if i == 0 {
			f.triggerJob("settle")
		}
		testutil.WaitUntil(t, "the run to start", func() bool { return startCount.Load() > i })
		node.Crash()
	}
	f.Config.LeaseTTL = 10 * time.Second
	f.joinInvoiceNode("survivor", nil, crashingJob)
	page := f.openLoggedInPage()
	page.checkPage("overview-quarantined", "[aria-label='Quarantined shards']", "shard 0 kept dying")
	page.clickElement("[aria-label='Quarantined shards'] button", "Resume")
	page.waitForCount("[aria-label='Quarantined shards']", 0)
}
