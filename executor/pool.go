package executor

import (
	"cmp"

	"github.com/shardcron/shardcron/internal/state"
)

// poolPermit is an entry in a pool's queue. A slot holds it until its attempt begins, and then the attempt does.
type poolPermit struct {
	pool      string
	isGranted bool
	release   func()
}

// acquirePoolPermit reports whether a slot may start a tick under its job's pool. If not, the grant steps the slot again.
func (w *worker) acquirePoolPermit(s *slot, inFlight state.InFlightTick) bool {
	definition := w.Spec.Definition
	if s.permit != nil && s.permit.pool != definition.Pool.Name {
		w.releasePoolPermit(s)
	}
	switch {
	case definition.Pool.Name == "":
		return true
	case s.permit != nil:
		return s.permit.isGranted
	case definition.MaxConcurrent > 0 && w.runningCount+w.poolPermitCount >= definition.MaxConcurrent:
		w.hasPoolBacklog = true // a permit that cannot be used would keep other jobs waiting
		return false
	}
	permit := &poolPermit{pool: definition.Pool.Name}
	s.permit = permit
	w.poolPermitCount++
	permit.release = w.executor.store.RequestPermit(state.Permit{
		Pool: permit.pool, Limit: min(definition.Pool.Limit, cmp.Or(w.Spec.PoolLimit, definition.Pool.Limit)),
		Job: w.name, Shard: s.shard, Key: w.describeTick(inFlight).formatKey(s.shard), RequestedAt: w.executor.host.config.Now().UnixMilli(),
	}, func() {
		w.withLock(func(w *worker) {
			if permit.isGranted = true; s.permit == permit {
				step := w.newStepContext()
				w.stepSlot(s, &step)
			}
		})
	})
	return false
}

// takePoolPermit removes and returns a slot's permit, which may be nil.
func (w *worker) takePoolPermit(s *slot) *poolPermit {
	permit := s.permit
	if permit != nil {
		s.permit = nil
		w.poolPermitCount--
	}
	return permit
}

// releasePoolPermit leaves the pool's queue, for a slot that has nothing to start.
func (w *worker) releasePoolPermit(s *slot) {
	if permit := w.takePoolPermit(s); permit != nil {
		permit.release()
		if w.hasPoolBacklog {
			now := w.executor.host.config.Now()
			w.scheduleWake(now.UnixMilli(), now)
		}
	}
}
