package inspect

import (
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/sharding/status"
)

func (v *jobView) explainRuns(f *findings) {
	if retrying := v.filterShards(isRetrying); len(retrying) > 0 {
		shard := v.getShard(retrying[0])
		f.add(status.Warning, "runs", "The error is in that node's log.", "A failed run is being retried on %s: %s has had %s on node %s.",
			formatShards(retrying), shard.Flight.Key, textfmt.FormatCount(shard.Flight.Attempt-1, "failed attempt"), shard.Node)
	}
	if running := v.filterShards(isRunning); len(running) > 0 {
		f.add(status.Fine, "runs", "", "It is running on %s.", formatShards(running))
	}
	if overran := v.filterShards(func(s *status.Shard) bool { return s.Last.Overran }); len(overran) > 0 {
		f.add(status.Warning, "runs", "Raise the job's timeout, or make the handler return when its context ends.",
			"The latest run of %s succeeded, but after its timeout.", formatShards(overran))
	}
	for i, shardState := range v.states {
		shard, timeline := &v.shards[i], state.FindTimeline(v.timelines, shardState.InFlight.Trigger)
		if timeline == nil || !isRunning(shard) || isStuck(shard) {
			continue
		}
		backlogCount, _ := timeline.CountBetween(shardState.InFlight.Position, v.now-timeline.Spread-maxReportDelay.Milliseconds())
		if backlogCount > 0 {
			f.add(status.Warning, "runs", "If it hangs, run "+formatCommand("interrupt", v.Name, shard.Flight.Key)+v.formatTimeoutAdvice()+".",
				"The run %s on node %s has exceeded its period, with %s behind it (misfire policy: %s).",
				shard.Flight.Key, shard.Node, textfmt.FormatCount(backlogCount, "tick"), v.desired.Misfire)
			return
		}
	}
}

// explainStuckRuns reports the first stuck runs, each with the advice that fits its cause.
func (v *jobView) explainStuckRuns(f *findings) {
	stuck := v.filterShards(isStuck)
	for _, shard := range stuck[:min(len(stuck), maxListedItems)] {
		run := v.getShard(shard).Flight
		cause := "its handler has not returned although its context was cancelled"
		advice := "Only a restart of that node's process ends it. Make the handler return when its context ends."
		if !run.IgnoresCancellation {
			cause = "it has had no checkpoint, batch or progress for far longer than usual"
			advice = "If it hangs, run " + formatCommand("interrupt", v.Name, run.Key) + v.formatTimeoutAdvice() +
				". If it is only slow, have the handler call SetProgress."
		}
		if v.IsQueue() && !run.IgnoresCancellation {
			advice = "If it hangs, restart that node and set a timeout. If it is only slow, have the handler call SetProgress."
		}
		f.add(status.Fault, "stuck", advice, "The run %s on node %s, started at %s, has been stuck for %s: %s.",
			run.Key, run.Node, formatTime(run.Started), formatDuration(max(0, v.snapshot.Now.Sub(run.StuckSince))), cause)
	}
	if len(stuck) > maxListedItems {
		f.add(status.Fault, "stuck", "", "It is also stuck on %s.", formatShards(stuck[maxListedItems:]))
	}
}

// formatTimeoutAdvice returns a clause that recommends a timeout, or "" if the job has one.
func (v *jobView) formatTimeoutAdvice() string {
	if v.desired.Timeout > 0 {
		return ""
	}
	return " and give the job a timeout"
}

func (v *jobView) explainDeadline(f *findings, summary *status.Job) {
	switch missed := summary.DeadlineMissed; {
	case summary.PastDeadline:
		f.add(status.Fault, "deadline", "Resolve the other findings. If there is none, raise the job's deadline or add capacity.",
			"It has missed its deadline of %s, last at the tick of %s, and is still not complete.", v.desired.Deadline, formatTime(missed))
	case !missed.IsZero() && !missed.Before(summary.Last.Scheduled):
		f.add(status.Warning, "deadline", "If that recurs, raise the job's deadline or add capacity.",
			"Its latest tick, of %s, ended after its deadline of %s.", formatTime(missed), v.desired.Deadline)
	case !missed.IsZero():
		f.add(status.Fine, "deadline", "", "It last missed its deadline of %s at the tick of %s.", v.desired.Deadline, formatTime(missed))
	}
}
