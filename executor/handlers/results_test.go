//go:build unix

package handlers_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/executor/handlers"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/shardcrontest"
)

func callOnShard(t *testing.T, shard *shardcrontest.Shard, kind interface{ Handler() (job.Handler, error) }) error {
	t.Helper()
	handler, err := kind.Handler()
	require.NoError(t, err)
	return shard.Call(t.Context(), handler, job.Run{})
}

func TestScript_ExchangesResultsThroughFiles(t *testing.T) {
	directory := t.TempDir()
	t.Setenv("TMPDIR", directory)
	var shard shardcrontest.Shard
	shard.SetUpstreamResults("orders", job.Result{Shard: 0, Value: []byte("12\n")}, job.Result{Shard: 2, Value: []byte{0xff}})
	shard.SetUpstreamResults("usage")
	require.NoError(t, callOnShard(t, &shard, handlers.Script{Shell: `cp "$SHARDCRON_UPSTREAM_FILE" "$SHARDCRON_RESULT_FILE"`}))
	require.JSONEq(t, `{"orders": [{"shard": 0, "value": "12\n"}, {"shard": 2, "value_base64": "/w=="}], "usage": []}`, string(shard.Result()))
	leftovers, err := os.ReadDir(directory)
	require.NoError(t, err)
	require.Empty(t, leftovers)
}

func TestScript_RejectsInvalidResultFile(t *testing.T) {
	for command, expected := range map[string]string{
		"head -c 65537 /dev/zero >": "SHARDCRON_RESULT_FILE has 65537 bytes; the limit of a result is 65536",
		"mkfifo":                    "SHARDCRON_RESULT_FILE is not a regular file",
	} {
		require.EqualError(t, callOnShard(t, &shardcrontest.Shard{}, handlers.Script{Shell: command + ` "$SHARDCRON_RESULT_FILE"`}), expected)
	}
}

func TestScript_NeedsTemporaryDirectoryOnlyForResults(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	var shard shardcrontest.Shard
	require.NoError(t, callOnShard(t, &shard, handlers.Script{Shell: `test -z "$SHARDCRON_UPSTREAM_FILE"`}))
	require.Error(t, callOnShard(t, &shard, handlers.Script{Shell: `echo 1 > "$SHARDCRON_RESULT_FILE"`}))
	require.Contains(t, shard.Output(), "set TMPDIR")
}

func TestHTTP_StoresBodyAsResultOnRequest(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	}))
	defer server.Close()
	var shard shardcrontest.Shard
	largest := strings.Repeat("x", job.MaxResultBytes)
	require.NoError(t, callOnShard(t, &shard, handlers.HTTP{URL: server.URL, Body: largest + "x"}))
	require.Empty(t, shard.Result())
	require.NoError(t, callOnShard(t, &shard, handlers.HTTP{URL: server.URL, Body: largest, Result: true}))
	require.Equal(t, largest, string(shard.Result()))
	require.EqualError(t, callOnShard(t, &shard, handlers.HTTP{URL: server.URL, Body: largest + "xx", Result: true}),
		"the response body has 65538 bytes; the limit of a result is 65536")
}
