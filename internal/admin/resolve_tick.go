package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/schedule"
)

// resolveTick returns the rerun request for the tick that o identifies. Unless isRunKey is set, a scheduled tick must be in the
// current timetable: a mistyped time would run the job under a Key that it never had.
func resolveTick(records *state.Records, o job.RerunOptions, now time.Time, isRunKey bool) (state.Request, error) {
	retained := slices.Clone(records.Requests)
	for _, reply := range records.Replies {
		retained = append(retained, reply.Request)
	}
	for _, r := range records.BuildLedger().Runs {
		if r.Tick != "" && r.MergedCount == 0 {
			retained = append(retained, state.NewRerunRequest(r.Series, r.From, r.Data))
		}
	}
	if i := slices.IndexFunc(retained, func(r state.Request) bool { return r.Tick == o.Tick && r.Trigger == "" }); i >= 0 {
		if o.Data == nil {
			o.Data = retained[i].Data
		}
		return newRerunRequest("", o.Tick, retained[i].Scheduled, o.Data), nil
	}
	desired := records.DesiredDefinition()
	trigger, scheduled, isScheduled := job.ParseTickName(o.Tick)
	if upstreamTick, found := strings.CutPrefix(o.Tick, job.DependentPrefix); found && isRunKey && desired.DependsOn != "" {
		// A dependent tick has no data of its own, and its name contains its time.
		_, isOwnTrigger := job.FindTrigger(desired.AllTriggers(), trigger)
		if _, upstreamTime, ok := job.ParseTickName(upstreamTick); ok && !isOwnTrigger {
			return newRerunRequest("", o.Tick, upstreamTime.UnixMilli(), o.Data), nil
		}
	}
	switch {
	case isScheduled && (o.Trigger != "" && o.Trigger != trigger || !o.At.IsZero() && !o.At.Equal(scheduled)):
		return state.Request{}, errutil.Errorf(job.ErrInvalid, "the tick %q is that of trigger %q at %s; leave out the other trigger or time",
			o.Tick, trigger, scheduled.Format(time.RFC3339Nano))
	case isScheduled:
		o.Trigger, o.At = trigger, scheduled
	case o.Tick != "" && (o.Data == nil || o.At.IsZero() || o.Trigger != ""):
		return state.Request{}, errutil.Errorf(job.ErrNotFound,
			"job %q has no record of a tick %q; to rerun an older request, give its time and data too", records.Name, o.Tick)
	case o.Tick != "":
		return newRerunRequest("", o.Tick, o.At.UnixMilli(), o.Data), nil
	case o.At.IsZero():
		return state.Request{}, errutil.Errorf(job.ErrInvalid, "a rerun needs a tick: its key or its time")
	}
	if o.At.After(now) {
		return state.Request{}, errutil.Errorf(job.ErrInvalid, "the tick at %s has not come yet", formatTime(o.At))
	}
	if !isRunKey {
		triggerName, timetable, err := findTimetable(records, o.Trigger, now)
		if err != nil {
			return state.Request{}, err
		}
		if o.Trigger = triggerName; !timetable.Next(o.At.Add(-time.Millisecond)).Equal(o.At) {
			return state.Request{}, errutil.Errorf(job.ErrNotFound, "trigger %q of job %q has no tick at %s (it fires: %s)",
				o.Trigger, records.Name, o.At.Format(time.RFC3339Nano), timetable.Describe())
		}
	}
	return newRerunRequest(o.Trigger, job.FormatTickName(o.Trigger, o.At.UnixMilli()), o.At.UnixMilli(), o.Data), nil
}

// findTimetable returns the name and the ticks of the trigger that [findTrigger] selects.
func findTimetable(records *state.Records, triggerName string, now time.Time) (string, *schedule.Timetable, error) {
	trigger, err := findTrigger(records.DesiredDefinition(), triggerName)
	if err != nil {
		return "", nil, err
	}
	timetable, err := records.CompileTimetable(trigger, now.UnixMilli())
	return trigger.Name, timetable, err
}

// suggestRunKey extends a [job.ErrNotFound] for a scheduled tick with the key that identifies it under a former schedule.
func suggestRunKey(err error, name string, o job.RerunOptions, tickPrefix string) error {
	trigger, scheduled, isScheduled := job.ParseTickName(strings.TrimPrefix(o.Tick, tickPrefix))
	if o.Tick == "" {
		trigger, scheduled, isScheduled = cmp.Or(o.Trigger, job.DefaultTrigger), o.At, true
	}
	if !isScheduled || !errors.Is(err, job.ErrNotFound) {
		return err
	}
	shard := 0
	if len(o.Shards) > 0 {
		shard = o.Shards[0]
	}
	key := job.FormatKey(name, tickPrefix+job.FormatTickName(trigger, scheduled.UnixMilli()), shard)
	return fmt.Errorf("%w; if a former schedule had that tick, name the run by its key, such as %s", err, key)
}

// isUpstreamTick reports whether o identifies a tick of the job that definition depends on.
func isUpstreamTick(definition *state.Definition, o job.RerunOptions) bool {
	upstreamTick, hasPrefix := strings.CutPrefix(o.Tick, job.DependentPrefix)
	_, _, isScheduled := job.ParseTickName(upstreamTick)
	return definition.DependsOn != "" && (isScheduled || o.Tick == "") && (hasPrefix || len(definition.AllTriggers()) == 0)
}

// resolveDependentTick is [resolveTick] for a tick that followed a tick of an upstream job.
func (a *Admin) resolveDependentTick(ctx context.Context, records *state.Records, o job.RerunOptions, now time.Time) (state.Request, error) {
	upstream := records.DesiredDefinition().DependsOn
	upstreamOptions := job.RerunOptions{Tick: strings.TrimPrefix(o.Tick, job.DependentPrefix), Trigger: o.Trigger, At: o.At}
	tick, err := a.findUpstreamTick(ctx, upstream, upstreamOptions, map[string]bool{records.Name: true})
	if err != nil {
		err = suggestRunKey(err, records.Name, o, job.DependentPrefix)
		return state.Request{}, fmt.Errorf("job %q runs after %q: %w", records.Name, upstream, err)
	}
	o.Tick = job.FormatDependentTickName(tick)
	return resolveTick(records, o, now, true) // the time was validated against the upstream timetable
}

// findUpstreamTick returns the name of the tick that o identifies in the named job or, failing that, in the jobs upstream of it.
func (a *Admin) findUpstreamTick(ctx context.Context, name string, o job.RerunOptions, isVisited map[string]bool) (string, error) {
	isVisited[name] = true
	records, now, err := a.readMutableJob(ctx, name)
	if err != nil {
		return "", err
	}
	request, err := resolveTick(records, o, now, false)
	if upstream := records.DesiredDefinition().DependsOn; errors.Is(err, job.ErrNotFound) && upstream != "" && !isVisited[upstream] {
		return a.findUpstreamTick(ctx, upstream, o, isVisited)
	}
	return request.Tick, err
}
