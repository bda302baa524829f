package job

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/shardcron/shardcron/schedule"
)

// Task is one delayed or recurring piece of work in a [Queue]. With neither RunAt nor Cron it is due now.
type Task struct {
	// ID identifies the task within its queue, in at most [MaxNameBytes].
	ID string `json:"id"`
	// RunAt is the earliest start of a one-time task.
	RunAt time.Time `json:"run_at,omitzero"`
	// Cron makes the task recur until it is cancelled. TimeZone is as in [Job].
	Cron     string `json:"cron,omitempty"`
	TimeZone string `json:"time_zone,omitempty"`
	// Payload, of at most [MaxPayloadBytes], is passed to every run.
	Payload []byte `json:"payload,omitempty"`
	// Replace overwrites a pending or failed task of the same ID, which otherwise stays as it is.
	Replace bool `json:"replace,omitempty"`
}

// TaskStatus says what a call did with one task.
type TaskStatus string

// The values of [TaskStatus].
const (
	TaskEnqueued  TaskStatus = "enqueued"  // it is stored
	TaskReplaced  TaskStatus = "replaced"  // it is stored in place of one with the same ID
	TaskExists    TaskStatus = "exists"    // one with the same ID is pending or failed, and nothing changed
	TaskCancelled TaskStatus = "cancelled" // it is deleted, and will not start
	TaskRetried   TaskStatus = "retried"   // it had failed, and is due now
	TaskNotFound  TaskStatus = "not_found" // there is no such task, or for a retry no failed one
	TaskTooLate   TaskStatus = "too_late"  // a node has claimed it; a recurring task is still cancelled from its next run on
	TaskRejected  TaskStatus = "rejected"  // nothing changed; Err says why
	TaskUnknown   TaskStatus = "unknown"   // etcd did not respond, and the change may still take effect
)

// TaskResult is the result of a call for one task.
type TaskResult struct {
	ID     string     `json:"id"`
	Status TaskStatus `json:"status"`
	// MayHaveStarted means that the replaced or cancelled task has had an attempt or, if replaced, may still get one.
	MayHaveStarted bool `json:"may_have_started,omitempty"`
	// Err is set for [TaskRejected] and [TaskUnknown].
	Err error `json:"-"`
}

// TaskState says whether a task has a run to come.
type TaskState string

// The values of [TaskState]. A recurring task can be in both.
const (
	TaskPending TaskState = "pending"
	TaskFailed  TaskState = "failed"
)

// ListTasksOptions selects a page of tasks, in the order of their IDs.
type ListTasksOptions struct {
	// Prefix selects the IDs that begin with it.
	Prefix string `json:"prefix,omitempty"`
	// State is empty for all tasks.
	State TaskState `json:"state,omitempty"`
	// Cursor is the Next of the previous page. Limit is the page's size: 100 by default, and at most [MaxTaskPageSize].
	Cursor string `json:"cursor,omitempty"`
	Limit  int    `json:"limit,omitempty"`
}

// CheckTaskID returns an error that names the rule that id breaks, or nil.
func CheckTaskID(id string) error {
	if err := CheckName(id, MaxNameBytes); err != nil {
		return fmt.Errorf("task %.80q: ID %w", id, err)
	}
	return nil
}

// CompileTaskSchedule returns the times of a recurring task.
func CompileTaskSchedule(cron, timeZone string) (*schedule.Timetable, error) {
	return schedule.Compile(schedule.Spec{Cron: cron, TimeZone: timeZone}, time.Unix(0, 0), "")
}

// FindFirstRun validates the task, and returns when it is first due.
func (t *Task) FindFirstRun(now time.Time) (Millis, error) {
	if err := CheckTaskID(t.ID); err != nil {
		return 0, err
	}
	first, err := now, error(nil)
	switch {
	case len(t.Payload) > MaxPayloadBytes:
		err = fmt.Errorf("Payload is %d bytes long; the limit is %d", len(t.Payload), MaxPayloadBytes)
	case len(t.Cron) > maxTaskCronBytes:
		err = fmt.Errorf("Cron is %d bytes long; the limit is %d", len(t.Cron), maxTaskCronBytes)
	case t.Cron != "" && !t.RunAt.IsZero():
		err = fmt.Errorf("RunAt (%s) and Cron (%q) are both set; a task runs either once or on a schedule", t.RunAt.Format(time.RFC3339), t.Cron)
	case t.Cron != "":
		var timetable *schedule.Timetable
		if timetable, err = CompileTaskSchedule(t.Cron, t.TimeZone); err == nil {
			if first = timetable.Next(now); first.IsZero() {
				err = fmt.Errorf("Cron %q has no time in the future", t.Cron)
			}
		}
	case t.TimeZone != "":
		err = fmt.Errorf("TimeZone %.80q applies to Cron, which is empty", t.TimeZone)
	case !t.RunAt.IsZero():
		if first = t.RunAt.Add(time.Millisecond - 1); !t.RunAt.After(time.Unix(0, 0)) || t.RunAt.UTC().Year() > 9999 { // rounded up, never to start early
			err = fmt.Errorf("RunAt (%s) must be from 1970 to 9999", t.RunAt.Format(time.RFC3339))
		}
	}
	if err != nil {
		return 0, fmt.Errorf("task %q: %w", t.ID, err)
	}
	return first.UnixMilli(), nil
}

// FormatTaskTickName returns the middle part of the Key of a task's run.
func FormatTaskTickName(id string, scheduled Millis) string {
	return "task-" + url.QueryEscape(id) + "@" + FormatTickName(DefaultTrigger, scheduled)
}

// ParseTaskTickName returns the ID in a result of [FormatTaskTickName]. The tick of a trigger named "task-…" has the same form.
func ParseTaskTickName(tick string) (id string, ok bool) {
	name, _, hasTime := strings.Cut(tick, "@")
	escaped, hasPrefix := strings.CutPrefix(name, "task-")
	id, err := url.QueryUnescape(escaped)
	return id, hasTime && hasPrefix && err == nil
}
