package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

// explainFailures reports the number of unresolved runs, how to resolve them, and their latest ranges.
func (v *jobView) explainFailures(f *findings, summary *status.Job) {
	if summary.Unresolved == 0 {
		if summary.State == status.Failing && summary.Last.Outcome.IsFailure() && !slices.ContainsFunc(v.states, hasFailedAttempt) {
			// Format 1 has no outcomes from before a cutover, except this one.
			f.add(status.Fault, "failures", "Fix the cause, then rerun that tick.", "Its last run, scheduled for %s, ended as %s: %s",
				formatTime(summary.Last.Scheduled), summary.Last.Outcome, summary.Last.Reason)
		}
		return
	}
	samples := nodeSamples{}
	for _, name := range v.snapshot.ListJobNames() {
		samples.addJob(newJobView(v.snapshot, name))
	}
	samples.reportFailingNodes(f, v.snapshot, v.Name)

	ranges := SelectRuns(v.ledger, &state.Selection{}, state.RunAttributes.IsUnresolved)
	slices.SortStableFunc(ranges, func(a, b state.RunRange) int { return cmp.Compare(b.To, a.To) })
	f.add(status.Fault, "failures", v.formatRepairAdvice(ranges), "It has %s, the oldest scheduled for %s.",
		textfmt.FormatCount(summary.Unresolved, "unresolved run"), formatTime(summary.OldestUnresolved))
	omittedCount := summary.Unresolved
	for _, r := range ranges[:min(len(ranges), maxListedItems)] {
		f.add(status.Fault, "failures", "", "%s", describeRange(&r))
		omittedCount -= r.RunCount()
	}
	if omittedCount > 0 {
		f.add(status.Fault, "failures", "List them all with "+formatCommand("failures", v.Name)+".",
			"It has %s.", textfmt.FormatCount(omittedCount, "more unresolved run"))
	}
}

func hasFailedAttempt(s *state.ShardState) bool { return s.InFlight.FailureCount > 0 }

func describeRange(r *state.RunRange) string {
	when := "at " + formatTime(toTime(r.From))
	if r.From != r.To {
		when = fmt.Sprintf("from %s to %s", formatTime(toTime(r.From)), formatTime(toTime(r.To)))
	}
	switch {
	case r.MergedCount != 0:
		when += " (a merged range)"
	case r.Tick != "":
		when += " (" + r.Tick + ")"
	case r.Node != "":
		when += " on node " + r.Node
	case r.Trigger != job.DefaultTrigger:
		when += fmt.Sprintf(" (trigger %q)", r.Trigger)
	}
	outcome, reason := "ended as "+string(r.Outcome), cmp.Or(r.Reason, "the reason is not recorded")
	if r.IsBlocked {
		outcome, reason = "did not start", cmp.Or(r.Reason, "the before hook did not succeed, or the shard was quarantined")
	}
	if r.Outcome == job.Blocked {
		outcome = "did not start"
	}
	if r.ReasonsVary && r.Reason != "" {
		outcome += ", for several reasons, the latest being"
	}
	return fmt.Sprintf("%s of %s %s %s: %s", textfmt.FormatCount(r.RunCount(), "run"), formatShards(r.Shards.List()), when, outcome, reason)
}

// formatRepairAdvice returns the commands that resolve ranges, in an order in which each is accepted.
func (v *jobView) formatRepairAdvice(ranges []state.RunRange) string {
	var steps []string
	var removedShards state.ShardSet
	var merged, blocked *state.RunRange
	var queuedCount, rerunCount int64
	history, presentShards, flags := v.newHistory(), state.NewShardSet(v.Plan.ListSlotShards()...), []string{"--failed"}
	for i, r := range ranges {
		switch {
		case r.MergedCount != 0:
			merged = &ranges[i]
		case r.Outcome == job.Blocked:
			blocked = &ranges[i]
		case r.RerunEpoch != 0 && r.RerunEpoch == v.Plan.ShardEpoch:
			queuedCount += r.RunCount()
		default:
			removedShards = removedShards.Union(r.Shards.Subtract(presentShards))
			if r.Shards.Intersect(presentShards) != "" {
				rerunCount += r.RunCount()
				if len(flags) == 1 && !history.HasDesiredShards(r) {
					flags = append(flags, "--present-shards")
				}
			}
		}
	}
	if v.snapshot.Format == state.Format1 {
		steps = append(steps, "Once no node of an older release is left, run `shardcron upgrade`.")
	}
	if queuedCount > 0 {
		steps = append(steps, fmt.Sprintf("Wait for %s.", textfmt.FormatCount(queuedCount, "queued rerun")))
	}
	if blocked != nil {
		steps = append(steps, "A blocked tick runs once its upstream runs are repaired; to run it without them, run "+
			formatCommand("rerun", v.Name, blocked.FormatTickName(blocked.From))+".")
	}
	if merged != nil {
		steps = append(steps, v.formatMergedAdvice(merged))
	}
	if removedShards != "" {
		var names []string
		for _, shard := range removedShards.List() {
			names = append(names, job.FormatShard(shard))
		}
		steps = append(steps, fmt.Sprintf("The job no longer has %s: restore its earlier definition, or run %s.",
			formatShards(removedShards.List()), formatCommand("ack", v.Name, "--shard", strings.Join(names, ","))))
	}
	if rerunCount > 0 {
		if len(flags) > 1 {
			steps = append(steps, "Some are older than the job's present shards, so check that their keys still denote the same work.")
		}
		steps = append(steps, "Fix the cause, then run "+formatCommand("rerun", v.Name, flags...)+".")
	}
	return strings.Join(append(steps, "If the work is not needed, run "+formatCommand("ack", v.Name)+"."), " ")
}

func (v *jobView) formatMergedAdvice(r *state.RunRange) string {
	flags := []string{"--from", toTime(r.From).Format(time.RFC3339Nano), "--to", toTime(r.To).Format(time.RFC3339Nano)}
	if r.Cause() != job.CauseSchedule {
		return "The members of a merged range are not known, so it cannot be rerun: run " + formatCommand("ack", v.Name, flags...) +
			", which also resolves any other failure in that time."
	}
	flags = append(flags, "--trigger", r.Trigger)
	return fmt.Sprintf("The members of a merged range are not known: run %s, and when that has succeeded %s.",
		formatCommand("backfill", v.Name, append([]string{"--incomplete"}, flags...)...), formatCommand("ack", v.Name, flags...))
}
