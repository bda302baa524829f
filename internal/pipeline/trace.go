package pipeline

import (
	"github.com/shardcron/shardcron/internal/inspect"
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// trace is what a job's ledger says of one tick.
type trace struct {
	// isWaiting means that some shards are blocked or were skipped with their upstream, and isRepeat that they may have run before.
	isWaiting, isRepeat bool
	// hasRun means that some shard has another outcome, which a success must replace.
	hasRun                       bool
	isUnresolved, isAcknowledged bool
}

func findTrace(history *inspect.History, series state.Series, tick job.Millis) (result trace) {
	ledger, selection := history.Ledger(), newTickSelection(series, tick)
	for _, r := range inspect.SelectRuns(ledger, selection, func(state.RunAttributes) bool { return true }) {
		isWaiting := r.IsWaitingForUpstream() && r.MergedCount == 0
		result.isWaiting, result.isRepeat, result.hasRun = result.isWaiting || isWaiting, result.isRepeat || r.IsRepeat, result.hasRun || !isWaiting
		result.isUnresolved, result.isAcknowledged = result.isUnresolved || r.IsUnresolved(), result.isAcknowledged || isWaiting && r.Resolution != ""
	}
	for _, r := range ledger.Skips {
		if r.IsUpstreamSkip && r.Series == series && r.From <= tick && tick <= r.To {
			result.isWaiting, result.isRepeat = true, result.isRepeat || r.IsRepeat
		}
	}
	return result
}

func newTickSelection(series state.Series, tick job.Millis) *state.Selection {
	if series.Tick != "" {
		return &state.Selection{Series: &series}
	}
	return &state.Selection{Series: &series, From: tick, To: tick}
}

func (b *stepBuilder) newRunRange(series state.Series, attributes state.RunAttributes, reason string) state.RunRange {
	attributes.Series = series
	return state.RunRange{RunAttributes: attributes, Shards: state.NewFullShardSet(b.history.Plan.Definition.Shards), Reason: reason}
}

// recordTicks gives all shards an outcome at the ticks in (after, through], or at the first of them if they need too many
// ranges. It returns the last tick that it recorded.
func (b *stepBuilder) recordTicks(timeline *state.Timeline, after, through job.Millis, attributes state.RunAttributes, reason string) job.Millis {
	runs := b.newRunRange(timeline.Series(), attributes, reason)
	if runs.Outcome == job.Blocked {
		ranges := state.AppendTicks(nil, runs, timeline, after, through)
		for i := range ranges[:min(len(ranges), maxStepEntries)] {
			b.Outbox, through = append(b.Outbox, state.OutboxEntry{Operation: state.RecordIfAbsent, Runs: &ranges[i]}), ranges[i].To
		}
	}
	count, last := timeline.CountBetween(after, through)
	if count == 0 {
		return after
	}
	if skipped := runs; runs.Outcome != job.Blocked {
		if skipped.From, skipped.To = after+1, last; skipped.From < last {
			skipped.Step = 1
		}
		b.Outbox = append(b.Outbox, state.OutboxEntry{Operation: state.RecordSkip, Runs: &skipped})
	}
	if runs.From, runs.To = timeline.Next(after), last; runs.Outcome != job.Unknown {
		b.Traces = append(b.Traces, inspect.Segment{RunRange: runs, TickCount: count})
	}
	return last
}

// recordTick gives all shards an outcome at one tick that no cursor covers, and passes the tick on to the job's dependents.
func (b *stepBuilder) recordTick(announcement *state.Request, operation state.Operation, attributes state.RunAttributes, reason string) {
	runs := b.newRunRange(announcement.GetSeries(), attributes, reason)
	runs.From, runs.To = announcement.Scheduled, announcement.Scheduled
	b.Outbox, b.Traces = append(b.Outbox, state.OutboxEntry{Operation: operation, Runs: &runs}), append(b.Traces, inspect.Segment{RunRange: runs, TickCount: 1})
	passed := *announcement
	passed.HasUpstreamSucceeded, b.Announcement = false, &passed
}
