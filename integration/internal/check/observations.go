package check

import (
	"slices"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

type callKey struct {
	process string
	callID  int64
}

// replayObservations builds each job's calls and the list of faults.
func (c *checker) replayObservations() {
	running, crashTimes := map[callKey]*call{}, map[string]time.Time{}
	for _, o := range c.sortObservations() {
		key := callKey{o.Process, o.CallID}
		switch current := running[key]; o.Kind {
		case Started:
			running[key] = &call{Run: *o.Run, process: o.Process, results: o.Results, start: o.At, activeUntil: maxTime(), end: maxTime()}
			j := c.ensureJob(o.Run.Job)
			j.calls = append(j.calls, running[key])
			j.indexCall(running[key])
		case Cancelled:
			if current != nil {
				current.activeUntil = o.At
			}
		case Ended:
			if current != nil {
				current.end, current.activeUntil = o.At, minTime(current.activeUntil, o.At)
				current.outcome, current.timedOut = o.Outcome, o.TimedOut
				delete(running, key)
			}
		case CheckpointSaved, CheckpointLoaded:
			j := c.ensureJob(o.Run.Job)
			j.checkpointOps = append(j.checkpointOps, o)
		case ResultSet:
			if current != nil {
				current.result = o.Text
			}
		case ResultsRead:
			j := c.ensureJob(o.Run.Job)
			j.resultReads = append(j.resultReads, o)
		case EventEmitted:
			c.replayEvent(o)
		case Crashed:
			crashTimes[o.Process] = o.At
			c.faults = append(c.faults, o)
		case Frozen, LeaseRevoked, ClockSkewed, Disrupted:
			c.faults = append(c.faults, o)
		case Annotation:
		}
	}
	for _, current := range running {
		if crashTime, found := crashTimes[current.process]; found {
			current.end, current.activeUntil = crashTime, minTime(current.activeUntil, crashTime)
		}
	}
}

func (c *checker) replayEvent(o Observation) {
	e := o.Event
	if e.Kind == job.RunFinished || e.Kind == job.TicksPassed {
		c.replayFinalization(e)
	}
	key := shardTrigger{e.Run.Shard, e.Run.Trigger}
	outcomeRange := state.OutcomeRange{After: e.Run.Scheduled.UnixMilli() - 1, Through: e.Run.Scheduled.UnixMilli(), Outcome: e.Outcome}
	switch {
	case e.Kind == job.LeaseDoubted, e.Kind == job.NodeLeft && e.Reason != job.ErrShutdown.Error():
		// On an overloaded machine a lease can expire without an injected fault.
		c.faults = append(c.faults, Observation{Kind: Disrupted, Process: o.Process, At: o.At, Until: o.At})
	case e.Run.Cause != job.CauseSchedule:
	case e.Kind == job.TicksPassed:
		outcomeRange.Through = e.Through.UnixMilli()
		c.ensureJob(e.Run.Job).knownRanges.add(key, outcomeRange)
	case e.Kind == job.RunFinished && slices.Contains([]job.Outcome{job.Failed, job.Skipped, job.Interrupted, job.Abandoned}, e.Outcome):
		c.ensureJob(e.Run.Job).knownRanges.add(key, outcomeRange)
	}
}

// maxTime is the end of a call or fault that never ended.
func maxTime() time.Time { return time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC) }

func minTime(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }
