package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/shardcron/shardcron/internal/inspect"
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

// RerunTick enqueues one past tick again.
func (a *Admin) RerunTick(ctx context.Context, name string, options job.RerunOptions) (status.Ticket, error) {
	history, snapshot, err := a.readHistory(ctx, name, 0)
	if err != nil {
		return status.Ticket{}, err
	}
	records, now := history.Records, snapshot.Now
	isRunKey := strings.Contains(options.Tick, "/")
	if isRunKey {
		tick, shard, ok := job.ParseKey(name, options.Tick)
		if !ok {
			return status.Ticket{}, errutil.Errorf(job.ErrInvalid, "%q is not the key of a shard's run of job %q", options.Tick, name)
		}
		options.Tick = tick
		if len(options.Shards) == 0 {
			options.Shards = []int{shard}
		}
	}
	request, err := resolveTick(records, options, now, isRunKey)
	if errors.Is(err, job.ErrNotFound) && isUpstreamTick(records.DesiredDefinition(), options) {
		request, err = a.resolveDependentTick(ctx, records, options, now)
	} else {
		err = suggestRunKey(err, name, options, "")
	}
	if err != nil {
		return status.Ticket{}, err
	}
	return getOnlyTicket(a.enqueueRequests(ctx, name, options.Shards, func(time.Time) ([]state.Request, error) {
		return bindToShardEpoch(history, []state.Request{request}, options.PresentShards)
	}))
}

// BackfillTicks enqueues a rerun of each tick in a time range, oldest first.
func (a *Admin) BackfillTicks(ctx context.Context, name string, options job.BackfillOptions) ([]status.Ticket, error) {
	from, to := options.From, options.To
	if from.IsZero() {
		return nil, errutil.Errorf(job.ErrInvalid, "backfill of job %q: From is required", name)
	} else if !to.IsZero() && to.Before(from) {
		return nil, errutil.Errorf(job.ErrInvalid, "backfill of job %q: To (%s) is before From (%s)", name, formatTime(to), formatTime(from))
	}
	history, _, err := a.readHistory(ctx, name, 0)
	if err != nil {
		return nil, err
	}
	return a.enqueueRequests(ctx, name, options.Shards, func(now time.Time) (requests []state.Request, err error) {
		if to.IsZero() || to.After(now) {
			to = now
		}
		series, getNext, err := findBackfillSeries(history, options.Trigger, now)
		if err != nil {
			return nil, err
		}
		trigger, first := series.Trigger, getNext(from.Add(-time.Nanosecond))
		if options.OnlyIncomplete && !from.After(to) && history.FindTimeline(series) != nil {
			requests = selectIncomplete(history, history.FindTimeline(series), from, to, options.Shards)
		} else {
			for tick := first; !tick.IsZero() && !tick.After(to) && len(requests) <= job.MaxPendingRequests; tick = getNext(tick) {
				requests = append(requests, newSeriesRerun(series, tick.UnixMilli()))
			}
		}
		if series.IsDependent && len(requests) <= job.MaxPendingRequests && len(requests) > 0 {
			oldest := requests[0]
			if requests = slices.DeleteFunc(requests, func(r state.Request) bool { return len(history.ListBlockers(series, r.Scheduled)) > 0 }); len(requests) == 0 {
				return nil, errutil.Errorf(job.ErrConflict, "job %q: no selected tick has upstream runs that all succeeded; at %s, %s; repair or backfill that job",
					name, formatMillis(oldest.Scheduled), history.ListBlockers(series, oldest.Scheduled)[0].Describe())
			}
		}
		switch {
		case len(requests) > job.MaxPendingRequests:
			return nil, errutil.Errorf(job.ErrQueueFull, "job %q: the range has more ticks than a queue holds (%d); backfill those before %s first",
				name, job.MaxPendingRequests, formatMillis(requests[job.MaxPendingRequests].Scheduled))
		case len(requests) == 0 && (first.IsZero() || first.After(to)):
			return nil, errutil.Errorf(job.ErrNotFound, "trigger %q of job %q has no past tick from %s to %s",
				trigger, name, formatTime(from), formatTime(to))
		}
		return bindToShardEpoch(history, requests, options.PresentShards)
	})
}

// findBackfillSeries returns the series of the named trigger or the job's only one, and a function that gives its next tick.
func findBackfillSeries(history *inspect.History, triggerName string, now time.Time) (state.Series, func(after time.Time) time.Time, error) {
	desired := history.DesiredDefinition()
	inherited := slices.DeleteFunc(slices.Clone(history.Inherited), func(t *state.Timeline) bool { return triggerName != "" && t.Trigger.Name != triggerName })
	trigger, timetable, err := findTimetable(history.Records, triggerName, now)
	switch {
	case err == nil:
		return state.Series{Trigger: trigger}, timetable.Next, nil
	case !errors.Is(err, job.ErrNotFound) || desired.DependsOn == "":
		return state.Series{}, nil, err
	case len(inherited) > 1:
		return state.Series{}, nil, errutil.Errorf(job.ErrInvalid, "job %q inherits several triggers; name one, such as %q", history.Name, inherited[0].Trigger.Name)
	case len(inherited) == 0:
		return state.Series{}, nil, fmt.Errorf("%w, and inherits none from %q; rerun it tick by tick", err, desired.DependsOn)
	}
	timeline := inherited[0].ExtendBackward()
	return timeline.Series(), func(after time.Time) time.Time {
		if tick := timeline.Next(after.UnixMilli()); tick != state.Never {
			return time.UnixMilli(tick)
		}
		return time.Time{}
	}, nil
}

func newSeriesRerun(series state.Series, scheduled job.Millis) state.Request {
	request := state.NewRerunRequest(series, scheduled, nil)
	request.ID = uuid.NewString()
	return request
}

func formatTime(t time.Time) string { return t.Format(time.RFC3339) }

func newRerunRequest(trigger, tick string, scheduled job.Millis, data map[string]string) state.Request {
	return state.Request{ID: uuid.NewString(), Cause: job.CauseRerun, Trigger: trigger, Tick: tick, Scheduled: scheduled, Repeat: true, Data: data}
}

// bindToShardEpoch restricts reruns to the current shard epoch, if shard numbers meant the same at their ticks. Otherwise a handler
// that deduplicates by Key would skip some work and repeat other work.
func bindToShardEpoch(history *inspect.History, reruns []state.Request, allowsAnyLayout bool) ([]state.Request, error) {
	if allowsAnyLayout || history.Plan == nil {
		return reruns, nil
	}
	for i := range reruns {
		request := &reruns[i]
		runs := state.RunRange{Series: request.GetSeries(), From: request.Scheduled, To: request.Scheduled}
		if !history.HasDesiredShards(runs) || !history.DesiredDefinition().HasSameShards(history.Plan.Definition) {
			return nil, newReshardedError(history.Name, request.Tick)
		}
		request.ShardEpoch = history.Plan.ShardEpoch
	}
	return reruns, nil
}

func newReshardedError(name, tick string) error {
	return errutil.Errorf(job.ErrResharded, "job %q: the tick %s is older than its present shards, so if it ran, its keys may now "+
		"stand for other work; to run it under the present shards all the same, set PresentShards (--present-shards)",
		name, tick)
}

// selectIncomplete returns, oldest first, a rerun of the runs of each tick from from to to that are neither pending nor known to
// have succeeded. It stops once it has more than fit a queue.
func selectIncomplete(history *inspect.History, timeline *state.Timeline, from, to time.Time, shards []int) (requests []state.Request) {
	fromMillis, toMillis, _ := convertTimeRange(from, to) // the caller has checked their order
	shardCount, shardsByTick := history.DesiredDefinition().Shards, map[job.Millis]state.ShardSet{}
	extended, all := timeline.ExtendBackward(), state.NewFullShardSet(shardCount)
	for _, segment := range history.ResolveOutcomes(timeline, fromMillis, toMillis, state.NewShardSet(shards...)).Incomplete {
		selected := segment.Shards.Intersect(all)
		if selected == "" || segment.Outcome == job.Pending {
			continue
		}
		if segment.RerunEpoch != 0 && segment.RerunEpoch == history.Plan.ShardEpoch {
			continue // its rerun is pending
		}
		if history.DesiredDefinition().HasBefore && !segment.Outcome.NeedsRepair() { // the hook is not known to have succeeded
			selected = selected.Union(state.NewShardSet(job.BeforeHook))
		}
		for tick, count := segment.From, 0; tick <= segment.To && count <= job.MaxPendingRequests; tick, count = extended.Next(tick), count+1 {
			shardsByTick[tick] = shardsByTick[tick].Union(selected)
		}
	}
	ticks := slices.Sorted(maps.Keys(shardsByTick))
	for _, tick := range ticks[:min(len(ticks), job.MaxPendingRequests+1)] {
		request := newSeriesRerun(timeline.Series(), tick)
		if all.Subtract(shardsByTick[tick]) != "" || len(shards) > 0 {
			request.Shards = shardsByTick[tick].List()
		}
		requests = append(requests, request)
	}
	return requests
}
