package console

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
)

// waitForLastColumn waits until the grid has columnCount columns, of which the last is at scheduled.
func (page *browserPage) waitForLastColumn(columnCount int, scheduled time.Time) {
	page.t.Helper()
	page.waitForText(".grid-caption", scheduled.UTC().Format(time.TimeOnly))
	page.waitForCount(".summary-row button", columnCount)
}

func TestGrid_PagesAndJumpsThroughTime(t *testing.T) {
	requireBrowser(t)
	runWithEachHistory(t, true, func(t *testing.T, f *fixture) {
		const tickCount = 30 // of each trigger, so the grid's 40 columns hold 20 times
		var failingTime atomic.Pointer[time.Time]
		f.joinTwoNodes(func(_ context.Context, run shardcron.Run) error {
			if run.Trigger == "west" && run.Shard == 1 && run.Scheduled.Equal(*failingTime.Load()) {
				return errors.New("the ledger is closed")
			}
			return nil
		})
		start := time.Now().Add(3 * time.Second).Truncate(time.Second)
		getTime := func(index int) time.Time { return start.Add(time.Duration(index) * 100 * time.Millisecond) }
		failingTime.Store(new(getTime(3)))
		require.NoError(t, f.client.CreateJobs(t.Context(), shardcron.Job{
			Name: "settle", Handler: "invoice", Shards: 2, Misfire: shardcron.MisfireAll, Triggers: []shardcron.Trigger{
				{Name: "east", Every: 100 * time.Millisecond, Start: start, Count: tickCount},
				{Name: "west", Every: 100 * time.Millisecond, Start: start, Count: tickCount},
			},
		}))
		testutil.WaitUntil(t, "every tick to end", func() bool { return f.describeJob("settle").Counts.Total() == 4*tickCount })
		// The ticks remain after their triggers and shards have been replaced.
		require.NoError(t, f.client.PutJobs(t.Context(), shardcron.Job{Name: "settle", Handler: "invoice", Shards: 3}))

		page := f.openLoggedInPage()
		page.clickElement("button", "Local time")
		page.openRoute("job?name=settle")
		page.waitForLastColumn(40, getTime(tickCount-1))
		page.waitForCount(".summary-row [data-outcome=complete][title*='(east)']", 20)
		page.checkPage("job-two-triggers", ".trigger-row", "eastwest")
		if f.reader != nil {
			page.waitForCount(".timing[title*='(west), 2 runs']", 20)
		}
		page.clickElement("button", "Older")
		page.waitForLastColumn(20, getTime(9))
		page.waitForCount(".summary-row [data-outcome=failed]", 1)
		page.waitForText("button:disabled", "Older")
		page.clickElement("button", "Newer")
		page.waitForLastColumn(40, getTime(tickCount-1))
		page.waitForText("button:disabled", "Newer")

		jumpTo := func(text string) {
			page.fillInput("target", text)
			page.Keyboard.MustType(input.Enter)
		}
		jumpTo(job.FormatKey("settle", job.FormatTickName("west", getTime(3).UnixMilli()), 1))
		page.waitForText("dialog .reason", "the ledger is closed")
		page.waitForLastColumn(8, getTime(3))
		page.Keyboard.MustType(input.Escape)
		jumpTo("2020-02-30")
		page.waitForText("#toasts", "is not a valid date")
		jumpTo("2020-01-31")
		page.waitForText(".empty", "no known tick")
		page.clickElement("button", "Newer")
		page.waitForLastColumn(40, getTime(19))

		page.MustSetViewport(390, 800, 1, true)
		page.waitForCondition(`() => {
			const container = document.querySelector('.grid-scroll'), cell = container.querySelector('.summary-row button');
			const wasHidden = cell.getBoundingClientRect().right < 0;
			container.scrollLeft = -container.scrollWidth;
			return wasHidden && cell.getBoundingClientRect().left > 0;
		}`)
	})
}

func TestGrid_ShowsBlockedTickUntilUpstreamIsRepaired(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t)
	f.joinTwoNodes(func(_ context.Context, run shardcron.Run) error {
		if run.Job == "orders" && run.Shard == 1 && !run.Recovered {
			return errors.New("the ledger is closed")
		}
		return nil
	})
	upstream := newOneTimeJob("orders", 2)
	upstream.Handler = "invoice"
	require.NoError(t, f.client.CreateJobs(t.Context(), upstream, shardcron.Job{Name: "invoices", Handler: "invoice", DependsOn: "orders", Shards: 2}))
	page := f.openLoggedInPage()
	page.openRoute("job?name=invoices")
	page.checkPage("job-blocked", ".summary-row .round[data-outcome=blocked]", "‖")
	page.waitForText(".range", "blocked")
	page.waitForCount(unresolvedCard+" button", 2) // Acknowledge and Acknowledge all
	page.clickElement(".range a", "See what blocks it")
	page.clickElement(".blocker button", "Open shard 1")
	page.waitForText("dialog .reason", "the ledger is closed")
	page.openRoute("")
	page.waitForText(unresolvedCard+" h2", "3 unresolved runs in 2 jobs")
	page.clickElement("button", "Rerun all")
	page.submitDialog()
	page.waitForText(".verdict", "All is well")
	page.openRoute("job?name=invoices")
	page.waitForCount(".summary-row button", 1)
	page.waitForText(".summary-row [data-outcome=complete]", "")
	require.Len(t, f.FilterCalls(func(call testutil.Call) bool { return call.Job == "invoices" }), 2)
}
