package handlers_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/executor/handlers"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/shardcrontest"
)

func TestProgressFilter_IsIndependentOfWriteBoundaries(t *testing.T) {
	const input = "结算 key=S3CRET!\nshardcron:progress 1 9\r\nsaid shardcron:progress 2 9\nshardcron:progress x\nS3C\nshardcron:progress 7"
	for writeSize := 1; writeSize <= len(input); writeSize++ {
		var shard shardcrontest.Shard
		require.NoError(t, shard.Call(t.Context(), func(_ context.Context, run job.Run) error {
			filter, flush := handlers.NewProgressFilter(run, "S3CRET")
			for chunk := range slices.Chunk([]byte(input), writeSize) {
				_, err := filter.Write(chunk)
				require.NoError(t, err)
				require.NotContains(t, shard.Output(), "key=S", "the start of a secret, with writes of %d bytes", writeSize)
			}
			require.Equal(t, job.Progress{Done: 1, Total: 9}, shard.Progress())
			flush()
			return nil
		}, job.Run{}))
		require.Equal(t, "结算 key=***!\nsaid shardcron:progress 2 9\nshardcron:progress x\nS3C\n", shard.Output(), "writes of %d bytes", writeSize)
		require.Equal(t, job.Progress{Done: 7}, shard.Progress())
	}
}
