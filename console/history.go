package console

import (
	"context"
	"net/http"
	"time"

	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/job"
)

// historyTimeout bounds each history query, so that an unresponsive database does not block pages that can render without it.
const historyTimeout = 5 * time.Second

// requireHistory applies historyTimeout to rt, and makes it respond with 501 if there is no history database.
func (s *apiServer) requireHistory(rt route) route {
	rt.timeout, rt.outageSummary = historyTimeout, "The history database cannot be read."
	if s.history == nil {
		rt.handle = func(*http.Request, bodyLimits, *request) (any, error) {
			return nil, newHTTPError(http.StatusNotImplemented, "this console has no history database")
		}
	}
	return rt
}

// creationTimeout bounds the lookup of a job's creation time, so that the history stays readable while etcd is down.
const creationTimeout = 2 * time.Second

// selectJobHistory returns the history since the named job was created, or all of it if that time is not known.
func (s *apiServer) selectJobHistory(ctx context.Context, name string, includesDeleted bool) *history.Reader {
	if name == "" || includesDeleted {
		return s.history
	}
	ctx, cancel := context.WithTimeout(ctx, creationTimeout)
	defer cancel()
	detail, err := s.client.Describe(ctx, name)
	if err != nil {
		return s.history
	}
	return s.history.Since(detail.Created)
}

type movesQuery struct {
	Job    string    `json:"job,omitempty"`
	Shard  *int      `json:"shard,omitempty" jsonschema:"-1 is the before hook and -2 the after hook."`
	Node   string    `json:"node,omitempty" jsonschema:"A node's id, short id or name."`
	Since  time.Time `json:"since,omitzero"`
	Until  time.Time `json:"until,omitzero"`
	Cursor string    `json:"cursor,omitempty" jsonschema:"The value of next in the previous page."`
	Limit  int       `json:"limit,omitempty" jsonschema:"50 by default, at most 1000."`

	IncludesDeleted bool `json:"include_deleted,omitempty" jsonschema:"With job, adds the records of a deleted job of that name."`
}

func (q movesQuery) toFilter() history.Filter {
	return history.Filter{Job: q.Job, Shard: q.Shard, Node: q.Node, Since: q.Since, Until: q.Until, Cursor: q.Cursor, Limit: q.Limit}
}

func (s *apiServer) listMoves(req *request, query movesQuery) (history.Page[history.Move], error) {
	return s.selectJobHistory(req.ctx, query.Job, query.IncludesDeleted).Moves(req.ctx, query.toFilter())
}

type runsQuery struct {
	movesQuery
	Outcomes []job.Outcome `json:"outcome,omitempty" jsonschema:"Repeat it to match any of several."`
	Tick     string        `json:"tick,omitempty" jsonschema:"The middle part of a run's key. Requires job."`
	TaskID   string        `json:"task,omitempty" jsonschema:"A task's id. Requires job, which is its queue."`
}

func (s *apiServer) listRuns(req *request, query runsQuery) (history.Page[history.Record], error) {
	filter := query.toFilter()
	filter.Outcomes, filter.Tick, filter.TaskID = query.Outcomes, query.Tick, query.TaskID
	return s.selectJobHistory(req.ctx, query.Job, query.IncludesDeleted).Runs(req.ctx, filter)
}

type durationsQuery struct {
	TickCount int `json:"ticks,omitempty" jsonschema:"60 by default, at most 1000."`
}

func (s *apiServer) listDurations(req *request, query durationsQuery) (itemList[history.Timing], error) {
	timings, err := s.selectJobHistory(req.ctx, req.name, false).Durations(req.ctx, req.name, query.TickCount)
	return itemList[history.Timing]{cloneNonNil(timings)}, err
}

type dropsResponse struct {
	Count         *int64                 `json:"count" jsonschema:"The counted drops. It is null, not 0, if there are only uncounted ones."`
	Last          time.Time              `json:"last,omitzero"`
	Uncounted     bool                   `json:"uncounted,omitempty" jsonschema:"An unknown number of further records may be missing."`
	MissingRanges []history.MissingRange `json:"missing_ranges" jsonschema:"The nodes and time ranges in which records may be missing, latest first."`
}

func (s *apiServer) getDrops(ctx context.Context) (dropsResponse, error) {
	ranges, err := s.history.MissingRanges(ctx)
	drops := history.SumMissingRanges(ranges)
	response := dropsResponse{Last: drops.Last, Uncounted: drops.Uncounted, MissingRanges: ranges}
	if drops.Count > 0 || !drops.Uncounted {
		response.Count = &drops.Count
	}
	return response, err
}
