package executor

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/schedule"
)

// taskShard runs the tasks of one slot of a queue. A task passes through task_loader.go (claimed and read), task_start.go (run
// as an attempt) and task_outcomes.go (its outcome is stored). The worker's lock guards every field.
type taskShard struct {
	worker *worker
	slot   *slot
	store  TaskStore
	cancel context.CancelFunc
	// These wake the shard's three loops.
	wakeLoader, wakeFlusher, wakeLogger retryutil.Notifier

	taskLoader
	taskOutcomes
	// revisions holds, by position, each task that is ready, running, or ended and not yet deleted, so that none is loaded twice.
	revisions map[string]int64
	// ready is ordered by position. deferred holds the due tasks whose ID is still running.
	ready, deferred []*loadedTask
	readyBytes      int
	// running is keyed by ID.
	running map[string]*attempt

	// Tasks below doubtEnd that were stored by doubtRevision may have been started by a lost owner. doubtCount counts the loaded ones.
	doubtEnd      string
	doubtRevision int64
	doubtCount    int
	// suspect is the task that holds the node's isolation, and waits for the claim to name it.
	suspect *loadedTask
	// isRelinquished means that the claim covers no task that could still start, and every outcome is durable.
	isRelinquished bool
	// wasStopped is isStopped at the last step. isStopNoticed means that the loops have been woken since it has been stopped and idle.
	wasStopped, isStopNoticed bool
	nextActivityAt            job.Millis
}

type loadedTask struct {
	state.Task
	shard     *taskShard
	position  string
	isInDoubt bool
	// slot stands in for the shard in the task's attempt.
	slot slot
}

// startTaskShard starts the loops of a slot that has just been granted.
func (w *worker) startTaskShard(s *slot) {
	e := w.executor
	ctx, cancel := context.WithCancel(e.host.baseCtx)
	q := &taskShard{
		worker: w, slot: s, store: e.store.OpenTaskShard(w.name, s.shard), cancel: cancel,
		wakeLoader: retryutil.NewNotifier(), wakeFlusher: retryutil.NewNotifier(), wakeLogger: retryutil.NewNotifier(),
		revisions: map[string]int64{}, running: map[string]*attempt{},
	}
	s.tasks = q
	e.taskLoops.Go(func() {
		if revision, err := q.open(ctx); err == nil {
			e.taskLoops.Go(func() { q.store.Watch(ctx, revision, q.receiveTask, q.receiveReset) })
			e.taskLoops.Go(func() { q.runFlusher(ctx) })
			e.taskLoops.Go(func() { q.runLogger(ctx) })
			q.runLoader(ctx)
		}
	})
}

// open takes over the claim and the completion logs of the previous owner.
func (q *taskShard) open(ctx context.Context) (revision int64, err error) {
	claim, logs, revision, err := q.store.Load(ctx)
	if err != nil {
		return 0, err
	}
	stored := claim
	if claim.Owner != "" {
		if claim.Suspect != "" {
			claim.Crashes.Add(claim.Owner, q.worker.executor.store.ListSurvivors())
		}
		claim.Owner, claim.DoubtEnd, claim.TakeoverCount = "", claim.End, claim.TakeoverCount+1
	}
	if claim != stored { // before any task in doubt starts, since it may end this process too
		err = q.store.PutClaim(ctx, claim)
	}
	q.worker.withLock(func(*worker) {
		q.claim, q.doubtEnd, q.doubtRevision = claim, claim.DoubtEnd, revision
		q.inheritLogs(logs)
	})
	return revision, err
}

// isStopped reports whether the shard must start no task and give up its claim.
func (q *taskShard) isStopped() bool {
	w := q.worker
	return q.slot.revoked || w.executor.draining.Load() ||
		slices.ContainsFunc(w.Spec.Pauses, func(p state.Pause) bool { return p.IsActive() && p.Covers("", q.slot.shard) })
}

// addTask makes a claimed task ready, unless that version of it has been loaded.
func (q *taskShard) addTask(task *state.Task, position string) {
	if q.revisions[position] >= task.Revision {
		return
	}
	q.revisions[position] = task.Revision
	loaded := &loadedTask{Task: *task, shard: q, position: position, slot: slot{shard: q.slot.shard, fence: q.slot.fence}}
	if loaded.isInDoubt = position < q.doubtEnd && task.Revision <= q.doubtRevision; loaded.isInDoubt {
		q.doubtCount++
	}
	q.insertReady(loaded)
}

// compareTasks puts a replacement after the task that it replaced, since only the replacement is marked as a repeat.
func compareTasks(a, b *loadedTask) int {
	return cmp.Or(strings.Compare(a.position, b.position), cmp.Compare(a.Revision, b.Revision))
}

func (q *taskShard) insertReady(task *loadedTask) {
	index := len(q.ready)
	if index > 0 && compareTasks(task, q.ready[index-1]) < 0 {
		index, _ = slices.BinarySearchFunc(q.ready, task, compareTasks)
	}
	q.ready, q.readyBytes = slices.Insert(q.ready, index, task), q.readyBytes+len(task.Payload)
}

func (q *taskShard) popReady() *loadedTask {
	task := q.ready[0]
	q.ready[0], q.ready, q.readyBytes = nil, q.ready[1:], q.readyBytes-len(task.Payload)
	if q.isPageFull && q.hasCapacity() {
		q.wakeLoader.Notify()
	}
	return task
}

// unloadTasks discards the tasks that have not started, so that they are read again.
func (q *taskShard) unloadTasks() {
	for _, task := range slices.Concat(q.ready, q.deferred) {
		if q.deleteRevision(task.position, task.Revision); task.isInDoubt {
			q.doubtCount--
		}
	}
	q.releaseSuspect()
	q.ready, q.deferred, q.readyBytes, q.inbox = nil, nil, 0, nil
	q.scanned, q.nextDue = "", 0
}

func (q *taskShard) deleteRevision(position string, revision int64) {
	if q.revisions[position] == revision {
		delete(q.revisions, position)
	}
}

// close ends the shard's loops. Its attempts that are still active have lost the shard.
func (q *taskShard) close() {
	q.cancel()
	q.releaseSuspect()
	for _, a := range q.running {
		q.worker.abandonAttempt(a)
	}
	clear(q.running)
}

// HasUnreleasedQueue reports whether a shard of a task queue has yet to store its outcomes and release its claim.
func (e *Executor) HasUnreleasedQueue() (found bool) {
	e.forEachWorker(func(w *worker) {
		found = found || slices.ContainsFunc(w.slots, func(s *slot) bool { return s.tasks != nil && !s.released })
	})
	return found
}

// describeTask returns the tick of a task's next run.
func (w *worker) describeTask(task *state.Task) *tick {
	t := &tick{spec: w.Spec, cause: job.CauseTask, task: task, name: job.FormatTaskTickName(task.ID, task.Scheduled), missedCount: task.MissedCount}
	t.scheduled, t.due = time.UnixMilli(task.Scheduled).UTC(), time.UnixMilli(task.Due)
	if timetable := w.compileTaskSchedule(task); timetable != nil {
		t.scheduled = t.scheduled.In(timetable.Zone())
	}
	t.keyPrefix = strings.TrimSuffix(job.FormatKey(w.name, t.name, 0), "0")
	return t
}

// compileTaskSchedule returns the times of a recurring task, or nil. Most tasks of a queue share a few schedules.
func (w *worker) compileTaskSchedule(task *state.Task) *schedule.Timetable {
	const maxCachedCount = 1024
	if task.Cron == "" {
		return nil
	}
	key := [2]string{task.Cron, task.TimeZone}
	if w.taskSchedules[key] == nil {
		if w.taskSchedules == nil || len(w.taskSchedules) >= maxCachedCount {
			w.taskSchedules = map[[2]string]*schedule.Timetable{}
		}
		timetable, err := job.CompileTaskSchedule(task.Cron, task.TimeZone)
		w.taskSchedules[key], task.DecodeErr = timetable, cmp.Or(task.DecodeErr, err)
	}
	return w.taskSchedules[key]
}
