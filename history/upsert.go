package history

import (
	"context"
	"database/sql"
	"fmt"
	"math/bits"
	"strings"
)

// writeBatch stores b. It is idempotent, so it can be retried after a partial or unacknowledged write. On PostgreSQL and MySQL it
// uses no transaction: a node that is suspended or partitioned inside one would hold its locks for hours, and block the leader's
// write that marks the node as gone.
func (s session) writeBatch(ctx context.Context, b *batch) error {
	if s.dialect != SQLite {
		return s.writeRows(b, func(query string, args ...any) error { return s.execEscaping(ctx, query, args...) })
	}
	tx, err := s.conn.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // fails only after a commit, or with the connection
	prepared := map[string]*sql.Stmt{}   // closed with the transaction
	err = s.writeRows(b, func(query string, args ...any) (err error) {
		if prepared[query] == nil {
			if prepared[query], err = tx.PrepareContext(ctx, query); err != nil {
				return err
			}
		}
		// The driver starts a goroutine for each call with a context. The transaction still ends with ctx.
		_, err = prepared[query].Exec(args...)
		return err
	})
	if err != nil {
		return err
	}
	return tx.Commit()
}

type execFunc func(query string, args ...any) error

// writeRows writes the nodes first, since an attempt whose node has no row reads as [Lost]. It writes the watermarks last,
// since they confirm the rest.
func (d *database) writeRows(b *batch, exec execFunc) error {
	query := "INSERT INTO shardcron_nodes (namespace, node, seen_s, gone, dropped, dropped_us) " +
		"VALUES (?, ?, " + d.nowExpression + ", ?, ?, ?)" +
		d.buildUpsertClause("namespace, node", d.maxFunction+"(shardcron_nodes.%[1]s, %[2]s)", "seen_s", "gone", "dropped", "dropped_us")
	for key, row := range b.nodes {
		if err := exec(query, key.namespace, key.node, row.gone, row.droppedCount, row.lastDropMicros); err != nil {
			return err
		}
	}
	const key = "namespace, at_us, id"
	runUpsert := d.buildUpsertClause(key, "%[2]s", "took_us", "outcome", "reason", "output")
	b.rejectedRows = nil
	err := upsertOrReject(b.runs, func(rows []*runRow) error {
		return upsertRows(exec, "shardcron_runs", runColumns+", output, tick_hash", runUpsert, rows, d.rowsPerInsert)
	}, func(row *runRow, err error) {
		b.rejectedRows = append(b.rejectedRows, rejectedRow{nodeKey{row.namespace, row.node}, fromMicros(row.at), err})
	})
	if err != nil {
		return err
	}
	err = upsertOrReject(b.moves, func(rows []*moveRow) error {
		return upsertRows(exec, "shardcron_moves", moveColumns, d.buildUpsertClause(key, "%[2]s", "reason"), rows, d.rowsPerInsert)
	}, func(row *moveRow, err error) {
		b.rejectedRows = append(b.rejectedRows, rejectedRow{nodeKey{row.namespace, row.leader}, fromMicros(row.at), err})
	})
	if err != nil {
		return err
	}
	for key, row := range b.watermarks {
		if err := exec(query, key.namespace, formatMarkerName(key.node, watermarkSuffix), row.gone, 0, row.lastDropMicros); err != nil {
			return err
		}
	}
	return nil
}

// buildUpsertClause returns the clause that updates columns of an existing row. mergeFormat formats the new value from the
// column's name and the inserted value.
func (d *database) buildUpsertClause(key, mergeFormat string, columns ...string) string {
	clause, inserted := " ON CONFLICT ("+key+") DO UPDATE SET ", "excluded.%s"
	if d.dialect == MySQL {
		clause, inserted = " ON DUPLICATE KEY UPDATE ", "VALUES(%s)"
	}
	updates := make([]string, len(columns))
	for i, column := range columns {
		updates[i] = column + " = " + fmt.Sprintf(mergeFormat, column, fmt.Sprintf(inserted, column))
	}
	return clause + strings.Join(updates, ", ")
}

type insertable interface {
	appendValues(args []any) []any
	estimateBytes() int
}

func upsertRows[R insertable](exec execFunc, table, columns, upsertClause string, rows []R, maxRowCount int) error {
	tuple := ", (?" + strings.Repeat(", ?", strings.Count(columns, ",")) + ")"
	queries := map[int]string{}
	var args []any
	for len(rows) > 0 {
		rowCount := countStatementRows(rows, maxRowCount)
		if queries[rowCount] == "" {
			queries[rowCount] = "INSERT INTO " + table + " (" + columns + ") VALUES" + strings.Repeat(tuple, rowCount)[1:] + upsertClause
		}
		args = args[:0]
		for _, row := range rows[:rowCount] {
			args = row.appendValues(args)
		}
		if err := exec(queries[rowCount], args...); err != nil {
			return err
		}
		rows = rows[rowCount:]
	}
	return nil
}

// countStatementRows returns how many rows the next INSERT holds. The size stays well under MySQL's packet limit, and the count
// is a power of two, which limits the number of distinct prepared statements.
func countStatementRows[R insertable](rows []R, maxRowCount int) int {
	const maxBytes = 1 << 20
	rowCount := 0
	for bytes := 0; rowCount < min(maxRowCount, len(rows)) && bytes < maxBytes; rowCount++ {
		bytes += rows[rowCount].estimateBytes()
	}
	return 1 << (bits.Len(uint(rowCount)) - 1)
}
