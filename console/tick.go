package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/job"
)

type tickQuery struct {
	Tick      string    `json:"tick" jsonschema:"A run's key, or its middle part."`
	Scheduled time.Time `json:"scheduled,omitzero" jsonschema:"The tick's time, which saves looking it up."`
	Shard     *int      `json:"shard,omitempty" jsonschema:"Adds this shard's run. The default is the shard of the key."`
}

type tickResponse struct {
	columnSummary
	Data map[string]string `json:"data,omitempty" jsonschema:"That of the tick's latest request, while etcd has it."`
	// IsRequestStored distinguishes a request without data from one that has expired.
	IsRequestStored bool     `json:"request_stored,omitempty" jsonschema:"Whether a rerun can take the data of the original request."`
	QueuedShards    []int    `json:"queued,omitempty" jsonschema:"The shards with a rerun of this tick that has not ended."`
	Row             *gridRow `json:"row,omitempty" jsonschema:"The selected shard, with one cell."`
}

// describeTick returns one column of the grid.
func (s *apiServer) describeTick(req *request, query tickQuery) (tickResponse, error) {
	detail, err := s.client.Describe(req.ctx, req.name)
	if err != nil {
		return tickResponse{}, err
	}
	if strings.Contains(query.Tick, "/") {
		tick, shard, ok := job.ParseKeyOrHookKey(req.name, query.Tick)
		if !ok {
			return tickResponse{}, newBadRequestError("%.300q is not the key of a run of job %q", query.Tick, req.name)
		}
		query.Tick, query.Shard = tick, cmp.Or(query.Shard, &shard)
	}
	if query.Scheduled.IsZero() {
		query.Scheduled = s.findTickTime(req.ctx, detail, query.Tick)
	}
	notFoundErr := newHTTPError(http.StatusNotFound, "job %q has no record of the tick %.300q", req.name, query.Tick)
	if query.Scheduled.IsZero() {
		return tickResponse{}, notFoundErr
	}
	columns, _, err := s.readColumns(req.ctx, detail, job.ListTicksOptions{From: query.Scheduled, To: query.Scheduled, Limit: 1})
	if err != nil {
		return tickResponse{}, err
	}
	i := slices.IndexFunc(columns, func(column *gridColumn) bool { return column.Tick == query.Tick })
	if i < 0 {
		return tickResponse{}, notFoundErr
	}
	column, rows := columns[i], buildRows(columns[i:i+1], detail.ShardStates)
	response := tickResponse{
		columnSummary: summarizeColumn(req.name, column, 0, rows), Data: column.data, IsRequestStored: column.isInEtcd && column.Trigger == "",
		QueuedShards: slices.Compact(slices.Sorted(slices.Values(column.queuedShards))),
	}
	if i := slices.IndexFunc(rows, func(row gridRow) bool { return query.Shard != nil && row.Shard == *query.Shard }); i >= 0 {
		response.Row = &rows[i]
	}
	return response, nil
}

// findTickTime returns when tick was scheduled, or zero if neither its name, etcd nor the history says so.
func (s *apiServer) findTickTime(ctx context.Context, detail *shardcron.JobDetail, tick string) time.Time {
	if _, scheduled, ok := job.ParseTickName(strings.TrimPrefix(tick, job.DependentPrefix)); ok || tick == "" {
		return scheduled
	}
	tickets := slices.Clone(detail.Requests)
	for _, reply := range detail.Replies {
		tickets = append(tickets, reply.Ticket)
	}
	if i := slices.IndexFunc(tickets, func(ticket shardcron.Ticket) bool { return ticket.Tick == tick }); i >= 0 {
		return tickets[i].Scheduled
	}
	// After an error, each page is empty.
	if page, _ := s.client.ListFailures(ctx, job.ListFailuresOptions{Job: detail.Name, Tick: tick, Skipped: true}); len(page.Failures) > 0 {
		return page.Failures[0].From
	}
	if s.history != nil {
		ctx, cancel := context.WithTimeout(ctx, historyTimeout)
		defer cancel()
		if page, _ := s.history.Since(detail.Created).Runs(ctx, history.Filter{Job: detail.Name, Tick: tick, Limit: 1}); len(page.Items) > 0 {
			return page.Items[0].Scheduled
		}
	}
	return time.Time{}
}
