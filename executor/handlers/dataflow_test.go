package handlers_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/executor/handlers"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/shardcrontest"
)

// callKind builds a kind's handler and calls it once.
func callKind(ctx context.Context, t *testing.T, kind interface{ Handler() (job.Handler, error) }, run job.Run) (output string, err error) {
	t.Helper()
	handler, err := kind.Handler()
	require.NoError(t, err)
	var shard shardcrontest.Shard
	err = shard.Call(ctx, handler, run)
	return shard.Output(), err
}

// newDataflow appends 0, 1 and 2 to processed, one per batch, and calls afterBatch after each batch.
func newDataflow(processed *[]int, streaming bool, afterBatch func() error) handlers.Dataflow[int] {
	return handlers.Dataflow[int]{
		Streaming: streaming,
		Fetch: func(context.Context, job.Run) ([]int, error) {
			return []int{0, 1, 2}[len(*processed):min(3, len(*processed)+1)], nil
		},
		Process: func(_ context.Context, _ job.Run, items []int) error {
			*processed = append(*processed, items[0])
			return afterBatch()
		},
	}
}

func TestDataflow_RunsOnceOrUntilEmpty(t *testing.T) {
	for streaming, expected := range map[bool][]int{false: {0}, true: {0, 1, 2}} {
		var processed []int
		_, err := callKind(t.Context(), t, newDataflow(&processed, streaming, func() error { return nil }), job.Run{})
		require.NoError(t, err)
		require.Equal(t, expected, processed, "streaming=%v", streaming)
	}
}

func TestDataflow_YieldsBetweenBatches(t *testing.T) {
	var (
		processed []int
		shard     shardcrontest.Shard
	)
	handler, _ := newDataflow(&processed, true, func() error { return nil }).Handler()
	shard.Want()
	require.ErrorIs(t, shard.Call(t.Context(), handler, job.Run{}), job.ErrYield)
	require.Len(t, processed, 1, "first owner")
	require.NoError(t, shard.Call(t.Context(), handler, job.Run{}))
	require.Len(t, processed, 3, "second owner")
}

func TestDataflow_StopsOnErrorOrCancellation(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	for expected, afterBatch := range map[error]func() error{
		job.ErrNoRetry: func() error { return job.ErrNoRetry },
		job.ErrTimeout: func() error { cancel(job.ErrTimeout); return nil },
	} {
		var processed []int
		callCtx := t.Context()
		if errors.Is(expected, job.ErrTimeout) {
			callCtx = ctx
		}
		_, err := callKind(callCtx, t, newDataflow(&processed, true, afterBatch), job.Run{})
		require.ErrorIs(t, err, expected)
		require.Len(t, processed, 1)
	}
}

func TestDataflow_RequiresFetchAndProcess(t *testing.T) {
	_, err := handlers.Dataflow[int]{}.Handler()
	require.EqualError(t, err, "Fetch: is required\nProcess: is required")
}
