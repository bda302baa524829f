package election

import (
	"cmp"
	"time"
)

// A rebalance waits until membership has been stable for debounceDelay, so that nodes that start
// together cause one round of moves, but no longer than maxDebounceDelay. Both grow with every
// debounceNodeStep nodes: each move is sent to all nodes, and one more node among many takes little load.
const (
	debounceDelay    = 300 * time.Millisecond
	maxDebounceDelay = 3 * time.Second
	debounceNodeStep = 10
)

// rebalanceDebouncer merges a burst of membership changes into one rebalance.
type rebalanceDebouncer struct {
	// firstChangeTime is zero while no rebalance is pending.
	firstChangeTime, lastChangeTime time.Time
	scale                           int
}

// update records whether membership changed, and returns true once when the rebalance is due.
func (d *rebalanceDebouncer) update(membershipChanged bool, nodeCount int) bool {
	d.scale = min(max(1, nodeCount/debounceNodeStep), 10)
	if membershipChanged {
		d.lastChangeTime = time.Now()
		d.firstChangeTime = cmp.Or(d.firstChangeTime, d.lastChangeTime)
	}
	if !d.isPending() || d.remainingDelay() > 0 {
		return false
	}
	d.firstChangeTime = time.Time{}
	return true
}

func (d *rebalanceDebouncer) isPending() bool { return !d.firstChangeTime.IsZero() }

func (d *rebalanceDebouncer) remainingDelay() time.Duration {
	return min(time.Duration(d.scale)*debounceDelay-time.Since(d.lastChangeTime), time.Duration(d.scale)*maxDebounceDelay-time.Since(d.firstChangeTime))
}
