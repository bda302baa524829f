package history

import (
	"context"
	"database/sql"
)

// session is one connection, held for one operation.
type session struct {
	*database
	conn *sql.Conn
	// querier is conn, or a transaction on it.
	querier interface {
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
		QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
	}
}

func (d *database) withSession(ctx context.Context, operation func(session) error) error {
	conn, err := d.pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if d.dialect == SQLite {
		// By default SQLite fails at once when another connection holds a lock.
		if _, err := conn.ExecContext(ctx, "PRAGMA busy_timeout = 5000"); err != nil {
			return err
		}
	}
	return operation(session{d, conn, conn})
}

// withCustomPlans runs queries with plans specific to their arguments. PostgreSQL would otherwise cache a generic plan, and a
// plan chosen for a job with ten rows takes seconds on a job with a million.
func (s session) withCustomPlans(ctx context.Context, queries func(session) error) error {
	if s.dialect != Postgres {
		return queries(s)
	}
	tx, err := s.conn.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // nothing was written
	s.querier = tx
	if err := s.exec(ctx, "SET LOCAL plan_cache_mode = force_custom_plan"); err != nil {
		return err
	}
	return queries(s)
}

func (s session) exec(ctx context.Context, query string, args ...any) error {
	_, err := s.querier.ExecContext(ctx, s.rebindQuery(query), args...)
	return err
}

func (s session) queryInt(ctx context.Context, query string, args ...any) (n int64, err error) {
	err = s.querier.QueryRowContext(ctx, s.rebindQuery(query), args...).Scan(&n)
	return n, err
}

// forEachRow runs query, and for each row scans into targets and calls visit.
func (s session) forEachRow(ctx context.Context, query string, args, targets []any, visit func()) error {
	rows, err := s.querier.QueryContext(ctx, s.rebindQuery(query), args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		visit()
	}
	return rows.Err()
}
