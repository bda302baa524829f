package shardcrontest_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/shardcrontest"
)

func ExampleShard() {
	copyPages := func(ctx context.Context, run job.Run) error {
		done, err := run.Checkpoint(ctx)
		if err != nil {
			return err
		}
		for page := len(done) + 1; page <= 3; page++ {
			fmt.Println("page", page, "under fence", run.Fence)
			if err := run.SaveCheckpoint(ctx, make([]byte, page)); err != nil {
				return err
			}
			select {
			case <-run.Wanted():
				return job.ErrYield
			default:
			}
		}
		return nil
	}

	var shard shardcrontest.Shard
	shard.Want()
	fmt.Println(shard.Call(context.Background(), copyPages, job.Run{}))
	fmt.Println(shard.Call(context.Background(), copyPages, job.Run{Recovered: true}))
	// Output:
	// page 1 under fence 1
	// the run yielded
	// page 2 under fence 2
	// page 3 under fence 2
	// <nil>
}

func TestCall_AppliesDefaults(t *testing.T) {
	var shard shardcrontest.Shard
	err := shard.Call(t.Context(), func(_ context.Context, run job.Run) error {
		run.SetOutput(fmt.Sprint(run.Key, " ", run.Shards, run.Attempt, run.Fence, " ", run.Trigger))
		return nil
	}, job.Run{Shard: 2, Scheduled: time.Date(2027, 3, 1, 0, 5, 0, 0, time.UTC)})
	require.NoError(t, err)
	require.Equal(t, "test/2027-03-01T00:05:00Z/2 3 1 1 default", shard.Output())
}

func TestLose_CancelsCallAndRejectsCheckpoint(t *testing.T) {
	var shard shardcrontest.Shard
	shard.SetCheckpoint([]byte("earlier"))
	err := shard.Call(t.Context(), func(ctx context.Context, run job.Run) error {
		shard.Lose()
		require.ErrorIs(t, context.Cause(ctx), job.ErrShardLost)
		return run.SaveCheckpoint(t.Context(), []byte("late"))
	}, job.Run{})
	require.ErrorIs(t, err, job.ErrShardLost)
	require.Equal(t, "earlier", string(shard.Checkpoint()))
}
