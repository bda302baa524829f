package handlers

import (
	"context"
	"errors"
	"fmt"

	"github.com/shardcron/shardcron/job"
)

// Dataflow is a job that fetches a batch of items and processes it.
type Dataflow[T any] struct {
	// Fetch returns the shard's next batch. An empty batch ends the run.
	Fetch func(ctx context.Context, run job.Run) ([]T, error)
	// Process handles a batch, which is never empty.
	Process func(ctx context.Context, run job.Run, items []T) error
	// Streaming repeats Fetch and Process until a batch is empty. When a yield is requested, the run stops between two
	// batches and resumes on the next owner.
	Streaming bool
}

// Handler returns the job's handler, or a joined error with a [KindError] for each invalid field.
func (d Dataflow[T]) Handler() (job.Handler, error) {
	var errs fieldErrors
	if d.Fetch == nil {
		errs.add("Fetch", "is required")
	}
	if d.Process == nil {
		errs.add("Process", "is required")
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return d.execute, nil
}

func (d Dataflow[T]) execute(ctx context.Context, run job.Run) error {
	for {
		items, err := d.Fetch(ctx, run)
		switch {
		case err != nil:
			return fmt.Errorf("fetch: %w", err)
		case ctx.Err() != nil:
			// A canceled Fetch may return no items, and another node may own the shard by now.
			return context.Cause(ctx)
		case len(items) == 0:
			return nil
		}
		if err := d.Process(ctx, run, items); err != nil {
			return fmt.Errorf("process: %w", err)
		}
		job.RecordActivity(run)
		if !d.Streaming {
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-run.Wanted():
			return job.ErrYield
		default:
		}
	}
}
