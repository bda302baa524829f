package status

import (
	"time"

	"github.com/shardcron/shardcron/job"
)

// Queue is the status of a task queue.
type Queue struct {
	// Job is its status as a job. Unresolved counts its failed tasks, and Counts the runs that have ended.
	Job
	MaxTasks      int `json:"max_tasks"`
	MaxConcurrent int `json:"max_concurrent"`
	// Depth counts the tasks that have a run to come or under way, and Failed those whose latest ended run failed.
	Depth  int64 `json:"depth"`
	Failed int64 `json:"failed"`
	// Backlog counts the due tasks that have not started; a claimed one counts after a second or two.
	// Lateness is how long the oldest of them has been due.
	Backlog  int64         `json:"backlog"`
	Lateness time.Duration `json:"lateness_ns"`
}

// Task is a pending or a failed task.
type Task struct {
	Queue string `json:"queue"`
	ID    string `json:"id"`
	// State is pending if the task has a run to come, also if an earlier one failed.
	State job.TaskState `json:"state"`
	// Scheduled is the Run.Scheduled of its next run, or of the failed one. Due is the earliest start of its next attempt.
	Scheduled time.Time `json:"scheduled"`
	Due       time.Time `json:"due,omitzero"`
	Cron      string    `json:"cron,omitempty"`
	TimeZone  string    `json:"time_zone,omitempty"`
	Payload   []byte    `json:"payload,omitempty"`
	// Claimed means that a node is about to start the run, is running it or has just ended it.
	Claimed bool `json:"claimed,omitempty"`
	// FailedAttempts counts the attempts of that run that have failed, the last for Reason.
	FailedAttempts int    `json:"failed_attempts,omitempty"`
	Reason         string `json:"reason,omitempty"`
	// Failure is set if a run has failed, until the task is retried, replaced or cancelled.
	Failure *TaskFailure `json:"failure,omitempty"`
}

// TaskFailure is the latest run of a task that ended without success.
type TaskFailure struct {
	Scheduled time.Time   `json:"scheduled"`
	Time      time.Time   `json:"time"`
	Outcome   job.Outcome `json:"outcome"`
	Reason    string      `json:"reason"`
	// Count is the number of runs that have failed, which only a recurring task has more than one of.
	Count int64 `json:"count"`
}

// TaskPage is one page of tasks, ordered by ID.
type TaskPage struct {
	Tasks []Task `json:"tasks"`
	// Next is the cursor of the next page, or empty on the last.
	Next string `json:"next,omitempty"`
}
