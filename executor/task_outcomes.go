package executor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/retryutil"
)

const (
	// deletionDelay lets the deletions of ended tasks share a transaction.
	deletionDelay = 100 * time.Millisecond
	// logDelay is how long a deletion may wait for etcd before it is logged, so that every outcome is durable within a second.
	logDelay = 300 * time.Millisecond
	// maxOutcomeBatch is the number of outcomes that fit a transaction, and maxLogEntries the number in one log.
	maxOutcomeBatch = 120
	maxLogEntries   = 2000
)

// taskOutcomes holds the outcomes of a shard's tasks until they are stored.
type taskOutcomes struct {
	// moves replace a task or record its failure. deletions only delete it, and are numbered in order.
	moves, deletions []state.TaskOutcome
	// deletedCount is the number of the first of deletions. Those below loggedCount are durable in a log.
	deletedCount, loggedCount int
	// logs holds the stored logs, oldest first.
	logs []storedLog
	// applied holds the stored outcomes that the loader has yet to forget.
	applied []state.TaskOutcome
}

type storedLog struct {
	name string
	// endCount is the value of deletedCount at which the log is no longer needed.
	endCount int
}

func (q *taskShard) addOutcome(task *loadedTask, next *state.Task, failure *state.FailedTask) {
	outcome := state.TaskOutcome{Position: task.position, Revision: task.Revision, Next: next, Failure: failure}
	if next != nil || failure != nil {
		q.moves = append(q.moves, outcome)
	} else {
		q.deletions = append(q.deletions, outcome)
	}
	if len(q.moves) > 0 || len(q.deletions) == 1 {
		q.wakeFlusher.Notify()
	}
	if len(q.deletions) == max(0, q.loggedCount-q.deletedCount)+1 {
		q.wakeLogger.Notify()
	}
	if task.isInDoubt {
		if q.doubtCount--; q.doubtCount == 0 {
			q.wakeLoader.Notify()
		}
	}
}

func (q *taskShard) inheritLogs(logs []state.CompletionLog) {
	for _, log := range logs {
		for i, position := range log.Positions[:min(len(log.Positions), len(log.Revisions))] {
			q.deletions = append(q.deletions, state.TaskOutcome{Position: position, Revision: log.Revisions[i]})
			q.revisions[position] = max(q.revisions[position], log.Revisions[i])
		}
		q.logs, q.loggedCount = append(q.logs, storedLog{log.Name, len(q.deletions)}), len(q.deletions)
	}
	q.wakeFlusher.Notify()
}

func (q *taskShard) areOutcomesDurable() bool {
	return len(q.moves) == 0 && max(q.loggedCount, q.deletedCount) == q.deletedCount+len(q.deletions)
}

// runFlusher stores outcomes, one batch at a time. Moves go first, since no log can stand in for them.
func (q *taskShard) runFlusher(ctx context.Context) {
	for hasWaited := false; ctx.Err() == nil; {
		q.worker.mu.Lock()
		pending, isMove := q.moves, len(q.moves) > 0
		if !isMove {
			pending = q.deletions
		}
		isUrgent := isMove || hasWaited || len(pending) >= maxOutcomeBatch || q.suspect != nil || q.isStopped()
		batch := selectOutcomeBatch(pending)
		q.worker.mu.Unlock()

		if hasWaited = false; len(batch) == 0 || !isUrgent {
			var timeout <-chan time.Time
			if len(batch) > 0 {
				timeout = time.After(deletionDelay)
			}
			select {
			case <-q.wakeFlusher:
			case <-timeout:
				hasWaited = true
			case <-ctx.Done():
			}
			continue
		}
		if q.store.ApplyOutcomes(ctx, batch) != nil {
			return
		}
		q.worker.withLock(func(*worker) {
			if q.applied = append(q.applied, batch...); isMove {
				q.moves = dropOutcomes(q.moves, len(batch))
			} else {
				q.deletions, q.deletedCount = dropOutcomes(q.deletions, len(batch)), q.deletedCount+len(batch)
			}
			if len(q.logs) > 0 && q.logs[0].endCount <= q.deletedCount {
				q.wakeLogger.Notify()
			}
		})
		q.wakeLoader.Notify()
	}
}

// selectOutcomeBatch returns a copy of the first outcomes, up to a repeated ID, which etcd may reject within one transaction.
func selectOutcomeBatch(outcomes []state.TaskOutcome) []state.TaskOutcome {
	isSelected := map[string]bool{}
	for _, outcome := range outcomes[:min(len(outcomes), maxOutcomeBatch)] {
		_, id := state.ParseTaskPosition(outcome.Position)
		if isSelected[id] {
			break
		}
		isSelected[id] = true
	}
	return slices.Clone(outcomes[:len(isSelected)])
}

func dropOutcomes(outcomes []state.TaskOutcome, count int) []state.TaskOutcome {
	if clear(outcomes[:count]); count == len(outcomes) {
		return nil
	}
	return outcomes[count:]
}

// runLogger logs the deletions that etcd has not kept up with, and deletes each log once they are done.
func (q *taskShard) runLogger(ctx context.Context) {
	q.wakeLogger.Notify() // an inherited log may be empty
	for {
		select {
		case <-q.wakeLogger:
		case <-ctx.Done():
			return
		}
		q.worker.mu.Lock()
		dueCount, isStopped := q.deletedCount+len(q.deletions), q.isStopped()
		q.worker.mu.Unlock()
		if !isStopped && !retryutil.Sleep(ctx, logDelay) {
			return
		}
		for hasWork := true; hasWork; {
			q.worker.mu.Lock()
			added, endCount, removed := q.planLogUpdate(dueCount)
			q.worker.mu.Unlock()
			if hasWork = added != nil || len(removed) > 0; hasWork && q.store.UpdateLogs(ctx, added, removed) != nil {
				return
			}
			q.worker.withLock(func(*worker) {
				if q.logs = q.logs[len(removed):]; added != nil {
					q.logs, q.loggedCount = append(q.logs, storedLog{added.Name, endCount}), endCount
				}
				if q.deletedCount+len(q.deletions) > max(q.loggedCount, q.deletedCount) {
					q.wakeLogger.Notify()
				}
			})
		}
		q.wakeLoader.Notify()
	}
}

// planLogUpdate returns the logs that are no longer needed and, if a deletion below dueCount is not durable, a new log.
func (q *taskShard) planLogUpdate(dueCount int) (added *state.CompletionLog, endCount int, removed []string) {
	const maxRemovedCount = 4
	for _, log := range q.logs {
		if log.endCount <= q.deletedCount && len(removed) < maxRemovedCount {
			removed = append(removed, log.name)
		}
	}
	durableCount := max(q.loggedCount, q.deletedCount)
	if durableCount >= dueCount {
		return nil, 0, removed
	}
	endCount = min(q.deletedCount+len(q.deletions), durableCount+maxLogEntries)
	added = &state.CompletionLog{Name: fmt.Sprintf("%016d-%012d", q.slot.fence, endCount)}
	for _, deletion := range q.deletions[durableCount-q.deletedCount : endCount-q.deletedCount] {
		added.Positions, added.Revisions = append(added.Positions, deletion.Position), append(added.Revisions, deletion.Revision)
	}
	return added, endCount, removed
}
