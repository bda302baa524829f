//go:build unix

package kinds

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o700))
	return path
}

func TestScript_ProcessesDieWithKilledNode(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o600))
	// The script, a child and an orphaned grandchild hold the fifo, which reaches EOF once all have exited.
	n := startNode(t, nodeSpec{Endpoints: testutil.StartEtcd(t).Endpoints(), JobsFile: writeFile(t, dir, "jobs.yaml", `
jobs:
  - name: ignores-signals
    cron: "@every 100ms"
    script: trap '' TERM HUP; exec >fifo; sleep 120 & (sleep 120 &); echo; sleep 120
`)})
	started, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		fifo, err := os.Open(filepath.Join(dir, "fifo"))
		if err == nil {
			defer fifo.Close()
			if _, err = fifo.Read(make([]byte, 1)); err == nil {
				close(started)
				_, err = io.ReadAll(fifo)
			}
		}
		ended <- err
	}()
	select {
	case <-started:
	case <-time.After(testutil.WaitTimeout):
		require.FailNow(t, "the script did not start")
	}
	n.kill()
	select {
	case err := <-ended:
		require.NoError(t, err)
	case <-time.After(testutil.WaitTimeout):
		require.Fail(t, "a process of the script outlived its node")
	}
}

func TestFailures_StoreNoCommandURLOrSecret(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/private-500":
			http.Error(w, "no: "+r.Header.Get("X-Private"), http.StatusInternalServerError)
		case "/private-abort":
			panic(http.ErrAbortHandler)
		default:
			<-r.Context().Done()
		}
	}))
	t.Cleanup(server.Close)
	etcd, dir := testutil.StartEtcd(t), t.TempDir()
	writeFile(t, dir, "private-broken", "#!/private-interpreter\n")
	n := startNode(t, nodeSpec{Endpoints: etcd.Endpoints(), JobsFile: writeFile(t, dir, "jobs.yaml", `
x-once: &once {triggers: [{name: once, every: 100ms, count: 1}]}
jobs:
  - {<<: *once, name: exits, script: "echo $PRIVATE; exit 3 # private-line", env: {PRIVATE: "${TOKEN}"}}
  - {<<: *once, name: broken, script: [./private-broken, private-argument]}
  - {<<: *once, name: overruns, script: "sleep 120 # private-line", timeout: 50ms}
  - {<<: *once, name: status, http: {url: "${WEB}/private-500?private-query", headers: {X-Private: "${TOKEN}"}}}
  - {<<: *once, name: aborted, http: {url: "${WEB}/private-abort", body: private-body}}
  - {<<: *once, name: hangs, http: "${WEB}/private-hang", timeout: 50ms}
handlers:
  - {name: offered, script: private-handler}
`)}, "TOKEN=private-token", "WEB="+server.URL)
	for _, line := range []string{
		`exits/0 failed recovered=false reason="the script failed: exit status 3" output="***\n"`,
		`status/0 failed recovered=false reason="HTTP status 500 Internal Server Error" output="no: ***\n"`,
		"broken/0 failed", "overruns/0 failed", "aborted/0 failed", "hangs/0 failed",
	} {
		n.waitForOutput(line)
	}
	n.drain()

	history := readEtcdHistory(t, etcd.Client())
	for _, reason := range []string{"HTTP status 500", "exit status 3", "could not start", "closed the connection"} {
		require.Contains(t, history, reason)
	}
	host, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	for _, private := range []string{"private", dir, host + ":" + port, "sleep"} {
		require.NotContains(t, strings.ToLower(history), strings.ToLower(private))
	}
}

// readEtcdHistory returns every key and value in etcd's history, including deleted ones.
func readEtcdHistory(t *testing.T, client *clientv3.Client) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testutil.WaitTimeout)
	defer cancel()
	end, err := client.Put(ctx, "end", "")
	require.NoError(t, err)
	var history strings.Builder
	for batch := range client.Watch(ctx, "", clientv3.WithPrefix(), clientv3.WithRev(1)) {
		for _, event := range batch.Events {
			if event.Kv.ModRevision == end.Header.Revision {
				return history.String()
			}
			fmt.Fprintf(&history, "%s %s\n", event.Kv.Key, event.Kv.Value)
		}
	}
	require.FailNow(t, "could not read etcd's history")
	return ""
}
