package state

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/schedule"
)

// Never is later than every tick.
const Never = math.MaxInt64

// Timeline holds the ticks of one trigger name across all versions that a shard may still be behind on. It
// caches results, so it is not safe for concurrent use.
type Timeline struct {
	// Trigger is the latest version.
	Trigger job.Trigger
	Zone    *time.Location
	// Spread is the delay from a tick to the start of its runs.
	Spread job.Millis

	versions []triggerVersion
	// isInherited means that the ticks are those of an upstream job. merged holds further timelines of the same series.
	isInherited bool
	merged      []*Timeline
	// cache holds the last two results of Next, which the shards of a job nearly always share.
	cache [2]struct{ after, next job.Millis }
}

type triggerVersion struct {
	table        *schedule.Timetable
	since, until job.Millis
}

// CompileTimelines returns one timeline for each trigger name, current or retired.
func (s *EffectiveSpec) CompileTimelines() ([]*Timeline, error) { return s.CompileHistory(nil) }

// CompileHistory is CompileTimelines with the dropped versions of [Ledger.Triggers] too.
func (s *EffectiveSpec) CompileHistory(dropped []RetiredTrigger) ([]*Timeline, error) {
	versions := slices.Concat(dropped, s.RetiredTriggers)
	for _, trigger := range s.Definition.AllTriggers() {
		versions = append(versions, RetiredTrigger{Trigger: trigger, Since: s.TriggerStartTimes[trigger.Name], Until: Never})
	}
	if len(dropped) > 0 { // a version is briefly in both lists
		slices.SortStableFunc(versions, func(a, b RetiredTrigger) int {
			return cmp.Or(cmp.Compare(a.Trigger.Name, b.Trigger.Name), cmp.Compare(a.Since, b.Since))
		})
		versions = slices.CompactFunc(versions, func(a, b RetiredTrigger) bool { return a.Trigger.Name == b.Trigger.Name && a.Since == b.Since })
	}
	var timelines []*Timeline
	for _, v := range versions {
		spec := v.Trigger.Spec()
		spec.Spread = s.Definition.Spread
		table, err := schedule.Compile(spec, time.UnixMilli(v.Since), s.Definition.Name)
		if err != nil {
			return nil, fmt.Errorf("trigger %q: %w", v.Trigger.Name, err)
		}
		timeline := FindTimeline(timelines, v.Trigger.Name)
		if timeline == nil {
			timeline = &Timeline{Spread: table.Offset().Milliseconds()}
			timelines = append(timelines, timeline)
		}
		timeline.Trigger = v.Trigger
		timeline.Zone = table.Zone()
		timeline.versions = append(timeline.versions, triggerVersion{table, v.Since, v.Until})
	}
	return timelines, nil
}

// FindTimeline returns the timeline of the named trigger, or nil.
func FindTimeline(timelines []*Timeline, trigger string) *Timeline {
	for _, timeline := range timelines {
		if timeline.Trigger.Name == trigger {
			return timeline
		}
	}
	return nil
}

// Next returns the first tick after a time, or [Never].
func (t *Timeline) Next(after job.Millis) job.Millis {
	for _, cached := range t.cache {
		if cached.after <= after && after < cached.next {
			return cached.next
		}
	}
	next := job.Millis(Never)
	for _, v := range t.versions {
		if tick := v.nextTick(max(after, v.since)); tick <= v.until {
			next = tick
			break
		}
	}
	for _, other := range t.merged {
		next = min(next, other.Next(after))
	}
	t.cache[0] = t.cache[1]
	t.cache[1].after, t.cache[1].next = after, next
	return next
}

func (v triggerVersion) nextTick(after job.Millis) job.Millis {
	if tick := v.table.Next(time.UnixMilli(after)); !tick.IsZero() {
		return tick.UnixMilli()
	}
	return Never
}

// CountBetween returns the number of ticks in (after, through], and the last of them.
func (t *Timeline) CountBetween(after, through job.Millis) (count int64, last job.Millis) {
	if len(t.merged) > 0 { // a tick that they share counts once
		for tick := t.Next(after); tick <= through && tick != Never; tick = t.Next(tick) {
			count, last = count+1, tick
		}
		return count, last
	}
	for _, v := range t.versions {
		if from, to := max(after, v.since), min(through, v.until); from < to {
			if n, latest := v.table.Between(time.UnixMilli(from), time.UnixMilli(to)); n > 0 {
				count, last = count+n, latest.UnixMilli()
			}
		}
	}
	return count, last
}

// existedInVersion reports whether the given version of the trigger, had it stayed in force, would have had
// tick.
func (t *Timeline) existedInVersion(tick, version job.Millis) bool {
	return slices.ContainsFunc(t.versions, func(v triggerVersion) bool { return v.since == version && v.nextTick(tick-1) == tick })
}

// Version changes whenever the trigger's timing does, and when the trigger is removed.
func (t *Timeline) Version() job.Millis {
	latest := t.versions[len(t.versions)-1]
	version := latest.since
	if latest.until != Never {
		version = latest.until
	}
	for _, other := range t.merged {
		version = max(version, other.Version())
	}
	return version
}

// getVersionEnd returns the time up to which version was in force.
func (t *Timeline) getVersionEnd(version job.Millis) job.Millis {
	if len(t.merged) > 0 {
		return t.Version()
	}
	for _, v := range t.versions {
		if v.since == version {
			return v.until
		}
	}
	return t.versions[len(t.versions)-1].since
}

// GetConfirmedProgress returns a state's progress with Cursor capped at the end of its TriggerVersion. An owner
// that has not seen a trigger change may have advanced Cursor past ticks of the new version without running
// them.
func (t *Timeline) GetConfirmedProgress(state *ShardState) TriggerProgress {
	progress := state.GetProgress(t.Trigger.Name)
	if progress.TriggerVersion != t.Version() {
		progress.Cursor = min(progress.Cursor, t.getVersionEnd(progress.TriggerVersion))
	}
	return progress
}

// StartTime returns the time after which the timeline's first version has ticks.
func (t *Timeline) StartTime() job.Millis {
	start := t.versions[0].since
	for _, other := range t.merged {
		start = min(start, other.StartTime())
	}
	return start
}

// ExtendBackward returns a copy whose first version also has the ticks before its start time, which a backfill can run. Of merged
// timelines only the earliest is extended, since any other would gain ticks after StartTime that never existed.
func (t *Timeline) ExtendBackward() *Timeline {
	extended := &Timeline{Trigger: t.Trigger, Zone: t.Zone, Spread: t.Spread, versions: slices.Clone(t.versions), isInherited: t.isInherited, merged: t.merged}
	if start := t.StartTime(); start == t.versions[0].since {
		extended.versions[0].since = 0
	} else {
		index := slices.IndexFunc(t.merged, func(other *Timeline) bool { return other.StartTime() == start })
		extended.merged = slices.Clone(t.merged)
		extended.merged[index] = t.merged[index].ExtendBackward()
	}
	return extended
}

// FindLast returns the last tick at or before through, or zero. The window grows exponentially, since a long one is slow to count.
func (t *Timeline) FindLast(through job.Millis) job.Millis {
	for window := job.Millis(1000); ; window *= 16 {
		if count, last := t.CountBetween(max(0, through-window), through); count > 0 || window >= through {
			return last
		}
	}
}
