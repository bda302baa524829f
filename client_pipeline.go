package shardcron

import "context"

// GetPipeline returns the jobs that are connected through DependsOn and WaitFor, with the state of each at one tick. A job that
// is blocked or waiting lists the upstream runs that hold it.
func (c *Client) GetPipeline(ctx context.Context, options PipelineOptions) (Pipeline, error) {
	return c.admin.GetPipeline(ctx, options)
}

// GetResults returns what a job's shards and hooks gave to [Run.SetResult] at one tick. tick is its name or a run's Key, or empty
// for the latest that has a result. A tick without any gives [ErrNotFound], and one whose results were deleted [ErrResultGone].
func (c *Client) GetResults(ctx context.Context, name, tick string) (TickResults, error) {
	return c.admin.GetResults(ctx, name, tick)
}

// ListPools returns every pool that a job names, with the runs that hold or wait for its permits.
func (c *Client) ListPools(ctx context.Context) ([]PoolStatus, error) { return c.admin.ListPools(ctx) }
