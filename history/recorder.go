package history

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/job"
)

// Forever is the [Config.Retention] that disables deletion.
const Forever time.Duration = -1

// Config configures a [Recorder]. A zero field selects its default.
type Config struct {
	// Retention is how long a record is kept after its start: 30 days. It applies only to the namespaces for which the recorder
	// receives events.
	Retention time.Duration
	// BufferBytes limits the size of unwritten records: 64 MiB, or about 100,000 records.
	BufferBytes int
	// CloseTimeout is how long Close waits for the database: 10 seconds.
	CloseTimeout time.Duration
	// Logger receives one entry when writes start to fail and one when they resume. The default is slog.Default().
	Logger *slog.Logger
}

// Stats is a snapshot of a [Recorder]'s counters.
type Stats struct {
	// Buffered is the number of records that are not yet written.
	Buffered int
	// Dropped counts the records that did not fit the buffer and the events that the scheduler could not deliver.
	Dropped int64
	// Err is the error of the last write, or nil if it succeeded.
	Err error
}

// Recorder writes a scheduler's events to the database. Its methods are safe for concurrent use.
type Recorder struct {
	db           *database
	config       Config
	wake         retryutil.Notifier
	cancelWriter context.CancelFunc
	writerDone   chan struct{}

	mu     sync.Mutex
	buffer *buffer
	// inFlightBatch is the batch that the database has not acknowledged, if any.
	inFlightBatch     *batch
	writtenBatchCount int64
	lastWriteErr      error
	// batchWritten is closed and replaced each time writtenBatchCount increases.
	batchWritten chan struct{}
}

// Start starts a recorder. It does no I/O, so the database may be down; the first write creates the tables. Add [Recorder.Listen]
// to the scheduler's listeners, and call [Recorder.Close] after the scheduler has stopped.
func Start(db *sql.DB, dialect Dialect, config Config) (*Recorder, error) {
	d, err := newDatabase(db, dialect)
	switch {
	case err != nil:
		return nil, err
	case config.Retention < 0 && config.Retention != Forever:
		return nil, fmt.Errorf("history: Retention %v: must be positive, or history.Forever", config.Retention)
	case config.BufferBytes != 0 && config.BufferBytes < 64<<10:
		return nil, fmt.Errorf("history: BufferBytes %d: must be at least 65536", config.BufferBytes)
	case config.CloseTimeout < 0:
		return nil, fmt.Errorf("history: CloseTimeout %v: must not be negative", config.CloseTimeout)
	}
	config.Retention = cmp.Or(config.Retention, 30*24*time.Hour)
	config.CloseTimeout = cmp.Or(config.CloseTimeout, 10*time.Second)
	config.Logger = cmp.Or(config.Logger, slog.Default())
	ctx, cancel := context.WithCancel(context.Background())
	r := &Recorder{
		db: d, config: config, cancelWriter: cancel,
		wake: retryutil.NewNotifier(), writerDone: make(chan struct{}), batchWritten: make(chan struct{}),
		// Row IDs increase from a random offset, so that recorders need no coordination to avoid collisions.
		buffer: newBuffer(cmp.Or(config.BufferBytes, 64<<20), rand.Int64N(1<<62)),
	}
	go (&writer{Recorder: r, nextPruneTimes: map[string]time.Time{}}).run(ctx)
	return r, nil
}

// Listen is a [job.Listener]. It never waits for the database.
func (r *Recorder) Listen(event job.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.buffer.addEvent(&event)
	if r.buffer.pending.byteCount > r.buffer.maxBytes/4 {
		r.wake.Notify()
	}
}

// Stats returns the recorder's current counters.
func (r *Recorder) Stats() Stats {
	r.mu.Lock()
	defer r.mu.Unlock()
	stats := Stats{Buffered: r.buffer.pending.rowCount(), Dropped: r.buffer.droppedCount, Err: r.lastWriteErr}
	if r.inFlightBatch != nil {
		stats.Buffered += r.inFlightBatch.rowCount()
	}
	return stats
}

// Flush waits until every event received so far is stored in the database.
func (r *Recorder) Flush(ctx context.Context) error {
	r.mu.Lock()
	targetBatchCount := r.buffer.takenBatchCount
	if len(r.buffer.pending.nodes) > 0 {
		targetBatchCount++
	}
	r.mu.Unlock()
	for {
		r.mu.Lock()
		writtenBatchCount, batchWritten := r.writtenBatchCount, r.batchWritten
		r.mu.Unlock()
		if writtenBatchCount >= targetBatchCount {
			return nil
		}
		r.wake.Notify()
		select {
		case <-batchWritten:
		case <-r.writerDone:
			return r.newFlushError(errors.New("the recorder is closed"))
		case <-ctx.Done():
			return r.newFlushError(ctx.Err())
		}
	}
}

func (r *Recorder) newFlushError(cause error) error {
	stats := r.Stats()
	return fmt.Errorf("history: %d records are not written: %w", stats.Buffered, cmp.Or(stats.Err, cause))
}

// Close flushes the buffer, for at most [Config.CloseTimeout], and stops the recorder. Its error includes the number of unwritten
// records. The *sql.DB stays open.
func (r *Recorder) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), r.config.CloseTimeout)
	defer cancel()
	err := r.Flush(ctx)
	r.cancelWriter()
	<-r.writerDone
	return err
}
