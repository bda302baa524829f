package inspect

import (
	"cmp"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

// maxQueueLateness is how long a due task may wait to start before its queue is overdue. A burst makes some wait.
const maxQueueLateness = time.Minute

// DescribeQueue returns the status of a queue in snapshot, without its Depth.
func DescribeQueue(snapshot *state.Snapshot, name string) status.Queue {
	v := newJobView(snapshot, name)
	backlog := v.computeBacklog()
	return status.Queue{
		Job: v.summarize(), MaxTasks: v.Plan.Definition.Queue.MaxTasks, MaxConcurrent: v.Plan.Definition.MaxConcurrent,
		Failed: v.Queue.FailedCount, Backlog: backlog.count, Lateness: backlog.lateness,
	}
}

// queueBacklog describes the due tasks that have not started.
type queueBacklog struct {
	count       int64
	oldestDueAt time.Time
	lateness    time.Duration
}

// computeBacklog adds the tasks that owners have claimed to the unclaimed ones.
func (v *jobView) computeBacklog() queueBacklog {
	count, oldestDue := v.Queue.BacklogCount, cmp.Or(v.Queue.OldestDue, state.Never)
	for _, shardState := range v.states {
		activity := shardState.GetTaskActivity()
		count, oldestDue = count+activity.WaitingCount, min(oldestDue, cmp.Or(activity.OldestDue, state.Never))
	}
	if oldestDue == state.Never {
		return queueBacklog{}
	}
	return queueBacklog{count, toTime(oldestDue), time.Duration(max(0, v.now-oldestDue)) * time.Millisecond}
}

// summarizeQueue adds a queue's tasks to its summary.
func (v *jobView) summarizeQueue(summary *status.Job) {
	summary.Queue, summary.Schedule, summary.Shards = true, "task queue", v.Plan.Definition.Shards
	summary.Unresolved += v.Queue.FailedCount
	if backlog := v.computeBacklog(); backlog.lateness > maxQueueLateness && len(summary.Pauses) == 0 {
		summary.OverdueSince = backlog.oldestDueAt
	}
}

// NewFailedTasksEntry returns the one failure that stands for all of a queue's failed tasks.
func NewFailedTasksEntry(snapshot *state.Snapshot, name string) status.Failure {
	records := snapshot.Jobs[name]
	return status.Failure{
		Job: name, Cause: job.CauseTask, Shards: state.NewFullShardSet(records.Plan.Definition.Shards).List(), From: toTime(records.Plan.CreatedAt), To: snapshot.Now,
		Outcome: job.Failed, Reason: "failed tasks, which " + formatTasksCommand(name) + " lists", ReasonsVary: true, Count: records.Queue.FailedCount, Unresolved: true,
	}
}

func formatTasksCommand(name string) string {
	return "`shardcron tasks" + formatCommandLine("list", name, "--state", "failed")[len("shardcron"):] + "`"
}

func (v *jobView) explainQueue(f *findings, summary *status.Job) {
	if v.Queue.FailedCount > 0 {
		f.add(status.Fault, "failures", "List them with "+formatTasksCommand(v.Name)+". Fix the cause, then run "+formatCommand("rerun", v.Name, "--failed")+
			", or cancel those that are not needed.", "It has %s.", textfmt.FormatCount(v.Queue.FailedCount, "failed task"))
	}
	severity, advice := status.Fine, ""
	if !summary.OverdueSince.IsZero() {
		severity, advice = status.Fault, "If its handlers are busy, raise its MaxConcurrent or add nodes."
	}
	if backlog := v.computeBacklog(); backlog.count == 0 {
		f.add(severity, "tasks", advice, "No due task is waiting to start.")
	} else {
		f.add(severity, "tasks", advice, "It has %s waiting to start, the oldest due %s ago.",
			textfmt.FormatCount(backlog.count, "due task"), formatDuration(backlog.lateness))
	}
}
