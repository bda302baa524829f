package alert

import (
	"slices"
	"time"
)

// subjectKey identifies a job or a cluster topic. The zero value is this process's connection to etcd, which is never stored.
type subjectKey struct {
	Job   string `json:"job,omitempty"`
	Topic string `json:"topic,omitempty"`
}

// subject is the alert state of one job or topic. Its exported fields are stored in etcd.
type subject struct {
	subjectKey
	watermarks
	// Conditions holds the announced conditions that have not been clear for Config.Settle.
	Conditions map[Kind]*condition `json:"conditions,omitempty"`
	// LastDetail is the detail of the latest alert. It is empty unless a recovery is still to be announced.
	LastDetail string          `json:"last_detail,omitempty"`
	Pending    []*pendingAlert `json:"pending,omitempty"`
	// healthySince is when the subject was first seen healthy, or zero. A new sender measures Config.Settle from its first poll.
	healthySince time.Time
	// noUpstreamSince is when the job was first seen without its upstream job, or zero.
	noUpstreamSince time.Time
}

// watermarks records which of a job's events have been processed. They reveal an event that ended between two polls, including
// the polls of two leaders.
type watermarks struct {
	// Created distinguishes the job from a deleted one of the same name.
	Created        time.Time `json:"created,omitzero"`
	FailureCount   int64     `json:"failure_count,omitempty"`
	DeadlineMissed time.Time `json:"deadline_missed,omitzero"`
	LastOverrun    time.Time `json:"last_overrun,omitzero"`
	// IsBlocked means that a [Blocked] alert has named the job, and that it still has blocked ticks.
	IsBlocked bool `json:"blocked,omitempty"`
}

type condition struct {
	AnnounceTime time.Time `json:"announce_time"`
	// observeTime is the latest poll at which the condition held, or was not known to be clear.
	observeTime time.Time
}

// pendingAlert is an alert that some channels have not accepted. Alert is not modified once an outbox can read it.
type pendingAlert struct {
	Alert
	// ChannelIndexes are indexes into Config.Channels.
	ChannelIndexes []int `json:"channels"`
}

// maxPendingPerKind bounds a subject's pending alerts of missed deadlines. Those of the other kinds replace each other.
const maxPendingPerKind = 10

// enqueueAlert replaces a pending alert of the same kind and tick. It also removes a pending recovery, which is no longer true.
func (s *subject) enqueueAlert(a Alert, channelIndexes []int) {
	sameKindCount := 0
	for i, p := range slices.Backward(s.Pending) {
		if p.Kind == a.Kind {
			sameKindCount++
		}
		isReplaced := p.Kind == a.Kind && p.Tick.Equal(a.Tick)
		if isReplaced && !p.Reminder {
			a.Reminder, a.Resent = false, a.Reminder && p.Resent // a channel has not received the first announcement
		}
		if isReplaced || p.Kind == Recovered || p.Kind == a.Kind && sameKindCount >= maxPendingPerKind {
			s.Pending = slices.Delete(s.Pending, i, i+1)
		}
	}
	s.Pending = append(s.Pending, &pendingAlert{a, channelIndexes})
}

// isActive reports whether an alert or a recovery of the subject is outstanding.
func (s *subject) isActive() bool { return s.LastDetail != "" || len(s.Pending) > 0 }

// isEmpty reports whether the subject is equivalent to one that is absent from the stored state.
func (s *subject) isEmpty() bool {
	return !s.isActive() && s.FailureCount == 0 && s.DeadlineMissed.IsZero() && s.LastOverrun.IsZero() && !s.IsBlocked
}
