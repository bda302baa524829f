package console

import (
	"cmp"
	"context"
	"slices"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/job"
)

func (s *apiServer) getPipeline(req *request, options shardcron.PipelineOptions) (shardcron.Pipeline, error) {
	if options == (shardcron.PipelineOptions{}) {
		return s.pipelineCache.getValue(req.ctx)
	}
	return s.client.GetPipeline(req.ctx, options)
}

func (s *apiServer) loadAllPipelines(ctx context.Context) (shardcron.Pipeline, error) {
	return s.client.GetPipeline(ctx, shardcron.PipelineOptions{})
}

type resultsQuery struct {
	Tick  string `json:"tick,omitempty" jsonschema:"A run's key, or its middle part. The default is the latest tick that has a result."`
	Shard *int   `json:"shard,omitempty" jsonschema:"Returns only this shard's result, if it has one."`
	Limit int    `json:"limit,omitempty" jsonschema:"The default is no limit."`
}

type resultsResponse struct {
	shardcron.TickResults
	TotalCount int `json:"total" jsonschema:"The number of results without the limit."`
}

func (s *apiServer) getResults(req *request, query resultsQuery) (resultsResponse, error) {
	if query.Limit < 0 {
		return resultsResponse{}, newBadRequestError("limit (%d) must not be negative", query.Limit)
	}
	tick, err := s.client.GetResults(req.ctx, req.name, query.Tick)
	selected := slices.DeleteFunc(tick.Results, func(result job.Result) bool { return query.Shard != nil && result.Shard != *query.Shard })
	tick.Results = takeFirst(selected, cmp.Or(query.Limit, len(selected)))
	return resultsResponse{tick, len(selected)}, err
}
