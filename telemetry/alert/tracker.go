package alert

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// tracker computes alerts from successive polls, and holds them until every channel has accepted them. It does no I/O and reads
// no clock.
type tracker struct {
	config   *Config
	subjects map[subjectKey]*subject
	// hasWatermarks is false until the first poll of a cluster with no stored state. Events before that poll are not reported.
	hasWatermarks bool
	// isDirty means that the stored state lacks a change that the next sender needs. A further failure of a job that is
	// already reported as failing is not one, so a failing job causes no write per poll.
	isDirty          bool
	unreachableSince time.Time
}

func newTracker(config *Config) *tracker {
	return &tracker{config: config, subjects: map[subjectKey]*subject{}}
}

func (t *tracker) ensureSubject(key subjectKey) *subject {
	if t.subjects[key] == nil {
		t.subjects[key] = &subject{subjectKey: key}
	}
	return t.subjects[key]
}

func (t *tracker) markDirty(s *subject) { t.isDirty = t.isDirty || s.subjectKey != subjectKey{} }

func (t *tracker) listChannelIndexes() (indexes []int) {
	for i := range t.config.Channels {
		indexes = append(indexes, i)
	}
	return indexes
}

// observeCondition records that a condition holds, and reports whether it was already known.
func (t *tracker) observeCondition(now time.Time, s *subject, kind Kind) (c *condition, wasKnown bool) {
	if c, wasKnown = s.Conditions[kind]; !wasKnown {
		if c = (&condition{AnnounceTime: now}); s.Conditions == nil {
			s.Conditions = map[Kind]*condition{}
		}
		s.Conditions[kind] = c
		t.markDirty(s)
	}
	c.observeTime, s.healthySince = now, time.Time{}
	return c, wasKnown
}

// raiseAlert announces a condition that is new, or that was last announced Config.Repeat ago.
func (t *tracker) raiseAlert(now time.Time, s *subject, kind Kind, getDetail func() string) {
	if c, wasKnown := t.observeCondition(now, s, kind); !wasKnown || now.Sub(c.AnnounceTime) >= t.config.Repeat {
		c.AnnounceTime = now
		t.announceAlert(s, Alert{Kind: kind, Detail: getDetail(), Reminder: wasKnown})
	}
}

func (t *tracker) announceAlert(s *subject, a Alert) {
	a.Job, a.Topic = s.Job, s.Topic
	s.LastDetail, s.healthySince = cmp.Or(a.Detail, string(a.Kind)), time.Time{}
	s.enqueueAlert(a, t.listChannelIndexes())
	t.markDirty(s)
}

// expireConditions removes the conditions that have been clear for Config.Settle, so that a recurrence is announced as new.
func (t *tracker) expireConditions(now time.Time, s *subject) {
	for kind, c := range s.Conditions {
		if c.observeTime = cmp.Or(c.observeTime, now); now.Sub(c.observeTime) >= t.config.Settle {
			delete(s.Conditions, kind)
			t.markDirty(s)
		}
	}
}

// recordHealthy announces the recovery of a subject that has been healthy for Config.Settle.
func (t *tracker) recordHealthy(now time.Time, s *subject) {
	if s.healthySince = cmp.Or(s.healthySince, now); now.Sub(s.healthySince) >= t.config.Settle {
		t.announceRecovery(s, "was: "+s.LastDetail)
	}
}

func (t *tracker) announceRecovery(s *subject, detail string) {
	if s.LastDetail != "" {
		t.announceAlert(s, Alert{Kind: Recovered, Detail: detail})
		s.Conditions, s.LastDetail = nil, ""
	}
}

func (t *tracker) recordReadError(now time.Time, err error) {
	for _, s := range t.subjects {
		s.healthySince = time.Time{}
	}
	t.unreachableSince = cmp.Or(t.unreachableSince, now)
	if now.Sub(t.unreachableSince) >= t.config.Grace {
		t.raiseAlert(now, t.ensureSubject(subjectKey{}), Unreachable, err.Error)
	}
}

func (t *tracker) recordReadSuccess(now time.Time) {
	t.unreachableSince = time.Time{}
	t.recordHealthy(now, t.ensureSubject(subjectKey{}))
}

// flushConnectionRecovery announces that etcd is reachable again without waiting for Config.Settle. It is called when this
// process stops polling, since no other knows of its alert.
func (t *tracker) flushConnectionRecovery() {
	if s := t.ensureSubject(subjectKey{}); t.unreachableSince.IsZero() {
		t.announceRecovery(s, "was: "+s.LastDetail)
	}
}

// discardStoredSubjects removes all state that belongs to the current leader.
func (t *tracker) discardStoredSubjects() {
	maps.DeleteFunc(t.subjects, func(key subjectKey, _ *subject) bool { return key != subjectKey{} })
	t.hasWatermarks, t.isDirty = false, false
}

// listPending returns the alerts that a channel has not accepted, in the order of [Message.Alerts].
func (t *tracker) listPending(channelIndex int) (pending []*pendingAlert) {
	for _, s := range t.subjects {
		for _, p := range s.Pending {
			if slices.Contains(p.ChannelIndexes, channelIndex) {
				pending = append(pending, p)
			}
		}
	}
	slices.SortFunc(pending, func(a, b *pendingAlert) int {
		return cmp.Or(slices.Index(kindsByUrgency, a.Kind)-slices.Index(kindsByUrgency, b.Kind),
			cmp.Compare(a.Job, b.Job), cmp.Compare(a.Topic, b.Topic), a.Tick.Compare(b.Tick))
	})
	return pending
}

func (t *tracker) markDelivered(channelIndex int, delivered []*pendingAlert) {
	for _, p := range delivered {
		p.ChannelIndexes = slices.DeleteFunc(p.ChannelIndexes, func(i int) bool { return i == channelIndex })
		if s := t.subjects[subjectKey{p.Job, p.Topic}]; s != nil {
			s.Pending = slices.DeleteFunc(s.Pending, func(other *pendingAlert) bool { return len(other.ChannelIndexes) == 0 })
			t.markDirty(s)
		}
	}
}
