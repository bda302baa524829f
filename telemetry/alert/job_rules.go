package alert

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/textfmt"
)

var healthyStates = []shardcron.JobState{shardcron.StateOK, shardcron.StateRunning, shardcron.StateFinished, shardcron.StateOnRequest}

// observeJobs processes the result of one poll. describeLastFailure looks up a failure that is no longer a job's latest run.
func (t *tracker) observeJobs(now time.Time, jobs []shardcron.JobStatus, describeLastFailure func(*shardcron.JobStatus) string) {
	isListed := make(map[string]bool, len(jobs))
	for i := range jobs {
		j := &jobs[i]
		isListed[j.Name] = true
		s := t.ensureSubject(subjectKey{Job: j.Name})
		if !s.Created.IsZero() && !j.Created.IsZero() && !s.Created.Equal(j.Created) {
			t.recordDeletion(s)
		}
		if j.State == shardcron.StateDamaged { // its counts are not reliable, so the watermarks stay
			t.raiseAlert(now, s, Failing, func() string { return "one of its records in etcd cannot be read" })
			continue
		}
		previous := t.advanceWatermarks(s, j)
		t.evaluateFailures(now, s, j, s.FailureCount-previous.FailureCount, describeLastFailure)
		t.evaluateTiming(now, s, j, previous)
		t.evaluateUpstream(now, s, j)
		t.evaluateRecovery(now, s, j)
	}
	t.evaluateBlocked(now, jobs)
	for key, s := range t.subjects {
		if key.Job != "" && !isListed[key.Job] {
			if t.recordDeletion(s); s.isEmpty() {
				delete(t.subjects, key)
			}
		}
	}
	t.isDirty, t.hasWatermarks = t.isDirty || !t.hasWatermarks, true
}

func (t *tracker) recordDeletion(s *subject) {
	t.announceRecovery(s, "the job was deleted")
	if !s.isEmpty() && s.watermarks != (watermarks{}) {
		t.markDirty(s)
	}
	s.watermarks = watermarks{}
}

// advanceWatermarks moves the subject's watermarks up to j, and returns those after which events are new.
func (t *tracker) advanceWatermarks(s *subject, j *shardcron.JobStatus) (previous watermarks) {
	previous = s.watermarks
	s.Created, s.FailureCount = j.Created, j.Counts.Failed+j.Counts.Abandoned
	if s.FailureCount < previous.FailureCount {
		t.markDirty(s) // a stored count that is too high would hide the next failures
	}
	if j.DeadlineMissed.After(s.DeadlineMissed) { // it moves back when a tick is repaired
		s.DeadlineMissed = j.DeadlineMissed
	}
	if j.Last.Overran && j.Last.Scheduled.After(s.LastOverrun) {
		s.LastOverrun = j.Last.Scheduled
	}
	if !t.hasWatermarks {
		if previous = s.watermarks; j.PastDeadline {
			previous.DeadlineMissed = time.Time{}
		}
	}
	return previous
}

func (t *tracker) evaluateFailures(now time.Time, s *subject, j *shardcron.JobStatus, newFailureCount int64,
	describeLastFailure func(*shardcron.JobStatus) string,
) {
	if j.Queue {
		t.evaluateFailedTasks(now, s, j, newFailureCount, describeLastFailure)
		return
	}
	if len(j.Quarantined) > 0 {
		t.raiseAlert(now, s, Quarantined, func() string {
			return fmt.Sprintf("the runs of shards %v kept dying with their node, so their ticks are skipped; "+
				"deploy a fix, or run `shardcron resume`", j.Quarantined)
		})
	}
	isLastFailed := j.Last.Outcome.IsFailure()
	// A pending retry has the state failing, but is not a failure yet.
	if newFailureCount > 0 || isLastFailed && j.State == shardcron.StateFailing && j.Unresolved > j.Blocked {
		t.raiseAlert(now, s, Failing, func() string {
			summary := fmt.Sprintf("failed runs: %d", newFailureCount)
			if j.State == shardcron.StateFailing {
				summary = j.Summary
			}
			if isLastFailed {
				return summary + "," + formatFailure(j.Last.Scheduled, cmp.Or(j.Last.Reason, string(j.Last.Outcome)))
			}
			return summary + describeLastFailure(j)
		})
		if j.Unresolved > j.Blocked { // the Failing alert covers these runs, so Incomplete is only a reminder of it
			c, _ := t.observeCondition(now, s, Incomplete)
			c.AnnounceTime = s.Conditions[Failing].AnnounceTime
		}
		return
	}
	isSuppressed := j.State == shardcron.StateDeleting || j.State == shardcron.StatePaused && s.Conditions[Incomplete] != nil
	if j.Unresolved > j.Blocked && !isSuppressed { // blocked runs have their own alert
		t.raiseAlert(now, s, Incomplete, func() string {
			return fmt.Sprintf("%s, the oldest of %s; list with `shardcron failures`, then `rerun --failed` or `ack`",
				textfmt.FormatCount(j.Unresolved, "unresolved run"), formatTime(j.OldestUnresolved))
		})
	}
}

func (t *tracker) evaluateTiming(now time.Time, s *subject, j *shardcron.JobStatus, previous watermarks) {
	if j.Stuck > 0 {
		t.raiseAlert(now, s, Stuck, func() string { return j.Summary + "; `shardcron why` names the node and the cause" })
	}
	if !j.OverdueSince.IsZero() && now.Sub(j.OverdueSince) >= t.config.Grace {
		t.raiseAlert(now, s, Overdue, func() string { return j.Summary })
	}
	if s.DeadlineMissed.After(previous.DeadlineMissed) {
		detail := "tick " + formatTime(s.DeadlineMissed) + " ended after its deadline"
		if j.PastDeadline {
			detail = "tick " + formatTime(s.DeadlineMissed) + " was not complete at its deadline"
		}
		t.announceAlert(s, Alert{Kind: Late, Tick: s.DeadlineMissed.UTC(), Detail: detail})
	}
	if s.LastOverrun.After(previous.LastOverrun) {
		t.raiseAlert(now, s, Overrunning, func() string { return "a run of tick " + formatTime(s.LastOverrun) + " succeeded after its timeout" })
	}
}

func (t *tracker) evaluateRecovery(now time.Time, s *subject, j *shardcron.JobStatus) {
	isHealthyState := slices.Contains(healthyStates, j.State)
	if isHealthyState || j.State == shardcron.StateIncomplete {
		t.expireConditions(now, s)
	} else {
		for _, c := range s.Conditions {
			c.observeTime = now // any other state, such as paused, may hide the condition
		}
	}
	if isHealthyState && !j.NeedsAttention() {
		t.recordHealthy(now, s)
	} else {
		s.healthySince = time.Time{}
	}
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

func formatFailure(scheduled time.Time, reason string) string {
	return fmt.Sprintf(" at tick %s: %s", formatTime(scheduled), reason)
}
