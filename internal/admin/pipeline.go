package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/inspect"
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

// GetPipeline returns a graph of jobs at one tick.
func (a *Admin) GetPipeline(ctx context.Context, options job.PipelineOptions) (status.Pipeline, error) {
	if options.Tick != "" && (options.Job == "" || !options.At.IsZero()) {
		return status.Pipeline{}, errutil.Errorf(job.ErrInvalid, "Tick %.80q needs a job, and cannot be combined with At", options.Tick)
	}
	snapshot, err := a.readPipeline(ctx, options)
	if err == nil && options.Job != "" {
		_, err = getMutableJob(snapshot, options.Job, job.AnyVersion)
	}
	if err != nil {
		return status.Pipeline{}, err
	}
	series, scheduled := state.Series{}, cmp.Or(options.At, snapshot.Now).UnixMilli()
	if limit := snapshot.Now.AddDate(1, 0, 0); scheduled < 1 || scheduled > limit.UnixMilli() {
		return status.Pipeline{}, errutil.Errorf(job.ErrInvalid, "At (%s) must be from 1970 to a year from now", formatTime(options.At))
	}
	if options.Job != "" && options.At.IsZero() {
		history := inspect.NewHistory(snapshot, options.Job)
		if options.Tick != "" {
			if series, scheduled, err = findTick(history, options.Tick); err != nil {
				return status.Pipeline{}, err
			}
		} else if history.Plan != nil {
			latest := history.ResolveLatestTick(scheduled, scheduled)
			series, scheduled = latest.Series, cmp.Or(latest.Scheduled, scheduled)
		}
	}
	return inspect.BuildPipeline(snapshot, options.Job, series, scheduled), nil
}

// readPipeline returns a snapshot that holds the jobs that options selects.
func (a *Admin) readPipeline(ctx context.Context, options job.PipelineOptions) (*state.Snapshot, error) {
	if !options.Brief || options.Job == "" {
		return a.store.ReadAll(ctx)
	}
	// ReadJobs adds the upstream jobs, and each iteration one level of dependents.
	for names := []string{options.Job}; ; {
		snapshot, err := a.store.ReadJobs(ctx, names...)
		if err != nil {
			return nil, err
		}
		connected := slices.Clone(names)
		for name, records := range snapshot.Jobs {
			if connected = append(connected, name); records.Plan != nil {
				connected = append(append(connected, records.Plan.Dependents...), records.Plan.Downstream...)
			}
		}
		slices.Sort(connected)
		if connected = slices.Compact(connected); len(connected) == len(names) {
			return snapshot, nil
		}
		names = connected
	}
}

// findTick returns the series and the time of a job's tick, from its name or a run's key.
func findTick(history *inspect.History, tick string) (state.Series, job.Millis, error) {
	selection, err := newSelection(history, job.RunFilter{Tick: tick})
	if err != nil {
		return state.Series{}, 0, err
	}
	series := *selection.Series
	if series.Tick == "" {
		return series, selection.From, nil
	}
	for ancestor := history; ancestor != nil; ancestor = ancestor.Parent() {
		if scheduled, found := ancestor.FindManualTickTime(series.Tick); found {
			return series, scheduled, nil
		}
	}
	return series, 0, errutil.Errorf(job.ErrNotFound, "job %q has no record of a tick %.200q", history.Name, tick)
}

// ListPools returns every pool with its holders and waiters.
func (a *Admin) ListPools(ctx context.Context) ([]status.Pool, error) {
	snapshot, err := a.store.ReadAllDefinitions(ctx)
	if err != nil {
		return nil, err
	}
	return inspect.ListPools(snapshot), nil
}

// GetResults returns a job's results at a tick, given by its name or a run's key, or with none at the latest that has any.
func (a *Admin) GetResults(ctx context.Context, name, tick string) (status.TickResults, error) {
	history, _, err := a.readHistory(ctx, name, 0)
	if err != nil {
		return status.TickResults{}, err
	}
	if tick != "" {
		selection, err := newSelection(history, job.RunFilter{Tick: tick})
		if err != nil {
			return status.TickResults{}, err
		}
		tick = selection.Series.FormatTickName(selection.From)
	}
	stored, results, err := a.store.ReadResults(ctx, name, tick)
	if err == nil && len(results) == 0 {
		err = errutil.Errorf(job.ErrNotFound, "job %q has no stored result%s", name, strings.TrimSuffix(" at the tick "+tick, " at the tick "))
	}
	if err != nil {
		return status.TickResults{}, err
	}
	if own := strings.TrimPrefix(stored.Name, job.DependentPrefix); tick == "" {
		trigger, _, _ := job.ParseTickName(own)
		if tick = stored.Name; history.Parent() == nil || state.IsManualTickOf(name, own) || state.FindTimeline(history.Timelines, trigger) != nil {
			tick = own
		}
	}
	return status.TickResults{Job: name, Tick: tick, Scheduled: time.UnixMilli(stored.Scheduled).UTC(), Results: results}, nil
}
