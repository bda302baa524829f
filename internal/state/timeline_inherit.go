package state

import (
	"slices"

	"github.com/shardcron/shardcron/job"
)

// Series returns the series of the timeline's ticks.
func (t *Timeline) Series() Series {
	return Series{Trigger: t.Trigger.Name, IsDependent: t.isInherited}
}

// Inherit returns the timeline of a job that has depended on t's job since a time.
func (t *Timeline) Inherit(since job.Millis) *Timeline {
	inherited := &Timeline{Trigger: t.Trigger, Zone: t.Zone, isInherited: true}
	for i, version := range t.versions {
		if version.until > since || i == len(t.versions)-1 {
			version.since = max(version.since, since)
			inherited.versions = append(inherited.versions, version)
		}
	}
	for _, other := range t.merged {
		inherited.merged = append(inherited.merged, other.Inherit(since))
	}
	return inherited
}

// MergeTimeline adds an inherited timeline to timelines. Two upstream triggers of one name give the same run keys, so they
// become one timeline.
func MergeTimeline(timelines []*Timeline, added *Timeline) []*Timeline {
	if existing := FindTimeline(timelines, added.Trigger.Name); existing != nil {
		existing.merged = append(slices.Clip(existing.merged), added)
		return timelines
	}
	return append(timelines, added)
}
