package state

import (
	"strings"
	"unicode"

	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
)

// LastRun describes a shard's latest finalized run.
type LastRun struct {
	Scheduled job.Millis  `json:"scheduled"`
	Outcome   job.Outcome `json:"outcome"`
	Reason    string      `json:"reason,omitempty"`
	// PriorSuccessTime is the latest scheduled time of a run that succeeded, if that is not this run.
	PriorSuccessTime job.Millis `json:"success,omitempty"`
	// IsManual is set for a manual run of a job that also has other ticks. It does not stand in for those.
	IsManual bool `json:"manual,omitempty"`
	// Overran means that the run succeeded after its timeout.
	Overran bool `json:"overran,omitempty"`
}

// LastSuccessTime returns the latest scheduled time of a run that succeeded, or zero.
func (l LastRun) LastSuccessTime() job.Millis {
	if l.Outcome == job.Succeeded && !l.IsManual {
		return max(l.Scheduled, l.PriorSuccessTime)
	}
	return l.PriorSuccessTime
}

// merge returns the LastRun after run is finalized. A request can be for an old tick, and must then neither hide a newer
// failure nor move the last success time back. A manual run neither hides a tick's failure nor advances that time.
func (l LastRun) merge(run LastRun, isRequest bool) LastRun {
	success := l.LastSuccessTime()
	if run.Outcome == job.Succeeded && !run.IsManual && (!isRequest || run.Scheduled > success) {
		success = run.Scheduled
	}
	isOlder := run.Scheduled < l.Scheduled && (l.Outcome.IsFailure() || !run.Outcome.IsFailure())
	isSkippedRerun := run.Scheduled == l.Scheduled && run.Outcome == job.Skipped
	if isRequest && (isOlder || isSkippedRerun) || run.IsManual && !l.IsManual && l.Outcome.IsFailure() {
		run = l
	}
	if run.LastSuccessTime() != success {
		run.PriorSuccessTime = success
	}
	return run
}

// truncateReason returns reason as one line of valid UTF-8 within maxBytes. Without control
// characters, JSON escaping at most doubles its length, which the byte budget relies on.
func truncateReason(reason string, maxBytes int) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, textfmt.Truncate(reason, maxBytes, "…"))
}
