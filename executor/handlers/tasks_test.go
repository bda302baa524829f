//go:build unix

package handlers_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/executor/handlers"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/shardcrontest"
)

func TestHandlers_FailTaskWhosePayloadWouldBeDropped(t *testing.T) {
	for expected, definition := range map[string]interface{ Handler() (job.Handler, error) }{
		"Script.Stdin is set": handlers.Script{Shell: "cat", Stdin: "fixed"},
		"HTTP.Body is set":    handlers.HTTP{URL: "http://127.0.0.1:0", Body: "fixed"},
	} {
		handler, err := definition.Handler()
		require.NoError(t, err)
		var shard shardcrontest.Shard
		require.ErrorContains(t, shard.Call(t.Context(), handler, job.Run{TaskID: "a", Payload: []byte("x")}), expected)
	}
}
