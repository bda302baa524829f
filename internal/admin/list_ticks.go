package admin

import (
	"cmp"
	"context"

	"github.com/shardcron/shardcron/internal/inspect"
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

// ListTicks returns one page of a job's past ticks.
func (a *Admin) ListTicks(ctx context.Context, name string, options job.ListTicksOptions) ([]status.Tick, error) {
	if options.Limit < 0 || options.Limit > job.MaxListedTicks {
		return nil, errutil.Errorf(job.ErrInvalid, "Limit %d: must be from 1 to %d", options.Limit, job.MaxListedTicks)
	}
	from, to, err := convertTimeRange(options.From, options.To)
	if err != nil {
		return nil, err
	}
	snapshot, err := a.readJob(ctx, name)
	if err != nil {
		return nil, err
	}
	window := inspect.TickWindow{From: from, To: cmp.Or(to, state.Never), Limit: cmp.Or(options.Limit, 20), IsForward: from != 0}
	return inspect.ListTicks(snapshot, name, window), nil
}
