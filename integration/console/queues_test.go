package console

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

const mailQueue = "mail/eu"

// joinMailNodes starts two nodes with mailQueue, and enqueues tasks. A task's first run fails unless its ID is "sent".
func (f *fixture) joinMailNodes(tasks ...shardcron.Task) {
	for _, name := range []string{"alpha", "beta"} {
		node := f.NewNode(name)
		queue := shardcron.Queue{Name: mailQueue, Description: "Sends receipts", Shards: 2}
		require.NoError(f.t, node.RegisterQueue(queue, func(_ context.Context, run shardcron.Run) error {
			if run.SetOutput("connected to the relay"); run.Recovered || run.TaskID == "sent" {
				return nil
			}
			return errors.New("the mailbox is full")
		}))
		node.Start().WaitUntilReady()
	}
	_, err := f.client.EnqueueTasks(f.t.Context(), mailQueue, tasks...)
	require.NoError(f.t, err)
}

func (f *fixture) waitForFailedTasks(expected int64) {
	f.t.Helper()
	testutil.WaitUntil(f.t, fmt.Sprint(expected, " failed tasks"), func() bool { return f.describeJob(mailQueue).Unresolved == expected })
}

func TestQueuePage_FindsInspectsCancelsAndRetriesTasks(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f, markup, nextYear := newFixture(t), listSpecialNames()[0], time.Now().AddDate(1, 0, 0)
	tasks := []shardcron.Task{
		{ID: markup, Payload: []byte(markup)}, {ID: "bounce-1"}, {ID: "bounce-2"}, {ID: "binary", RunAt: nextYear, Payload: []byte{0xff, 0xfe}},
		{ID: "digest", Cron: leapDayCron},
	}
	for i := range 60 {
		tasks = append(tasks, shardcron.Task{ID: fmt.Sprintf("order-%02d", i), RunAt: nextYear, Payload: []byte(`{"items": 2}`)})
	}
	f.joinMailNodes(tasks...)
	f.waitForFailedTasks(3)

	page := f.openLoggedInPage()
	page.waitForText(unresolvedCard, "3 failed tasks")
	page.waitForCount(unresolvedCard+" [data-row] button", 1) // Rerun, since the server refuses to acknowledge tasks
	page.clickElement("nav a", "Queues")
	page.checkPage("queues", "[data-label=Depth]", "62")
	page.waitForText("[data-label=Failed]", "3")
	page.openRoute("job?name=" + url.QueryEscape(mailQueue))
	page.waitForCount(".tasks tbody tr", 50)
	page.checkPage("queue", ".tile[aria-label=Depth]", "62")
	page.clickElement("footer a", "Next")
	page.waitForCount(".tasks tbody tr", 15)
	page.fillInput("prefix", "bi")
	page.waitForCount(".tasks tbody tr", 1)
	page.clickElement("td button", "binary")
	page.waitForText("dialog .payload", "2 bytes, in base64 since this is not UTF-8://4=")
	page.clickElement("dialog button", "Cancel task")
	page.submitDialog()
	page.waitForText(".empty", "No task matches")
	_, err := f.client.GetTask(t.Context(), mailQueue, "binary")
	require.ErrorIs(t, err, shardcron.ErrNotFound)

	page.openRoute("queue?state=failed&name=" + url.QueryEscape(mailQueue))
	page.clickElement("td button", markup)
	page.waitForText("dialog .reason", "the mailbox is full")
	page.checkPage("task", "dialog .value", markup)
	page.waitForCount("main img, dialog img", 0)
	page.clickElement("dialog button", "Retry")
	page.submitDialog()
	page.waitForCount(".tasks tbody tr", 2)

	// A task that is gone by the time of the confirmation is not reported as cancelled.
	page.clickElement("td button", "Cancel task")
	page.waitForText("dialog h2", "bounce-1")
	_, err = f.client.CancelTasks(t.Context(), mailQueue, "bounce-1")
	require.NoError(t, err)
	page.clickElement("dialog [type=submit]", "")
	page.waitForText("dialog .notice", "Nothing was cancelled")
	page.clickElement("dialog button", "Close")
	page.clickElement("button", "Retry all failed")
	page.submitDialog()
	f.waitForFailedTasks(0)

	page.clickElement("button", "Pause")
	page.submitDialog()
	_, err = f.client.EnqueueTasks(t.Context(), mailQueue, shardcron.Task{ID: "late"})
	require.NoError(t, err)
	page.waitForText(".heading .badge", "paused")
	page.waitForText(".tile[aria-label=Backlog]", "1")
	page.waitForCondition(`() => /^<?\d/.test(document.querySelector('[aria-label=Lateness] b').textContent)`)
	page.clickElement("button", "Resume")
	f.waitForFailedTasks(1)
	page.openRoute("")
	page.clickElement("button", "Rerun all")
	page.submitDialog()
	f.waitForFailedTasks(0)
}

func TestTaskDialog_ShowsAttemptsOfSucceededTask(t *testing.T) {
	requireBrowser(t)
	runWithEachHistory(t, false, func(_ *testing.T, f *fixture) {
		f.joinMailNodes(shardcron.Task{ID: "sent"}, shardcron.Task{ID: "bounce"})
		f.waitForFailedTasks(1)
		page := f.openPage()
		page.MustNavigate(f.baseURL + "/#token=" + readOnlyToken)
		page.waitForText("h1", "Overview")
		page.openRoute("queue?name=" + url.QueryEscape(mailQueue))
		page.waitForText("td button", "bounce")
		page.waitForCount("main button:not(.link)", 0)
		page.fillInput("prefix", "sent")
		page.clickElement("button", "Look up this ID in the history")
		page.waitForText("dialog .notice", "no pending or failed task")
		page.waitForText("dialog td .badge", "succeeded")
		page.checkPage("task-succeeded", "dialog .output", "connected to the relay")
		page.openRoute("history?outcome=failed")
		page.clickElement("td:has(.tag) button", "")
		page.waitForText("dialog h2", "Task bounce of "+mailQueue)
		page.waitForText("dialog .reason", "the mailbox is full")
		page.waitForCount("dialog footer button", 1) // Close
	})
}
