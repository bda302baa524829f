package simulation

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/shardcron/shardcron/integration/internal/check"
)

// injectFault applies a random fault to p, unless p is nil.
func (s *simulator) injectFault(p *process) {
	if p != nil {
		pickOne(s.random, s.crashProcess, s.crashProcess, s.drainProcess, s.freezeProcess, s.partitionLink, s.partitionLink,
			s.degradeLink, s.degradeLink, s.stallWatches, s.revokeLease)(p)
	}
}

// pickTarget returns a live process, biased toward the leader, or nil if there is none.
func (s *simulator) pickTarget() *process {
	if len(s.liveProcesses) == 0 {
		return nil
	}
	leaderIndex := slices.IndexFunc(s.liveProcesses, func(p *process) bool { return p.scheduler.Status().Leader })
	if drawBool(s.random, 0.4) && leaderIndex >= 0 {
		return s.liveProcesses[leaderIndex]
	}
	return pickOne(s.random, s.liveProcesses...)
}

func (s *simulator) addProcess() {
	const maxProcessCount = 4
	if len(s.liveProcesses) < maxProcessCount {
		s.startProcess(0)
	}
}

// injectStartupFault injects a fault into a new process while it joins.
func (s *simulator) injectStartupFault() {
	p := s.startProcess(0)
	s.scheduleAfter(pickDuration(s.random, 0, 12*p.link.latency), func() { s.injectFault(p) })
}

// removeProcess removes p from liveProcesses, and usually schedules a replacement.
func (s *simulator) removeProcess(p *process) {
	s.liveProcesses = slices.DeleteFunc(s.liveProcesses, func(other *process) bool { return other == p })
	if drawBool(s.random, 0.7) {
		s.scheduleAfter(pickDuration(s.random, 0, 2*s.leaseTTL), s.addProcess)
	}
}

func (s *simulator) crashProcess(p *process) {
	// Listeners first receive the events of every outcome that p may have sent to etcd.
	p.link.updateFaults(func(f *linkFaults) { f.requestsBlockedUntil = time.Now().Add(time.Hour) })
	time.Sleep(listenerDelay)
	p.crash("crash")
	s.removeProcess(p)
}

func (s *simulator) drainProcess(p *process) {
	s.recordFault(p, check.Annotation, 0, "stop requested")
	p.stop()
	s.removeProcess(p)
	if drawBool(s.random, 0.2) {
		s.scheduleAfter(pickDuration(s.random, 0, pickOne(s.random, 4*s.latency, time.Second)), func() {
			pickOne(s.random, s.crashProcess, s.partitionLink, s.degradeLink)(p)
		})
	}
}

func (s *simulator) freezeProcess(p *process) { p.freeze(s.pickFaultDuration()) }

// partitionLink blocks the process's requests, its replies, or both.
func (s *simulator) partitionLink(p *process) {
	s.blockTraffic(p, s.pickFaultDuration(), pickOne(s.random, "requests", "replies", "requests and replies"))
}

func (s *simulator) blockTraffic(p *process, d time.Duration, direction string) {
	until := time.Now().Add(d)
	p.link.updateFaults(func(f *linkFaults) {
		if strings.Contains(direction, "requests") {
			f.requestsBlockedUntil = maxTime(f.requestsBlockedUntil, until)
		}
		if strings.Contains(direction, "replies") {
			f.responsesBlockedUntil = maxTime(f.responsesBlockedUntil, until)
		}
	})
	s.recordFault(p, check.Disrupted, d, direction+" blocked")
}

// degradeLink drops or delays random requests and responses.
func (s *simulator) degradeLink(p *process) {
	r, d := s.random, s.pickFaultDuration()
	lost, late, unanswered, lag := pickOne(r, 0, 0.3), pickOne(r, 0, 0.3, 0.7), pickOne(r, 0, 0.3), pickOne(r, 0, 0.3)
	p.link.updateFaults(func(f *linkFaults) {
		f.flakyUntil = time.Now().Add(d)
		f.requestLossRate = lost
		f.requestDelayRate = late
		f.responseLossRate = unanswered
		f.responseDelayRate = lag
	})
	s.recordFault(p, check.Disrupted, d, fmt.Sprintf("requests lost %v, late %v; responses lost %v, slow %v",
		lost, late, unanswered, lag))
}

// stallWatches blocks the process's watches. They then resume or close, possibly after a compaction.
func (s *simulator) stallWatches(p *process) {
	d := s.pickFaultDuration()
	p.link.updateFaults(func(f *linkFaults) { f.watchesBlockedUntil = maxTime(f.watchesBlockedUntil, time.Now().Add(d)) })
	ending := pickOne(s.random, "resume", "close", "are compacted")
	s.recordFault(p, check.Annotation, d, "watches stall, then "+ending)
	s.scheduleAfter(d-time.Millisecond, func() {
		if ending == "are compacted" {
			s.etcd.compact()
		}
		if ending != "resume" {
			p.link.resetWatches()
		}
	})
}

func (s *simulator) revokeLease(p *process) {
	p.link.mu.Lock()
	lease := p.link.leaseID
	p.link.mu.Unlock()
	if _, err := s.etcd.leases.LeaseRevoke(context.Background(), &pb.LeaseRevokeRequest{ID: lease}); err == nil {
		s.recordFault(p, check.LeaseRevoked, s.leaseTTL, "LeaseRevoke")
	}
}

// partitionAll disconnects every process. It simulates either an etcd outage, which extends the
// leases, or a network failure, which does not.
func (s *simulator) partitionAll() {
	d := s.pickFaultDuration()
	for _, p := range s.processes {
		if p.ctx.Err() == nil {
			s.blockTraffic(p, d, "requests and replies")
		}
	}
	if drawBool(s.random, 0.5) {
		s.recordFault(nil, check.Annotation, d, "leases do not expire")
		for delay := time.Duration(0); delay <= d; delay += time.Second {
			s.scheduleAfter(delay, s.etcd.renewLeases)
		}
	}
}

// stopAllProcesses crashes or drains every process, and starts one later.
func (s *simulator) stopAllProcesses() {
	stopProcess := pickOne(s.random, s.crashProcess, s.drainProcess)
	for len(s.liveProcesses) > 0 {
		stopProcess(s.liveProcesses[0])
	}
	s.scheduleAfter(s.pickFaultDuration(), s.addProcess)
}

// stepClock changes a clock offset within MaxClockSkew of the others.
func (s *simulator) stepClock() {
	if p := s.pickTarget(); p != nil && s.hasClockOffsets {
		offset := s.pickClockOffset(s.random)
		p.clockOffset.Store(int64(offset))
		s.recordFault(p, check.Annotation, 0, fmt.Sprint("clock offset ", offset))
	}
}

// skewClock temporarily moves the clock of a live or new process beyond MaxClockSkew.
func (s *simulator) skewClock() {
	r, d := s.random, s.pickFaultDuration()
	clockError := pickDuration(r, 2*s.maxClockSkew, maxClockError)
	clockError = pickOne(r, clockError, -clockError)
	p := s.pickTarget()
	if p == nil || drawBool(r, 0.3) {
		p = s.startProcess(clockError)
	}
	p.clockError.Store(int64(clockError))
	// Nodes that adopted the skewed time need another round of clock sampling to correct it.
	const resyncDelay = 12 * time.Second
	s.recordFault(p, check.ClockSkewed, d+clockError.Abs()+resyncDelay, fmt.Sprint("offset ", clockError, " for ", d))
	s.scheduleAfter(d, func() { p.clockError.Store(0) })
}

const maxClockError = 15 * time.Second
