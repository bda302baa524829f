package console

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func TestLogin_AcceptsTokenFromFormOrLink(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t)
	require.NoError(t, f.client.CreateJobs(t.Context(), shardcron.Job{Name: "settle", Handler: "invoice"}))
	page := f.openPage()
	page.MustNavigate(f.baseURL + "#/job?name=settle")
	page.fillInput("token", "wrong")
	page.clickElement("button", "Log in")
	page.waitForText(".notice", "not accepted")
	page.fillInput("token", readOnlyToken+" ")
	page.clickElement("button", "Log in")
	page.waitForText("h1", "settle")
	page.waitForText(".tag", "read-only")
	page.waitForCount("main button:enabled", 0)

	page.clickElement("button", "Log out")
	page.waitForText("h1", "Log in")
	page.MustNavigate(f.console.LoginLink(f.baseURL))
	page.waitForText("h1", "Overview")
	require.Equal(t, f.baseURL+"/#/", page.MustInfo().URL)
	page.clickElement("button", "Theme")
	page.MustReload()
	page.waitForText("h1", "Overview")
	page.waitForCondition(`() => getComputedStyle(document.documentElement).colorScheme === 'dark'`)
	page.clickElement("button", "Keys")
	page.waitForText("dialog", "Move in the grid")
	page.openRoute("history")
	page.checkPage("no-history", ".empty", "No history database")
}

func TestJobPage_ShowsFailover(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t).withHistory()
	billingJob := shardcron.Job{Name: "settle", Shards: 2}
	page := f.openLoggedInPage()
	f.Config.LeaseTTL = 3 * time.Second
	primary := f.joinInvoiceNode("primary", blockUntilCanceled, billingJob)
	f.triggerJob("settle")
	page.openRoute("job?name=settle")
	page.waitForCount("[data-shard] .cell[data-outcome=running]", 2)
	page.waitForText("[data-shard='1'] .owner", "primary")

	primary.Proxy.Disconnect()
	f.Config.LeaseTTL = 10 * time.Second
	f.joinInvoiceNode("successor", nil, billingJob)
	page.waitForCount("[data-shard] .cell[data-outcome=succeeded]", 2)
	page.waitForText("[data-shard='1'] .owner", "successor")
	page.waitForCondition(`() => document.querySelector('.chart') !== null`)
	page.clickElement("[data-shard='1'] button", "")
	page.checkPage("attempts", "dialog table", "primary")
	page.openRoute("history?show=moves")
	page.waitForCondition(`() => [...document.querySelectorAll('tr')].some(row => /primary\s+successor/.test(row.innerText))`)
	page.openRoute("nodes")
	page.waitForCount(".nodes .card", 1)
}

func TestJobPage_TriggersInterruptsAndPauses(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t)
	f.joinInvoiceNode("alpha", blockUntilCanceled, shardcron.Job{Name: "settle", Cron: leapDayCron, Shards: 4})
	page := f.openLoggedInPage()
	page.Keyboard.MustType(input.Slash)
	page.waitForCondition(`() => document.activeElement.type === 'search'`)
	page.MustInsertText("SETT")
	page.waitForCondition(`() => location.hash.endsWith('search=SETT')`)
	page.Keyboard.MustType(input.ArrowDown, input.Enter)
	page.waitForText("h1", "settle")

	page.Keyboard.MustType(input.KeyT)
	page.fillInput("data", "month = 2027-01\nnote=a=b")
	page.fillInput("shards", "one")
	page.clickElement("dialog [type=submit]", "")
	page.waitForText("dialog .notice", `Shards: "one" is not a shard`)
	page.fillInput("shards", "1-2")
	page.submitDialog()
	run := f.WaitForCall("the manual run", func(run testutil.Call) bool { return run.Shard == 2 })
	require.Subset(t, run.Data, map[string]string{"month": "2027-01", "note": "a=b"})
	page.waitForCount("[data-shard] .cell[data-outcome=running]", 2)
	page.clickElement("button", "Interrupt")
	page.submitDialog()
	page.waitForCount("[data-shard] .cell[data-outcome=interrupted]", 2)

	page.clickElement("button", "Pause")
	page.waitForText("dialog", "Ticks are skipped")
	require.NotEqual(t, shardcron.StatePaused, f.describeJob("settle").State, "state before the confirmation")
	page.submitDialog()
	page.waitForText(".heading .badge", "paused")
	page.clickElement(".heading button", "Resume")
	page.waitForText(".heading .badge", "incomplete") // the interrupted runs are unresolved
}

func TestActions_PauseGroupDrainAndWithdraw(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t)
	f.joinInvoiceNode("alpha", nil, shardcron.Job{Name: "settle", Group: "pay", Cron: leapDayCron}, shardcron.Job{Name: "other", Cron: leapDayCron})
	page := f.openLoggedInPage()
	page.openRoute("jobs")
	page.clickElement("td a.tag", "pay")
	page.clickElement("button", "Pause group")
	page.submitDialog()
	page.clickElement("a", "Show all")
	page.waitForCount("tbody tr", 2)
	page.waitForCount("td .badge.neutral", 1)

	page.openRoute("nodes")
	page.clickElement("button", "Drain")
	page.submitDialog()
	page.waitForText(".badge", "drained")
	page.openRoute("job?name=other")
	page.waitForText(".findings", "alpha is drained")
	page.waitForText(".owner", "none")
	f.triggerJob("other")
	page.clickElement("td button.quiet", "Withdraw")
	page.submitDialog()
	page.waitForText("td", "withdrawn")
	page.openRoute("nodes")
	page.clickElement("button", "Undo drain")
	page.waitForText(".badge", "active")
	page.openRoute("job?name=other")
	page.waitForCount("[data-shard] .cell[data-outcome=skipped]", 1)
}

func TestEditor_OverridesDeclaredJob(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t)
	f.joinInvoiceNode("alpha", nil, shardcron.Job{Name: "settle", Cron: leapDayCron, Param: "two\r\nlines"})
	page := f.openLoggedInPage()
	page.openRoute("job?name=settle")
	page.clickElement("button", "Edit")
	page.fillInput("cron", "61 9 29 2 *")
	page.waitForText("dialog .preview .warning", "61")
	page.fillInput("cron", "30 9 29 2 *")
	page.waitForText("dialog .preview", "09:30")
	page.submitDialog()
	page.waitForText("[aria-label=Override]", leapDayCron+" → 30 9 29 2 *")
	require.Len(t, f.describeJob("settle").Differences, 1)

	page.clickElement("button", "Edit")
	page.fillInput("timeout_ns", "1h30m")
	require.NoError(t, f.client.Override(t.Context(), "settle", shardcron.Override{Param: new("concurrent edit")}, shardcron.AnyVersion))
	page.waitForText("[aria-label=Override]", "concurrent edit")
	page.clickElement("dialog [type=submit]", "")
	page.checkPage("conflict", "dialog footer .notice", "→ concurrent edit")
	definition := f.describeJob("settle").Definition
	require.Equal(t, "concurrent edit", definition.Param)
	require.Zero(t, definition.Timeout, "the stale edit must not be applied")
	require.Equal(t, "1h30m", page.findElement("[name=timeout_ns]", "").MustText(), "the form must keep its input")
	page.clickElement("dialog button", "Cancel")
	page.clickElement("button", "Reset")
	page.submitDialog()
	page.waitForCount("[aria-label=Override]", 0)
}

func TestEditor_CreatesEditsAndDeletesStoredJob(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t)
	f.joinInvoiceNode("alpha", nil)
	page := f.openLoggedInPage()
	page.openRoute("jobs")
	page.clickElement("button", "New job")
	page.fillInput("name", "invoice/acme")
	page.fillInput("handler", "invoice")
	page.fillInput("cron", leapDayCron)
	page.checkPage("create", "dialog .preview", "February")
	page.submitDialog()
	page.clickElement("button", "Edit")
	page.fillInput("shards", "3")
	page.waitForText("dialog footer", "reshards the job")
	page.submitDialog()
	page.waitForCount("[data-shard]", 3)
	detail := f.describeJob("invoice/acme")
	require.False(t, detail.Overridden)
	require.Equal(t, 3, detail.Origin.Shards)
	require.Equal(t, leapDayCron, detail.Origin.Cron)

	page.clickElement("button", "Backfill")
	page.MustEval(`() => { document.querySelector('[name=from]').value = '2024-01-01T00:00' }`)
	page.checkPage("backfill", "dialog", "oldest first")
	page.submitDialog()
	f.WaitForCall("the backfill", func(run testutil.Call) bool { return run.Scheduled.Year() == 2024 })
	page.clickElement("button", "Delete")
	page.submitDialog()
	page.waitForText(".empty", "No jobs yet")
}

func TestRunDialog_RerunsFailedShard(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	for name, hasHistory := range map[string]bool{"with history": true, "without history": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			if hasHistory {
				f.withHistory()
			}
			f.joinInvoiceNode("alpha", func(_ context.Context, run shardcron.Run) error {
				run.SetOutput("posted 12 of 30")
				if run.Shard == 1 && !run.Recovered {
					return errors.New("the ledger is closed")
				}
				return nil
			}, shardcron.Job{Name: "settle", Shards: 3})
			f.waitForReply(f.triggerJob("settle"))
			page := f.openLoggedInPage()
			page.waitForText(unresolvedCard, "the ledger is closed")
			page.clickElement(unresolvedCard+" a", "settle")
			page.waitForText(".findings", "Shard 1 did not finish")

			// A poll must preserve the focus and the selection.
			page.Keyboard.MustType(input.KeyG, input.ArrowDown, input.ArrowDown)
			page.MustEval(`() => getSelection().selectAllChildren(document.querySelector('.findings code'))`)
			page.waitForPoll()
			require.Equal(t, "the ledger is closed", page.MustEval(`() => String(getSelection())`).Str())
			page.Keyboard.MustType(input.Enter)
			page.waitForText("dialog .reason", "the ledger is closed")
			if hasHistory {
				page.waitForText("dialog .output", "posted 12 of 30")
			}
			page.clickElement("dialog button", "Rerun this shard")
			page.submitDialog()
			page.waitForCount("[data-shard] .cell[data-outcome=succeeded]", 3)
			page.waitForCount(".findings", 0)
			first := f.WaitForCall("the failure", func(run testutil.Call) bool { return run.Shard == 1 })
			rerun := f.WaitForCall("the rerun", func(run testutil.Call) bool { return run.Recovered })
			require.Equal(t, first.Key, rerun.Key)
			require.EqualValues(t, 4, f.describeJob("settle").Counts.Total())
		})
	}
}

func TestPages_RenderSpecialNamesAsText(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t).withHistory()
	markup := listSpecialNames()[0]
	var jobs []shardcron.Job
	for _, name := range listSpecialNames() {
		jobs = append(jobs, shardcron.Job{Name: name, Group: markup, Description: markup, Param: markup})
	}
	f.joinInvoiceNode(markup, func(_ context.Context, run shardcron.Run) error {
		run.SetOutput(markup)
		return errors.New(markup + strings.Repeat("x", 500))
	}, jobs...)
	f.waitForReply(f.triggerJob(markup))
	page := f.openLoggedInPage()
	page.waitForText(".name", markup)
	for _, name := range slices.Backward(listSpecialNames()) {
		page.openRoute("jobs")
		page.waitForCondition(`name => {
			const link = [...document.querySelectorAll('td a.name')].find(anchor => anchor.title === name);
			link?.click();
			return Boolean(link) || document.querySelector('h1').textContent === name;
		}`, name)
		page.waitForCondition(`name => document.querySelector('h1').textContent === name`, name)
	}
	page.clickElement(".findings button", "Details")
	page.checkPage("special-names", "dialog .output", markup)
	page.waitForCount("main img, dialog img", 0)
	for route, selector := range map[string]string{"": ".tiles", "nodes": ".nodes", "history?job=" + url.QueryEscape(markup): ".tabs"} {
		page.openRoute(route)
		page.waitForText(selector, "")
		page.checkPage("special-names-"+selector[1:], "main", markup)
		page.waitForCount("main img", 0)
	}
}

func TestGrid_FallsBackToEtcdWhenHistoryFails(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t).withHistory()
	failRun := func(context.Context, shardcron.Run) error { return errors.New("the ledger is closed") }
	f.joinInvoiceNode("alpha", failRun, shardcron.Job{Name: "settle"})
	f.waitForReply(f.triggerJob("settle"))
	require.NoError(t, f.recorder.Close())
	require.NoError(t, f.db.Close())
	page := f.openLoggedInPage()
	page.openRoute("job?name=settle")
	page.waitForText(".notice", "The history cannot be read")
	page.waitForText(".findings", "the ledger is closed")
	page.waitForText(".top-bar .badge", "history is down")
	page.openRoute("history")
	page.checkPage("history-outage", ".notice", "The history database cannot be read.")
}

func TestPolling_KeepsDataDuringEtcdOutage(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t)
	require.NoError(t, f.client.CreateJobs(t.Context(), shardcron.Job{Name: "settle", Handler: "invoice"}))
	page := f.openLoggedInPage()
	page.waitForText(".name", "settle")
	f.Etcd.Stop()
	page.checkPage("outage", ".notice", "etcd cannot be read. Showing data loaded")
	page.waitForText(".verdict", "not known")
	page.waitForText(".top-bar .badge", "etcd is down")
	page.waitForText(".name", "settle")
	f.Etcd.Restart()
	page.waitForText(".top-bar .badge", "live")
}
