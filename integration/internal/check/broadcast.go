package check

import (
	"slices"
	"strings"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// wasBroadcast reports whether the job's shards ever stood for nodes, so that a shard need not run every tick.
func (j *jobHistory) wasBroadcast() bool {
	return slices.ContainsFunc(j.plans, func(p *state.Plan) bool { return p.Definition.Broadcast })
}

func (j *jobHistory) isBroadcastCall(a *call) bool {
	index := j.findGrantingPlan(a.Fence)
	return index >= 0 && j.plans[index].Definition.Broadcast
}

// checkBroadcastRepeats checks that a process runs a tick on one shard only. checkRepeats covers the calls of that shard.
func (c *checker) checkBroadcastRepeats(j *jobHistory) {
	for _, calls := range j.callsByTick {
		for i, b := range calls {
			for _, a := range calls[:i] {
				if a.process == b.process && a.Fence != b.Fence && a.Cause != job.CauseRerun && b.Cause != job.CauseRerun &&
					j.isBroadcastCall(a) && j.isBroadcastCall(b) && !c.isOutsideFaultModel(a) && !c.isOutsideFaultModel(b) {
					c.addViolation(Broadcast, j.name, "%v repeats %v", b, a)
				}
			}
		}
	}
}

// checkBroadcastCoverage checks that each eligible node has one shard, which has run or counted every tick since its grant.
func (c *checker) checkBroadcastCoverage(j *jobHistory, liveKeys map[string]Write) {
	plan := j.lastPlan
	for key, w := range liveKeys {
		nodeID, _, isNode := parseKey(key, nodesDir)
		if !isNode || !plan.Definition.Broadcast {
			continue
		}
		node, isOwned := c.decodeValue[nodeRecord](w), func(s state.Slot) bool { return s.Owner == nodeID }
		_, isDrained := liveKeys[drainsDir+nodeID]
		isEligible := !isDrained && node.State == state.NodeActive && c.declaresJob(node, j.name, liveKeys)
		for label, value := range plan.Definition.Selector {
			isEligible = isEligible && node.Labels[label] == value
		}
		if ownedCount := countMatches(plan.Slots, isOwned); ownedCount > 1 {
			c.addViolation(Broadcast, j.name, "node %s has %d shards", nodeID, ownedCount)
		} else if isEligible && ownedCount == 0 {
			c.addViolation(Recovery, j.name, "node %s has no shard", nodeID)
		} else if isEligible && !c.hasClockSkew() && !slices.ContainsFunc(plan.Pauses, state.Pause.IsActive) {
			c.checkBroadcastTicks(j, slices.IndexFunc(plan.Slots, isOwned), node.Name)
		}
	}
}

type nodeRecord struct {
	Name, Manifest string
	State          state.NodeState
	Labels         map[string]string
}

func (c *checker) declaresJob(node *nodeRecord, name string, liveKeys map[string]Write) bool {
	for key, w := range liveKeys {
		if strings.HasPrefix(key, manifestsDir+node.Manifest+"/") && strings.Contains(w.Value, `"name":"`+name+`"`) {
			return true
		}
	}
	return false
}

func (c *checker) checkBroadcastTicks(j *jobHistory, slotIndex int, process string) {
	slot := j.lastPlan.Slots[slotIndex]
	grantTime := j.planWrites[j.findGrantingPlan(slot.Fence)].At
	for _, t := range c.listTicks(j, c.Due.UnixMilli()) {
		switch {
		case grantTime.IsZero() || t.position <= grantTime.Add(2*c.MaxClockSkew).UnixMilli():
		case !j.isFinalized(slotIndex, t):
			c.addViolation(Recovery, j.name, "%s has not finalized tick %s", process, t)
		case len(j.listOutcomes(slot.Shard, t)) == 0 && !slices.ContainsFunc(j.callsByTick[t.String()], func(a *call) bool {
			return a.process == process && a.outcome == job.Succeeded
		}):
			c.addViolation(Broadcast, j.name, "%s has neither run nor counted tick %s", process, t)
		}
	}
}
