package console

import (
	"context"
	"database/sql"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/console"
	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testdb"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/internal/cli/historydb"
)

const (
	namespace     = "billing"
	token         = "write+token/=%&#"
	readOnlyToken = "read-token"
	mountPrefix   = "/ops/cron"
	apiRoot       = "/api/v1/"
	// leapDayCron has no tick while a test runs.
	leapDayCron = "0 0 29 2 *"
)

// fixture is a test cluster, initially without nodes, and a console mounted under mountPrefix.
type fixture struct {
	*testcluster.Cluster
	t        testing.TB
	client   *shardcron.Client
	db       *sql.DB
	recorder *history.Recorder
	reader   *history.Reader
	console  *console.Console
	server   *httptest.Server
	baseURL  string // without a trailing slash
	auditLog *testutil.LogBuffer
}

func newFixture(t testing.TB) *fixture {
	config := shardcron.Config{Namespace: namespace, LeaseTTL: 10 * time.Second, DrainTimeout: 500 * time.Millisecond}
	f := &fixture{Cluster: testcluster.NewWithEtcd(t, config), t: t, auditLog: testutil.NewLogBuffer(t, "audit log")}
	f.client = f.NewClient()
	f.startConsole(f.client)
	return f
}

// runWithEachHistory runs test on each kind of history database, and with includesNone also without one.
func runWithEachHistory(t *testing.T, includesNone bool, test func(*testing.T, *fixture)) {
	t.Parallel()
	for _, dialect := range []history.Dialect{history.SQLite, history.Postgres, history.MySQL} {
		t.Run(string(dialect), func(t *testing.T) {
			t.Parallel()
			target := testdb.NewTarget(t, dialect)
			test(t, newFixture(t).withDatabase(target))
		})
	}
	if includesNone {
		t.Run("none", func(t *testing.T) {
			t.Parallel()
			test(t, newFixture(t))
		})
	}
}

func (f *fixture) withHistory() *fixture {
	return f.withDatabase(testdb.NewTarget(f.t, history.SQLite))
}

// withDatabase makes nodes that join later record to target, and starts a console that reads from it.
func (f *fixture) withDatabase(target string) *fixture {
	db, dialect, err := historydb.Open(target)
	require.NoError(f.t, err)
	f.db = db
	f.t.Cleanup(func() { db.Close() })
	f.recorder, err = history.Start(db, dialect, history.Config{Logger: testutil.NewLogger(f.t)})
	require.NoError(f.t, err)
	f.t.Cleanup(func() { f.recorder.Close() })
	f.reader, err = history.NewReader(db, dialect, namespace)
	require.NoError(f.t, err)
	f.Config.Listeners = []shardcron.Listener{f.recorder.Listen}
	f.startConsole(f.client)
	return f
}

// startConsole serves a new console for client, and points f.console and f.baseURL at it.
func (f *fixture) startConsole(client *shardcron.Client) {
	var err error
	f.console, err = console.New(console.Config{
		Client: client, History: f.reader, Namespace: namespace, Token: token, ReadOnlyToken: readOnlyToken,
		Logger: slog.New(slog.NewTextHandler(f.auditLog, nil)),
	})
	require.NoError(f.t, err)
	mux := http.NewServeMux()
	mux.Handle(mountPrefix+"/", f.console)
	f.server = httptest.NewServer(mux)
	f.t.Cleanup(f.server.Close)
	f.baseURL = f.server.URL + mountPrefix
}

// joinInvoiceNode is JoinNode for a node that also offers handler to stored jobs, as "invoice".
func (f *fixture) joinInvoiceNode(name string, handler shardcron.Handler, jobs ...shardcron.Job) *testcluster.Node {
	f.t.Helper()
	return f.NewNode(name).OfferHandler("invoice", handler).DeclareJobs(handler, jobs...).Start().WaitUntilReady()
}

// joinTwoNodes is joinInvoiceNode for the nodes alpha and beta.
func (f *fixture) joinTwoNodes(handler shardcron.Handler, jobs ...shardcron.Job) {
	f.t.Helper()
	f.joinInvoiceNode("alpha", handler, jobs...)
	f.joinInvoiceNode("beta", handler, jobs...)
}

func blockUntilCanceled(ctx context.Context, _ shardcron.Run) error {
	<-ctx.Done()
	return context.Cause(ctx)
}

func (f *fixture) describeJob(name string) *shardcron.JobDetail {
	f.t.Helper()
	detail, err := f.client.Describe(f.t.Context(), name)
	require.NoError(f.t, err)
	return detail
}

func (f *fixture) listNodes() []shardcron.NodeStatus {
	f.t.Helper()
	nodes, err := f.client.Nodes(f.t.Context())
	require.NoError(f.t, err)
	return nodes
}

// triggerJob queues a run of the given shards, or of all shards if there are none.
func (f *fixture) triggerJob(name string, shards ...int) shardcron.Ticket {
	f.t.Helper()
	ticket, err := f.client.Trigger(f.t.Context(), name, shardcron.TriggerOptions{Shards: shards})
	require.NoError(f.t, err)
	return ticket
}

func (f *fixture) waitForReply(ticket shardcron.Ticket) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), testutil.WaitTimeout)
	defer cancel()
	_, err := f.client.Wait(ctx, ticket)
	require.NoError(f.t, err)
}

// sendRequest sends a requestLine such as "GET jobs" with the full-access token. t may be a subtest of f.t.
func (f *fixture) sendRequest(t testing.TB, requestLine, body string) (statusCode int, responseBody []byte) {
	method, path, _ := strings.Cut(requestLine, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, f.baseURL+apiRoot+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	responseBody, err = io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, responseBody
}

func decodeJSON[T any](t testing.TB, data []byte) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal(data, &value))
	return value
}
