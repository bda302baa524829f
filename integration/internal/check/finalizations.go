package check

import (
	"slices"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// grant is one owner's tenure of a shard or hook.
type grant struct {
	shard int
	fence int64
}

// finalization is an event in which an owner gave ticks their final outcome.
type finalization struct {
	*job.Event
	// ordinal is the number of ticks that the grant had finalized with this outcome, including these.
	ordinal int64
}

// grantLog holds the finalizations of one grant that no stored report includes yet, in order.
type grantLog struct {
	pending []finalization
	// observed sums all finalizations, and initial is the Counts that the grant began with.
	observed, initial job.Counts
	// format is that of the last stored state.
	format int
}

func getCount(counts job.Counts, outcome job.Outcome) int64 {
	return map[job.Outcome]int64{
		job.Succeeded: counts.Succeeded, job.Failed: counts.Failed, job.Skipped: counts.Skipped,
		job.Coalesced: counts.Coalesced, job.Abandoned: counts.Abandoned, job.Interrupted: counts.Interrupted,
	}[outcome]
}

// replayFinalization adds e to its grant's log if it finalizes ticks, and checks it against the handler's result.
func (c *checker) replayFinalization(e *job.Event) {
	count, j := e.Count, c.ensureJob(e.Run.Job)
	if e.Kind == job.RunFinished {
		if slices.Contains([]job.Outcome{job.Pending, job.Retrying, job.Yielded, job.Cancelled}, e.Outcome) {
			return
		}
		count = 1
		if len(c.Audits) > 0 && e.Run.Shard >= 0 && (e.Outcome == job.Succeeded || e.Outcome == job.Failed) &&
			!slices.ContainsFunc(j.callsByTick[parseTickName(&e.Run)], func(a *call) bool {
				return a.Key == e.Run.Key && a.Fence == e.Run.Fence && (e.Outcome == job.Failed && a.hasFailed() || a.outcome == e.Outcome)
			}) {
			c.addViolation(FailureRecords, j.name, "%s finished as %s, which no call returned", formatRun(&e.Run), e.Outcome)
		}
	}
	log := j.ensureGrantLog(grant{e.Run.Shard, e.Run.Fence})
	log.observed.Add(e.Outcome, count)
	log.pending = append(log.pending, finalization{e, getCount(log.observed, e.Outcome)})
}

func (j *jobHistory) ensureGrantLog(g grant) *grantLog {
	if j.grantLogs[g] == nil {
		j.grantLogs[g] = &grantLog{}
	}
	return j.grantLogs[g]
}

// takeStored removes and returns the finalizations that a stored state includes. Its Counts say exactly how many those are, so
// one that a crash or a lost lease kept from etcd stays in pending.
func (l *grantLog) takeStored(stored *state.ShardState) []finalization {
	count := slices.IndexFunc(l.pending, func(f finalization) bool {
		if f.Run.Shard < 0 && f.Kind == job.TicksPassed && f.Outcome == job.Skipped && f.Run.Cause == job.CauseSchedule {
			return stored.GetProgress(f.Run.Trigger).Cursor < f.Through.UnixMilli() // a hook counts other skips without an event
		}
		return f.ordinal > getCount(stored.Counts, f.Outcome)-getCount(l.initial, f.Outcome)
	})
	if count < 0 {
		count = len(l.pending)
	}
	taken := l.pending[:count]
	l.pending = l.pending[count:]
	return taken
}

// listTickTimes returns the times of the ticks that f finalized. ticks are those of the job's triggers.
func (f finalization) listTickTimes(ticks []tick) []time.Time {
	times := []time.Time{f.Run.Scheduled}
	if f.Count <= 1 {
		return times
	}
	for _, t := range ticks {
		if at := time.UnixMilli(t.position); f.Count > 2 && t.trigger == f.Run.Trigger && at.After(f.Run.Scheduled) && at.Before(f.Through) {
			times = append(times, at)
		}
	}
	return append(times, f.Through)
}
