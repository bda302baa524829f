package pipeline

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/shardcron/shardcron/internal/inspect"
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

const (
	// maxQueuedCount is the length of a job's queue at which its join waits, which leaves the rest of the queue to operators.
	maxQueuedCount = 100
	// maxStepEntries bounds the outbox entries of a step, and maxStepSpans its evaluations for one cursor.
	maxStepEntries, maxStepSpans = 500, 64
	// maxLookahead bounds the time that one evaluation covers.
	maxLookahead job.Millis = 30 * 24 * 3600 * 1000
)

// Options holds the inputs of [Advance] other than the records.
type Options struct {
	Now, MaxClockSkew job.Millis
	// RecheckFrom is the earliest blocked or skipped tick whose upstream may have been repaired, or [state.Never].
	RecheckFrom job.Millis
}

// Step holds the writes that advance one job's join, which must be committed together.
type Step struct {
	// Join is nil if there is nothing to write. Its Revision is that of the record that it replaces.
	Join *state.Join
	// Request is the run to queue. There is at most one, since its revision is its position in the queue.
	Request *state.Request
	Outbox  []state.OutboxEntry
	// ConsumedIDs are those of the announcements to delete. Announcement goes to the job's own dependents.
	ConsumedIDs  []string
	Announcement *state.Request
	// Traces describes the ticks that the step finalizes without a run, for listeners.
	Traces []inspect.Segment

	// RecheckFrom is for the next call. IsWaiting means that it must come soon, even if no record changes.
	RecheckFrom job.Millis
	IsWaiting   bool
}

type stepBuilder struct {
	Step
	Options   Options
	history   *inspect.History
	join      state.Join
	isChanged bool
	lookahead job.Millis
}

// Advance returns the next step of the job with this history.
func Advance(history *inspect.History, options Options) Step {
	b := &stepBuilder{RecheckFrom: options.RecheckFrom, Options: options, history: history, join: *cmp.Or(history.Join, &state.Join{})}
	b.join.Cursors = maps.Clone(b.join.Cursors)
	switch {
	case history.Plan.SourceDefinition().DependsOn == "":
		for _, announcement := range history.Announcements[:min(len(history.Announcements), maxConsumedCount)] {
			b.consume(&announcement)
		}
	case history.HasActiveJoin():
		if b.join.IsAbsent && history.HasEligibleNode() {
			b.join.IsAbsent, b.join.MisfireThrough, b.isChanged = false, options.Now, true
		}
		getNextTick := func(t *state.Timeline) job.Millis { return t.Next(history.Join.GetConfirmedCursor(t)) }
		for _, timeline := range slices.SortedFunc(slices.Values(history.Inherited), func(a, b *state.Timeline) int {
			return cmp.Compare(getNextTick(a), getNextTick(b))
		}) {
			b.advanceCursor(timeline)
		}
		b.processAnnouncements()
		b.recheckWaitingTicks()
	}
	if b.isChanged {
		b.Join = &b.join
	}
	return b.Step
}

// verdict says what the upstream ticks allow for the ticks up to through: Succeeded, Pending, Blocked or Skipped.
type verdict struct {
	outcome job.Outcome
	reason  string
	through job.Millis
}

// evaluate returns the verdict for a tick. It looks further ahead with each call that finds no change, so that a range of equal
// ticks costs few calls and a single tick a short scan.
func (b *stepBuilder) evaluate(series state.Series, tick, limit job.Millis) verdict {
	result := combineInputs(b.history.ListInputs(series, tick, max(tick, min(limit, tick+b.lookahead))))
	b.lookahead = min(max(1000, 4*(result.through-tick)), maxLookahead)
	return result
}

// combineInputs lets DependsOn decide unless it has succeeded. Among the others a failure outweighs a wait, and that a skip.
func combineInputs(inputs []inspect.TickState) verdict {
	if inputs[0].Outcome != job.Succeeded {
		inputs = inputs[:1]
	}
	result, reasons := verdict{outcome: job.Succeeded, through: state.Never}, map[job.Outcome][]string{}
	for _, input := range inputs {
		outcome := input.Outcome
		if outcome.IsPolicySkip() {
			outcome = job.Skipped
		} else if outcome != job.Succeeded && outcome != job.Pending {
			outcome = job.Blocked
		}
		result.through, reasons[outcome] = min(result.through, input.Through), append(reasons[outcome], input.Describe())
	}
	for _, outcome := range []job.Outcome{job.Skipped, job.Pending, job.Blocked} {
		if len(reasons[outcome]) > 0 {
			result.outcome, result.reason = outcome, strings.Join(reasons[outcome][:min(len(reasons[outcome]), 3)], "; ")
		}
	}
	return result
}

// canEnqueue reports whether this step can queue a run. It notes an absence if only this job lacks a node.
func (b *stepBuilder) canEnqueue() bool {
	h := b.history
	if !h.HasEligibleNode() && h.Parent().HasEligibleNode() && !b.join.IsAbsent {
		b.join.IsAbsent, b.isChanged = true, true
	}
	return b.Request == nil && h.HasEligibleNode() && len(h.Requests) < maxQueuedCount
}

// enqueue queues a tick whose upstream runs have all succeeded, and removes every other claim on it.
func (b *stepBuilder) enqueue(series state.Series, tick job.Millis, mayHaveRun bool) {
	trace, name := findTrace(b.history, series, tick), series.FormatTickName(tick)
	if trace.isWaiting {
		mayHaveRun = trace.isRepeat
		b.Outbox = append(b.Outbox, state.OutboxEntry{Operation: state.Unblock, Selection: newTickSelection(series, tick)})
	}
	b.Request, b.isChanged = &state.Request{
		Cause: job.CauseDependency, Tick: name, Scheduled: tick, Created: b.Options.Now, IsJoined: true,
		Repeat: mayHaveRun || trace.hasRun || b.isQueued(name), IsInDoubt: tick <= b.join.InDoubtUntil && !mayHaveRun,
	}, true
	for i := range b.history.Announcements {
		if announcement := &b.history.Announcements[i]; announcement.Tick == name {
			b.consume(announcement)
		}
	}
}

func (b *stepBuilder) isQueued(tick string) bool {
	return slices.ContainsFunc(b.history.Requests, func(r state.Request) bool { return r.Tick == tick })
}
