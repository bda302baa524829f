package executor

import (
	"context"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

const (
	// claimAheadMillis is how far ahead a shard claims, and so for how long before it is due a task may be too late to cancel.
	claimAheadMillis = 1000
	// idleLookaheadMillis is how far ahead an idle shard looks for its next task.
	idleLookaheadMillis = 60_000
	// A shard holds a window of ready tasks that follows its rate, so that a backlog stays in etcd, where it can be cancelled.
	minWindow, maxWindow = 32, 2048
	initialRateWindow    = 256
	maxReadyBytes        = 2 << 20
	// maxUnstoredCount is the number of loaded and ended tasks at which a shard loads no more until etcd has caught up.
	maxUnstoredCount = 16 << 10
)

// taskLoader is the state of the loop that claims and reads a shard's tasks. It reads only after its claim is durable, so every
// cancellation that succeeded is in what it reads.
type taskLoader struct {
	// claim is the stored one.
	claim state.TaskClaim
	// scanned is the position below which every task that was stored by readRevision has been loaded. It is at most claim.End.
	scanned      string
	readRevision int64
	// nextDue is a time before which no task at or above scanned is due.
	nextDue job.Millis
	// inbox holds the tasks that the watch has delivered and that may be below scanned. isResetDue means that some were dropped.
	inbox      []*state.Task
	inboxBytes int
	isResetDue bool
	// hadArrivals means that tasks were stored below scanned since the last claim, so that the next is worth making in advance.
	hadArrivals bool
	// isPageFull means that the last read left tasks for lack of capacity.
	isPageFull bool
	window     int
	loadedAt   job.Millis
}

func (q *taskShard) getNow() job.Millis { return q.worker.executor.host.config.Now().UnixMilli() }

// getClaimAhead is zero under AtMostOnce, where a crash abandons every claimed task.
func (q *taskShard) getClaimAhead() job.Millis {
	if q.worker.Spec.Definition.Delivery == job.AtMostOnce {
		return 0
	}
	return claimAheadMillis
}

func (q *taskShard) getWindow() int {
	if definition := q.worker.Spec.Definition; definition.Delivery == job.AtMostOnce {
		return max(1, definition.MaxConcurrent/max(1, len(q.worker.slots)))
	}
	return max(q.window, minWindow)
}

func (q *taskShard) hasCapacity() bool {
	return len(q.ready) <= q.getWindow()/2 && q.readyBytes < maxReadyBytes && len(q.revisions) < maxUnstoredCount
}

func (q *taskShard) receiveTask(task *state.Task) {
	q.worker.mu.Lock()
	defer q.worker.mu.Unlock()
	switch isNear := task.Due <= q.getNow()+2*claimAheadMillis+q.worker.executor.host.config.MaxClockSkew.Milliseconds(); {
	case !isNear && task.Due >= q.nextDue:
		return
	case !isNear:
		q.nextDue = task.Due
	case len(q.inbox) >= maxWindow || q.inboxBytes >= maxReadyBytes:
		q.isResetDue = true
	default:
		q.inbox, q.inboxBytes = append(q.inbox, task), q.inboxBytes+len(task.Payload)
	}
	q.wakeLoader.Notify()
}

func (q *taskShard) receiveReset() {
	q.worker.withLock(func(*worker) { q.isResetDue = true })
	q.wakeLoader.Notify()
}

// applyInbox loads the tasks that were stored below scanned after the last read. They were claimed from the start.
// Under AtMostOnce they are read again instead, since only a read proves that the shard has no successor yet.
func (q *taskShard) applyInbox() {
	isWatchTrusted := q.worker.Spec.Definition.Delivery != job.AtMostOnce
	for _, task := range q.inbox {
		position := task.Position()
		switch isBelow := position < q.scanned; {
		case q.revisions[position] >= task.Revision:
			continue
		case isBelow && isWatchTrusted && task.Revision > q.readRevision &&
			len(q.ready) < maxWindow && q.readyBytes < maxReadyBytes && len(q.revisions) < maxUnstoredCount:
			q.addTask(task, position)
			q.hadArrivals = true
			continue
		case isBelow: // a read may have loaded it, and it may have ended since, so only another read can tell
			q.scanned = position
		}
		q.nextDue = min(q.nextDue, task.Due)
	}
	if q.inbox, q.inboxBytes = nil, 0; q.isResetDue {
		q.scanned, q.nextDue, q.isResetDue = "", 0, false
	}
}

func (q *taskShard) runLoader(ctx context.Context) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		var action func(context.Context) error
		var delay job.Millis
		q.worker.withLock(func(w *worker) {
			if ctx.Err() == nil {
				action, delay = q.selectLoaderAction()
				step := w.newStepContext()
				w.stepSlot(q.slot, &step)
			}
		})
		if action != nil {
			if action(ctx) != nil {
				return
			}
			continue
		}
		timer.Reset(time.Duration(delay) * time.Millisecond)
		select {
		case <-q.wakeLoader:
		case <-timer.C:
		case <-ctx.Done():
		}
	}
}

// selectLoaderAction returns the I/O to do next without the lock, or else the longest delay before the next call.
func (q *taskShard) selectLoaderAction() (action func(context.Context) error, delay job.Millis) {
	// No read is in progress, so none can return a task whose revision is deleted now.
	for _, outcome := range q.applied {
		q.deleteRevision(outcome.Position, outcome.Revision)
	}
	q.applied = nil
	now, ahead := q.getNow(), q.getClaimAhead()
	if scannedTime, _ := state.ParseTaskPosition(q.scanned); q.isStopped() || scannedTime > now+2*claimAheadMillis { // the clock was corrected
		q.unloadTasks()
	}
	if q.isStopped() {
		return q.relinquishClaim(), idleLookaheadMillis
	}
	q.isRelinquished = false
	q.applyInbox()
	claim := q.claim
	if q.doubtEnd != "" && q.doubtCount == 0 && q.scanned >= q.doubtEnd {
		q.doubtEnd, claim = "", state.TaskClaim{End: claim.End, Owner: q.worker.executor.store.ID()}
	} else if q.suspect != nil && claim.Suspect != q.suspect.position && q.areOutcomesDurable() {
		claim.Suspect, claim.Crashes = q.suspect.position, state.Crashes{}
	}
	if q.isRateAboveWindow(now) { // growing only once they start would make the next ones late
		q.window = max(q.window, initialRateWindow)
	}
	switch {
	case claim != q.claim:
		return q.newClaimWrite(claim), 0
	case !q.hasCapacity():
		q.isPageFull = true
		return nil, idleLookaheadMillis
	case q.nextDue > now+ahead/2:
		return nil, min(q.nextDue-now-ahead/2, idleLookaheadMillis)
	}
	q.adjustWindow(now)
	from, end, limit, hadArrivals := q.scanned, state.FormatTaskBound(q.findClaimEnd(now, ahead)+1), q.getWindow()-len(q.ready), q.hadArrivals && ahead > 0
	q.nextDue, q.hadArrivals = state.Never, false
	return func(ctx context.Context) error { return q.loadTasks(ctx, from, end, limit, hadArrivals) }, 0
}

// findClaimEnd returns the last time of a new claim. Each shard has its own phase, so that their renewals do not reach etcd at once.
func (q *taskShard) findClaimEnd(now, ahead job.Millis) job.Millis {
	if ahead == 0 {
		return now
	}
	period := ahead / 2
	phase := period * int64(q.slot.shard) / int64(q.worker.totalSlotCount)
	return now + ahead - (now+period-phase)%period
}

// isRateAboveWindow reports whether the window was filled by tasks that come due one after another, before the first of them is due.
func (q *taskShard) isRateAboveWindow(now job.Millis) bool {
	return q.isPageFull && len(q.ready) > 1 && now < q.ready[0].Due && q.ready[0].Due < q.ready[len(q.ready)-1].Due
}

// adjustWindow doubles the window of a shard that uses it up quickly, and halves that of a slow one.
func (q *taskShard) adjustWindow(now job.Millis) {
	if elapsed := now - q.loadedAt; q.isPageFull && elapsed < claimAheadMillis/2 {
		q.window = min(2*q.getWindow(), maxWindow)
	} else if elapsed > 2*claimAheadMillis {
		q.window /= 2
	}
	q.loadedAt = now
}

func (q *taskShard) newClaimWrite(claim state.TaskClaim) func(context.Context) error {
	return func(ctx context.Context) error {
		err := q.store.PutClaim(ctx, claim)
		if err == nil {
			q.worker.withLock(func(*worker) { q.claim = claim })
		}
		return err
	}
}

// loadTasks claims and reads at most limit tasks with positions in [from, end). Only the loader's goroutine writes claim.
func (q *taskShard) loadTasks(ctx context.Context, from, end string, limit int, hadArrivals bool) error {
	endTime, _ := state.ParseTaskPosition(end)
	nextDue := endTime
	tasks, isPageFull, revision, err := q.store.ReadTasks(ctx, from, end, limit, true)
	if err != nil {
		return err
	}
	if isPageFull {
		end = tasks[len(tasks)-1].Position() + "\x00"
	}
	if claim, ownID := q.claim, q.worker.executor.store.ID(); len(tasks) > 0 || hadArrivals {
		if claim.End, claim.Owner = max(claim.End, end), ownID; claim != q.claim {
			err = q.newClaimWrite(claim)(ctx)
		}
		var hasMore bool
		if err == nil {
			tasks, hasMore, revision, err = q.store.ReadTasks(ctx, from, end, limit, false)
		}
		if hasMore {
			end, isPageFull = tasks[len(tasks)-1].Position()+"\x00", true
		}
	} else {
		var later []*state.Task
		nextDue += idleLookaheadMillis
		if later, _, _, err = q.store.ReadTasks(ctx, end, state.FormatTaskBound(nextDue), 1, true); len(later) > 0 {
			nextDue = later[0].Due
		}
		// A task that arrives below scanned starts without another claim, so the stored one must name this owner.
		if end = min(end, claim.End); claim.Owner != ownID && q.doubtEnd == "" {
			end = from
		} else if claim.Owner != ownID && err == nil {
			claim.Owner = ownID
			err = q.newClaimWrite(claim)(ctx)
		}
	}
	if err != nil {
		return err
	}
	q.worker.withLock(func(*worker) {
		for _, task := range tasks {
			q.addTask(task, task.Position())
		}
		if q.scanned, q.readRevision, q.isPageFull = end, revision, isPageFull; isPageFull {
			nextDue = 0
		}
		q.nextDue = min(q.nextDue, nextDue)
	})
	return nil
}

// relinquishClaim lowers the claim once no task runs, so that the others can be cancelled and a successor doubts none of them.
func (q *taskShard) relinquishClaim() func(context.Context) error {
	if len(q.running) > 0 || !q.areOutcomesDurable() {
		return nil
	}
	claim := state.TaskClaim{End: q.doubtEnd, DoubtEnd: q.doubtEnd}
	if q.doubtEnd != "" {
		claim.TakeoverCount, claim.Suspect, claim.Crashes = q.claim.TakeoverCount, q.claim.Suspect, q.claim.Crashes
	}
	for _, deletion := range q.deletions { // these have run, so a cancellation is too late
		claim.End = max(claim.End, deletion.Position+"\x00")
	}
	if q.isRelinquished = q.claim.Owner == "" && (claim == q.claim || len(q.deletions) > 0); q.isRelinquished {
		return nil
	}
	return q.newClaimWrite(claim)
}
