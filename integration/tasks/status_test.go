package tasks

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
)

func TestQueueStatus_ShowsClaimedTasksBehindAHungOne(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		released := make(chan struct{})
		f.queue.MaxConcurrent, f.handler = 1, func(context.Context, shardcron.Run) error {
			<-released
			return nil
		}
		getQueue := func() shardcron.QueueStatus {
			queues, err := f.Client().ListQueues(t.Context())
			require.NoError(t, err)
			return queues[0]
		}
		f.addNodes(1)
		f.enqueue(f.newTasks(4, 10*time.Second, time.Second)...)
		f.AdvanceTo(f.getTime(131 * time.Second))
		actual := getQueue()
		require.Equal(t, shardcron.StateOverdue, actual.State)
		require.Equal(t, int64(3), actual.Backlog)
		require.Equal(t, 2*time.Minute, actual.Lateness)
		overview, err := f.Client().Overview(t.Context())
		require.NoError(t, err)
		require.Len(t, overview.Running, 1)
		require.Equal(t, f.Attempts("q")[0].Key, overview.Running[0].Key)

		f.Advance(time.Hour)
		require.Equal(t, shardcron.StateStuck, getQueue().State)
		close(released)
		f.Advance(3 * time.Second)
		actual = getQueue()
		require.Equal(t, shardcron.StateOK, actual.State)
		require.Zero(t, actual.Backlog)
		require.Zero(t, actual.Running)
	})
}
