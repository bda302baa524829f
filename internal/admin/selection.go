package admin

import (
	"cmp"
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/inspect"
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/job"
)

// readHistory returns the history of a job that passes [getMutableJob], as of revision or with zero now.
func (a *Admin) readHistory(ctx context.Context, name string, revision int64) (*inspect.History, *state.Snapshot, error) {
	snapshot, err := a.store.ReadJobsAt(ctx, revision, name)
	if err == nil {
		_, err = getMutableJob(snapshot, name, job.AnyVersion)
	}
	if err != nil {
		return nil, nil, err
	}
	return inspect.NewHistory(snapshot, name), snapshot, nil
}

// convertTimeRange returns the milliseconds within [from, to]. A zero time stays zero, for no bound.
func convertTimeRange(from, to time.Time) (fromMillis, toMillis job.Millis, err error) {
	if !to.IsZero() && to.Before(from) {
		return 0, 0, errutil.Errorf(job.ErrInvalid, "To (%s) is before From (%s)", formatTime(to), formatTime(from))
	}
	if !from.IsZero() {
		fromMillis = max(1, from.Add(time.Millisecond-1).UnixMilli())
	}
	if !to.IsZero() {
		toMillis = max(1, to.UnixMilli())
	}
	return fromMillis, toMillis, nil
}

// newSelection converts a filter. If history is not nil, its trigger and shards must be ones that the job has had.
func newSelection(history *inspect.History, filter job.RunFilter) (selection *state.Selection, err error) {
	selection = &state.Selection{}
	if selection.From, selection.To, err = convertTimeRange(filter.From, filter.To); err != nil {
		return nil, err
	}
	if filter.Trigger != "" {
		selection.Series = &state.Series{Trigger: filter.Trigger}
		selection.Series.IsDependent = history != nil && history.FindTimeline(*selection.Series) == nil && state.FindTimeline(history.Inherited, filter.Trigger) != nil
	}
	if filter.Tick != "" {
		if filter.Shards, err = selectTick(selection, history, filter); err != nil {
			return nil, err
		}
	}
	for _, shard := range filter.Shards {
		if shard != job.AfterHook && (shard < 0 || shard >= job.MaxShards) {
			return nil, errutil.Errorf(job.ErrInvalid, "shard %d does not exist: a shard is from 0 to %d, or the after hook", shard, job.MaxShards-1)
		}
	}
	selection.Shards = state.NewShardSet(filter.Shards...)
	if history == nil {
		return selection, nil
	}
	desired, known := history.DesiredDefinition(), state.NewShardSet(job.AfterHook)
	for _, layout := range history.ListLayouts() {
		known = known.Union(state.NewFullShardSet(layout.Shards))
	}
	hasTrigger := filter.Trigger == "" || state.FindTimeline(history.ListTimelines(), filter.Trigger) != nil
	for _, r := range history.Ledger().Runs {
		known, hasTrigger = known.Union(r.Shards), hasTrigger || r.Series == state.Series{Trigger: filter.Trigger}
	}
	if !hasTrigger {
		_, err = findTrigger(desired, filter.Trigger)
	}
	return selection, cmp.Or(err, checkShards(desired, selection.Shards.Subtract(known).List()...))
}

// selectTick narrows selection to filter.Tick, and returns the shards to select.
func selectTick(selection *state.Selection, history *inspect.History, filter job.RunFilter) (shards []int, err error) {
	if history == nil || filter.Trigger != "" || !filter.From.IsZero() || !filter.To.IsZero() {
		return nil, errutil.Errorf(job.ErrInvalid, "Tick %.80q needs a job, and cannot be combined with Trigger, From or To", filter.Tick)
	}
	tick, shards := filter.Tick, filter.Shards
	if rest, shardText, isKey := strings.CutLast(tick, "/"); isKey {
		shard, isShard := job.ParseShard(shardText)
		if tick, isKey = strings.CutPrefix(rest, url.PathEscape(history.Name)+"/"); !isKey || !isShard {
			return nil, errutil.Errorf(job.ErrInvalid, "%.200q is not the key of a run of job %q", filter.Tick, history.Name)
		}
		if len(shards) == 0 {
			shards = []int{shard}
		}
	}
	selection.Series = &state.Series{Tick: tick}
	upstreamTick, isDependent := strings.CutPrefix(tick, job.DependentPrefix)
	if trigger, _, ok := job.ParseTickName(tick); ok && state.FindTimeline(history.Timelines, trigger) != nil {
		upstreamTick, isDependent = tick, false
	}
	if trigger, scheduled, ok := job.ParseTickName(upstreamTick); ok {
		selection.Series = &state.Series{Trigger: trigger, IsDependent: isDependent}
		selection.From, selection.To = scheduled.UnixMilli(), scheduled.UnixMilli()
	} else if !strings.HasPrefix(upstreamTick, "request-") {
		return nil, errutil.Errorf(job.ErrInvalid, "%.200q is neither the name of a tick nor the key of a run", filter.Tick)
	}
	return shards, nil
}
