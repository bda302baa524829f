package console

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func TestPages_HideButtonsThatServerRefuses(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t)
	putKey := func(key, value string) {
		_, err := f.Etcd.Client().Put(t.Context(), check.FormatKeyPrefix(namespace)+key, value)
		require.NoError(t, err)
	}
	putKey("format", "1")
	f.Config.DrainTimeout = testutil.WaitTimeout
	node := f.joinInvoiceNode("alpha", func(_ context.Context, run shardcron.Run) error {
		if run.Job == "export" {
			<-t.Context().Done() // keeps the job deleting, and the node draining
		}
		return errors.New("the ledger is closed")
	}, newOneTimeJob("settle", 1))
	require.NoError(t, f.client.CreateJobs(t.Context(), shardcron.Job{Name: "export", Handler: "invoice"}))
	f.triggerJob("export")
	f.WaitForCall("export to start", func(call testutil.Call) bool { return call.Job == "export" })

	page := f.openLoggedInPage()
	page.waitForText(unresolvedCard, "shardcron upgrade")
	page.waitForCount(unresolvedCard+" button", 1) // Show runs

	require.NoError(t, f.client.DeleteJobs(t.Context(), "export"))
	putKey("cluster/feed/plans/corrupt", "{")
	for name, state := range map[string]string{"export": "deleting", "corrupt": "damaged"} {
		page.openRoute("job?name=" + name)
		page.waitForText(".heading .badge", state)
		page.waitForCount("main > .heading button", 0)
	}

	page.openRoute("nodes")
	page.waitForText(".nodes button", "Drain")
	node.Cancel()
	page.waitForText(".nodes .badge", "draining")
	page.waitForCount(".nodes button", 0)
}
