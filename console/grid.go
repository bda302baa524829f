package console

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/job"
)

type gridQuery struct {
	TickCount      int       `json:"ticks,omitempty" jsonschema:"At most 200. The default is 40, or fewer for a job with many shards."`
	Shard          *int      `json:"shard,omitempty" jsonschema:"Returns only this shard's row."`
	UnhealthyFirst bool      `json:"troubled_first,omitempty" jsonschema:"Sorts failed and overdue shards first, and then those that alone did not succeed."`
	Until          time.Time `json:"until,omitzero" jsonschema:"The page ends with the last tick at or before this time."`
	After          time.Time `json:"after,omitzero" jsonschema:"The page starts with the first tick after this time, or is the latest page."`
	pageQuery
}

type gridResponse struct {
	Ticks        []columnSummary `json:"ticks" jsonschema:"Oldest first."`
	Rows         []gridRow       `json:"rows"`
	TotalCount   int             `json:"total" jsonschema:"The number of rows on all pages."`
	HasOlder     bool            `json:"has_older"`
	HasNewer     bool            `json:"has_newer" jsonschema:"Whether this is not the latest page."`
	HistoryError string          `json:"history_error,omitempty" jsonschema:"Set if the history query failed; the grid is then from etcd only."`
}

// columnSummary aggregates one column over the rows of all pages.
type columnSummary struct {
	gridColumn
	Key            string         `json:"key" jsonschema:"The key of shard 0's run, by which a rerun can name the tick."`
	OutcomeCounts  map[string]int `json:"counts" jsonschema:"The number of shards with each outcome."`
	SucceededCount int            `json:"succeeded" jsonschema:"The number of shards that succeeded, without hooks. The tick is complete if it equals shards."`
	FailedShards   []int          `json:"failed,omitempty" jsonschema:"The shards that failed, or were abandoned or interrupted."`
	SkippedShards  []int          `json:"skipped,omitempty" jsonschema:"The shards that skipped or coalesced the tick."`
	FirstFailure   gridCell       `json:"first,omitzero" jsonschema:"The cell of the first shard in failed."`
}

type gridRow struct {
	Shard  int                    `json:"shard"`
	Status *shardcron.ShardStatus `json:"status,omitempty" jsonschema:"Absent if the job no longer has the shard."`
	Cells  []gridCell             `json:"cells" jsonschema:"One for each tick."`

	// These are indexes into Cells, or -1. An outlier is a final outcome other than success, at a tick at which another shard succeeded.
	lastUnhealthyIndex, lastOutlierIndex int
}

func (s *apiServer) getGrid(req *request, query gridQuery) (gridResponse, error) {
	if query.TickCount < 0 || query.TickCount > history.MaxGridTicks {
		return gridResponse{}, newBadRequestError("ticks (%d) must be from 1 to %d", query.TickCount, history.MaxGridTicks)
	}
	if !query.Until.IsZero() && !query.After.IsZero() {
		return gridResponse{}, newBadRequestError("until and after cannot be combined")
	}
	detail, err := s.client.Describe(req.ctx, req.name)
	if err != nil {
		return gridResponse{}, err
	}
	tickCount := cmp.Or(query.TickCount, min(40, 10*job.MaxShards/max(1, detail.Shards)))
	response := gridResponse{Ticks: []columnSummary{}}
	columns, err := s.readGridPage(req.ctx, detail, query, tickCount, &response)
	if err != nil {
		return gridResponse{}, err
	}
	rows := buildRows(columns, detail.ShardStates)
	for i, column := range columns {
		response.Ticks = append(response.Ticks, summarizeColumn(req.name, column, i, rows))
	}
	if query.Shard != nil {
		rows = slices.DeleteFunc(rows, func(row gridRow) bool { return row.Shard != *query.Shard })
	}
	if query.UnhealthyFirst {
		slices.SortStableFunc(rows, func(a, b gridRow) int {
			return cmp.Or(cmp.Compare(b.lastUnhealthyIndex, a.lastUnhealthyIndex), cmp.Compare(b.lastOutlierIndex, a.lastOutlierIndex))
		})
	}
	response.TotalCount = len(rows)
	response.Rows, err = selectPage(rows, query.pageQuery)
	return response, err
}

// readGridPage returns the tickCount columns that query selects, and more if that keeps the ticks of one time together. It sets
// the paging fields and HistoryError of response.
func (s *apiServer) readGridPage(
	ctx context.Context, detail *shardcron.JobDetail, query gridQuery, tickCount int, response *gridResponse,
) (columns []*gridColumn, err error) {
	options := job.ListTicksOptions{To: query.Until, Limit: tickCount + 1} // the extra tick shows whether there is another page
	if !query.After.IsZero() {
		options.From = query.After.Add(time.Millisecond)
	}
	if columns, response.HistoryError, err = s.readColumns(ctx, detail, options); err != nil {
		return nil, err
	}
	if query.After.IsZero() {
		start := max(0, len(columns)-tickCount)
		for start > 0 && columns[start-1].Scheduled.Equal(columns[start].Scheduled) {
			start--
		}
		response.HasOlder, response.HasNewer = start > 0, !query.Until.IsZero()
		return columns[start:], nil
	}
	for end := tickCount; end < len(columns); end++ {
		if !columns[end].Scheduled.Equal(columns[end-1].Scheduled) {
			response.HasOlder, response.HasNewer = true, true
			return columns[:end], nil
		}
	}
	return s.readGridPage(ctx, detail, gridQuery{}, tickCount, response)
}

// readColumns merges the ticks that options selects in etcd and in the history. If the latter fails, it returns its error as text.
func (s *apiServer) readColumns(
	ctx context.Context, detail *shardcron.JobDetail, options job.ListTicksOptions,
) (columns []*gridColumn, historyError string, err error) {
	ticks, err := s.client.ListTicks(ctx, detail.Name, options)
	if err != nil {
		return nil, "", err
	}
	var historyGrid history.Grid
	if s.history != nil {
		ctx, cancel := context.WithTimeout(ctx, historyTimeout)
		defer cancel()
		if historyGrid, err = s.history.Since(detail.Created).GridPage(ctx, detail.Name, options); err != nil {
			historyError = err.Error()
		}
	}
	return buildColumns(ticks, historyGrid), historyError, nil
}

// buildRows returns a row for each shard that the job has now or that has a cell in columns. A hook gets a row only if it
// has a cell, because the after hook's slot may exist only to start dependent jobs.
func buildRows(columns []*gridColumn, shards []shardcron.ShardStatus) []gridRow {
	statusByShard := map[int]*shardcron.ShardStatus{}
	hasSuccess := make([]bool, len(columns))
	for i, column := range columns {
		for shard, cell := range column.cells {
			statusByShard[shard] = nil
			hasSuccess[i] = hasSuccess[i] || shard >= 0 && cell.Outcome == job.Succeeded
		}
	}
	for i := range shards {
		if _, hasCell := statusByShard[shards[i].Shard]; hasCell || shards[i].Shard >= 0 {
			statusByShard[shards[i].Shard] = &shards[i]
		}
	}
	shardIndexes := slices.Sorted(maps.Keys(statusByShard))
	if len(shardIndexes) > 0 && shardIndexes[0] == job.AfterHook {
		shardIndexes = append(shardIndexes[1:], job.AfterHook)
	}
	var rows []gridRow
	for _, shard := range shardIndexes {
		row := gridRow{Shard: shard, Status: statusByShard[shard], Cells: make([]gridCell, len(columns)), lastUnhealthyIndex: -1, lastOutlierIndex: -1}
		isOverdue := row.Status != nil && !row.Status.OverdueSince.IsZero()
		for i, column := range columns {
			row.Cells[i] = column.cells[shard]
			if isOverdue && row.Cells[i].Outcome == job.Pending {
				row.Cells[i].Outcome = outcomeOverdue
			}
			if row.Cells[i].isUnhealthy() {
				row.lastUnhealthyIndex = i
			} else if outcome := row.Cells[i].Outcome; hasSuccess[i] && (outcome.IsPolicySkip() || outcome == job.Unknown) {
				row.lastOutlierIndex = i
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func summarizeColumn(jobName string, column *gridColumn, columnIndex int, rows []gridRow) columnSummary {
	summary := columnSummary{gridColumn: *column, Key: job.FormatKey(jobName, column.Tick, 0), OutcomeCounts: map[string]int{}}
	for _, row := range rows {
		cell := row.Cells[columnIndex]
		if cell.Outcome != "" {
			summary.OutcomeCounts[string(cell.Outcome)]++
		}
		if cell.Outcome == job.Succeeded && row.Shard >= 0 {
			summary.SucceededCount++
		}
		if cell.Outcome.IsPolicySkip() {
			summary.SkippedShards = append(summary.SkippedShards, row.Shard)
		}
		if cell.Outcome.NeedsRepair() {
			summary.FailedShards = append(summary.FailedShards, row.Shard)
			summary.FirstFailure = cmp.Or(summary.FirstFailure, cell)
		}
	}
	return summary
}
