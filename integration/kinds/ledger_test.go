//go:build unix

package kinds

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"time"

	_ "modernc.org/sqlite"

	"github.com/shardcron/shardcron"
)

const (
	ledgerShardCount = 2
	batchRowCount    = 500
)

// The ledger has no unique key, so that a duplicate commit is detectable. An order belongs to the shard
// id % 2. Each shard's row in progress has its fence and the last order that it committed.
const ledgerSchema = `
CREATE TABLE orders (id INTEGER PRIMARY KEY);
CREATE TABLE ledger (order_id INTEGER, fence INTEGER, run_key TEXT);
CREATE TABLE progress (shard INTEGER PRIMARY KEY, fence INTEGER, through INTEGER, fetched INTEGER);
INSERT INTO progress VALUES (0, 0, 0, 0), (1, 0, 0, 0);`

// The breakpoints in a batch at which a node can block.
const (
	beforeTransaction   = "before the transaction"
	beforeCommit        = "before the commit"
	beforeCheckpoint    = "before the checkpoint"
	afterCheckpoint     = "after the checkpoint"
	untilYieldRequested = "until a yield is requested"
)

// ledgerSpec is a streaming job of one tick that copies orders to the ledger.
type ledgerSpec struct {
	Database string
	// The node blocks at Breakpoint in batch number BreakpointBatch, until it receives SIGUSR1.
	Breakpoint      string
	BreakpointBatch int
}

type ledger struct {
	ledgerSpec
	db *sql.DB
	// mu serializes batches, so that a blocked node holds a database lock only at beforeCommit.
	mu         sync.Mutex
	batchCount int
}

func openLedger(path string) (*sql.DB, error) {
	return sql.Open("sqlite", "file:"+path+"?_txlock=immediate&_pragma=busy_timeout(60000)&_pragma=journal_mode(wal)&_pragma=synchronous(off)")
}

func (spec ledgerSpec) register(s *shardcron.Scheduler) error {
	db, err := openLedger(spec.Database)
	if err != nil {
		return err
	}
	l := &ledger{ledgerSpec: spec, db: db}
	handler, err := shardcron.Dataflow[int]{Fetch: l.fetch, Process: l.process, Streaming: true}.Handler()
	if err != nil {
		return err
	}
	return s.Register(shardcron.Job{
		Name: "ledger", Shards: ledgerShardCount,
		Triggers: []shardcron.Trigger{{Name: "once", Every: 100 * time.Millisecond, Count: 1}},
	}, handler)
}

// fetch resumes from the checkpoint, and ignores the progress table.
func (l *ledger) fetch(ctx context.Context, run shardcron.Run) (ids []int, err error) {
	checkpoint, err := run.Checkpoint(ctx)
	if err != nil {
		return nil, err
	}
	last, _ := strconv.Atoi(string(checkpoint))
	rows, err := l.db.QueryContext(ctx, `SELECT id FROM orders WHERE id > ? AND id % ? = ? ORDER BY id LIMIT ?`,
		last, run.Shards, run.Shard, batchRowCount)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var id int
		if err := rows.Scan(&id); err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, rows.Err()
}

func (l *ledger) process(ctx context.Context, run shardcron.Run, ids []int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.batchCount++
	l.blockAtBreakpoint(beforeTransaction)
	if err := l.commit(run, ids); err != nil {
		return err
	}
	l.blockAtBreakpoint(beforeCheckpoint)
	if err := run.SaveCheckpoint(ctx, []byte(strconv.Itoa(ids[len(ids)-1]))); err != nil {
		return err
	}
	l.blockAtBreakpoint(afterCheckpoint)
	if l.Breakpoint == untilYieldRequested && l.batchCount >= l.BreakpointBatch {
		fmt.Println("blocked")
		<-run.Wanted()
	}
	return nil
}

// commit ignores the run's context, so that only the fence can stop a stale owner.
func (l *ledger) commit(run shardcron.Run, ids []int) error {
	tx, err := l.db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after Commit
	var lastCommittedID int
	err = tx.QueryRow(`UPDATE progress SET fence = ?1, fetched = fetched + ?3 WHERE shard = ?2 AND fence <= ?1 RETURNING through`,
		run.Fence, run.Shard, len(ids)).Scan(&lastCommittedID)
	if errors.Is(err, sql.ErrNoRows) {
		fmt.Println("stale fence rejected")
		return shardcron.ErrShardLost
	} else if err != nil {
		return err
	}
	// The checkpoint can be one batch behind the table.
	first, last := max(ids[0], lastCommittedID+1), ids[len(ids)-1]
	if _, err := tx.Exec(`INSERT INTO ledger SELECT id, ?, ? FROM orders WHERE id BETWEEN ? AND ? AND id % ? = ?`,
		run.Fence, run.Key, first, last, run.Shards, run.Shard); err != nil {
		return err
	}
	if _, err := tx.Exec(`UPDATE progress SET through = max(through, ?) WHERE shard = ?`, last, run.Shard); err != nil {
		return err
	}
	l.blockAtBreakpoint(beforeCommit)
	return tx.Commit()
}

func (l *ledger) blockAtBreakpoint(breakpoint string) {
	if breakpoint == l.Breakpoint && l.batchCount == l.BreakpointBatch {
		resume := make(chan os.Signal, 1)
		signal.Notify(resume, syscall.SIGUSR1)
		fmt.Println("blocked")
		<-resume
	}
}
