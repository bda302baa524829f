package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/util/nodeid"
	"github.com/shardcron/shardcron/job"
)

// MaxLimit is the maximum number of items in a page.
const MaxLimit = 1000

// Filter selects a page of records or moves. Zero fields match everything.
type Filter struct {
	Job string
	// Shard may be [job.BeforeHook] or [job.AfterHook].
	Shard *int
	// Node is a node's id, that id up to the first group of its UUID, or a name, which matches all nodes that have had it. A move
	// matches if it is from or to the node.
	Node string
	// Outcomes matches any of its elements. It does not apply to moves.
	Outcomes []job.Outcome
	// Tick is a [Record.Tick]. It requires Job, and does not apply to moves.
	Tick string
	// TaskID selects the runs of one task. It requires Job, the queue, and does not apply to moves.
	TaskID string
	// Since (inclusive) and Until (exclusive) bound [Record.Started] or [Move.Time].
	Since, Until time.Time
	// Cursor is the [Page.Next] of the previous page.
	Cursor string
	// Limit is the size of the page: 50 by default, and at most [MaxLimit].
	Limit int
}

// Page is part of a listing, newest first.
type Page[T any] struct {
	// Items is never nil.
	Items []T `json:"items"`
	// Next is the [Filter.Cursor] of the following page, and empty on the last.
	Next string `json:"next,omitempty"`
}

// condition is a WHERE clause with its arguments.
type condition struct {
	sql  string
	args []any
}

func (r *Reader) matchNamespace() condition {
	return condition{" WHERE namespace = ?", []any{r.namespace}}
}

// matchRecords matches the runs or moves that r lists.
func (r *Reader) matchRecords() condition {
	if r.since.IsZero() {
		return r.matchNamespace()
	}
	return r.matchNamespace().and("at_us >= ?", toMicros(r.since))
}

func (c condition) and(clause string, args ...any) condition {
	return condition{c.sql + " AND " + clause, slices.Concat(c.args, args)}
}

func (c condition) andIn(column string, values []any) condition {
	return c.and(column+" IN (?"+strings.Repeat(", ?", len(values)-1)+")", values...)
}

// formatPageQuery returns the WHERE, ORDER BY and LIMIT clauses of a page. One extra row shows whether a next page exists.
func (c condition) formatPageQuery(limit int) string {
	return fmt.Sprintf("%s ORDER BY at_us DESC, id DESC LIMIT %d", c.sql, limit+1)
}

// buildCondition extends where with the fields that apply to both runs and moves. It also returns the page size.
func (f *Filter) buildCondition(where condition) (condition, int, error) {
	if f.Job != "" {
		where = where.and("job = ?", sanitizeName(f.Job))
	}
	if f.Shard != nil {
		if *f.Shard < job.AfterHook || *f.Shard >= job.MaxShards {
			return where, 0, fmt.Errorf("%w: shard %d: must be a hook or from 0 to %d", ErrBadQuery, *f.Shard, job.MaxShards-1)
		}
		where = where.and("shard = ?", *f.Shard)
	}
	if !f.Since.IsZero() {
		where = where.and("at_us >= ?", toMicros(f.Since))
	}
	if !f.Until.IsZero() {
		if f.Until.Before(f.Since) {
			return where, 0, fmt.Errorf("%w: Until (%s) is before Since (%s)",
				ErrBadQuery, f.Until.Format(time.RFC3339), f.Since.Format(time.RFC3339))
		}
		where = where.and("at_us < ?", toMicros(f.Until))
	}
	if f.Cursor != "" {
		cursor, err := parseRowKey(f.Cursor)
		if err != nil {
			return where, 0, err
		}
		where = where.and("at_us <= ? AND (at_us < ? OR id < ?)", cursor.at, cursor.at, cursor.id)
	}
	limit, err := validateLimit("limit", f.Limit, 50, MaxLimit)
	return where, limit, err
}

func validateLimit(name string, value, defaultValue, maxValue int) (int, error) {
	if value < 0 || value > maxValue {
		return 0, fmt.Errorf("%w: %s %d: must be from 1 to %d", ErrBadQuery, name, value, maxValue)
	}
	return cmp.Or(value, defaultValue), nil
}

// newPage builds a page from items that were read with [condition.formatPageQuery].
func newPage[T any](items []T, limit int, getID func(T) string) Page[T] {
	if len(items) > limit {
		return Page[T]{Items: items[:limit], Next: getID(items[limit-1])}
	}
	return Page[T]{Items: append([]T{}, items...)}
}

// newNodeCondition is [nodeid.Matches] as a SQL condition on column. It uses a range, since LIKE ignores case in SQLite.
func newNodeCondition(column, node string) condition {
	node = sanitizeName(node)
	text := fmt.Sprintf("(%[1]s >= ? AND %[1]s < ? AND (%[1]s = ? OR %[1]s > ? AND LENGTH(%[1]s) - LENGTH(?) IN (%d, %d)))",
		column, nodeid.ShortSuffixLength, nodeid.NameSuffixLength)
	return condition{text, []any{node, node + ".", node, node + "-", node}} // "." follows "-"
}

// restrictToNode adds the node filter to scans. A node name gets a new ID at each restart, and the node index is sorted by time
// only within one ID, so a scan of that index is split into one per ID, most recently seen first.
func (r *Reader) restrictToNode(ctx context.Context, s session, scans []indexScan, node string) ([]indexScan, error) {
	// With more IDs than this, several share a scan, which the database then has to sort.
	const maxScanCount = 64
	nodeCondition := newNodeCondition("node", node)
	where := r.matchNamespace().and(nodeCondition.sql, nodeCondition.args...)
	var id string
	var ids []any
	query := "SELECT node FROM shardcron_nodes" + where.sql + " ORDER BY seen_s DESC"
	err := s.forEachRow(ctx, query, where.args, []any{&id}, func() { ids = append(ids, id) })
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	var restricted []indexScan
	for _, original := range scans {
		if original.index != "node" {
			restricted = append(restricted, indexScan{original.index, original.where.and(nodeCondition.sql, nodeCondition.args...)})
			continue
		}
		for chunk := range slices.Chunk(ids, 1+len(ids)/maxScanCount) {
			restricted = append(restricted, indexScan{original.index, original.where.andIn("node", chunk)})
		}
	}
	return restricted, nil
}
