package state

import (
	"slices"
	"strings"

	"github.com/shardcron/shardcron/job"
)

// ReasonBlockedPrefix begins the reason of a tick that a shard skipped because the before hook did not succeed.
const ReasonBlockedPrefix = "the before hook"

// The reasons for which a policy drops a tick that was meant to run.
const (
	ReasonLate    = "later than the misfire threshold"
	ReasonExpired = "its time had already passed when the trigger was first declared"
	ReasonInDoubt = "it may have been started before"
)

// newRunRange returns the range of one run, or nil if a ledger does not record that outcome on that slot. The before
// hook's failure is recorded on the shards that it blocks, and the after hook is skipped only with all of them.
func newRunRange(series Series, scheduled job.Millis, shard int, outcome job.Outcome, reason string) *RunRange {
	if shard == job.BeforeHook || shard == job.AfterHook && outcome.IsPolicySkip() && reason != ReasonQuarantined {
		return nil
	}
	return &RunRange{
		Series: series, Outcome: outcome, IsBlocked: outcome == job.Skipped && (strings.HasPrefix(reason, ReasonBlockedPrefix) || reason == ReasonQuarantined),

		From: scheduled, To: scheduled, Shards: NewShardSet(shard), Reason: truncateReason(reason, maxReasonBytes),
	}
}

// NewTickEntries returns the entries for one shard's outcome at the ticks of trigger in ticks, all of which were executed
// or all not. timeline may be nil if the trigger is gone.
func NewTickEntries(trigger string, timeline *Timeline, shard int, ticks OutcomeRange) (entries []OutboxEntry) {
	runs := newRunRange(Series{Trigger: trigger}, ticks.Through, shard, ticks.Outcome, ticks.Reason)
	if runs == nil {
		return nil
	}
	if ticks.Outcome.IsPolicySkip() && !runs.IsBlocked || ticks.Outcome == job.Unknown {
		if ticks.After == 0 && timeline != nil && ticks.Outcome != job.Unknown {
			ticks.After = min(timeline.StartTime(), ticks.Through-1)
		}
		if runs.From = ticks.After + 1; runs.From < runs.To {
			runs.Step = 1
		}
		return []OutboxEntry{{Operation: RecordSkip, Runs: runs}}
	}
	var ranges []RunRange
	if timeline != nil && ticks.After < ticks.Through-1 {
		ranges = AppendTicks(nil, *runs, timeline, ticks.After, ticks.Through)
	}
	// An executed range ends at a tick, even if the version of the trigger that had it is gone.
	if count := len(ranges); count == 0 || ranges[count-1].To != ticks.Through && !runs.IsBlocked {
		ranges = append(ranges, *runs)
	}
	const maxRangeCount = 200 // an irregular schedule that failed for months has thousands
	if excessCount := len(ranges) - maxRangeCount; excessCount > 0 {
		for i := range excessCount {
			ranges[0].merge(&ranges[i+1])
		}
		ranges = slices.Delete(ranges, 1, excessCount+1)
	}
	operation := RecordAttempt
	if runs.IsBlocked {
		operation = RecordIfAbsent
	}
	for i := range ranges {
		entries = append(entries, OutboxEntry{Operation: operation, Runs: &ranges[i]})
	}
	return entries
}

// NewRequestEntries returns the entries for one shard's outcome of request.
func NewRequestEntries(request *Request, shard int, outcome job.Outcome, reason string) []OutboxEntry {
	series := request.GetSeries()
	runs := newRunRange(series, request.Scheduled, shard, outcome, reason)
	if runs != nil && series.Tick != "" {
		runs.Data = request.Data
	}
	switch {
	case outcome == job.Unknown, outcome == job.Succeeded && !request.Repeat:
		return nil
	case outcome.IsPolicySkip() && request.IsRepair && shard != job.BeforeHook:
		selection := &Selection{Series: &series, Shards: NewShardSet(shard)}
		if series.Tick == "" {
			selection.From, selection.To = request.Scheduled, request.Scheduled
		}
		return []OutboxEntry{{Operation: CancelRerun, Selection: selection}}
	case runs == nil, outcome.IsPolicySkip() && request.Cause == job.CauseRerun: // a skipped rerun changes no outcome
		return nil
	case outcome.IsPolicySkip():
		return []OutboxEntry{{Operation: RecordIfAbsent, Runs: runs}}
	}
	return []OutboxEntry{{Operation: RecordAttempt, Runs: runs}}
}

// ExportOutcomes returns the entries for all that a state of format 1 remembers, with what it has discarded as unknown.
// They replace no outcome in the ledger, so they may be applied late or twice.
func (s *ShardState) ExportOutcomes(shard int, timelines []*Timeline, pending []Request) (entries []OutboxEntry) {
	for _, progress := range s.Progress {
		if progress.Trigger == RequestQueue {
			continue
		}
		timeline, ranges := FindTimeline(timelines, progress.Trigger), progress.OutcomeRanges
		if progress.CompactedThrough > 0 && shard >= 0 {
			ranges = append([]OutcomeRange{{Through: progress.CompactedThrough, Outcome: job.Unknown}}, ranges...)
		}
		for _, ticks := range ranges {
			entries = append(entries, NewTickEntries(progress.Trigger, timeline, shard, ticks)...)
		}
	}
	entries = demoteAttempts(entries)
	queue := s.GetProgress(RequestQueue)
	for i := range pending {
		if request := &pending[i]; request.Revision <= queue.Cursor && request.TargetsShard(shard) {
			outcome, reason := queue.GetOutcome(request.Revision)
			entries = append(entries, NewRequestEntries(request, shard, outcome, reason)...)
		}
	}
	return entries
}

// ExportReplies returns the entries for replies of format 1. As they replace no outcome, the newest comes first.
func ExportReplies(replies []Reply) (entries []OutboxEntry) {
	for _, reply := range slices.Backward(replies) {
		for _, result := range reply.Shards {
			entries = append(entries, NewRequestEntries(&reply.Request, result.Shard, result.Outcome, result.Reason)...)
		}
		// A reply omits an after hook that succeeded. The hook is skipped only if no shard ran.
		if len(reply.Request.Shards) == 0 && slices.ContainsFunc(reply.Shards, func(r job.Result) bool { return r.Shard >= 0 && !r.Outcome.IsPolicySkip() }) &&
			!slices.ContainsFunc(reply.Shards, func(r job.Result) bool { return r.Shard == job.AfterHook }) {
			entries = append(entries, NewRequestEntries(&reply.Request, job.AfterHook, job.Succeeded, "")...)
		}
	}
	return demoteAttempts(entries)
}

// demoteAttempts makes entries replace no outcome.
func demoteAttempts(entries []OutboxEntry) []OutboxEntry {
	for i := range entries {
		if entries[i].Operation == RecordAttempt {
			entries[i].Operation = RecordIfAbsent
		}
	}
	return entries
}

// NewRescheduledEntries returns the entries for the ticks that [ShardState.ApplyTriggerChanges] skipped on a shard. Those after
// limit are left out: a wrong clock put the cursor there, and they run once it is rewound.
func NewRescheduledEntries(trigger string, shard int, ticks []job.Millis, limit job.Millis) (entries []OutboxEntry) {
	const maxTickCount = 100
	count, _ := slices.BinarySearch(ticks, limit+1)
	if count > maxTickCount { // they may alternate with ticks that both versions have, which ran
		return NewTickEntries(trigger, nil, shard, OutcomeRange{After: ticks[0] - 1, Through: ticks[count-1], Outcome: job.Unknown})
	}
	for _, tick := range ticks[:count] {
		skipped := OutcomeRange{After: tick - 1, Through: tick, Outcome: job.Skipped, Reason: ReasonRescheduled}
		entries = append(entries, NewTickEntries(trigger, nil, shard, skipped)...)
	}
	return entries
}
