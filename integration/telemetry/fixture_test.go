package telemetry

import (
	"context"
	"database/sql"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/internal/cli/historydb"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/telemetry"
	"github.com/shardcron/shardcron/telemetry/alert"
)

const clusterMaxAge = 50 * time.Millisecond

// fixture is a test cluster with a history database and a webhook receiver, which its nodes share.
type fixture struct {
	*testcluster.Cluster
	t            *testing.T
	client       *shardcron.Client
	databasePath string
	db           *sql.DB
	reader       *history.Reader
	webhookURL   string

	mu       sync.Mutex
	messages []string
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	// LeaseTTL is long enough that a loaded machine does not lose its lease.
	cluster := testcluster.NewWithEtcd(t, shardcron.Config{LeaseTTL: 30 * time.Second})
	f := &fixture{Cluster: cluster, t: t, client: cluster.NewClient(), databasePath: filepath.Join(t.TempDir(), "history.db")}
	var err error
	f.db, _, err = historydb.Open(f.databasePath)
	require.NoError(t, err)
	t.Cleanup(func() { f.db.Close() })
	f.reader, err = history.NewReader(f.db, history.SQLite, testcluster.Namespace)
	require.NoError(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		f.mu.Lock()
		defer f.mu.Unlock()
		f.messages = append(f.messages, string(body))
	}))
	t.Cleanup(server.Close)
	f.webhookURL = server.URL
	return f
}

// newWatcher returns a watcher with short intervals that posts to webhookURL.
func newWatcher(scheduler *shardcron.Scheduler, webhookURL string, logger *slog.Logger) (*alert.Watcher, error) {
	webhook, err := alert.Webhook(webhookURL, nil)
	if err != nil {
		return nil, err
	}
	return alert.New(scheduler, alert.Config{
		Namespace: testcluster.Namespace, Channels: []alert.Channel{webhook}, Logger: logger,
		Poll: 100 * time.Millisecond, Gap: 100 * time.Millisecond, Grace: time.Second, Settle: 200 * time.Millisecond,
	})
}

func (f *fixture) triggerAndWait(jobName string) {
	f.t.Helper()
	ticket, err := f.client.Trigger(f.t.Context(), jobName, shardcron.TriggerOptions{})
	require.NoError(f.t, err)
	testcluster.WaitForReply(f.t, f.client, ticket)
}

// findMessages returns the webhook messages that contain substring.
func (f *fixture) findMessages(substring string) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.messages), func(message string) bool { return !strings.Contains(message, substring) })
}

func (f *fixture) waitForMessage(substring string) string {
	f.t.Helper()
	testutil.WaitUntil(f.t, "a message with "+substring, func() bool { return len(f.findMessages(substring)) > 0 })
	return f.findMessages(substring)[0]
}

func (f *fixture) listRuns(filter history.Filter) []history.Record {
	f.t.Helper()
	filter.Limit = history.MaxLimit
	page, err := f.reader.Runs(f.t.Context(), filter)
	require.NoError(f.t, err)
	return page.Items
}

func (f *fixture) listRunsByOutcome(outcome job.Outcome) []history.Record {
	f.t.Helper()
	return f.listRuns(history.Filter{Outcomes: []job.Outcome{outcome}})
}

// monitoredNode is a node with history, metrics, tracing, probes and alerts, set up as in docs/monitoring.md.
type monitoredNode struct {
	*testcluster.Node
	spans *tracetest.SpanRecorder
	mux   *http.ServeMux
	// stopAndFlush stops the node and its watcher, and writes the remaining history.
	stopAndFlush func()
}

// startMonitoredNode starts a node and waits until its readiness probe passes. A nil handler succeeds immediately.
func (f *fixture) startMonitoredNode(j shardcron.Job, handler shardcron.Handler) *monitoredNode {
	db, dialect, err := historydb.Open(f.databasePath)
	require.NoError(f.t, err)
	recorder, err := history.Start(db, dialect, history.Config{Logger: f.Config.Logger})
	require.NoError(f.t, err)
	metrics, err := telemetry.NewMetrics(telemetry.Config{ClusterMaxAge: clusterMaxAge})
	require.NoError(f.t, err)
	n := &monitoredNode{spans: tracetest.NewSpanRecorder(), mux: http.NewServeMux()}
	n.Node = f.NewNode("", func(config *shardcron.Config) {
		config.Listeners = append(config.Listeners, recorder.Listen, metrics.Listen)
		config.Middleware = []shardcron.Middleware{telemetry.Tracing(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(n.spans)))}
	}).DeclareJobs(handler, j)
	metrics.Observe(n.Scheduler)
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(metrics, telemetry.HistoryMetrics(recorder))
	n.mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	n.mux.Handle("/healthz", telemetry.Health(n.Scheduler))
	n.mux.Handle("/readyz", telemetry.Readiness(n.Scheduler))
	watcher, err := newWatcher(n.Scheduler, f.webhookURL, f.Config.Logger)
	require.NoError(f.t, err)

	n.Start()
	ctx, cancelWatcher := context.WithCancel(context.Background())
	var group sync.WaitGroup
	group.Go(func() { watcher.Run(ctx) })
	n.stopAndFlush = sync.OnceFunc(func() {
		cancelWatcher()
		if err := n.Stop(); err != nil {
			f.t.Logf("Run of node %s: %v", n.Name, err)
		}
		group.Wait()
		assert.NoError(f.t, recorder.Close())
		db.Close()
	})
	f.t.Cleanup(n.stopAndFlush)
	testutil.WaitUntil(f.t, "the node to be ready", func() bool { return n.getPath("/readyz").Code == http.StatusOK })
	return n
}

func (n *monitoredNode) getPath(path string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	n.mux.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	return response
}

// sumSeries scrapes nodes, and sums the series whose line starts with prefix.
func (f *fixture) sumSeries(prefix string, nodes ...*monitoredNode) (total float64) {
	for _, n := range nodes {
		for line := range strings.Lines(n.getPath("/metrics").Body.String()) {
			if strings.HasPrefix(line, prefix) {
				_, valueText, _ := strings.CutLast(strings.TrimSpace(line), " ")
				value, err := strconv.ParseFloat(valueText, 64)
				require.NoError(f.t, err)
				total += value
			}
		}
	}
	return total
}
