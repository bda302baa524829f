package history

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/shardcron/shardcron/job"
)

// Reader queries one namespace's history. It never writes, and is safe for concurrent use. A database without the history tables
// reads as empty.
type Reader struct {
	db        *database
	namespace string
	// since is the argument of Since.
	since time.Time
}

// NewReader returns a reader. It does no I/O.
func NewReader(db *sql.DB, dialect Dialect, namespace string) (*Reader, error) {
	d, err := newDatabase(db, dialect)
	if err != nil {
		return nil, err
	}
	if namespace == "" {
		return nil, errors.New("history: the namespace is required")
	}
	return &Reader{db: d, namespace: sanitizeName(namespace)}, nil
}

// Since returns a reader whose Runs, Moves, Grid and Durations exclude what started before start. Pass a job's JobStatus.Created
// to exclude the runs of a deleted job of the same name. The zero time excludes nothing.
func (r *Reader) Since(start time.Time) *Reader {
	return &Reader{r.db, r.namespace, start}
}

// withReadSession calls query, unless the history tables do not exist.
func (r *Reader) withReadSession(ctx context.Context, query func(session) error) error {
	err := r.db.withSession(ctx, func(s session) error {
		if storedFormat, err := s.readFormat(ctx); storedFormat == 0 {
			return err
		}
		return s.withCustomPlans(ctx, query)
	})
	if err != nil {
		return fmt.Errorf("read history: %w", err)
	}
	return nil
}

// buildLiveNodesQuery returns a SELECT of the live nodes. Its one parameter is the namespace.
func (d *database) buildLiveNodesQuery() string {
	return fmt.Sprintf("SELECT node FROM shardcron_nodes WHERE namespace = ? AND gone = 0 AND seen_s >= %s - %d",
		d.nowExpression, livenessTimeout/time.Second)
}

type liveNodeSet map[string]bool

// readLiveNodes must be called after the run rows are read, or the attempts of a node that has just joined would resolve to
// [Lost].
func (r *Reader) readLiveNodes(ctx context.Context, s session) (liveNodeSet, error) {
	liveNodes, node := liveNodeSet{}, ""
	return liveNodes, s.forEachRow(ctx, s.buildLiveNodesQuery(), []any{r.namespace}, []any{&node}, func() { liveNodes[node] = true })
}

func (liveNodes liveNodeSet) resolveOutcome(stored, node string) job.Outcome {
	switch {
	case stored != string(outcomeStarted):
		return job.Outcome(stored)
	case liveNodes[node]:
		return Running
	}
	return Lost
}
