package tasks

import (
	"bytes"
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/shardcrontest"
)

func sleepBriefly(ctx context.Context, _ shardcron.Run) error {
	select {
	case <-time.After(300 * time.Millisecond):
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (f *fixture) groupAttempts() map[string][]shardcrontest.Attempt {
	byID := map[string][]shardcrontest.Attempt{}
	for _, attempt := range f.Attempts("q") {
		require.False(f.t, attempt.Started.Before(attempt.Scheduled))
		byID[attempt.TaskID] = append(byID[attempt.TaskID], attempt)
	}
	return byID
}

func TestRollingRestart_RepeatsAndMarksNothing(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.handler = sleepBriefly
		nodes := f.addNodes(2)
		f.enqueue(f.newTasks(1000, 10*time.Second, 20*time.Millisecond)...)
		f.Advance(7 * time.Second)
		for _, node := range nodes {
			f.addNodes(1)
			require.NoError(t, node.Stop())
		}
		f.Advance(time.Minute)
		require.Len(t, f.groupAttempts(), 1000)
		require.Len(t, f.Attempts("q"), 1000)
		require.False(t, slices.ContainsFunc(f.Attempts("q"), func(a shardcrontest.Attempt) bool { return a.Recovered }))
	})
}

func TestCrash_MarksRepeatsOrAbandonsThem(t *testing.T) {
	for _, delivery := range []shardcron.Delivery{shardcron.AtLeastOnce, shardcron.AtMostOnce} {
		t.Run(delivery.String(), func(t *testing.T) {
			runFixture(t, func(t *testing.T, f *fixture) {
				f.queue.Delivery, f.handler = delivery, sleepBriefly
				nodes := f.addNodes(2)
				f.enqueue(f.newTasks(1000, 10*time.Second, 20*time.Millisecond)...)
				f.Advance(10 * time.Second)
				nodes[0].Crash()
				f.Advance(time.Minute)
				repeatCount, byID, failedIDs := 0, f.groupAttempts(), f.listIDs(shardcron.ListTasksOptions{})
				for _, attempts := range byID {
					for _, repeat := range attempts[1:] {
						repeatCount++
						require.True(t, repeat.Recovered)
						require.Equal(t, attempts[0].Key, repeat.Key)
					}
				}
				require.Equal(t, delivery == shardcron.AtLeastOnce, repeatCount > 0)
				require.Equal(t, delivery == shardcron.AtMostOnce, len(failedIDs) > 0)
				for _, task := range f.newTasks(1000, 0, 0) {
					hasSucceeded := slices.ContainsFunc(byID[task.ID], func(a shardcrontest.Attempt) bool { return a.Outcome == shardcron.Succeeded })
					require.True(t, hasSucceeded || slices.Contains(failedIDs, task.ID), task.ID)
				}
			})
		})
	}
}

func TestTaskThatEndsItsProcess_FailsAlone(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.handler = sleepBriefly
		f.addNodes(1)
		f.enqueue(f.newTasks(40, 10*time.Second, 0)...)
		crashCount := 0
		for range 1000 {
			f.Advance(100 * time.Millisecond)
			for _, attempt := range f.Attempts("q") {
				if attempt.TaskID == "t00020" && attempt.Outcome == shardcron.Pending {
					attempt.Node.Crash()
					f.addNode()
					crashCount++
				}
			}
		}
		require.Equal(t, 4, crashCount)
		require.Equal(t, []string{"t00020"}, f.listIDs(shardcron.ListTasksOptions{}))
	})
}

func TestRestore_KeepsTasksAndDeletionRemovesThem(t *testing.T) {
	t.Parallel()
	var dump bytes.Buffer
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.addNodes(1)
		f.enqueue(f.newTasks(3, time.Hour, time.Hour)...)
		f.enqueue(shardcron.Task{ID: "yearly", Cron: "@yearly"})
		f.AdvanceTo(f.getTime(90 * time.Minute))
		_, err := f.Client().Dump(t.Context(), &dump)
		require.NoError(t, err)
	})
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.AdvanceTo(f.getTime(150 * time.Minute))
		_, err := f.Client().Restore(t.Context(), &dump)
		require.NoError(t, err)
		node := f.addNodes(1)[0]
		f.Advance(time.Hour)
		require.Equal(t, []string{"t00001@2h30m0s+", "t00002@3h0m0s"}, f.listRuns())

		require.NoError(t, node.Scheduler.Unregister("q"))
		f.Advance(time.Second)
		require.NoError(t, f.Client().DeleteJobs(t.Context(), "q"))
		f.Advance(time.Second)
		require.NoError(t, node.Scheduler.RegisterQueue(f.queue, f.handler))
		f.Advance(time.Second)
		require.Empty(t, f.listIDs(shardcron.ListTasksOptions{}), "the queue is new")
	})
}
