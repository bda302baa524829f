package console

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func TestRunDialog_ShowsLiveOutputProgressAndData(t *testing.T) {
	requireBrowser(t)
	runWithEachHistory(t, false, func(t *testing.T, f *fixture) {
		lines := make(chan string, 1)
		f.joinTwoNodes(func(ctx context.Context, run shardcron.Run) error {
			for done := int64(1); run.Cause != shardcron.CauseRerun; done++ {
				select {
				case line, isOpen := <-lines:
					if !isOpen {
						return nil
					}
					run.AppendOutput(line)
					run.SetProgress(done, 3)
				case <-ctx.Done():
					return context.Cause(ctx)
				}
			}
			return nil
		}, shardcron.Job{Name: "settle"})
		_, err := f.client.Trigger(t.Context(), "settle", shardcron.TriggerOptions{Data: map[string]string{"month": "2027-01"}})
		require.NoError(t, err)
		page := f.openLoggedInPage()
		page.openRoute("job?name=settle")
		page.waitForText("[aria-label='Open requests']", "month=2027-01")
		page.clickElement("[data-shard] [data-outcome=running]", "")
		lines <- "<b>opened</b>\n"
		page.waitForText("dialog .output", "<b>opened</b>")
		page.waitForText("dialog .run-progress", "1 of 3")
		page.waitForText("dialog .elapsed", " s")
		page.waitForText("dialog dd", "month=2027-01")
		lines <- strings.Repeat("posted an entry\n", 1000) + "halfway\n"
		page.waitForText("dialog .output", "halfway")
		page.waitForCondition(`() => {
			const output = document.querySelector('dialog .output');
			return output.scrollTop > 0 && output.scrollTop + output.clientHeight >= output.scrollHeight - 2;
		}`)
		page.checkPage("run-live", "dialog", "The first 7,830 characters were cut")
		for key, value := range f.ReadKeys("") {
			require.NotContains(t, value, "halfway", "etcd key %s", key)
		}
		close(lines)
		page.waitForText("dialog .badge", "succeeded")

		page.clickElement("dialog button:not(.primary)", "Rerun this shard")
		page.checkPage("rerun-succeeded", "dialog footer", "already succeeded")
		require.Equal(t, "month=2027-01", page.findElement("[name=data]", "").MustText())
		page.waitForCondition(`() => !document.querySelector('dialog form').checkValidity()`)
		page.clickElement("dialog label", "anyway")
		page.submitDialog()
		rerun := f.WaitForCall("the rerun", func(call testutil.Call) bool { return call.Cause == shardcron.CauseRerun })
		require.Equal(t, "2027-01", rerun.Data["month"])
	})
}

func TestRunDialog_SaysThatLostRunIsBeingRecovered(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t).withHistory()
	var isKilled atomic.Bool
	billingJob, release := shardcron.Job{Name: "settle"}, make(chan struct{})
	f.Config.Listeners = []shardcron.Listener{func(event shardcron.Event) {
		if !isKilled.Load() || !strings.HasPrefix(event.Node, "primary") { // a killed process records nothing
			f.recorder.Listen(event)
		}
	}}
	primary := f.joinInvoiceNode("primary", blockUntilCanceled, billingJob)
	f.triggerJob("settle")
	page := f.openLoggedInPage()
	page.openRoute("history")
	page.waitForText("td .badge", "running")
	isKilled.Store(true)
	primary.Crash()
	f.joinInvoiceNode("successor", func(ctx context.Context, _ shardcron.Run) error {
		select {
		case <-release:
		case <-ctx.Done():
		}
		return ctx.Err()
	}, billingJob)
	page.openRoute("history?outcome=lost")
	page.waitForCondition(`() => document.querySelector('[name=outcome]').value === 'lost'`)
	page.clickElement("td button.link", "")
	page.checkPage("run-lost", "dialog .notice", "is being recovered")
	require.NotContains(t, page.findElement("dialog footer", "").MustText(), "Rerun")
	close(release)
	page.waitForText("dialog .notice", "has succeeded since")
	page.waitForCount("dialog .primary", 0)
}

func TestHistory_RerunsEveryTickOfSpanAndPages(t *testing.T) {
	requireBrowser(t)
	runWithEachHistory(t, false, func(t *testing.T, f *fixture) {
		f.JoinNode("leader", nil)
		// The node with the handler joins after all four ticks, so it skips them as one span.
		start := time.Now().Add(3 * time.Second).Truncate(time.Second)
		require.NoError(t, f.client.CreateJobs(t.Context(), shardcron.Job{
			Name: "settle", Handler: "invoice", Misfire: shardcron.MisfireSkip, MisfireThreshold: 100 * time.Millisecond,
			Triggers: []shardcron.Trigger{{Name: "burst", Every: 100 * time.Millisecond, Start: start, Count: 4}},
		}))
		time.Sleep(time.Until(start.Add(time.Second)))
		f.joinInvoiceNode("alpha", nil)
		page := f.openLoggedInPage()
		page.openRoute("history")
		page.waitForText("td", "skipped 4 ticks")
		page.clickElement("td button.link", "")
		page.clickElement("dialog button", "Rerun 4 ticks")
		page.submitDialog()
		testutil.WaitUntil(t, "all four ticks to run", func() bool { return len(f.Calls()) == 4 })

		origin := time.Date(time.Now().Year()+1, 1, 1, 12, 0, 0, 0, time.UTC)
		for i := range 120 {
			f.recordTick(shardcron.Job{Name: fmt.Sprintf("recorded-%03d", i)}, origin.Add(time.Duration(i)*time.Minute), 1)
		}
		page.clickElement("button", "Local time")
		page.waitForText("tbody tr:first-child", "recorded-119")
		for _, step := range [][2]string{{"Older", "069"}, {"Older", "019"}, {"Newer", "069"}, {"Newer", "119"}} {
			page.clickElement("footer a", step[0])
			page.waitForText("tbody tr:first-child", "recorded-"+step[1])
			page.waitForCondition(`() => scrollY === 0`)
		}
		page.findElement("[name=since]", "").MustEval(`value => { this.focus(); this.value = value; this.blur() }`,
			origin.Add(117*time.Minute).Format("2006-01-02T15:04"))
		page.waitForCount("tbody tr", 3)
	})
}

func TestJobPage_ListsAndWithdrawsEveryRequest(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t)
	require.NoError(t, f.client.CreateJobs(t.Context(), shardcron.Job{Name: "settle", Handler: "invoice"}))
	for range 8 {
		f.triggerJob("settle")
	}
	page := f.openLoggedInPage()
	page.openRoute("job?name=settle")
	page.waitForCount("[aria-label='Open requests'] td button", 8)
	page.clickElement("[aria-label='Open requests'] tr:last-child button", "Withdraw")
	page.submitDialog()
	page.checkPage("job-requests", "[aria-label='Open requests'] tr:last-child", "withdrawn")
	require.True(t, f.describeJob("settle").Requests[7].Withdrawn)
}
