package node

import (
	"time"

	"github.com/shardcron/shardcron/internal/util/retryutil"
)

const (
	clockCheckInterval = time.Second
	// Peers are sampled often while the local clock is skewed, and otherwise only to detect drift.
	skewedSyncInterval, driftSyncInterval = 10 * time.Second, 5 * time.Minute
	// minClockAdjustment is the smallest change of time for which timers are reset.
	minClockAdjustment = 2 * time.Millisecond
)

// runClockSync follows the wall clock, and samples the peers when it jumps. synced is the result of the
// sampling at join.
func (runner *sessionRunner) runClockSync(synced bool) {
	clock, skew := runner.node.clock, runner.node.config.MaxClockSkew
	last, ahead := time.Now(), clock.Offset()
	for retryutil.Sleep(runner.session.Context(), clockCheckInterval) {
		if clock.FollowWallClock().Abs() > minClockAdjustment {
			runner.WakeWorkers()
		}
		jumped, since := (clock.Offset()-ahead).Abs() > skew, time.Since(last)
		if jumped || !synced || since > driftSyncInterval || ahead != 0 && since > skewedSyncInterval {
			synced = runner.syncClock()
			last, ahead = time.Now(), clock.Offset()
		}
	}
}

// syncClock sets the node's time to the median of the sampled clocks, and reports whether sampling succeeded.
func (runner *sessionRunner) syncClock() bool {
	clock, skew := runner.node.clock, runner.node.config.MaxClockSkew
	// A sample is uncertain by half its round-trip time, so the timeout bounds the error.
	peers, ok := runner.session.SamplePeerClocks(runner.session.Context(), min(skew, 500*time.Millisecond))
	if !ok {
		return false
	}
	setFlag := clock.AdoptMedian(peers)
	if setFlag.Abs() > minClockAdjustment {
		runner.WakeWorkers()
	}
	if setFlag.Abs() > skew {
		runner.candidate.RequestResync()
	}
	if ahead := clock.Offset(); ahead != 0 {
		runner.log.Warn("this machine's clock is wrong; the node uses the other nodes' time", "ahead", ahead.Round(time.Millisecond))
	} else if len(peers) > 0 && max(-peers[0], peers[len(peers)-1]) > skew {
		runner.log.Warn("another node's clock differs from this one's by more than MaxClockSkew", "others_ahead", peers)
	}
	return true
}
