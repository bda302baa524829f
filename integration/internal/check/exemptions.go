package check

import (
	"cmp"
	"slices"
	"time"
)

func (o *Observation) affectsProcess(process string) bool {
	return o.Process == "" || o.Process == process
}

func (o *Observation) endTime() time.Time { return cmp.Or(o.Until, maxTime()) }

func isClockSkew(fault Observation) bool { return fault.Kind == ClockSkewed }

func (c *checker) hasClockSkew() bool { return slices.ContainsFunc(c.faults, isClockSkew) }

// findStaleLeaseEnd returns the end of an interval around now in which process cannot detect that its lease has ended.
func (c *checker) findStaleLeaseEnd(process string, now time.Time) (end time.Time, found bool) {
	for _, fault := range c.faults {
		switch fault.Kind {
		case Frozen:
			end = fault.endTime().Add(c.LeaseGracePeriod)
		case LeaseRevoked:
			end = fault.At.Add(c.LeaseTTL + c.LeaseGracePeriod)
		default:
			continue
		}
		if fault.affectsProcess(process) && !now.Before(fault.At) && !now.After(end) {
			return end, true
		}
	}
	return time.Time{}, false
}

func (c *checker) startedWithStaleLease(a *call) bool {
	_, found := c.findStaleLeaseEnd(a.process, a.start)
	return found
}

// hasOverlap reports whether a and b, which started later, were both active while neither had a stale lease.
// A call is not active after its cancellation, since the scheduler cannot force a handler to return.
func (c *checker) hasOverlap(a, b *call) bool {
	for now, end := b.start, minTime(a.activeUntil, b.activeUntil); now.Before(end); {
		staleUntil, isStale := c.findStaleLeaseEnd(a.process, now)
		if !isStale {
			staleUntil, isStale = c.findStaleLeaseEnd(b.process, now)
		}
		if !isStale {
			return true
		}
		now = staleUntil.Add(time.Nanosecond)
	}
	return false
}

// isOutsideFaultModel reports whether a successor cannot account for a call, because it started
// after an early lease revocation or under a skewed clock.
func (c *checker) isOutsideFaultModel(a *call) bool {
	// A start that a freeze delayed passed its lease check before the freeze.
	leaseCheckTime := a.start
	for _, fault := range slices.Backward(c.faults) {
		if fault.Kind == Frozen && fault.affectsProcess(a.process) &&
			fault.At.Before(leaseCheckTime) && !leaseCheckTime.After(fault.endTime().Add(c.LeaseGracePeriod)) {
			leaseCheckTime = fault.At
		}
	}
	return slices.ContainsFunc(c.faults, func(fault Observation) bool {
		isRevoked := fault.Kind == LeaseRevoked && fault.affectsProcess(a.process) &&
			!leaseCheckTime.After(fault.At.Add(c.LeaseTTL+c.LeaseGracePeriod))
		return !a.start.Before(fault.At) && (isRevoked || isClockSkew(fault) && !a.Scheduled.After(fault.endTime()))
	})
}

// canLoseOutcome reports whether a fault could have prevented a call's outcome from being stored.
func (c *checker) canLoseOutcome(a *call) bool {
	return slices.ContainsFunc(c.faults, func(fault Observation) bool {
		return isClockSkew(fault) || fault.affectsProcess(a.process) && !fault.endTime().Add(c.LeaseTTL).Before(a.start)
	})
}
