package tasks

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
)

type statuses = []shardcron.TaskStatus

func TestEnqueue_RunsEachTaskOnceOnTime(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		client := f.addNode().Scheduler.Client()
		_, err := client.EnqueueTasks(t.Context(), "q", shardcron.Task{ID: "a/b ü", RunAt: f.getTime(3 * time.Hour), Payload: []byte{0, 255}})
		require.NoError(t, err)
		f.AdvanceTo(f.getTime(time.Minute))
		require.Equal(t, statuses{"enqueued", "exists", "enqueued", "enqueued", "replaced"}, f.enqueue(
			shardcron.Task{ID: "now"}, shardcron.Task{ID: "a/b ü"}, shardcron.Task{ID: "cancelled", RunAt: f.getTime(time.Hour)},
			shardcron.Task{ID: "moved", RunAt: f.getTime(time.Hour)}, shardcron.Task{ID: "moved", RunAt: f.getTime(2 * time.Hour), Replace: true}))
		f.AdvanceTo(f.getTime(time.Hour - 2*time.Second))
		require.Equal(t, statuses{"cancelled", "not_found"}, f.cancel("cancelled", "now"))
		f.AdvanceTo(f.getTime(2*time.Hour - 100*time.Millisecond))
		require.Equal(t, statuses{"too_late"}, f.cancel("moved"))
		f.Advance(2 * time.Hour)

		require.Equal(t, []string{"now@1m0s", "moved@2h0m0s", "a/b ü@3h0m0s"}, f.listRuns())
		last := f.Attempts("q")[2]
		require.True(t, last.Started.Equal(last.Scheduled))
		require.Equal(t, []byte{0, 255}, last.Payload)
		require.Regexp(t, `^q/task-a%2Fb\+%C3%BC@2000-01-01T03:00:00Z/\d$`, last.Key)
		require.Empty(t, f.listIDs(shardcron.ListTasksOptions{}))
	})
}

func TestEnqueue_SaysWhichTasksWereStored(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.queue.MaxTasks = 3
		f.addNodes(1)
		later := f.getTime(time.Hour)
		f.enqueue(shardcron.Task{ID: "old", RunAt: later})
		results, err := f.Client().EnqueueTasks(t.Context(), "q",
			shardcron.Task{}, shardcron.Task{ID: strings.Repeat("x", 201)}, shardcron.Task{ID: "big", Payload: make([]byte, 64<<10+1)},
			shardcron.Task{ID: "both", RunAt: later, Cron: "@daily"}, shardcron.Task{ID: "cron", Cron: "61 * * * *"},
			shardcron.Task{ID: "zone", Cron: "@daily", TimeZone: "Mars/Olympus"}, shardcron.Task{ID: "old", RunAt: later},
			shardcron.Task{ID: "a", RunAt: later}, shardcron.Task{ID: "b", RunAt: later}, shardcron.Task{ID: "c", RunAt: later})
		require.ErrorIs(t, err, shardcron.ErrInvalid)
		require.ErrorIs(t, err, shardcron.ErrQueueFull)
		for i, expected := range []string{"ID is required", "the limit is 200", "the limit is 65536", "are both set", "61", "Mars/Olympus", "", "", "", "MaxTasks is 3"} {
			if expected == "" {
				require.NoError(t, results[i].Err)
			} else {
				require.ErrorContains(t, results[i].Err, expected)
				require.Equal(t, shardcron.TaskRejected, results[i].Status)
			}
		}
		require.Equal(t, []string{"a", "b", "old"}, f.listIDs(shardcron.ListTasksOptions{Limit: 2}))
		_, err = f.Client().EnqueueTasks(t.Context(), "other", shardcron.Task{ID: "a"})
		require.ErrorIs(t, err, shardcron.ErrNotFound)
	})
}

func TestFailedTask_StaysUntilRetried(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.queue.Retry = shardcron.Retry{Max: 2, Backoff: time.Minute, MaxBackoff: time.Hour}
		f.handler = func(_ context.Context, run shardcron.Run) error {
			return map[bool]error{false: errors.New("declined")}[run.Recovered]
		}
		f.addNodes(2)
		f.enqueue(shardcron.Task{ID: "a", RunAt: f.getTime(time.Minute)})
		f.AdvanceTo(f.getTime(time.Hour))
		task, err := f.Client().GetTask(t.Context(), "q", "a")
		require.NoError(t, err)
		require.Equal(t, []any{shardcron.TaskFailed, 3, "declined"}, []any{task.State, task.FailedAttempts, task.Failure.Reason})
		require.Equal(t, "incomplete: 1 failed task", f.getQueue().Summary)
		page, err := f.Client().ListFailures(t.Context(), shardcron.ListFailuresOptions{})
		require.NoError(t, err)
		require.Equal(t, int64(1), page.Unresolved)
		require.Equal(t, statuses{"exists"}, f.enqueue(shardcron.Task{ID: "a"}))

		summary, err := f.Client().RerunFailures(t.Context(), "q", shardcron.RerunFailuresOptions{})
		require.NoError(t, err)
		require.Equal(t, int64(1), summary.Queued)
		f.Advance(time.Second)
		require.Equal(t, []string{"a@1m0s", "a@2m0s", "a@4m0s", "a@1h0m0s+"}, f.listRuns())
		require.Equal(t, f.Attempts("q")[0].Key, f.Attempts("q")[3].Key)
		require.Equal(t, shardcron.StateOK, f.getQueue().State)
	})
}

func TestRecurringTask_FollowsMisfirePolicyAfterPause(t *testing.T) {
	for policy, expected := range map[shardcron.Misfire][]string{
		shardcron.MisfireCoalesce: {"r@1h0m0s", "r@3h30m0s", "r@4h0m0s"},
		shardcron.MisfireSkip:     {"r@1h0m0s", "r@4h0m0s"},
		shardcron.MisfireAll:      {"r@1h0m0s", "r@3h30m0s", "r@3h30m0s", "r@4h0m0s"},
	} {
		t.Run(policy.String(), func(t *testing.T) {
			runFixture(t, func(t *testing.T, f *fixture) {
				f.queue.Misfire = policy
				f.addNodes(1)
				f.enqueue(shardcron.Task{ID: "r", Cron: "0 * * * *", TimeZone: "Asia/Tokyo"}, shardcron.Task{ID: "once", RunAt: f.getTime(2 * time.Hour)})
				f.AdvanceTo(f.getTime(2*time.Hour - 200*time.Millisecond))
				_, err := f.Client().Pause(t.Context(), shardcron.Scope{Job: "q"})
				require.NoError(t, err)
				f.AdvanceTo(f.getTime(210 * time.Minute))
				require.Equal(t, int64(2), f.getQueue().Backlog)
				require.Equal(t, statuses{"cancelled"}, f.cancel("once"))
				_, err = f.Client().Resume(t.Context(), shardcron.Scope{Job: "q"})
				require.NoError(t, err)
				f.AdvanceTo(f.getTime(4*time.Hour - 100*time.Millisecond))
				require.Equal(t, statuses{"too_late"}, f.cancel("r"))
				f.Advance(3 * time.Hour)
				require.Equal(t, expected, f.listRuns())
			})
		})
	}
}

func TestRecurringTask_GoesOnAfterFailureAndItsRetry(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.handler = func(_ context.Context, run shardcron.Run) error {
			return map[bool]error{true: errors.New("declined")}[run.Scheduled.Hour() <= 2 && !run.Recovered]
		}
		f.addNodes(1)
		f.enqueue(shardcron.Task{ID: "r", Cron: "0 * * * *"})
		f.AdvanceTo(f.getTime(210 * time.Minute))
		task, err := f.Client().GetTask(t.Context(), "q", "r")
		require.NoError(t, err)
		require.Equal(t, []any{shardcron.TaskPending, int64(2)}, []any{task.State, task.Failure.Count})
		require.Equal(t, statuses{"retried", "not_found"}, f.listStatuses(f.Client().RetryTasks(t.Context(), "q", "r", "other")))
		f.Advance(time.Hour)
		require.Equal(t, []string{"r@1h0m0s", "r@2h0m0s", "r@3h0m0s", "r@3h30m0s+", "r@4h0m0s"}, f.listRuns())
		require.Empty(t, f.listIDs(shardcron.ListTasksOptions{State: shardcron.TaskFailed}))
	})
}

func TestBurst_DrainsWithinLimitAndStaysCancellable(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.queue.MaxConcurrent = 10
		f.handler = func(context.Context, shardcron.Run) error {
			time.Sleep(time.Second)
			return nil
		}
		f.addNodes(1)
		f.enqueue(f.newTasks(3000, time.Minute, 0)...)
		f.AdvanceTo(f.getTime(70500 * time.Millisecond))
		require.Len(t, f.Attempts("q"), 110)
		require.Equal(t, statuses{"cancelled"}, f.cancel("t01000"))
		f.Advance(5 * time.Minute)
		require.Len(t, f.Attempts("q"), 2999)
		require.Zero(t, f.getQueue().Depth)
	})
}
