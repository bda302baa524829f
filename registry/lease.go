package registry

import (
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/util/retryutil"
)

const (
	renewalsPerTTL = 5
	// leaseMargin gives handlers time to stop before the lease expires, and covers a partitioned etcd leader,
	// which acknowledges renewals for a moment longer.
	leaseMargin = time.Second
)

// dualClockTime is one instant on the monotonic and the wall clock. The former may stop while a machine is
// suspended, and the latter may be set back, so a deadline has passed when it has on either.
type dualClockTime struct{ monotonic, wall time.Time }

// extendLease moves leaseDeadline for an acknowledged renewal, counting from when it was sent.
func (s *Session) extendLease(monotonic, wall time.Time) {
	validFor := s.ttl - leaseMargin
	s.leaseDeadline.Store(&dualClockTime{monotonic.Add(validFor), wall.Add(validFor)})
}

// LeaseRemaining returns how much longer the lease is certain to be valid, less leaseMargin.
func (s *Session) LeaseRemaining() time.Duration {
	until := s.leaseDeadline.Load()
	monotonic, wall := s.clock.Read()
	return min(until.monotonic.Sub(monotonic), until.wall.Sub(wall))
}

// IsLeaseValid reports whether the node may start a run.
func (s *Session) IsLeaseValid() bool { return s.ctx.Err() == nil && s.LeaseRemaining() > 0 }

// monitorLease calls SetLeaseInDoubt when leaseDeadline passes, and again when a late renewal extends it.
func (s *Session) monitorLease() {
	renewed := make(chan dualClockTime)
	s.loops.Go(func() { s.renewLease(renewed) })
	inDoubt := false
	updateDoubt := func() {
		if isExpiring := s.LeaseRemaining() <= 0; isExpiring != inDoubt {
			inDoubt = isExpiring
			s.handler.SetLeaseInDoubt(inDoubt)
		}
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-timer.C:
		case sent := <-renewed:
			updateDoubt() // after a process freeze, the renewal may arrive before the timer fires
			s.extendLease(sent.monotonic, sent.wall)
		}
		updateDoubt()
		delay := s.ttl / renewalsPerTTL
		if !inDoubt {
			delay = min(delay, s.LeaseRemaining())
		}
		timer.Reset(delay)
	}
}

// verifyRegistration ends the session if its lease is alive but its data is not: the node's key was deleted by
// hand, or etcd was restored from a snapshot.
func (s *Session) verifyRegistration() {
	for retryutil.Sleep(s.ctx, s.ttl/2) {
		seen := s.maxRevision.Load()
		response, err := s.registry.getKey(s.ctx, s.registry.keys.key(nodesDir, s.id), clientv3.WithCountOnly())
		switch {
		case err != nil:
		case response.Count == 0:
			s.abortSession("its lease expired")
		case response.Header.Revision < seen:
			s.abortSession("etcd's revision went back, as after a restore from a snapshot")
		default:
			s.observeRevision(response.Header.Revision)
		}
	}
}
