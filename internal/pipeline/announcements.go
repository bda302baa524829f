package pipeline

import (
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// maxConsumedCount bounds the deletions of a step, so that they fit a transaction with an announcement for every dependent.
const maxConsumedCount = 6

func (b *stepBuilder) consume(announcement *state.Request) {
	if len(b.ConsumedIDs) < maxConsumedCount && !slices.Contains(b.ConsumedIDs, announcement.ID) {
		b.ConsumedIDs, b.isChanged = append(b.ConsumedIDs, announcement.ID), true
	}
}

// processAnnouncements gives a trace to the first announced tick whose upstream runs have ended.
func (b *stepBuilder) processAnnouncements() {
	const maxExaminedCount = 100
	h := b.history
	for i := range h.Announcements[:min(len(h.Announcements), maxExaminedCount)] {
		announcement := &h.Announcements[i]
		if b.Request != nil || b.Announcement != nil || len(b.ConsumedIDs) >= maxConsumedCount/2 {
			return
		}
		series := announcement.GetSeries()
		if timeline := h.FindTimeline(series); timeline != nil && announcement.Scheduled > h.Join.GetConfirmedCursor(timeline) {
			b.consume(announcement) // the cursor will cover it
			continue
		}
		inputs := h.ListInputs(series, announcement.Scheduled, announcement.Scheduled)
		if inputs[0].Outcome == job.Unknown && announcement.HasUpstreamSucceeded {
			inputs[0].Outcome = job.Succeeded
		}
		result, trace := combineInputs(inputs), findTrace(h, series, announcement.Scheduled)
		switch {
		case result.outcome == job.Pending:
			b.IsWaiting = true
			continue
		case trace.isAcknowledged && !announcement.Repeat, result.outcome == job.Blocked && trace.isUnresolved:
		case result.outcome == job.Blocked:
			isRepeat := trace.hasRun || trace.isRepeat || announcement.Repeat && !trace.isWaiting
			b.recordTick(announcement, state.RecordAttempt, state.RunAttributes{Outcome: job.Blocked, IsRepeat: isRepeat}, result.reason)
		case result.outcome == job.Skipped:
			if !announcement.Repeat { // a skipped rerun changes no outcome
				b.recordTick(announcement, state.RecordIfAbsent, state.RunAttributes{Outcome: job.Skipped, IsUpstreamSkip: true}, result.reason)
			}
		case b.canEnqueue():
			b.enqueue(series, announcement.Scheduled, announcement.Repeat)
		case !b.join.IsAbsent || h.Plan.Definition.Misfire == job.MisfireAll || i == len(h.Announcements)-1:
			return
		case !announcement.Repeat: // an absent job keeps only the latest, so that it costs constant space
			b.recordTick(announcement, state.RecordIfAbsent, state.RunAttributes{Outcome: job.Coalesced}, "")
		}
		b.consume(announcement)
	}
}
