package executor

import (
	"bytes"
	"cmp"
	"maps"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/schedule"
)

// tick holds what all runs of one tick have in common. It is immutable.
type tick struct {
	spec         *state.EffectiveSpec
	params       []string
	progressName string
	position     int64

	name, keyPrefix string
	trigger         string
	series          state.Series
	cause           job.Cause
	scheduled, due  time.Time
	data            map[string]string
	// isPartial and missedCount come from a request: it names shards, or a join coalesced ticks into it.
	isPartial   bool
	missedCount int64
	// task is set for the run of a task.
	task *state.Task
}

func (t *tick) formatKey(shard int) string { return t.keyPrefix + job.FormatShard(shard) }

// describeTick returns the description of the tick at a position.
func (w *worker) describeTick(inFlight state.InFlightTick) *tick {
	if w.lastTick != nil && w.lastTick.position == inFlight.Position && w.lastTick.progressName == inFlight.Trigger {
		return w.lastTick
	}
	t := &tick{spec: w.Spec, params: w.params, progressName: inFlight.Trigger, position: inFlight.Position, trigger: inFlight.Trigger, cause: job.CauseSchedule}
	scheduled, due := inFlight.Position, inFlight.Position
	var requestData map[string]string
	if inFlight.Trigger != state.RequestQueue {
		t.name, t.series.Trigger = job.FormatTickName(inFlight.Trigger, inFlight.Position), inFlight.Trigger
	} else {
		request := cmp.Or(w.findRequest(inFlight.Position), &state.Request{Cause: job.CauseManual, Tick: "removed"})
		t.name, t.series = request.Tick, request.GetSeries()
		t.trigger = request.Trigger
		t.cause, t.isPartial, t.missedCount = request.Cause, len(request.Shards) > 0, request.MissedCount
		requestData = request.Data
		scheduled, due = request.Scheduled, request.Created
	}
	zone := time.UTC
	var triggerData map[string]string
	if timeline := state.FindTimeline(w.timelines, t.trigger); timeline != nil {
		zone, triggerData = timeline.Zone, timeline.Trigger.Data
		if inFlight.Trigger != state.RequestQueue {
			due += timeline.Spread
		}
	} else if named, err := schedule.LoadZone(w.Spec.Definition.TimeZone); err == nil {
		zone = named
	}
	t.scheduled = time.UnixMilli(scheduled).In(zone)
	t.due = time.UnixMilli(due)
	t.keyPrefix = strings.TrimSuffix(job.FormatKey(w.name, t.name, 0), "0")
	for _, layer := range [...]map[string]string{w.Spec.Definition.Data, triggerData, requestData} {
		if len(layer) > 0 && t.data == nil {
			t.data = map[string]string{}
		}
		maps.Copy(t.data, layer)
	}
	w.lastTick = t
	return t
}

// newRun returns the job.Run that a slot's handler receives.
func (t *tick) newRun(s *slot, inFlight state.InFlightTick) job.Run {
	definition := t.spec.Definition
	run := job.Run{
		Job: definition.Name, Trigger: t.trigger, Cause: t.cause, Scheduled: t.scheduled, Key: t.formatKey(s.shard),
		Shard: s.shard, Shards: definition.Shards, Param: definition.Param, Data: maps.Clone(t.data),
		Attempt: inFlight.FailureCount + 1, Missed: int(inFlight.MissedCount + t.missedCount), Recovered: inFlight.Recovered, Fence: s.fence,
	}
	if s.shard >= 0 && t.params != nil {
		run.ShardParam = t.params[s.shard]
	}
	if t.task != nil {
		run.TaskID, run.Payload = t.task.ID, bytes.Clone(t.task.Payload)
	}
	return run
}
