package history

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v7"
)

const (
	// flushInterval is long enough for a short run's start and end to be merged into one row in the buffer.
	flushInterval = 250 * time.Millisecond
	// A node writes at least every heartbeatInterval. After livenessTimeout without a write, its open attempts read as Lost.
	heartbeatInterval, livenessTimeout = 10 * time.Second, time.Minute
	maxRetryDelay                      = 5 * time.Second
	// writeTimeout bounds a write on a half-open connection.
	writeTimeout  = 2 * time.Minute
	pruneInterval = time.Minute
	pruneRowCount = 2000
)

// writer is a recorder's background goroutine, with the state that only it accesses.
type writer struct {
	*Recorder
	migrated          bool
	lastHeartbeatTime time.Time
	nextPruneTimes    map[string]time.Time
	pruneFailed       bool
	loggedDropCount   int64
	lastDropLogTime   time.Time
	// lastRejection is the error of the latest row that the database refused since drops were last logged.
	lastRejection error
}

func (w *writer) run(ctx context.Context) {
	defer close(w.writerDone)
	retryBackoff := backoff.ExponentialBackOff{InitialInterval: 2 * flushInterval, Multiplier: 2, MaxInterval: maxRetryDelay}
	for delay := flushInterval; ; {
		wake := w.wake
		if w.Stats().Err != nil {
			wake = nil // a full buffer must not shorten the retry delay
		}
		select {
		case <-ctx.Done():
			return
		case <-wake:
		case <-time.After(delay):
		}
		if err := w.writeAndPrune(ctx); err != nil {
			delay = retryBackoff.NextBackOff()
		} else {
			retryBackoff.Reset()
			delay = flushInterval
		}
		w.logDrops()
	}
}

func (w *writer) writeAndPrune(parent context.Context) error {
	ctx, cancel := context.WithTimeout(parent, writeTimeout)
	defer cancel()
	rowCount := 0
	if b := w.getNextBatch(); b != nil {
		err := w.db.withSession(ctx, func(s session) error {
			if !w.migrated {
				if err := s.migrate(ctx); err != nil {
					return err
				}
			}
			return s.writeBatch(ctx, b)
		})
		// The database may have been replaced by an empty one, so check the schema again after a failure.
		w.migrated = err == nil
		if err != nil {
			if parent.Err() == nil {
				w.recordWriteError(err)
			}
			return err
		}
		w.acknowledgeBatch(b)
		rowCount = b.rowCount()
	}
	// Deleting at least as many rows as were written keeps up with any write rate.
	w.pruneNamespaces(ctx, pruneRowCount+rowCount)
	return nil
}

// getNextBatch returns inFlightBatch if its write failed, or else takes the pending batch.
func (w *writer) getNextBatch() *batch {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.inFlightBatch == nil {
		if time.Since(w.lastHeartbeatTime) >= heartbeatInterval {
			w.lastHeartbeatTime = time.Now()
			w.buffer.markHeartbeat(w.lastHeartbeatTime)
		}
		w.inFlightBatch = w.buffer.takeBatch()
	}
	return w.inFlightBatch
}

func (w *writer) recordWriteError(err error) {
	w.mu.Lock()
	isFirstFailure := w.lastWriteErr == nil
	w.lastWriteErr = err
	w.mu.Unlock()
	if isFirstFailure {
		w.config.Logger.Warn("cannot write history; buffering records until the database recovers", "error", err)
	}
}

func (w *writer) acknowledgeBatch(b *batch) {
	w.mu.Lock()
	resumed := w.lastWriteErr != nil
	w.buffer.usedBytes -= b.byteCount
	for _, row := range b.rejectedRows {
		w.buffer.recordDrops(row.node, 1, row.time)
		w.lastRejection = row.err
	}
	w.inFlightBatch, w.lastWriteErr = nil, nil
	w.writtenBatchCount++
	close(w.batchWritten)
	w.batchWritten = make(chan struct{})
	w.mu.Unlock()
	if resumed {
		w.config.Logger.Info("history writes resumed")
	}
	for node := range b.nodes {
		if _, known := w.nextPruneTimes[node.namespace]; !known && w.config.Retention != Forever {
			w.nextPruneTimes[node.namespace] = time.Time{}
		}
	}
}

func (w *writer) pruneNamespaces(ctx context.Context, rowLimit int) {
	for namespace, pruneTime := range w.nextPruneTimes {
		if time.Now().Before(pruneTime) {
			continue
		}
		hasMore := false
		err := w.db.withSession(ctx, func(s session) (err error) {
			hasMore, err = s.pruneNamespace(ctx, namespace, w.config.Retention, rowLimit)
			return err
		})
		if err != nil && !w.pruneFailed && !errors.Is(ctx.Err(), context.Canceled) {
			w.config.Logger.Warn("cannot delete expired history", "namespace", namespace, "error", err)
		}
		w.pruneFailed = err != nil
		if !hasMore || err != nil {
			w.nextPruneTimes[namespace] = time.Now().Add(pruneInterval)
		}
	}
}

func (w *writer) logDrops() {
	if dropped := w.Stats().Dropped; dropped > w.loggedDropCount && time.Since(w.lastDropLogTime) >= time.Minute {
		log := w.config.Logger
		if w.lastRejection != nil {
			log = log.With("error", w.lastRejection)
		}
		log.Warn("history is incomplete: records were dropped", "count", dropped-w.loggedDropCount)
		w.loggedDropCount, w.lastRejection = dropped, nil
		w.lastDropLogTime = time.Now()
	}
}

// pruneNamespace deletes about rowLimit expired rows from each table, oldest first, and reports whether more may remain.
func (s session) pruneNamespace(ctx context.Context, namespace string, retention time.Duration, rowLimit int) (hasMore bool, err error) {
	// The cutoff uses the database's clock, so that a node whose clock is ahead cannot delete unexpired rows.
	now, err := s.queryInt(ctx, "SELECT "+s.nowExpression)
	if err != nil {
		return false, err
	}
	cutoff := time.Unix(now, 0).Add(-retention)
	for _, table := range []string{"shardcron_runs", "shardcron_moves"} {
		through, err := s.queryInt(ctx, "SELECT at_us FROM "+table+" WHERE namespace = ? AND at_us < ? ORDER BY at_us LIMIT 1 OFFSET ?",
			namespace, toMicros(cutoff), rowLimit)
		switch {
		case errors.Is(err, sql.ErrNoRows):
			through = toMicros(cutoff) - 1
		case err != nil:
			return false, err
		default:
			hasMore = true
		}
		if err := s.exec(ctx, "DELETE FROM "+table+" WHERE namespace = ? AND at_us <= ?", namespace, through); err != nil {
			return false, err
		}
	}
	nodeCutoff := cutoff.Add(-livenessTimeout).Unix()
	return hasMore, s.exec(ctx, "DELETE FROM shardcron_nodes WHERE namespace = ? AND seen_s < ?", namespace, nodeCutoff)
}
