package history

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/shardcron/shardcron/job"
)

// MaxGridTicks is the maximum number of ticks in a [Grid].
const MaxGridTicks = 200

// Grid is a matrix of a job's outcomes, with a row for each shard and a column for each recent tick.
type Grid struct {
	// Shards lists the rows: the before hook if it ran, each shard, and the after hook if it ran.
	Shards []int `json:"shards"`
	// Ticks are the columns, oldest first. A span that covers all shards has a column only for its last tick.
	Ticks []GridTick `json:"ticks"`
}

// GridTick is one column of a [Grid].
type GridTick struct {
	// Tick is the middle part of the runs' keys.
	Tick      string    `json:"tick"`
	Scheduled time.Time `json:"scheduled"`
	Trigger   string    `json:"trigger,omitempty"`
	Cause     job.Cause `json:"cause"`
	// Shards is the job's shard count at the tick.
	Shards int `json:"shards"`
	// Cells has one element for each of Grid.Shards.
	Cells []Cell `json:"cells"`
}

// Cell is the latest result of one shard at one tick. It is zero if there is no record. A skipped or withdrawn rerun
// is not a result.
type Cell struct {
	// ID identifies the latest record; pass it to [Reader.Run] for the details.
	ID      string      `json:"id,omitempty"`
	Outcome job.Outcome `json:"outcome,omitempty"`
	// Attempts counts the calls of the handler, with retries, recoveries and reruns.
	Attempts int `json:"attempts,omitempty"`
	// Passed is the tick count of the latest record, if that record is a span.
	Passed int64 `json:"passed,omitempty"`
}

// cellRecord holds the fields of a runRow that a [Cell] is computed from.
type cellRecord struct {
	rowKey
	shard, fence, passedCount, scheduled int64
	outcome, node                        string
	isRerun                              bool
}

// isAfter compares fences before times, since the clocks of a shard's successive owners may differ.
func (record *cellRecord) isAfter(other *cellRecord) bool {
	return cmp.Or(cmp.Compare(record.fence, other.fence), cmp.Compare(record.at, other.at), cmp.Compare(record.id, other.id)) > 0
}

// gridColumn is a tick with its records.
type gridColumn struct {
	tick, trigger, cause string
	through, shardCount  int64
	records              []cellRecord
}

// Grid returns the grid of a job's latest ticks. tickCount is 20 if zero, and at most [MaxGridTicks].
func (r *Reader) Grid(ctx context.Context, jobName string, tickCount int) (Grid, error) {
	tickCount, err := validateLimit("ticks", tickCount, 20, MaxGridTicks)
	if err != nil {
		return Grid{}, err
	}
	return r.readGrid(ctx, jobName, job.ListTicksOptions{Limit: tickCount}, tickCount)
}

// GridPage returns the grid of the ticks that options selects. It lacks the spans that end after its last tick.
func (r *Reader) GridPage(ctx context.Context, jobName string, options job.ListTicksOptions) (grid Grid, err error) {
	if options.Limit, err = validateLimit("limit", options.Limit, 20, job.MaxListedTicks); err != nil {
		return Grid{}, err
	}
	return r.readGrid(ctx, jobName, options, math.MaxInt)
}

func (r *Reader) readGrid(ctx context.Context, jobName string, options job.ListTicksOptions, maxColumnCount int) (Grid, error) {
	grid := buildGrid(nil, nil)
	err := r.withReadSession(ctx, func(s session) error {
		columns, err := r.readColumns(ctx, s, jobName, options)
		if err != nil {
			return err
		}
		liveNodes, err := r.readLiveNodes(ctx, s)
		grid = buildGrid(columns[max(0, len(columns)-maxColumnCount):], liveNodes)
		return err
	})
	return grid, err
}

// selectTickPage returns the FROM and WHERE clauses of the rows of where whose ticks options selects.
func (s session) selectTickPage(ctx context.Context, where condition, options job.ListTicksOptions) (condition, error) {
	where.sql = " FROM " + s.formatTableWithIndex("shardcron_runs", "tick") + where.sql
	bounded, order := where, "DESC"
	if !options.From.IsZero() {
		bounded, order = bounded.and("through_us >= ?", toMicros(options.From)), "ASC"
	}
	if !options.To.IsZero() {
		bounded = bounded.and("through_us <= ?", toMicros(options.To))
	}
	through, oldest, newest := int64(0), int64(math.MaxInt64), int64(0) // an empty range if there is no row
	err := s.forEachRow(ctx, fmt.Sprintf("SELECT DISTINCT through_us%s ORDER BY through_us %s LIMIT %d", bounded.sql, order, options.Limit),
		bounded.args, []any{&through}, func() { oldest, newest = min(oldest, through), max(newest, through) })
	return where.and("through_us >= ? AND through_us <= ?", oldest, newest), err
}

// readColumns reads the selected ticks, oldest first. A span is indexed by its last tick (through_us).
func (r *Reader) readColumns(ctx context.Context, s session, jobName string, options job.ListTicksOptions) ([]*gridColumn, error) {
	page, err := s.selectTickPage(ctx, r.matchRecords().and("job = ?", sanitizeName(jobName)), options)
	if err != nil {
		return nil, err
	}
	page = page.and("cause <> ?", string(job.CauseTask)) // each task would be a column, and a million may share one time
	var record cellRecord
	var scanned gridColumn
	columnsByTick := map[string]*gridColumn{}
	query := "SELECT at_us, id, shard, fence, passed, scheduled_us, outcome, node, tick, trigger_name, cause, through_us, shards" + page.sql
	targets := []any{&record.at, &record.id, &record.shard, &record.fence, &record.passedCount, &record.scheduled, &record.outcome,
		&record.node, &scanned.tick, &scanned.trigger, &scanned.cause, &scanned.through, &scanned.shardCount}
	err = s.forEachRow(ctx, query, page.args, targets, func() {
		if columnsByTick[scanned.tick] == nil {
			columnsByTick[scanned.tick] = new(scanned)
		}
		column := columnsByTick[scanned.tick]
		if column.cause == string(job.CauseRerun) {
			column.cause = scanned.cause // a rerun does not replace the tick's original cause
		}
		column.shardCount = max(column.shardCount, scanned.shardCount, record.shard+1)
		record.isRerun = scanned.cause == string(job.CauseRerun)
		column.records = append(column.records, record)
	})
	columns := slices.SortedFunc(maps.Values(columnsByTick), func(a, b *gridColumn) int {
		return cmp.Or(cmp.Compare(a.through, b.through), cmp.Compare(a.tick, b.tick))
	})
	return columns, err
}
