package job

import (
	"context"
	"errors"
	"fmt"
)

// ErrResultGone means that the results of a tick have been deleted.
var ErrResultGone = errors.New("the results are no longer stored")

// SetResult sets the value, of at most [MaxResultBytes], that is stored with the attempt's outcome if it succeeds. It does no I/O.
// A later call replaces the value, and an empty one clears it.
func (r Run) SetResult(value []byte) error {
	if r.control == nil {
		return errUnbound
	}
	if len(value) > MaxResultBytes {
		return fmt.Errorf("job %q: result of %d bytes: the limit is %d", r.Job, len(value), MaxResultBytes)
	}
	return r.control.SetResult(value)
}

// GetUpstreamResults returns the results that a job in DependsOn or WaitFor stored for this tick, ordered by shard; a shard
// that set none is left out. Given the run's own job, it returns the Before hook's result to a shard, and the shards' results
// to the After hook. Results that have been deleted give [ErrResultGone].
func (r Run) GetUpstreamResults(ctx context.Context, job string) ([]Result, error) {
	if r.control == nil {
		return nil, errUnbound
	}
	return r.control.GetUpstreamResults(ctx, job)
}

// ListResultSources returns the names that [Run.GetUpstreamResults] accepts for run.
func ListResultSources(run Run) []string {
	if run.control == nil {
		return nil
	}
	return run.control.ListResultSources()
}
