package pipeline

import (
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// recheckWaitingTicks queues the oldest tick that was blocked or skipped with its upstream, and whose upstream runs have all
// succeeded since.
func (b *stepBuilder) recheckWaitingTicks() {
	if b.RecheckFrom == state.Never || b.isChanged || len(b.history.Requests) >= maxQueuedCount || !b.history.HasEligibleNode() {
		return
	}
	ledger := b.history.Ledger()
	oldest, oldestPending := state.RunRange{From: state.Never}, job.Millis(state.Never)
	for _, ranges := range [][]state.RunRange{ledger.Runs, ledger.Skips} {
		for _, r := range ranges {
			r, found := r.Clip(b.RecheckFrom, oldest.From-1)
			if found && r.IsWaitingForUpstream() && r.Resolution == "" && r.MergedCount == 0 {
				if tick := b.findReadyTick(r, &oldestPending); tick != state.Never {
					oldest.Series, oldest.From = r.Series, tick
				}
			}
		}
	}
	b.RecheckFrom, b.IsWaiting = min(oldest.From, oldestPending), b.IsWaiting || oldestPending != state.Never
	if oldest.From != state.Never {
		b.enqueue(oldest.Series, oldest.From, false)
	}
}

// findReadyTick returns the first tick of r that can run, or [state.Never]. It lowers oldestPending to a tick that is undecided.
func (b *stepBuilder) findReadyTick(r state.RunRange, oldestPending *job.Millis) job.Millis {
	timeline := b.history.FindTimeline(r.Series)
	b.lookahead = 0
	for found := true; found; {
		tick := r.From
		if r.IsUpstreamSkip && r.Tick == "" {
			if timeline == nil {
				break
			}
			if tick = timeline.Next(tick - 1); tick > r.To {
				break
			}
		}
		result := b.evaluate(r.Series, tick, r.To)
		switch {
		case result.outcome == job.Pending:
			*oldestPending = min(*oldestPending, tick)
		case result.outcome != job.Succeeded:
		case b.isQueued(r.FormatTickName(tick)), r.IsUpstreamSkip && b.hasOtherOutcome(r.Series, tick): // an operator has decided
			result.through = tick
		default:
			return tick
		}
		r, found = r.Clip(result.through+1, state.Never)
	}
	return state.Never
}

func (b *stepBuilder) hasOtherOutcome(series state.Series, tick job.Millis) bool {
	trace := findTrace(b.history, series, tick)
	return trace.hasRun || trace.isAcknowledged
}
