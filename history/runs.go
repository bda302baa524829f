package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shardcron/shardcron/job"
)

// Runs returns a page of attempts and spans, latest start first, without their output.
func (r *Reader) Runs(ctx context.Context, filter Filter) (Page[Record], error) {
	where, limit, err := filter.buildCondition(r.matchRecords())
	if err != nil {
		return Page[Record]{}, err
	}
	scans, err := r.planScans(&filter, where)
	if err != nil {
		return Page[Record]{}, err
	}
	records, err := r.readRecords(ctx, func(s session) ([]runRow, error) {
		if filter.Node != "" {
			if scans, err = r.restrictToNode(ctx, s, scans, filter.Node); err != nil {
				return nil, err
			}
		}
		return s.readNewestRows(ctx, scans, limit)
	})
	return newPage(records, limit, func(record Record) string { return record.ID }), err
}

// indexScan is a query that reads one index in order.
type indexScan struct {
	index string
	where condition
}

// readNewestRows merges the results of scans, and returns the newest limit+1 rows.
func (s session) readNewestRows(ctx context.Context, scans []indexScan, limit int) ([]runRow, error) {
	var rows []runRow
	var row runRow
	for _, scan := range scans {
		if len(rows) > limit {
			scan.where = scan.where.and("at_us >= ?", rows[limit].at) // older rows cannot be on the page
		}
		// A deferred join: the subquery selects the page from the index alone. MySQL would otherwise fetch every row that it
		// skips.
		query := "SELECT " + runColumns + " FROM (SELECT namespace AS n, at_us AS a, id AS i FROM " +
			s.formatTableWithIndex("shardcron_runs", scan.index) + scan.where.formatPageQuery(limit) +
			") AS page_keys JOIN shardcron_runs ON namespace = n AND at_us = a AND id = i"
		if err := s.forEachRow(ctx, query, scan.where.args, row.getScanTargets(), func() { rows = append(rows, row) }); err != nil {
			return nil, err
		}
		slices.SortFunc(rows, func(a, b runRow) int { return cmp.Or(cmp.Compare(b.at, a.at), cmp.Compare(b.id, a.id)) })
		// An attempt that finished between two scans is returned by both.
		rows = slices.CompactFunc(rows, func(a, b runRow) bool { return a.rowKey == b.rowKey })
		rows = rows[:min(len(rows), limit+1)]
	}
	return rows, nil
}

// planScans returns one scan per outcome, so that each is in index order and needs no sort. [Reader.restrictToNode] applies
// f.Node.
func (r *Reader) planScans(f *Filter, where condition) ([]indexScan, error) {
	index := ""
	if f.Job != "" {
		index = "job"
	}
	if f.Node != "" {
		index = "node"
	}
	if f.TaskID != "" {
		if f.Job == "" {
			return nil, fmt.Errorf("%w: a task filter (%.80q) requires a job, which is the task's queue", ErrBadQuery, f.TaskID)
		}
		index, where = "job", where.and("tick_hash = ?", hashTaskID(f.TaskID))
	}
	if f.Tick != "" {
		if f.Job == "" {
			return nil, fmt.Errorf("%w: a tick filter (%.80q) requires a job", ErrBadQuery, f.Tick)
		}
		index = "job"
		hashes := []any{hashTickName(sanitizeText(f.Tick, maxTickBytes))}
		if id, ok := job.ParseTaskTickName(f.Tick); ok {
			hashes = append(hashes, hashTaskID(id))
		}
		where = where.andIn("tick_hash", hashes)
		// The name of a trigger's tick ends with its time.
		if tickTime, err := time.Parse(time.RFC3339, f.Tick[strings.LastIndex(f.Tick, "@")+1:]); err == nil {
			index = "tick"
			where = where.and("through_us = ?", toMicros(tickTime))
		}
	}
	if len(f.Outcomes) == 0 {
		return []indexScan{{index, where}}, nil
	}
	var scans []indexScan
	for _, outcome := range slices.Compact(slices.Sorted(slices.Values(f.Outcomes))) {
		scan := indexScan{"outcome", where.and("outcome = ?", string(outcome))}
		switch {
		case !slices.Contains(Outcomes(), outcome):
			return nil, fmt.Errorf("%w: outcome %.40q: must be one of %v", ErrBadQuery, outcome, Outcomes())
		case outcome == Running:
			scan.where = where.and("outcome = ? AND node IN ("+r.db.buildLiveNodesQuery()+")", string(outcomeStarted), r.namespace)
		case outcome == Lost:
			scan.where = where.and("outcome = ? AND node NOT IN ("+r.db.buildLiveNodesQuery()+")", string(outcomeStarted), r.namespace)
		}
		if f.Tick != "" || f.TaskID != "" || index != "" && outcome == job.Succeeded {
			scan.index = index
		}
		scans = append(scans, scan)
	}
	return scans, nil
}

// Run returns one record with its output, or [ErrNotFound].
func (r *Reader) Run(ctx context.Context, id string) (Record, error) {
	key, err := parseRowKey(id)
	if err != nil {
		return Record{}, fmt.Errorf("%w: %.80q", ErrNotFound, id)
	}
	records, err := r.readRecords(ctx, func(s session) (rows []runRow, err error) {
		var row runRow
		err = s.forEachRow(ctx, "SELECT "+runColumns+", output FROM shardcron_runs WHERE namespace = ? AND at_us = ? AND id = ?",
			[]any{r.namespace, key.at, key.id}, append(row.getScanTargets(), &row.output), func() { rows = append(rows, row) })
		return rows, err
	})
	if len(records) == 0 {
		return Record{}, cmp.Or(err, fmt.Errorf("%w: %.80q", ErrNotFound, id))
	}
	return records[0], err
}

// readRecords converts the result of readRows to records, and resolves their outcomes and [Record.Repaired].
func (r *Reader) readRecords(ctx context.Context, readRows func(session) ([]runRow, error)) (records []Record, err error) {
	err = r.withReadSession(ctx, func(s session) error {
		rows, err := readRows(s)
		if err != nil {
			return err
		}
		liveNodes, err := r.readLiveNodes(ctx, s)
		if err != nil {
			return err
		}
		for i := range rows {
			records = append(records, rows[i].toRecord(liveNodes))
		}
		return r.markRepaired(ctx, s, records)
	})
	return records, err
}
