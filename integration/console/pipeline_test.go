package console

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func TestPipelinePage_LeadsFromBlockedJobToFailedRunAndResults(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f, markup := newFixture(t), listSpecialNames()[0]
	f.joinTwoNodes(func(_ context.Context, run shardcron.Run) error {
		switch {
		case run.Job != "orders":
			return nil
		case run.Shard == 0:
			return run.SetResult([]byte(markup))
		case run.Data["ledger"] == "closed" && !run.Recovered:
			return errors.New("the ledger is closed")
		}
		return run.SetResult([]byte{0xff, 0xfe})
	}, shardcron.Job{Name: "orders", Shards: 2}, shardcron.Job{Name: "__proto__", DependsOn: "orders"},
		shardcron.Job{Name: "invoices", DependsOn: "orders", WaitFor: []string{"__proto__"}, Shards: 2},
		shardcron.Job{Name: markup, DependsOn: "invoices"}, shardcron.Job{Name: "unconnected"})
	f.waitForReply(f.triggerJob("orders"))
	_, err := f.client.Trigger(t.Context(), "orders", shardcron.TriggerOptions{Data: map[string]string{"ledger": "closed"}})
	require.NoError(t, err)
	testutil.WaitUntil(t, "the last job to be blocked", func() bool { return f.describeJob(markup).BlockedTicks == 1 })

	page := f.openLoggedInPage()
	page.clickElement("nav a", "Pipelines")
	page.checkPage("pipelines", "tr", "1 failed3 blocked")
	page.clickElement("td a", "orders")
	page.waitForCount(".graph-node[data-outcome=blocked]", 3)
	page.waitForCount(".graph-node", 4)
	page.waitForCount(".graph polyline", 4)
	page.waitForCount(".graph polyline.wait-for", 1)
	page.clickElement(".graph-node", markup)
	page.waitForText("[aria-label='Selected job'] h2", markup)
	page.checkPage("pipeline", ".blocker", "the ledger is closed")
	page.waitForCount(".blocker", 1) // not __proto__, which the same run blocks

	page.clickElement(".tick-strip [data-outcome=complete]", "")
	page.waitForCount(".graph-node[data-outcome=succeeded]", 4)
	page.clickElement(".graph-node", "orders")
	page.waitForText("[aria-label='Selected job'] h2", "orders")
	page.clickElement("button", "Show results")
	page.waitForText("dialog .result", "2 bytes, in base64 since this is not UTF-8://4=")
	page.checkPage("results", "dialog .value", markup)
	page.waitForCount("main img, dialog img", 0)

	page.openRoute("job?name=" + url.QueryEscape(markup))
	page.clickElement(".range a", "See what blocks it")
	page.clickElement(".blocker button", "Open shard 1")
	page.waitForText("dialog .reason", "the ledger is closed")
	page.clickElement("dialog button", "Rerun this shard")
	page.submitDialog()
	page.waitForCount(".graph-node[data-outcome=succeeded]", 4)

	page.openRoute("job?name=orders")
	page.clickElement("[data-shard='1'] button", "")
	page.checkPage("run-result", "dialog .result", "//4=")
	page.waitForCount("dialog .value", 1)
	page.Keyboard.MustType(input.Escape)

	// No job follows a run of only some shards, so none may appear to have succeeded.
	f.waitForReply(f.triggerJob("orders", 0))
	page.openRoute("pipeline?name=orders")
	page.waitForText(".tick-strip [data-outcome=partial][aria-pressed=true]", "")
	page.waitForText(".notice", "only some shards")
	page.waitForCount(".graph-node[data-outcome=succeeded]", 0)
}

func TestPoolsPage_ListsHoldersAndWaiters(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t)
	f.joinTwoNodes(blockUntilCanceled, shardcron.Job{Name: "orders", Shards: 5, Pool: shardcron.Pool{Name: "database", Limit: 2}},
		shardcron.Job{Name: "usage", Pool: shardcron.Pool{Name: "database", Limit: 3}})
	f.triggerJob("orders")
	page := f.openLoggedInPage()
	page.openRoute("job?name=orders")
	page.clickElement("dd a", "database")
	page.checkPage("pools", ".pool header", "2 of 2 permits held, 3 waiting")
	page.waitForCount(".pool .badge.running", 2)
	page.waitForText(".pool tr:last-child", "waits, no. 3")
	page.waitForText(".pool .notice", "disagree on the limit")
	page.waitForText(".pool footer", "usage (limit 3)")
}

func TestGrid_ShowsBroadcastJobByNode(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f, flush := newFixture(t), shardcron.Job{Name: "flush", Broadcast: true}
	succeed := func(context.Context, shardcron.Run) error { return nil }
	waitForNodeCount := func(expected int) {
		testutil.WaitUntil(t, fmt.Sprint(expected, " nodes to have the job"), func() bool { return f.describeJob("flush").Shards == expected })
	}
	alpha := f.JoinNode("alpha", succeed, flush)
	f.JoinNode("beta", func(_ context.Context, run shardcron.Run) error {
		if run.Data["cache"] == "locked" && !run.Recovered {
			return errors.New("the cache is locked")
		}
		return nil
	}, flush)
	waitForNodeCount(2)
	f.waitForReply(f.triggerJob("flush"))
	require.NoError(t, alpha.Stop())
	waitForNodeCount(1)
	ticket, err := f.client.Trigger(t.Context(), "flush", shardcron.TriggerOptions{Data: map[string]string{"cache": "locked"}})
	require.NoError(t, err)
	f.waitForReply(ticket)

	// The remaining node's shard number equals the job's shard count.
	page := f.openLoggedInPage()
	page.openRoute("job?name=flush")
	page.waitForText(".findings h2", "Shard 1 (node beta) did not finish")
	page.waitForText(".findings button", "Rerun shard 1")
	page.clickElement("[data-shard='1'] [data-outcome=failed]", "")
	page.clickElement("dialog button", "Rerun this shard")
	page.submitDialog()
	page.waitForCount(".summary-row [data-outcome=complete]", 2)

	f.JoinNode("gamma", succeed, flush)
	waitForNodeCount(2)
	f.waitForReply(f.triggerJob("flush"))
	page.waitForCount(".summary-row [data-outcome=complete]", 3)
	page.checkPage("job-broadcast", "h2", "Nodes × ticks")
	actual := page.MustEval(`() => [...document.querySelectorAll('[data-shard]')]
		.map(row => row.cells[0].textContent + ' ' + row.querySelectorAll('[data-outcome=succeeded]').length).join()`).Str()
	require.Equal(t, "gamma 1,former node 1,beta 3", actual)
}
