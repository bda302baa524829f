package pipeline

import (
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// advanceCursor gives the ticks of an inherited timeline their traces, in order, until one is pending or cannot be queued.
func (b *stepBuilder) advanceCursor(timeline *state.Timeline) {
	series, limit := timeline.Series(), b.Options.Now+b.Options.MaxClockSkew
	stored, cursor := b.join.Cursors[series.Trigger], b.history.Join.GetConfirmedCursor(timeline)
	if stored.Through > cursor { // the trigger changed as of an earlier time, and its new ticks up to the cursor left no trace
		b.recordTicks(timeline, cursor, stored.Through, state.RunAttributes{Outcome: job.Unknown}, "")
		cursor = stored.Through
		b.setCursor(timeline, cursor)
	}
	if cursor > limit && stored.Through == cursor { // only a wrong clock can have put it there
		b.join.InDoubtUntil, cursor = max(b.join.InDoubtUntil, cursor), b.Options.Now
		b.setCursor(timeline, cursor)
	}
	b.lookahead = 0
	for range maxStepSpans {
		tick := timeline.Next(cursor)
		if tick == state.Never || len(b.Outbox) >= maxStepEntries {
			return
		}
		result := b.evaluate(series, tick, limit)
		switch {
		case result.outcome == job.Pending:
			return
		case tick > limit:
			b.IsWaiting = true
			return
		case result.outcome != job.Succeeded:
			attributes := state.RunAttributes{Outcome: result.outcome, IsUpstreamSkip: result.outcome == job.Skipped, IsRepeat: tick <= b.join.InDoubtUntil}
			cursor = b.recordTicks(timeline, cursor, result.through, attributes, result.reason)
		case !b.canEnqueue():
			return
		default:
			if through := b.applyMisfirePolicy(timeline, cursor, result.through); through > cursor {
				cursor = through
				break
			}
			b.enqueue(series, tick, false)
			b.Request.MissedCount, b.join.MissedCount, cursor = b.join.MissedCount, 0, tick
		}
		b.setCursor(timeline, cursor)
	}
}

func (b *stepBuilder) setCursor(timeline *state.Timeline, through job.Millis) {
	if b.join.Cursors == nil {
		b.join.Cursors = map[string]state.JoinCursor{}
	}
	b.join.Cursors[timeline.Trigger.Name], b.isChanged = state.JoinCursor{Through: through, Version: timeline.Version()}, true
}

// applyMisfirePolicy passes the ready ticks in (cursor, through] that came due while no node could run the job and that its
// policy drops. It returns the new cursor.
func (b *stepBuilder) applyMisfirePolicy(timeline *state.Timeline, cursor, through job.Millis) job.Millis {
	definition, limit := b.history.Plan.Definition, b.join.MisfireThrough
	if definition.Misfire == job.MisfireSkip {
		limit -= definition.EffectiveMisfireThreshold().Milliseconds() + 1
	}
	count, last := timeline.CountBetween(cursor, min(through, limit))
	switch {
	case count == 0 || definition.Misfire == job.MisfireAll:
		return cursor
	case definition.Misfire == job.MisfireSkip:
		return b.recordTicks(timeline, cursor, last, state.RunAttributes{Outcome: job.Skipped}, state.ReasonLate)
	}
	// The last of consecutive ready ticks runs.
	if next := timeline.Next(last); next > limit || combineInputs(b.history.ListInputs(timeline.Series(), next, next)).outcome != job.Succeeded {
		count, last = count-1, last-1
	}
	if count == 0 {
		return cursor
	}
	b.join.MissedCount += count
	return b.recordTicks(timeline, cursor, last, state.RunAttributes{Outcome: job.Coalesced}, "")
}
