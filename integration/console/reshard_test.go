package console

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/internal/util/nodeid"
)

func TestRerunDialog_RequiresConsentAfterReshard(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f, ctx := newFixture(t).withHistory(), t.Context()
	tickTime := time.Now().Add(-time.Hour).UTC().Truncate(time.Hour)
	alpha := f.joinInvoiceNode("alpha", func(_ context.Context, run shardcron.Run) error {
		if run.Shard == 2 && run.Shards == 3 {
			return errors.New("the ledger is closed")
		}
		return nil
	}, shardcron.Job{Name: "settle", Cron: tickTime.Format("0 0 15 2 1 ? 2006"), Shards: 3}, shardcron.Job{Name: "day report", DependsOn: "settle"})
	testutil.WaitUntil(t, "the dependent to be linked", func() bool { return len(f.describeJob("settle").Dependents) == 1 })
	ticket, err := f.client.Rerun(ctx, "settle", shardcron.RerunOptions{At: tickTime})
	require.NoError(t, err)
	f.waitForReply(ticket)
	require.NoError(t, f.client.Override(ctx, "settle", shardcron.Override{Shards: new(5)}, shardcron.AnyVersion))
	f.waitForReply(f.triggerJob("settle"))

	page := f.openLoggedInPage()
	page.openRoute("job?name=settle")
	page.waitForCount("[data-shard] button.cell", 3+5)
	page.waitForCount("[data-shard='3'] button, [data-shard='4'] button", 2)
	page.checkPage("resharded", "[aria-label='Latest failures']", "the ledger is closed")
	page.waitForCount("[data-shard]", 5) // no row for the after hook slot, which only starts the dependent job
	page.waitForCount("[aria-label='Latest failures'] .status-text", 0)

	page.clickElement(".findings button", "Rerun shard 2")
	page.waitForText("dialog p", "once all its shards have succeeded: day report.")
	submitWithConsent := func(screenshotName string) {
		t.Helper()
		page.clickElement("dialog [type=submit]", "")
		page.checkPage(screenshotName, "dialog .notice", "may now refer to other work")
		page.waitForCondition(`() => !document.querySelector('dialog form').checkValidity()`)
		page.clickElement("dialog label", "anyway")
		page.submitDialog()
	}
	submitWithConsent("rerun-resharded")
	f.WaitForCall("the rerun", func(run testutil.Call) bool {
		return run.Scheduled.Equal(tickTime) && run.Shard == 2 && run.Shards == 5
	})
	page.checkPage("repaired", "[aria-label='Latest failures'] .status-text", "succeeded since")

	page.clickElement("button", "Backfill")
	page.waitForText("dialog small", "day report")
	page.clickElement("dialog label", "Also repeat")
	page.findElement("[name=from]", "").MustEval(`() => { this.value = '2020-01-01T00:00' }`)
	submitWithConsent("backfill-resharded")
	f.WaitForCall("the backfill", func(run testutil.Call) bool { return run.Scheduled.Equal(tickTime) && run.Shard == 4 })

	for _, node := range []string{"alpha", nodeid.Shorten(alpha.Status().NodeID)} {
		page.openRoute("history?outcome=failures&node=alph")
		page.waitForText(".empty", "Nothing matches")
		page.fillInput("node", node)
		page.checkPage("history-of-a-node", "td", "the ledger is closed")
		page.openRoute("jobs?node=" + node)
		page.waitForText("td", "day report")
	}
}

func TestGrid_ArrowKeysSkipEmptyCells(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t)
	f.joinInvoiceNode("alpha", nil, shardcron.Job{Name: "settle", Shards: 3})
	f.triggerJob("settle", 2)
	page := f.openLoggedInPage()
	page.openRoute("job?name=settle")
	page.waitForCount("[data-shard] button.cell", 1)
	page.Keyboard.MustType(input.KeyG, input.ArrowDown)
	page.waitForCondition(`() => document.activeElement.closest('tr')?.dataset.shard === '2'`)
}
