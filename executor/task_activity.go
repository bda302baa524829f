package executor

import (
	"cmp"
	"strings"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// activityIntervalMillis is how often a shard of a queue updates its [state.TaskActivity], and the least delay that it reports.
const activityIntervalMillis = 1000

// updateActivity publishes the claimed tasks that wait or run for long, which no reader of etcd could tell from finished ones.
func (w *worker) updateActivity(q *taskShard, step *stepContext) {
	now, stored := step.UnixMilli(), &q.slot.state
	if now >= q.nextActivityAt || now < q.nextActivityAt-activityIntervalMillis {
		if activity := q.describeActivity(now); activity != stored.GetTaskActivity() {
			if stored.Tasks, w.isDirty = new(activity), true; activity == (state.TaskActivity{}) {
				stored.Tasks = nil
			}
		}
		q.nextActivityAt = now + activityIntervalMillis
	}
	if len(q.ready)+len(q.deferred)+len(q.running) > 0 || stored.Tasks != nil {
		w.scheduleWake(q.nextActivityAt, step.Time)
	}
}

func (q *taskShard) describeActivity(now job.Millis) (activity state.TaskActivity) {
	for _, tasks := range [][]*loadedTask{q.ready, q.deferred} {
		for _, task := range tasks {
			if task.Due <= now-activityIntervalMillis {
				activity.WaitingCount, activity.OldestDue = activity.WaitingCount+1, min(cmp.Or(activity.OldestDue, task.Due), task.Due)
			}
		}
	}
	for _, a := range q.running {
		if a.watch == nil || a.watch.startTime.IsZero() {
			continue
		}
		run := a.inFlight
		run.Trigger, run.Position, run.AttemptStatus = a.task.ID, a.task.Scheduled, a.slot.state.InFlight.AttemptStatus
		run.StartedAt = a.watch.startTime.UnixMilli()
		if activity.RunningCount++; activity.RunningCount == 1 || compareTaskRuns(&run, &activity.LongestRun) < 0 {
			activity.LongestRun = run
		}
	}
	return activity
}

func compareTaskRuns(a, b *state.InFlightTick) int {
	return cmp.Or(cmp.Compare(cmp.Or(a.StuckSince, state.Never), cmp.Or(b.StuckSince, state.Never)), cmp.Compare(a.StartedAt, b.StartedAt), strings.Compare(a.Trigger, b.Trigger))
}
