package telemetry

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/internal/clientstore"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/registry"
)

var manualJob = shardcron.Job{Name: "settle"}

func failRun(context.Context, shardcron.Run) error { return errors.New("the ledger is closed") }

// runAlertingChild runs a node with a watcher and no job. It returns when standard input is closed.
func runAlertingChild(endpoint, webhookURL string) error {
	scheduler, err := shardcron.New(shardcron.Config{Endpoints: []string{endpoint}, Namespace: testcluster.Namespace, LeaseTTL: 8 * time.Second})
	if err != nil {
		return err
	}
	watcher, err := newWatcher(scheduler, webhookURL, nil)
	if err != nil {
		return err
	}
	go func() { log.Fatal(scheduler.Run(context.Background())) }()
	go watcher.Run(context.Background())
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func (f *fixture) readAlertState() []byte {
	value, err := clientstore.GetStore(f.client).ReadAlertState(f.t.Context(), "leader")
	require.NoError(f.t, err)
	return value
}

func (f *fixture) waitForAlertState() {
	testutil.WaitUntil(f.t, "the leader's first poll", func() bool { return f.readAlertState() != nil })
}

func (f *fixture) acknowledgeFailures(jobName string) {
	_, err := f.client.AcknowledgeFailures(f.t.Context(), jobName, job.AcknowledgeOptions{})
	require.NoError(f.t, err)
}

func TestAlerts_SurviveLeaderShutdown(t *testing.T) {
	f := newFixture(t)
	first := f.startMonitoredNode(manualJob, failRun)
	f.waitForAlertState()
	f.triggerAndWait("settle")
	f.waitForMessage("settle failing")
	second := f.startMonitoredNode(manualJob, nil)
	first.stopAndFlush()
	f.triggerAndWait("settle") // succeeds, and resolves nothing

	// An alert of another job proves that the new leader has polled since.
	f.startMonitoredNode(shardcron.Job{Name: "other"}, failRun)
	f.triggerAndWait("other")
	f.waitForMessage("other failing")
	require.Equal(t, 1.0, f.sumSeries(`shardcron_job_unresolved_runs{job_name="settle"}`, second))
	require.Empty(t, f.findMessages("recovered"))

	f.acknowledgeFailures("settle")
	f.waitForMessage("settle recovered")
	require.Len(t, f.findMessages("settle failing"), 1+len(f.findMessages(`"resent":true`)))
	require.Empty(t, f.findMessages("incomplete"))
}

func TestAlerts_SurviveLeaderKill(t *testing.T) {
	f := newFixture(t)
	// The child's webhook accepts its first message only.
	var requestCount atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requestCount.Add(1) > 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	killChild := f.startChild("alerts", server.URL)
	f.waitForAlertState()
	for _, name := range []string{"delivered", "undelivered", "unseen"} {
		f.startMonitoredNode(shardcron.Job{Name: name}, failRun)
	}
	for i, name := range []string{"delivered", "undelivered"} {
		f.triggerAndWait(name)
		testutil.WaitUntil(t, "the child to send an alert", func() bool { return requestCount.Load() > int64(i) })
	}
	killChild()
	// The child's lease is still alive, so no watcher polls while this job fails and is acknowledged.
	_, err := f.client.Trigger(t.Context(), "unseen", shardcron.TriggerOptions{})
	require.NoError(t, err)
	testutil.WaitUntil(t, "the failure to be stored", func() bool {
		detail, err := f.client.Describe(t.Context(), "unseen")
		return err == nil && detail.Unresolved == 1
	})
	f.acknowledgeFailures("unseen")

	require.Contains(t, f.waitForMessage(`"kind":"failing","job":"undelivered"`), `"resent":true`)
	f.waitForMessage(`"kind":"failing","job":"unseen"`)
	f.waitForMessage(`"kind":"recovered","job":"unseen"`)
	require.Empty(t, f.findMessages(`"job":"delivered"`))
	f.acknowledgeFailures("delivered")
	f.waitForMessage(`"kind":"recovered","job":"delivered"`)
	require.Len(t, f.findMessages(`"job":"undelivered"`), 1)
}

func TestAlertState_RejectsDeposedLeader(t *testing.T) {
	f := newFixture(t)
	store := clientstore.GetStore(f.client)
	waitForTerm := func(n *testcluster.Node) (term int64) {
		testutil.WaitUntil(t, "the node to be the leader", func() bool {
			term, _ = store.GetLeaderTerm(t.Context(), n.Status().NodeID)
			return term != 0
		})
		return term
	}
	first := f.JoinNode("first", nil, manualJob)
	firstTerm := waitForTerm(first)
	require.NoError(t, first.Stop())
	require.NoError(t, store.WriteAlertState(t.Context(), "leader", firstTerm, []byte("final")))
	waitForTerm(f.JoinNode("second", nil, manualJob))
	require.ErrorIs(t, store.WriteAlertState(t.Context(), "leader", firstTerm, []byte("stale")), registry.ErrStaleRead)
	require.Equal(t, "final", string(f.readAlertState()))
}

func TestAlertState_DoesNotPreventRestore(t *testing.T) {
	f := newFixture(t)
	var dump bytes.Buffer
	_, err := f.client.Dump(t.Context(), &dump)
	require.NoError(t, err)
	require.NoError(t, clientstore.GetStore(f.client).WriteAlertState(t.Context(), "client", registry.UnfencedTerm, []byte("state")))
	_, err = f.client.Restore(t.Context(), &dump)
	require.NoError(t, err)
}
