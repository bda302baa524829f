package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shardcron/shardcron"
)

func (f *fixture) createGroup(group string, jobCount int) {
	var jobs []shardcron.Job
	for i := range jobCount {
		jobs = append(jobs, shardcron.Job{Name: fmt.Sprintf("tenant-%03d", i), Group: group, Handler: "invoice", Cron: leapDayCron, Shards: 2})
	}
	require.NoError(f.t, f.client.CreateJobs(f.t.Context(), jobs...))
}

func TestJobsPage_CountsGroupPauseAndPages(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t)
	f.createGroup("tenants", 51)
	_, err := f.client.Pause(t.Context(), shardcron.Scope{Job: "tenant-007", Shard: new(1)})
	require.NoError(t, err)
	page := f.openLoggedInPage()
	page.openRoute("jobs?group=tenants")
	page.fillInput("search", "007")
	page.waitForCount("tbody tr", 1)
	page.waitForText("td .badge", "partly paused")
	page.clickElement("button", "Resume group")
	page.waitForText("dialog", "No job of it is paused as a whole. Pauses of single shards or triggers stay, in 1 job")
	page.clickElement("dialog button", "Close")
	page.clickElement("button", "Pause group")
	page.checkPage("pause-group", "dialog [type=submit]", "Pause 51 jobs")
	page.submitDialog()

	page.findElement("[name=search]", "").MustFocus()
	page.MustEval(`() => history.pushState(null, '', location.hash)`)
	page.fillInput("search", "008")
	page.waitForText("td", "tenant-008")
	page.MustEval(`() => history.back()`)
	page.waitForCondition(`() => document.querySelector('[name=search]').value === '007'`)

	page.openRoute("jobs?state=paused")
	page.clickElement("footer button", "Next")
	page.waitForText("footer", "51–51 of 51")
	page.waitForCondition(`() => scrollY === 0`)
	_, err = f.client.Resume(t.Context(), shardcron.Scope{Job: "tenant-000"})
	require.NoError(t, err)
	page.waitForText("footer", "None of 50")
	page.clickElement("footer button", "Previous")
	page.waitForCount("tbody tr", 50)
}

func TestGroupPause_ReportsInterruptionAndCanBeRepeated(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t)
	f.createGroup("tenants", 150)
	// The console's connection fails after the first transaction that writes a pause, until isRepaired is set.
	var hasWritten, isRepaired atomic.Bool
	interceptCall := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		if text := fmt.Sprint(request); strings.Contains(text, "request_put") && hasWritten.Swap(true) && !isRepaired.Load() {
			return status.Error(codes.Unavailable, "connection reset")
		}
		return invoke(ctx, method, request, reply, conn, options...)
	}
	etcd, err := clientv3.New(clientv3.Config{Endpoints: f.Etcd.Endpoints(), DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(interceptCall)}})
	require.NoError(t, err)
	t.Cleanup(func() { etcd.Close() })
	client, err := shardcron.NewClient(shardcron.Config{Namespace: namespace, Etcd: etcd})
	require.NoError(t, err)
	f.startConsole(client)

	page := f.openLoggedInPage()
	page.openRoute("jobs?group=tenants")
	page.clickElement("button", "Pause group")
	page.submitAndExpectError("etcd did not confirm the change")
	_, body := f.sendRequest(t, "GET jobs?state=paused", "")
	pausedCount := decodeJSON[struct{ Total int }](t, body).Total
	require.True(t, pausedCount > 0 && pausedCount < 150, "%d jobs are paused", pausedCount)
	page.checkPage("pause-interrupted", "dialog .error", fmt.Sprintf("known to have changed: %d.", pausedCount))
	isRepaired.Store(true)
	page.submitDialog()
	page.waitForText(".tabs", "Paused 150")
}

func TestLists_ShowLongNamesWhole(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t).withHistory()
	var jobs []shardcron.Job
	for _, region := range []string{"east", "west"} {
		name := strings.Repeat("settlement_", 6) + region + strings.Repeat("_ledger", 6)
		jobs = append(jobs, shardcron.Job{Name: name, Group: name, Cron: leapDayCron, TimeZone: "America/Argentina/Buenos_Aires"})
	}
	f.joinTwoNodes(func(context.Context, shardcron.Run) error { return errors.New("the ledger is closed") }, jobs...)
	for _, j := range jobs {
		f.waitForReply(f.triggerJob(j.Name))
	}
	page := f.openLoggedInPage()
	for _, test := range []struct{ name, route, readySelector string }{
		{"overview", "", unresolvedCard}, {"jobs", "jobs", "td .tag"}, {"history", "history", "td button"}, {"nodes", "nodes", ".owned-shards"},
		{"job", "job?name=" + jobs[0].Name, ".grid"},
	} {
		page.openRoute(test.route)
		page.checkPage("long-names-"+test.name, test.readySelector, "")
		for _, width := range []int{390, 1280} {
			page.MustSetViewport(width, 876, 1, false)
			clipped := page.MustEval(`() => [...document.querySelectorAll('main :is(h1, .name, .tag, .badge, td time)')]
				.filter(e => e.scrollWidth > e.clientWidth + 1 || e.getBoundingClientRect().right > e.closest('.card, main').getBoundingClientRect().right)
				.map(e => e.textContent).join()`).Str()
			require.Empty(t, clipped, "%s at %d px", test.name, width)
		}
	}
}

func TestLogout_ClearsPageWhileServerIsDown(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t)
	f.createGroup("tenants", 1)
	page := f.openLoggedInPage()
	page.waitForText(".name", "tenant-000")
	f.server.Close()
	page.waitForText(".top-bar .badge", "not updating")
	page.clickElement("button", "Log out")
	page.waitForText("h1", "Log in")
	page.waitForCount(".name", 0)
}

func TestOpenAPI_DescribesIntegersExactly(t *testing.T) {
	t.Parallel()
	statusCode, body := newFixture(t).sendRequest(t, "GET openapi.json", "")
	require.Equal(t, http.StatusOK, statusCode)
	versionCount := 0
	var checkNode func(key string, node any)
	checkNode = func(key string, node any) {
		switch node := node.(type) {
		case []any:
			for _, element := range node {
				checkNode(key, element)
			}
		case map[string]any:
			if strings.Contains(fmt.Sprint(node["type"]), "integer") && node["properties"] == nil {
				require.Equal(t, "int64", node["format"], key)
				if key == "version" {
					versionCount++
					require.Equal(t, "integer", node["type"])
				}
			}
			for childKey, child := range node {
				checkNode(childKey, child)
			}
		}
	}
	checkNode("", decodeJSON[any](t, body))
	require.Positive(t, versionCount)
}

func TestPages_NameFailingNode(t *testing.T) {
	requireBrowser(t)
	t.Parallel()
	f := newFixture(t)
	billingJob := shardcron.Job{Name: "settle", Cron: "@every 1s", Shards: 8}
	f.joinInvoiceNode("healthy", nil, billingJob)
	f.joinInvoiceNode("broken", func(context.Context, shardcron.Run) error { return errors.New("the disk is full") }, billingJob)
	page := f.openLoggedInPage()
	page.openRoute("nodes")
	page.waitForText(".notice", "Node broken has failed")
	page.openRoute("job?name=settle")
	page.waitForText(".findings", "Node broken has failed")
}
