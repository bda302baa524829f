package state

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/shardcron/shardcron/internal/util/jsontext"
	"github.com/shardcron/shardcron/job"
)

// QueueSettings marks a [Definition] as that of a task queue.
type QueueSettings struct {
	MaxTasks int `json:"max_tasks"`
}

// EncodeQueue returns the stored form of a valid queue.
func EncodeQueue(queue job.Queue) EncodedDefinition {
	definition := &Definition{Job: queue.Job(), Queue: &QueueSettings{MaxTasks: cmp.Or(queue.MaxTasks, job.DefaultQueueMaxTasks)}}
	return EncodedDefinition{jsontext.Encode(definition), definition.RequiredFormat()}
}

// Task is the next run of a task, as its shard's due-time index holds it.
type Task struct {
	Scheduled job.Millis `json:"at"`
	Cron      string     `json:"cron,omitempty"`
	TimeZone  string     `json:"zone,omitempty"`
	Payload   []byte     `json:"payload,omitempty"`
	// FailureCount is the number of attempts that have failed, the last for Reason.
	FailureCount int    `json:"failures,omitempty"`
	Reason       string `json:"reason,omitempty"`
	Recovered    bool   `json:"recovered,omitempty"`
	MissedCount  int64  `json:"missed,omitempty"`
	// ResumeAt is the run with which a recurring task goes on after the retry of an earlier one.
	ResumeAt job.Millis `json:"resume,omitempty"`

	// ID and Due, the earliest start of the next attempt, form the position. Revision is the entry's in etcd.
	ID       string     `json:"-"`
	Due      job.Millis `json:"-"`
	Revision int64      `json:"-"`
	// DecodeErr is set if the entry is unreadable.
	DecodeErr error `json:"-"`
}

// Position orders the entries of a shard's index.
func (t *Task) Position() string { return FormatTaskBound(t.Due) + "/" + t.ID }

// HasStarted reports whether the run may have had an attempt.
func (t *Task) HasStarted() bool { return t.FailureCount > 0 || t.Recovered }

// FormatTaskBound returns the position below which all tasks are due before a time.
func FormatTaskBound(at job.Millis) string { return fmt.Sprintf("%015d", at) }

// ParseTaskPosition is the inverse of [Task.Position], and of [FormatTaskBound] with no ID.
func ParseTaskPosition(position string) (due job.Millis, id string) {
	dueText, id, _ := strings.Cut(position, "/")
	due, _ = strconv.ParseInt(dueText, 10, 64)
	return due, id
}

// FindTaskShard returns the shard to which a task belongs.
func FindTaskShard(id string, shardCount int) int {
	return int(crc32.ChecksumIEEE([]byte(id)) % uint32(shardCount))
}

// FailedTask is the latest run of a task that ended without success.
type FailedTask struct {
	Task
	Outcome  job.Outcome `json:"outcome"`
	FailedAt job.Millis  `json:"failed_at"`
	// PriorCount counts the failed runs of a recurring task from before the record was restored. Its version counts the others.
	PriorCount int64 `json:"prior,omitempty"`
}

// NewFailedTask returns the record of a run that ended with outcome.
func NewFailedTask(task Task, outcome job.Outcome, reason string, now job.Millis) *FailedTask {
	task.SetReason(reason)
	return &FailedTask{Task: task, Outcome: outcome, FailedAt: now}
}

// SetReason sets Reason, within its limit.
func (t *Task) SetReason(reason string) { t.Reason = truncateReason(reason, maxReasonBytes) }

// TaskOutcome ends one version of a task's entry. It applies only while the entry at Position has Revision, so it can be sent twice.
type TaskOutcome struct {
	Position string
	Revision int64
	// Next replaces the task, which is deleted if that is nil. Failure is stored too, if it is set.
	Next    *Task
	Failure *FailedTask
}

// CompletionLog makes the successes of one-time tasks durable before their keys are deleted, which costs etcd far more.
type CompletionLog struct {
	Name      string   `json:"-"`
	Positions []string `json:"positions"`
	Revisions []int64  `json:"revisions"`
}

// TaskClaim is a shard's watermark. An owner starts only tasks below End, and a cancellation succeeds only at or above it.
type TaskClaim struct {
	End string `json:"-"`
	// Owner is empty after a release. Tasks below DoubtEnd may then have been started; with an owner, all below End may.
	Owner    string `json:"owner,omitempty"`
	DoubtEnd string `json:"doubt,omitempty"`
	// TakeoverCount counts the consecutive owners that were lost before the tasks in doubt had ended.
	TakeoverCount int `json:"takeovers,omitempty"`
	// Suspect is the position of the task that runs in isolation, and Crashes counts the owners that were lost during it.
	Suspect string  `json:"suspect,omitempty"`
	Crashes Crashes `json:"crashes,omitzero"`
}

// TaskActivity describes the tasks that a shard's owner has claimed, and that have waited or run for about a second or more.
type TaskActivity struct {
	// WaitingCount counts the due tasks that have not started, and OldestDue is when the first was due.
	WaitingCount int64      `json:"waiting,omitempty"`
	OldestDue    job.Millis `json:"due,omitempty"`
	RunningCount int        `json:"running,omitempty"`
	// LongestRun is the running task that started first, among the stuck ones if there are any. Its Trigger is the task's ID.
	LongestRun InFlightTick `json:"longest,omitzero"`
}

// QueueUsage holds counts of a queue's tasks.
type QueueUsage struct {
	FailedCount int64
	// BacklogCount counts the due tasks that no node has claimed, and OldestDue is when the first was due.
	BacklogCount int64
	OldestDue    job.Millis
}
