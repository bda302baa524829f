package simulation

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/internal/util/retryutil"
)

// simulator runs the cluster of one seed.
type simulator struct {
	t    *testing.T
	seed uint64

	leaseTTL, maxClockSkew, drainTimeout, latency time.Duration
	hasClockOffsets                               bool
	// usesFormat2 means that jobs may have the settings that need that format.
	usesFormat2    bool
	handlerProfile handlerProfile

	etcd        *etcdServer
	adminClient *shardcron.Client
	auditClient *shardcron.Client
	adminCtx    context.Context // carries the seeded jitter source of adminClient
	background  sync.WaitGroup
	// tasks is nil unless the seed has a queue.
	tasks *taskWorkload
	// faultsEnded is set when fault injection has ended.
	faultsEnded atomic.Bool

	// Only the goroutine that runs the event loop accesses these fields.
	random       *rand.Rand
	releases     []release
	startedCount int
	startTime    time.Time
	audits       []check.Audit
	// liveProcesses holds the processes that have been neither killed nor stopped.
	processes, liveProcesses []*process
	eventQueue               []scheduledEvent
	// hasDrainedNode means that an admin drain may have left no node eligible for shards.
	hasDrainedNode bool

	mu           sync.Mutex
	observations []check.Observation
	// awaitedPatterns holds the substrings that successive writes must contain before patternsMatched is notified.
	awaitedPatterns []string
	patternsMatched retryutil.Notifier
}

type scheduledEvent struct {
	due    time.Time
	action func()
}

func newSimulator(t *testing.T, seed uint64) *simulator {
	r := newRand(seed, "world")
	s := &simulator{
		t: t, seed: seed, random: r, startTime: time.Now(), patternsMatched: retryutil.NewNotifier(),
		leaseTTL: pickOne(r, 2*time.Second, 3*time.Second, 4*time.Second), drainTimeout: pickOne(r, 2*time.Second, 10*time.Second),
		maxClockSkew: pickOne(r, 200*time.Millisecond, time.Second, 2*time.Second), hasClockOffsets: drawBool(r, 0.5),
		latency: pickOne(r, time.Millisecond, 5*time.Millisecond, 30*time.Millisecond),
		handlerProfile: handlerProfile{
			slowRate: pickOne(r, 0, 0.05, 0.3), ignoreCancelRate: pickOne(r, 0, 0.3), failureRate: pickOne(r, 0, 0.05, 0.3, 0.3),
			yieldRate: pickOne(r, 0, 0.5), checkpointRate: pickOne(r, 0, 0, 0.2, 0.8), resultRate: pickOne(r, 0, 0.7, 1),
		},
	}
	// A low MaxTxnOps splits transactions as a large cluster would.
	s.etcd = startEtcd(t, pickOne[uint](r, 128, 128, 128, 10), s.matchWrite)
	s.releases = []release{generateRelease(r)}
	return s
}

func (s *simulator) newLink(process string) *link {
	r := newRand(s.seed, "link "+process)
	return &link{
		processName: process, etcd: s.etcd, inTransit: &s.background,
		random: r, latency: pickDuration(r, s.latency/4, s.latency), watchReset: make(chan struct{}),
	}
}

// pickClockOffset keeps any two clocks within MaxClockSkew of each other.
func (s *simulator) pickClockOffset(r *rand.Rand) time.Duration {
	if !s.hasClockOffsets {
		return 0
	}
	limit := s.maxClockSkew/2 - time.Millisecond
	return pickOne(r, -limit, limit, pickDuration(r, -limit, limit))
}

func (s *simulator) recordObservation(o check.Observation) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.observations = append(s.observations, o)
}

// recordFault records a fault or annotation for p, or for the cluster if p is nil.
func (s *simulator) recordFault(p *process, kind check.Kind, duration time.Duration, text string) {
	o := check.Observation{Kind: kind, At: time.Now(), Text: text}
	if p != nil {
		o.Process = p.name
	}
	if duration > 0 {
		o.Until = o.At.Add(duration)
	}
	s.recordObservation(o)
}

// scheduleAfter adds action to the event queue, to run after delay.
func (s *simulator) scheduleAfter(delay time.Duration, action func()) {
	s.eventQueue = append(s.eventQueue, scheduledEvent{time.Now().Add(delay), action})
	slices.SortStableFunc(s.eventQueue, func(a, b scheduledEvent) int { return a.due.Compare(b.due) })
}

// runEventLoop runs the queued events until none is left, and injects a fault whenever patternsMatched is notified.
func (s *simulator) runEventLoop() {
	for len(s.eventQueue) > 0 {
		select {
		case <-time.After(time.Until(s.eventQueue[0].due)):
			next := s.eventQueue[0]
			s.eventQueue = s.eventQueue[1:]
			next.action()
		case <-s.patternsMatched:
			s.injectFault(s.pickTarget())
		}
	}
}

// pickFaultDuration returns a random duration, often close to the lease TTL, and keeps the event loop running that long.
func (s *simulator) pickFaultDuration() time.Duration {
	r := s.random
	d := pickOne(r, pickDuration(r, 50*time.Millisecond, s.leaseTTL),
		pickDuration(r, s.leaseTTL-time.Second, s.leaseTTL+time.Second), pickDuration(r, s.leaseTTL, 3*s.leaseTTL))
	s.scheduleAfter(d, func() {})
	return d
}
