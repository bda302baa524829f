package check

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shardcron/shardcron/job"
)

// The rules that [TaskHistory.Check] applies, besides [MarkedRepeats], [NoSpuriousRepeats], [AtMostOnce] and [NoLeaks].
const (
	NoTaskLoss      Rule = "every acknowledged task run or reported"
	TaskAsEnqueued  Rule = "tasks run as enqueued"
	NoEarlyTask     Rule = "no task starts early"
	DefiniteRemoval Rule = "no start after a cancellation or replacement"
	NoTaskOverlap   Rule = "runs of one task ID do not overlap"
	TaskCapacity    Rule = "queues within MaxTasks"
)

// TaskHistory holds what the clients of one queue requested and were told. Its rules decode no stored value.
type TaskHistory struct {
	Queue job.Queue
	Edits []TaskEdit
	// Listed is what ListTasks returned after the last edit, and before the Observations were copied.
	Listed []ListedTask
	// IsPurged means that every listed task has been cancelled, so that no key may be left.
	IsPurged bool
	// ClockTolerance is how far a node's clock may be ahead outside a [ClockSkewed] fault.
	ClockTolerance time.Duration
	// OutcomeTimeout is the time after which a success must be durable on a node without a fault. Zero is no limit.
	OutcomeTimeout time.Duration
}

// TaskEdit is one task's part of a client's call.
type TaskEdit struct {
	// Operation is "enqueue", "replace", "cancel" or "retry".
	Operation string
	// Task has only an ID, unless it is to be stored. Its Payload is then unique, and tells it from others with that ID.
	Task job.Task
	// Period is the interval of Task.Cron, whose times are its multiples.
	Period     time.Duration
	Start, End time.Time
	Result     job.TaskResult
}

// ListedTask is a pending or failed task.
type ListedTask struct {
	Payload   string
	IsPending bool
}

// isAcknowledged reports whether the edit is known to have stored its task.
func (e *TaskEdit) isAcknowledged() bool {
	return e.Result.Status == job.TaskEnqueued || e.Result.Status == job.TaskReplaced
}

func (e *TaskEdit) mayHaveStored() bool {
	return e.isAcknowledged() || e.Result.Status == job.TaskUnknown && len(e.Task.Payload) > 0
}

// getLatestEffect returns the latest time at which etcd can have applied the edit.
func (e *TaskEdit) getLatestEffect() time.Time {
	if e.Result.Status == job.TaskUnknown {
		return maxTime()
	}
	return e.End
}

// taskChecker applies the rules to one queue.
type taskChecker struct {
	*checker
	*TaskHistory
	editsByID      map[string][]*TaskEdit
	callsByID      map[string][]*call
	callsByPayload map[string][]*call
	// passedTicks holds the TicksPassed events, by payload.
	passedTicks map[string][]*job.Event
}

// Check returns the violations of the queue in h, at most three for each rule. [NoTaskLoss] and [NoLeaks] may be transient.
func (t *TaskHistory) Check(h *History) []Violation {
	c := &taskChecker{
		checker: &checker{History: h, jobs: map[string]*jobHistory{}}, TaskHistory: t, editsByID: map[string][]*TaskEdit{},
		callsByID: map[string][]*call{}, callsByPayload: map[string][]*call{}, passedTicks: map[string][]*job.Event{},
	}
	c.replayObservations()
	for _, a := range c.ensureJob(t.Queue.Name).calls {
		c.callsByID[a.TaskID] = append(c.callsByID[a.TaskID], a)
		c.callsByPayload[string(a.Payload)] = append(c.callsByPayload[string(a.Payload)], a)
	}
	for _, o := range h.Observations {
		if e := o.Event; e != nil && e.Kind == job.TicksPassed && e.Run.Job == t.Queue.Name {
			c.passedTicks[string(e.Run.Payload)] = append(c.passedTicks[string(e.Run.Payload)], e)
		}
	}
	for i := range t.Edits {
		c.editsByID[t.Edits[i].Task.ID] = append(c.editsByID[t.Edits[i].Task.ID], &t.Edits[i])
	}
	for _, id := range slices.Sorted(maps.Keys(c.callsByID)) {
		c.checkTaskStarts(id)
		c.checkTaskOverlaps(id)
	}
	for i := range t.Edits {
		c.checkRemoval(&t.Edits[i])
		if t.Edits[i].mayHaveStored() {
			c.checkTaskRepeats(&t.Edits[i])
		}
		if t.Edits[i].isAcknowledged() {
			c.checkTaskAccounting(&t.Edits[i])
			c.checkReplacedKeys(&t.Edits[i])
		}
	}
	c.checkTaskKeys()
	return c.violations
}

func (c *taskChecker) report(rule Rule, format string, args ...any) {
	c.addViolation(rule, c.Queue.Name, format, args...)
}

// checkTaskKeys checks the number of stored IDs after each revision, and that a purged queue has no key of a task.
func (c *taskChecker) checkTaskKeys() {
	liveKeys, keyCounts := map[string]bool{}, map[string]int{}
	for i, w := range c.Records.Writes {
		dir, rest, _ := strings.Cut(w.Key, "/")
		id, isOfQueue := strings.CutPrefix(rest, c.Queue.Name+"/")
		if isOfQueue && slices.Contains([]string{"tasks", "failed", "due", "completed"}, dir) && liveKeys[w.Key] == w.Deleted {
			delta := 1
			if liveKeys[w.Key] = true; w.Deleted {
				delete(liveKeys, w.Key)
				delta = -1
			}
			if dir == "tasks" || dir == "failed" {
				if keyCounts[id] += delta; keyCounts[id] == 0 {
					delete(keyCounts, id)
				}
			}
		}
		isLastOfRevision := i+1 == len(c.Records.Writes) || c.Records.Writes[i+1].Revision != w.Revision
		if limit := cmp.Or(c.Queue.MaxTasks, job.DefaultQueueMaxTasks); isLastOfRevision && len(keyCounts) > limit {
			c.report(TaskCapacity, "%d tasks are stored at revision %d, and MaxTasks is %d", len(keyCounts), w.Revision, limit)
		}
	}
	if c.IsPurged {
		for _, key := range slices.Sorted(maps.Keys(liveKeys)) {
			c.report(NoLeaks, "%s is left after every task has ended", key)
		}
	}
}

// excludeQueues returns h without the calls, events and keys of task queues, to which the rules on ticks do not apply.
func (h *History) excludeQueues() *History {
	isQueue := map[string]bool{}
	for _, w := range h.Records.Writes {
		if name, isPlan := strings.CutPrefix(w.Key, plansDir); isPlan && strings.Contains(w.Value, `"queue":{`) {
			isQueue[name] = true
		}
	}
	if len(isQueue) == 0 {
		return h
	}
	filtered := *h
	filtered.Observations = slices.DeleteFunc(slices.Clone(h.Observations), func(o Observation) bool {
		return o.Run != nil && isQueue[o.Run.Job] || o.Event != nil && isQueue[o.Event.Run.Job]
	})
	filtered.Records.Writes = slices.DeleteFunc(slices.Clone(h.Records.Writes), func(w Write) bool {
		return slices.ContainsFunc(strings.Split(w.Key, "/"), func(segment string) bool { return isQueue[segment] })
	})
	return &filtered
}
