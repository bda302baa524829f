package main

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/embedded"
)

// channelWriter sends each write as one string.
type channelWriter chan string

func (l channelWriter) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func TestServe_RunsJobAndStops(t *testing.T) {
	etcd, err := embedded.Start(embedded.Config{NoFsync: true})
	require.NoError(t, err)
	defer etcd.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	logLines, stopped := make(channelWriter, 1000), make(chan error, 1)
	go func() {
		stopped <- serve(ctx, listener, shardcron.Config{
			Endpoints: etcd.Endpoints(), Namespace: "example", Logger: slog.New(slog.NewTextHandler(logLines, nil)),
		})
	}()

	for line := ""; !strings.Contains(line, "msg=settled city=Wuhan"); {
		select {
		case line = <-logLines:
		case err := <-stopped:
			t.Fatalf("serve returned before the run for Wuhan finished: %v", err)
		}
	}
	for _, path := range []string{"/", "/ready"} {
		response, err := http.Get("http://" + listener.Addr().String() + path)
		require.NoError(t, err)
		response.Body.Close()
		require.Equal(t, http.StatusOK, response.StatusCode, path)
	}
	stop()
	require.NoError(t, <-stopped)
}
