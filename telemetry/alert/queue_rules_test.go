package alert

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/sharding/status"
)

func (f *fixture) ListTasks(context.Context, string, shardcron.ListTasksOptions) (shardcron.TaskPage, error) {
	return shardcron.TaskPage{Tasks: []shardcron.TaskDetail{{ID: "order-1", Failure: &status.TaskFailure{Reason: "declined"}}}}, nil
}

func TestWatcher_AlertsOnceWhileQueueHasFailedTasks(t *testing.T) {
	runWithWatcher(t, func(f *fixture) {
		failTask := func() {
			f.editJob(func(j *shardcron.JobStatus) {
				j.Queue, j.State, j.Unresolved, j.Counts.Failed = true, shardcron.StateIncomplete, j.Unresolved+1, j.Counts.Failed+1
			})
		}
		failTask()
		require.Equal(f.t, "1 failed task (`shardcron tasks list settle --state failed`), such as \"order-1\": declined",
			f.requireMessagesAfter(time.Minute, "settle failing")[0].Alerts[0].Detail)
		for range 3 {
			failTask()
			f.requireMessagesAfter(time.Hour)
		}
		require.True(f.t, f.requireMessagesAfter(2*time.Hour, "settle failing")[0].Alerts[0].Reminder)
		f.setJobState(shardcron.StateOK)
		f.requireMessagesAfter(time.Hour, "settle recovered")
	})
}

func TestWatcher_AlertsOnceForQueueThatIsOverdueIntermittently(t *testing.T) {
	runWithWatcher(t, func(f *fixture) {
		expected := []string{"settle overdue"}
		for range 5 {
			f.editJob(func(j *shardcron.JobStatus) {
				j.Queue, j.State, j.OverdueSince = true, shardcron.StateOverdue, time.Now().Add(-2*time.Minute)
			})
			f.requireMessagesAfter(2*time.Minute, expected...)
			f.editJob(func(j *shardcron.JobStatus) { j.State, j.OverdueSince = shardcron.StateOK, time.Time{} })
			f.requireMessagesAfter(30 * time.Second)
			expected = nil
		}
		f.requireMessagesAfter(time.Hour, "settle recovered")
	})
}
