package console

import (
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/schedule"
)

func (page *browserPage) openEditor(name string) {
	page.t.Helper()
	page.MustNavigate("about:blank") // so that the form cannot be opened from a poll that predates the test's last change
	page.MustNavigate(page.baseURL + "/#/job?name=" + name)
	page.clickElement(".heading button", "Edit")
}

// submitAndExpectError submits the open dialog's form, and waits for text beside its buttons.
func (page *browserPage) submitAndExpectError(text string) {
	page.t.Helper()
	page.clickElement("dialog [type=submit]", "")
	page.waitForText("dialog footer .notice.error", text)
}

func TestEditor_RefusesOrWarnsBeforeSaving(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t)
	f.joinInvoiceNode("alpha", nil)
	require.NoError(t, f.client.CreateJobs(t.Context(), shardcron.Job{Name: "sync", Handler: "invoice", Shards: 8}))
	page := f.openLoggedInPage()
	page.openEditor("sync")
	page.clickElement("summary", "More settings")
	for _, test := range []struct{ name, invalid, valid, expectedError string }{
		{"shards", "0", "4", "Shards: must be at least 1"},
		{"timeout_ns", "3M", "1 day 2 hours", "Timeout: must be a duration"},
		{"data", `{"a": `, "a=b", "Data: expected KEY=value lines"},
	} {
		page.fillInput(test.name, test.invalid)
		page.submitAndExpectError(test.expectedError)
		page.fillInput(test.name, test.valid)
	}
	page.Keyboard.MustType(input.Escape, input.Escape)
	page.waitForText("dialog footer", "This form has changes")
	page.fillInput("strategy", "round_robin")
	page.fillInput("handler", "invoise")
	page.waitForText("dialog footer .warning", "Built in: AVG_ALLOCATION, ODEVITY, ROUND_ROBIN")
	page.checkPage("edit-warnings", "dialog footer .warning", `No live node offers the handler "invoise"`)
	page.waitForCondition(`() => !document.querySelector('dialog form').checkValidity()`)
	page.requireInViewport("dialog footer .warning", "checkpoints are discarded")
	require.Equal(t, 8, f.describeJob("sync").Shards)

	page.fillInput("strategy", "ROUND_ROBIN")
	page.clickElement("dialog label", "Save anyway")
	page.submitDialog()
	expected := shardcron.Job{
		Name: "sync", Handler: "invoise", Shards: 4, Timeout: 26 * time.Hour, Data: map[string]string{"a": "b"}, Strategy: "ROUND_ROBIN",
	}
	require.Equal(t, expected, f.describeJob("sync").Origin)
}

func TestEditor_SavesWhatItShowsOfAnOverride(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t)
	declared := shardcron.Job{Name: "settle", Cron: leapDayCron, Shards: 4, Retry: shardcron.Retry{Max: 1, Backoff: time.Minute}}
	previous := f.joinInvoiceNode("previous", nil, declared)
	page := f.openLoggedInPage()
	page.openEditor("settle")
	page.fillInput("retry.max", "5")
	page.fillInput("cron", "30 9 29 2 *")
	page.fillInput("shard_params", "3=west")
	page.submitDialog()

	declared.Shards, declared.Retry.Backoff = 2, time.Hour
	f.joinInvoiceNode("next", nil, declared)
	require.NoError(t, previous.Stop())
	testutil.WaitUntil(t, "the override to be ignored", func() bool { return f.describeJob("settle").Problem != "" })
	page.openEditor("settle")
	page.checkPage("edit-ignored-override", "dialog .warning", "is ignored")
	require.Equal(t, "30 9 29 2 *", page.findElement("[name=cron]", "").MustText())
	page.submitAndExpectError("shard 3")
	page.fillInput("shard_params", "1=west")
	page.submitDialog()
	actual := f.describeJob("settle").Definition
	require.Equal(t, "30 9 29 2 *", actual.Cron)
	require.Equal(t, shardcron.Retry{Max: 5, Backoff: time.Hour}, actual.Retry, "the backoff follows the code")

	page.waitForText("[aria-label=Override]", "1=west")
	page.waitForText("[aria-label=Override]", "Retries1 → 5")
	page.waitForCount(".heading button", 4) // a declared job has no Delete
	page.clickElement("button", "Reset")
	page.waitForText("dialog footer", "checkpoints are discarded")
}

func TestEditor_EditsTriggersAndExclusions(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t)
	weekend := schedule.Calendar{Weekdays: []string{"sat", "sun"}}
	f.joinInvoiceNode("alpha", nil, shardcron.Job{Name: "cleared", Cron: leapDayCron, Exclude: weekend},
		shardcron.Job{Name: "extended", Cron: leapDayCron, Exclude: weekend})
	require.NoError(t, f.client.CreateJobs(t.Context(), shardcron.Job{Name: "stored", Handler: "invoice", Cron: leapDayCron, Exclude: weekend}))
	page := f.openLoggedInPage()
	for _, name := range []string{"stored", "cleared"} {
		page.openEditor(name)
		page.fillInput("cron", " ")
		page.waitForText("dialog footer", "exclusions are dropped")
		page.clickElement("summary", "Further triggers")
		page.clickElement("button", "Add trigger")
		page.fillInput("trigger0.name", "yearly")
		page.fillInput("trigger0.every_ns", "52w")
		page.clickElement("summary", "Start, end")
		page.fillInput("trigger0.exclude.yearly", "12-25, 01-01")
		page.checkPage("edit-triggers", "dialog .preview", "The first is in")
		page.submitDialog()
		actual := f.describeJob(name).Definition
		expected := shardcron.Trigger{Name: "yearly", Every: 52 * 7 * 24 * time.Hour, Exclude: schedule.Calendar{Yearly: []string{"12-25", "01-01"}}}
		require.Equal(t, []shardcron.Trigger{expected}, actual.AllTriggers(), name)
	}
	page.waitForText("[aria-label=Override]", "yearly: every 364d")

	page.openEditor("extended")
	page.fillInput("exclude.dates", "2028-02-29")
	page.submitDialog()
	triggers := f.describeJob("extended").Triggers
	require.Len(t, triggers, 1)
	require.Equal(t, schedule.Calendar{Dates: []string{"2028-02-29"}, Weekdays: weekend.Weekdays}, triggers[0].Exclude)
}
