package history

import (
	"slices"
	"time"

	"github.com/shardcron/shardcron/job"
)

// buildGrid computes a grid from columns, which are sorted oldest first.
func buildGrid(columns []*gridColumn, liveNodes liveNodeSet) Grid {
	grid := Grid{Shards: listGridShards(columns), Ticks: make([]GridTick, len(columns))}
	rowIndexes := make(map[int64]int, len(grid.Shards))
	for row, shard := range grid.Shards {
		rowIndexes[int64(shard)] = row
	}
	// Columns are visited newest first. A span is found at its last tick, and stays in spans[series] until its first.
	spans := map[string][]*cellRecord{}
	for i, column := range slices.Backward(columns) {
		cells, latest := make([]Cell, len(grid.Shards)), make([]cellCandidates, len(grid.Shards))
		series, isScheduled := job.FormatTickName(column.trigger, 0), column.tick == job.FormatTickName(column.trigger, column.through/1000)
		if inherited := moveTickName(column.tick, time.Time{}); inherited != column.tick && !isScheduled {
			series, isScheduled = inherited, true
		}
		openSpans := slices.DeleteFunc(spans[series], func(span *cellRecord) bool { return span.scheduled > column.through })
		var records []*cellRecord
		if isScheduled {
			records = slices.Clone(openSpans)
		}
		for j := range column.records {
			record := &column.records[j]
			records = append(records, record)
			if record.passedCount > 1 {
				openSpans = append(openSpans, record)
			}
		}
		spans[series] = openSpans
		for _, record := range records {
			row := rowIndexes[record.shard]
			if record.passedCount == 0 {
				cells[row].Attempts++
			}
			latest[row].addRecord(record)
		}
		for row := range latest {
			if record := latest[row].selectRecord(); record != nil {
				cells[row].ID, cells[row].Passed = record.String(), record.passedCount
				cells[row].Outcome = liveNodes.resolveOutcome(record.outcome, record.node)
			}
		}
		grid.Ticks[i] = GridTick{
			Tick: column.tick, Scheduled: fromMicros(column.through), Trigger: column.trigger, Cause: job.Cause(column.cause), Cells: cells,
			Shards: int(column.shardCount),
		}
	}
	return grid
}

// cellCandidates holds the latest records of one cell.
type cellCandidates struct {
	// latest is not a skipped rerun, and latestFinal is not an unfinalized attempt of a rerun either.
	latest, latestFinal, skippedRerun *cellRecord
}

func (c *cellCandidates) addRecord(record *cellRecord) {
	keepLater := func(current **cellRecord) {
		if *current == nil || record.isAfter(*current) {
			*current = record
		}
	}
	outcome := job.Outcome(record.outcome)
	if record.isRerun && outcome.IsPolicySkip() {
		keepLater(&c.skippedRerun)
		return
	}
	keepLater(&c.latest)
	if !record.isRerun || outcome == job.Succeeded || outcome.NeedsRepair() {
		keepLater(&c.latestFinal)
	}
}

// selectRecord returns the record that the cell shows, or nil. A rerun that is withdrawn between two attempts restores the
// earlier outcome, or the cell would read as retrying forever.
func (c *cellCandidates) selectRecord() *cellRecord {
	if c.skippedRerun != nil && c.latest != nil && c.skippedRerun.isAfter(c.latest) {
		return c.latestFinal
	}
	return c.latest
}

// listGridShards returns [Grid.Shards]. A hook has a row only if some column has a record of it.
func listGridShards(columns []*gridColumn) []int {
	var shardCount int64
	hasRecord := map[int64]bool{}
	for _, column := range columns {
		shardCount = max(shardCount, column.shardCount)
		for _, record := range column.records {
			hasRecord[record.shard] = true
		}
	}
	shards := []int{job.BeforeHook}
	for shard := range int(shardCount) {
		shards = append(shards, shard)
	}
	return slices.DeleteFunc(append(shards, job.AfterHook), func(shard int) bool { return shard < 0 && !hasRecord[int64(shard)] })
}
