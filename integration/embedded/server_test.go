package embedded_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/embedded"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func startServer(t testing.TB, cfg embedded.Config) (*embedded.Server, *clientv3.Client) {
	t.Helper()
	server, err := embedded.Start(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	return server, testutil.Dial(t, server.Endpoints()...)
}

func requireStartError(t *testing.T, cfg embedded.Config, expectedText string) {
	t.Helper()
	server, err := embedded.Start(cfg)
	if err == nil {
		require.NoError(t, server.Close())
	}
	require.ErrorContains(t, err, expectedText, "Start(%+v)", cfg)
}

func TestClose_RemovesTemporaryDirectory(t *testing.T) {
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	t.Setenv("TMP", tmp)
	countDirectories := func() int {
		entries, err := os.ReadDir(tmp)
		require.NoError(t, err)
		return len(entries)
	}
	server, _ := startServer(t, embedded.Config{})
	require.Equal(t, 1, countDirectories(), "while running")
	require.NoError(t, server.Close())
	require.Zero(t, countDirectories(), "after Close")
}

func TestStart_KeepsDataOnAnotherPort(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "not yet", "données")
	first, client := startServer(t, embedded.Config{Dir: dir})
	_, err := client.Put(t.Context(), "k", "v")
	require.NoError(t, err)
	require.NoError(t, first.Close())

	_, client = startServer(t, embedded.Config{Dir: dir, Listen: "localhost:0"})
	response, err := client.Get(t.Context(), "k")
	require.NoError(t, err)
	require.Len(t, response.Kvs, 1)
	require.Equal(t, "v", string(response.Kvs[0].Value))
}

func TestStart_RejectsDirectoryOrPortInUse(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server, client := startServer(t, embedded.Config{Dir: dir})
	_, err := embedded.Start(embedded.Config{Dir: dir})
	require.ErrorIs(t, err, embedded.ErrDirInUse)
	require.ErrorContains(t, err, "in use")
	usedAddress := server.Endpoints()[0]
	requireStartError(t, embedded.Config{Listen: usedAddress}, usedAddress)

	_, err = client.Put(t.Context(), "still", "serving")
	require.NoError(t, err)
}

func TestStart_RejectsInvalidConfig(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	requireStartError(t, embedded.Config{Dir: file}, "Dir")
	requireStartError(t, embedded.Config{Listen: "2379"}, "host:port")
	requireStartError(t, embedded.Config{Listen: ":0"}, "loopback")
	requireStartError(t, embedded.Config{Listen: "0.0.0.0:0"}, "loopback")
	requireStartError(t, embedded.Config{Listen: "127.0.0.1:99999"}, "invalid port")
}

func TestStart_RejectsCorruptData(t *testing.T) {
	t.Parallel()
	for _, pattern := range []string{"member/snap/db", "member/wal/*.wal"} {
		dir := t.TempDir()
		server, _ := startServer(t, embedded.Config{Dir: dir, NoFsync: true})
		require.NoError(t, server.Close())
		files, err := filepath.Glob(filepath.Join(dir, pattern))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(files[0], []byte(strings.Repeat("corrupt", 10000)), 0o600))
		requireStartError(t, embedded.Config{Dir: dir}, "Dir")
	}
}

func TestClose_DoesNotWaitForWatches(t *testing.T) {
	t.Parallel()
	server, client := startServer(t, embedded.Config{NoFsync: true})
	response := <-client.Watch(t.Context(), "k", clientv3.WithCreatedNotify())
	require.True(t, response.Created, "watch error: %v", response.Err())
	closed := make(chan error, 1)
	go func() { closed <- server.Close() }()
	testutil.WaitUntil(t, "Close to return", func() bool { return len(closed) == 1 })
	require.NoError(t, <-closed)
}

// A web page can make a browser post to loopback, so no HTTP may be served.
func TestServer_DoesNotServeHTTP(t *testing.T) {
	t.Parallel()
	server, _ := startServer(t, embedded.Config{NoFsync: true})
	url := "http://" + server.Endpoints()[0] + "/v3/kv/put"
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(`{"key":"aw=="}`))
	require.NoError(t, err)
	if response, err := http.DefaultClient.Do(request); err == nil {
		require.NoError(t, response.Body.Close())
		t.Fatalf("POST %s returned %s", url, response.Status)
	}
}
