package simulation

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/internal/util/clock"
	"github.com/shardcron/shardcron/internal/util/retryutil"
)

// process is one Scheduler instance, from its start to its exit.
type process struct {
	simulator  *simulator
	name, zone string
	link       *link
	scheduler  *shardcron.Scheduler
	observer   *check.Observer
	// ctx is cancelled when the process crashes or exits; stop starts a graceful drain.
	ctx        context.Context
	kill, stop context.CancelFunc

	// clockOffset is within MaxClockSkew; clockError is an additional offset beyond it.
	clockOffset, clockError atomic.Int64

	mu          sync.Mutex
	frozenUntil time.Time
	callCounts  map[string]int
}

// startProcess starts a process of the latest release, with its clock off by clockError.
func (s *simulator) startProcess(clockError time.Duration) *process {
	s.startedCount++
	p := &process{simulator: s, name: fmt.Sprint("n", s.startedCount), callCounts: map[string]int{}}
	r := newRand(s.seed, p.name)
	p.zone = pickOne(r, primaryZone, primaryZone, "secondary")
	if s.faultsEnded.Load() {
		p.zone = primaryZone
	}
	p.link = s.newLink(p.name)
	p.ctx, p.kill = context.WithCancel(context.Background())
	p.observer = &check.Observer{Process: p.name, Record: func(o check.Observation) {
		if p.ctx.Err() == nil {
			s.recordObservation(o)
		}
	}}
	p.clockOffset.Store(int64(s.pickClockOffset(r)))
	p.clockError.Store(int64(clockError))
	var err error
	p.scheduler, err = shardcron.New(shardcron.Config{
		Etcd: p.link.newClient(), Namespace: namespace, NodeName: p.name,
		Weight: pickOne(r, 1, 1, 3), Labels: map[string]string{"zone": p.zone},
		LeaseTTL: s.leaseTTL, DrainTimeout: s.drainTimeout, MaxClockSkew: s.maxClockSkew, MaxConcurrent: pickOne(r, 0, 0, 0, 0, 1, 3),
		Listeners: []shardcron.Listener{p.observer.Listen}, Logger: slog.New(slog.DiscardHandler),
	})
	assert.NoError(s.t, err, "seed %d", s.seed)
	assert.NoError(s.t, p.scheduler.Handle(storedJob, p.handleRun), "seed %d", s.seed)
	p.registerJobs(s.releases[len(s.releases)-1])
	p.registerQueue()

	var ctx context.Context
	ctx, p.stop = context.WithCancel(p.ctx)
	ctx = withSeededJitter(ctx, s.seed, p.name)
	ctx = clock.WithShift(ctx, func() time.Duration { return time.Duration(p.clockOffset.Load() + p.clockError.Load()) })
	s.processes, s.liveProcesses = append(s.processes, p), append(s.liveProcesses, p)
	s.recordFault(p, check.Annotation, 0, "started")
	s.background.Go(func() {
		err := p.scheduler.Run(ctx)
		if ctx.Err() == nil {
			s.t.Errorf("seed %d: %s stopped unexpectedly: %v", s.seed, p.name, err)
		}
		p.waitWhileFrozen()
		if err != nil {
			p.crash(err.Error())
		}
		p.kill()
	})
	return p
}

func (p *process) registerJobs(b release) {
	for _, d := range b {
		if d.HasBefore {
			d.Before = p.handleRun
		}
		if d.HasAfter {
			d.After = p.handleAfterHook
		}
		assert.NoError(p.simulator.t, p.scheduler.Replace(d.Job, p.handleRun), "seed %d", p.simulator.seed)
	}
}

// crash blocks the process's link permanently. Its goroutines exit without recording observations.
func (p *process) crash(reason string) {
	if p.ctx.Err() == nil {
		never := time.Now().Add(time.Hour)
		p.link.updateFaults(func(f *linkFaults) { f.requestsBlockedUntil, f.responsesBlockedUntil = never, never })
		p.kill()
		p.simulator.recordFault(p, check.Crashed, 0, reason)
	}
}

// freeze blocks the process's link and handlers. Goroutines cannot be suspended, so its timers still fire.
func (p *process) freeze(d time.Duration) {
	until := time.Now().Add(d)
	p.mu.Lock()
	p.frozenUntil = maxTime(p.frozenUntil, until)
	p.mu.Unlock()
	p.link.updateFaults(func(f *linkFaults) {
		f.requestsBlockedUntil = maxTime(f.requestsBlockedUntil, until)
		f.responsesBlockedUntil = maxTime(f.responsesBlockedUntil, until)
	})
	p.simulator.recordFault(p, check.Frozen, d, "")
}

func (p *process) waitWhileFrozen() {
	for {
		p.mu.Lock()
		wait := time.Until(p.frozenUntil)
		p.mu.Unlock()
		if wait <= 0 || !retryutil.Sleep(p.ctx, wait) {
			return
		}
	}
}
