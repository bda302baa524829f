package inspect

import (
	"fmt"
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

// A node is failing if the latest run failed on minFailingPercent of its shards, and minFailedRuns runs have failed in all.
// Unless one of those jobs succeeds on another node, minUncomparedJobs must be affected.
const (
	minFailingPercent = 75
	minFailedRuns     = 5
	minUncomparedJobs = 3
)

// shardSample is the latest outcome of one shard under its present owner.
type shardSample struct {
	jobName string
	// failureCount is the number of consecutive failures since the grant. It is zero if the latest run succeeded.
	failureCount    int64
	lastSuccessTime job.Millis
	// succeedsElsewhere means that other nodes' shards of the job have succeeded since lastSuccessTime.
	succeedsElsewhere bool
}

// nodeSamples holds, by node ID, the samples that can tell a bad node from a bad shard or job.
type nodeSamples map[string][]shardSample

// addJob samples the job's shards. It omits the failures that the node does not explain: those of a shard that was already
// failing at its grant, and those of a job that mostly fails on the other nodes too.
func (samples nodeSamples) addJob(v *jobView) {
	type tally struct {
		balance         int // shards that succeed, less shards that fail
		lastSuccessTime job.Millis
	}
	var indexes []int
	tallies := map[string]tally{}
	for i, slot := range v.slots {
		current, atGrant, t := v.states[i], &v.slots[i].State, tallies[slot.Owner]
		switch {
		case slot.Shard < 0 || !v.shards[i].HasLiveOwner():
			continue
		case current.LastRun.Outcome == job.Succeeded && current.Counts.Succeeded > atGrant.Counts.Succeeded:
			t.balance, t.lastSuccessTime = t.balance+1, max(t.lastSuccessTime, current.LastRun.Scheduled)
			samples[slot.Owner] = append(samples[slot.Owner], shardSample{lastSuccessTime: current.LastRun.Scheduled})
		case current.LastRun.Outcome == job.Failed && current.Counts.Failed > atGrant.Counts.Failed:
			t.balance--
			if atGrant.LastRun.Outcome != job.Failed || current.Counts.Succeeded > atGrant.Counts.Succeeded {
				indexes = append(indexes, i)
			}
		}
		tallies[slot.Owner] = t
	}
	for _, i := range indexes {
		owner, peers := v.slots[i].Owner, tally{}
		for node, t := range tallies {
			if node != owner {
				peers = tally{peers.balance + t.balance, max(peers.lastSuccessTime, t.lastSuccessTime)}
			}
		}
		if successTime := v.states[i].LastRun.LastSuccessTime(); peers.balance >= 0 {
			samples[owner] = append(samples[owner], shardSample{v.Name, v.countConsecutiveFailures(i), successTime, peers.lastSuccessTime > successTime})
		}
	}
}

// countConsecutiveFailures returns how many runs of slot i have failed since its grant and its last success. The result is a
// lower bound if the shard has compacted its outcome ranges.
func (v *jobView) countConsecutiveFailures(i int) (count int64) {
	current, atGrant := v.states[i], &v.slots[i].State
	if current.Counts.Succeeded == atGrant.Counts.Succeeded {
		return current.Counts.Failed - atGrant.Counts.Failed
	}
	for _, progress := range current.Progress {
		timeline, through := state.FindTimeline(v.timelines, progress.Trigger), progress.Cursor
		for _, r := range slices.Backward(progress.OutcomeRanges) {
			if r.Through != through || through <= atGrant.GetProgress(progress.Trigger).Cursor {
				break
			}
			if through = r.After; r.Outcome == job.Failed && timeline == nil {
				count++ // the number of requests in a range of revisions is not stored
			} else if r.Outcome == job.Failed {
				tickCount, _ := timeline.CountBetween(r.After, r.Through)
				count += tickCount
			}
		}
	}
	return max(1, count)
}

// findFailures returns the failures of a node that fails nearly every run while other nodes succeed, and otherwise nil.
func (samples nodeSamples) findFailures(nodeID string) *status.NodeFailures {
	var failures status.NodeFailures
	var failingCount, succeedingCount int
	var onset job.Millis // a success up to this time may precede the node's fault
	isCompared := false
	for _, sample := range samples[nodeID] {
		if sample.failureCount > 0 {
			failingCount, onset, isCompared = failingCount+1, max(onset, sample.lastSuccessTime), isCompared || sample.succeedsElsewhere
			failures.Failed, failures.Jobs = failures.Failed+sample.failureCount, append(failures.Jobs, sample.jobName)
		}
	}
	failures.Jobs = slices.Compact(failures.Jobs)
	if failingCount < 2 || failures.Failed < minFailedRuns || !isCompared && len(failures.Jobs) < minUncomparedJobs {
		return nil
	}
	peerBalance, hasPeerSuccess := 0, false
	for node, nodeSamples := range samples {
		for _, sample := range nodeSamples {
			isRecentSuccess := sample.failureCount == 0 && sample.lastSuccessTime > onset
			switch {
			case node == nodeID && isRecentSuccess:
				succeedingCount++
			case isRecentSuccess:
				peerBalance, hasPeerSuccess = peerBalance+1, true
			case node != nodeID && sample.failureCount > 0:
				peerBalance--
			}
		}
	}
	if !hasPeerSuccess || peerBalance < 0 || 100*failingCount < minFailingPercent*(failingCount+succeedingCount) {
		return nil
	}
	failures.Runs = failures.Failed + int64(succeedingCount)
	return &failures
}

// reportFailingNodes adds a fault for each failing node, or with a jobName for each on which that job fails.
func (samples nodeSamples) reportFailingNodes(f *findings, snapshot *state.Snapshot, jobName string) {
	for _, node := range snapshot.ListNodes() {
		if failures := samples.findFailures(node.ID); failures != nil && (jobName == "" || slices.Contains(failures.Jobs, jobName)) {
			f.add(status.Fault, "node", fmt.Sprintf("Read that node's log, and move its shards away with %s.", formatCommand("drain", node.ID)),
				"Node %s (%s) has failed %d of its latest %d runs, while other nodes succeed. It fails: %s.",
				node.Name, node.ID, failures.Failed, failures.Runs, formatList(failures.Jobs))
		}
	}
}
