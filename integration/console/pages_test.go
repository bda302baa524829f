package console

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

// checkPage waits for text, and requires that the page shows no unformatted value or UTC time, and fits a phone and a desktop.
// If SHARDCRON_SCREENSHOTS names a directory, it saves a light and a dark screenshot of each width there.
func (page *browserPage) checkPage(name, selector, text string) {
	page.t.Helper()
	page.waitForText(selector, text)
	pageText := page.MustEval(`() => document.body.innerText`).Str()
	require.NotRegexp(page.t, `\b(undefined|NaN|null|false|object Object|rpc error)\b|sql: |at \d{4}-\S+Z`, pageText, name)
	for _, width := range []int{390, 1280} {
		page.MustSetViewport(width, 876, 1, false)
		require.False(page.t, page.MustEval(`() => document.documentElement.scrollWidth > innerWidth`).Bool(), "%s overflows %d px", name, width)
		if outputDirectory := os.Getenv("SHARDCRON_SCREENSHOTS"); outputDirectory != "" {
			for _, scheme := range []string{"dark", "light"} {
				features := []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
				require.NoError(page.t, proto.EmulationSetEmulatedMedia{Features: features}.Call(page))
				page.MustScreenshot(filepath.Join(outputDirectory, fmt.Sprintf("%s-%d-%s.png", name, width, scheme)))
			}
		}
	}
}

func TestPages_RenderEmptyNamespace(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t).withHistory()
	page := f.openLoggedInPage()
	page.checkPage("empty-overview", ".empty", "No jobs yet")
	for route, text := range map[string]string{
		"jobs": "No jobs yet", "nodes": "No node is up", "history": "Nothing is recorded yet", "job": "Not found",
		"pipelines": "No pipelines yet", "pools": "No pools yet", "queues": "No queues yet",
	} {
		page.openRoute(route)
		page.waitForCondition(`route => document.title.toLowerCase().startsWith(route + ' ')`, route)
		page.checkPage("empty-"+route, ".empty", text)
	}
	require.NoError(t, f.client.CreateJobs(t.Context(), shardcron.Job{Name: "invoice/acme", Handler: "invoice", Cron: leapDayCron, Shards: 2}))
	page.openRoute("job?name=invoice%2Facme")
	page.checkPage("new-job", ".notice", "no node is up")
	page.clickElement("button", "Log out")
	page.checkPage("login", "h1", "Log in")
}

// populateBusyCluster runs a billing cluster through thirty hours of ticks, of which some fail.
func populateBusyCluster(f *fixture) {
	ctx, latestTick := f.t.Context(), time.Now().Truncate(time.Hour)
	handler := func(ctx context.Context, run shardcron.Run) error {
		ageHours := max(0, int(latestTick.Sub(run.Scheduled)/time.Hour)) // a new hour may begin meanwhile
		switch {
		case run.Job == "export-ledger":
			<-ctx.Done()
		case run.Job == "reindex" && ageHours == 0 && run.Shard%211 == 70:
			return errors.New("index is locked")
		case run.Job != "settle":
			return nil
		case ageHours == 0 && run.Shard == 5, ageHours == 17 && run.Shard%6 == 2:
			run.SetOutput("opened batch 20417\nposted 1,204 of 3,880 entries\nledger answered 503, giving up")
			return errors.New("post batch 20417: ledger answered 503 Service Unavailable")
		case (ageHours == 9 || ageHours == 10) && run.Shard == 9:
			return fmt.Errorf("bank holiday: %w", shardcron.ErrSkip)
		}
		time.Sleep(time.Duration(15+(ageHours+6)%12*2+run.Shard*(2+ageHours*ageHours%3)) * time.Millisecond)
		return nil
	}
	jobs := []shardcron.Job{
		{
			Name: "settle", Group: "payments", Description: "Posts each region's card payments to the ledger", Cron: "0 * * * *", Shards: 12,
			ShardParams: "0=Beijing,1=Shanghai,2=Guangzhou,3=Tokyo,4=Seoul,5=Singapore,6=Mumbai,7=Dubai,8=Frankfurt,9=London,10=Toronto,11=Sydney",
			Timeout:     10 * time.Minute,
		},
		{Name: "reindex", Group: "search", Cron: "0 * * * *", Shards: 1000},
		{
			Name: "export-ledger", Group: "payments", Description: "Writes the day's ledger to the archive",
			Cron: "30 2 * * *", TimeZone: "Asia/Shanghai", Shards: 2,
		},
		{Name: "refresh-rates", Group: "payments", Cron: "*/5 * * * * ?"},
		{Name: "send-reminders", Description: "Mails customers whose invoice is due", Cron: "0 9 * * MON-FRI", Shards: 4},
	}
	for _, name := range []string{"billing-1", "billing-2", "billing-3"} {
		f.joinInvoiceNode(name, handler, jobs...)
	}
	testutil.WaitUntil(f.t, "the shards to be balanced", func() bool {
		nodes := f.listNodes()
		return min(nodes[0].Shards, nodes[1].Shards, nodes[2].Shards) > 335
	})
	for _, tenant := range []string{"acme", "globex", "结算中心"} {
		tenantJob := shardcron.Job{Name: "invoice/" + tenant, Group: "tenants", Handler: "invoice", Cron: "0 6 1 * *"}
		require.NoError(f.t, f.client.CreateJobs(ctx, tenantJob))
	}
	require.NoError(f.t, f.client.CreateJobs(ctx, shardcron.Job{Name: "purge-sessions", Handler: "purge", Cron: "* * * * * ?", Shards: 3}))
	require.NoError(f.t, f.client.Override(ctx, "settle", shardcron.Override{Timeout: new(20 * time.Minute)}, shardcron.AnyVersion))
	_, err := f.client.Pause(ctx, shardcron.Scope{Job: "send-reminders"})
	require.NoError(f.t, err)
	f.triggerJob("export-ledger")
	for name, backfillRange := range map[string]time.Duration{"settle": 30 * time.Hour, "reindex": 2 * time.Hour} {
		tickets, err := f.client.Backfill(ctx, name, shardcron.BackfillOptions{From: latestTick.Add(-backfillRange), To: latestTick})
		require.NoError(f.t, err)
		require.NoError(f.t, f.client.WaitAll(ctx, tickets, nil))
	}
	require.NoError(f.t, f.recorder.Flush(ctx))
}

func TestPages_RenderBusyCluster(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t).withHistory()
	populateBusyCluster(f)
	page := f.openLoggedInPage()
	page.waitForText("[aria-label='Not running as defined']", "purge-sessions")
	page.checkPage("overview", unresolvedCard, "ledger answered 503")
	page.openRoute("jobs")
	page.checkPage("jobs", "td", "结算中心")
	page.openRoute("nodes")
	page.checkPage("nodes", ".tag", "leader")
	page.clickElement("button", "Run health check")
	page.checkPage("health-check", "dialog .notice", "purge-sessions")
	page.openRoute("history?job=settle&shard=5")
	page.checkPage("history", "td", "ledger answered 503")
	page.openRoute("history?show=moves")
	page.checkPage("moves", "th", "Fence")
	page.openRoute("job?name=purge-sessions")
	page.checkPage("job-overdue", ".cell[data-outcome=overdue]", "")
	page.openRoute("job?name=export-ledger")
	page.checkPage("job-running", ".cell[data-outcome=running]", "")

	page.openRoute("job?name=reindex")
	page.checkPage("job-large", ".grid tr:nth-child(2)[data-shard='70']", "")
	page.clickElement(".findings button", "Details")
	page.checkPage("tick", "dialog", "Did not finish")
	page.Keyboard.MustType(input.Escape)
	page.clickElement("button", "Next")
	page.waitForText("footer", "25–48 of 1,000")
	page.fillInput("shard", "999")
	page.waitForCount("[data-shard]", 1)
	page.waitForText("[data-shard='999']", "billing-")

	page.openRoute("job?name=settle")
	page.checkPage("job", ".findings", "Shard 5 (Singapore) did not finish")
	page.waitForCount("[data-shard='9'] [data-outcome=unknown]", 2) // a skipped backfill gives no outcome
	page.clickElement(".findings button", "Details")
	page.checkPage("run", "dialog .output", "posted 1,204")
	page.Keyboard.MustType(input.Escape, input.KeyE)
	page.checkPage("edit", "dialog .preview", "The first is in")
	page.Keyboard.MustType(input.Escape, input.KeyT)
	page.checkPage("trigger", "dialog", "Run now")
}
