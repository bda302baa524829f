package executor

import (
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// A shard whose requests take less than fastRequestMillis writes ahead up to maxClaimedRequests at once, so that its rate is
// not that of etcd's commits. A successor marks the claimed ones as Recovered.
const (
	fastRequestMillis  = 20
	maxClaimedRequests = 64
)

// requestClaim tracks the requests that a slot may start without a further write.
type requestClaim struct {
	// inherited is the claim of a lost owner, whose requests are in doubt.
	inherited int64
	// through is this owner's claim, which holds once write is committed.
	through   int64
	write     *startWrite
	lastStart job.Millis
}

func (c *requestClaim) covers(position int64) bool {
	return position > c.inherited && position <= c.through && c.write.isCommitted()
}

// claimRequests extends the start write of the request at position to those queued behind it.
func (w *worker) claimRequests(s *slot, position int64, write *startWrite, now job.Millis) {
	if w.Spec.Format < state.Format2 || w.Spec.RequiresWriteAhead(s.shard) || now-s.claim.lastStart > fastRequestMillis {
		return
	}
	index, _ := slices.BinarySearchFunc(w.Requests, position, compareRevision)
	s.claim.through, s.claim.write = w.Requests[min(index+maxClaimedRequests, len(w.Requests))-1].Revision, write
	s.state.SetRequestClaim(max(s.claim.inherited, s.claim.through))
}

// dropRequestClaim withdraws this owner's claim, so that a successor does not doubt requests that never started.
func (s *slot) dropRequestClaim() {
	if s.claim.through != 0 {
		s.claim.through = 0
		s.state.SetRequestClaim(s.claim.inherited)
	}
}
