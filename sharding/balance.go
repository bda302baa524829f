package sharding

import "slices"

// jobAllocation is one job under the default strategy. Each node gets its base share: its fraction of the
// shards by weight, rounded down. The remaining shards are the extras, at most one for each node, and go where
// they balance the total across jobs.
type jobAllocation struct {
	planBuilder *planBuilder
	pool        *nodePool
	// owners holds the current owner of each shard, or "".
	owners       []string
	rebalance    bool
	extraHolders []*nodeLoad
}

// balanceJobs runs the default strategy for the jobs that addJob has queued.
func (a *allocator) balanceJobs() {
	// Loads are first set to the base shares, so that each job's extras are chosen against all other jobs'
	// shares.
	for _, j := range a.allocations {
		a.withJobCounts(j, j.retainExtras)
	}
	// The first pass moves extras only off overloaded nodes. An unconstrained first pass would also swap shards
	// between two nodes that both end up shedding some.
	const maxPasses = 5
	for pass := range maxPasses {
		moved := false
		for _, j := range a.allocations {
			a.withJobCounts(j, func() { moved = j.assignExtras(pass == 0) || moved })
		}
		if pass > 0 && !moved {
			break
		}
	}
	for _, j := range a.allocations {
		a.withJobCounts(j, func() { j.assignShards(a.byID) })
		j.planBuilder.applyTargetOwners(j.owners, j.pool)
	}
}

// withJobCounts calls operation with each node's heldCount and hasExtra set for one job.
func (a *allocator) withJobCounts(j *jobAllocation, operation func()) {
	for _, node := range j.pool.nodes {
		node.heldCount, node.hasExtra = 0, false
	}
	for _, owner := range j.owners {
		if owner != "" {
			a.byID[owner].heldCount++
		}
	}
	for _, node := range j.extraHolders {
		node.hasExtra = true
	}
	operation()
}

// computeShare returns a node's base share of the job, and whether it may take an extra.
func (j *jobAllocation) computeShare(node *nodeLoad) (baseShare int, canTakeExtra bool) {
	exact := len(j.owners) * node.Weight
	if exact < j.pool.totalWeight {
		return 0, true
	}
	return exact / j.pool.totalWeight, exact%j.pool.totalWeight != 0
}

// retainExtras sets the loads as if each node had its base share, plus the extra that it already holds.
func (j *jobAllocation) retainExtras() {
	extraCount := j.countExtras()
	for _, node := range j.pool.nodes {
		baseShare, canTakeExtra := j.computeShare(node)
		node.load += baseShare - node.heldCount
		if canTakeExtra && node.heldCount > baseShare && len(j.extraHolders) < extraCount {
			j.extraHolders = append(j.extraHolders, node)
			node.load++
		}
	}
}

func (j *jobAllocation) countExtras() int {
	extraCount := len(j.owners)
	for _, node := range j.pool.nodes {
		baseShare, _ := j.computeShare(node)
		extraCount -= baseShare
	}
	return extraCount
}

// assignExtras gives the extras to the least loaded nodes, and reports whether any moved.
func (j *jobAllocation) assignExtras(onlyFromOverloaded bool) bool {
	type candidate struct {
		node *nodeLoad
		cost float64
	}
	total, extraCount := 0, j.countExtras()
	for _, node := range j.pool.nodes {
		total += node.load
	}
	for _, node := range j.extraHolders {
		node.load--
	}
	best := make([]candidate, 0, extraCount+1)
	for _, node := range j.pool.nodes {
		baseShare, canTakeExtra := j.computeShare(node)
		if !canTakeExtra {
			continue
		}
		// The small discounts only break ties, in favour of moving nothing.
		cost := (float64(node.load) + 0.5) / float64(node.Weight)
		if node.heldCount > baseShare {
			cost -= 2e-7
			if !j.rebalance || onlyFromOverloaded && node.load*j.pool.totalWeight < total*node.Weight {
				cost -= 1e7
			}
		}
		if node.hasExtra {
			cost -= 1e-7
		}
		index := len(best)
		for index > 0 && cost < best[index-1].cost {
			index--
		}
		if index < extraCount {
			best = slices.Insert(best, index, candidate{node, cost})[:min(len(best)+1, extraCount)]
		}
	}
	moved := false
	j.extraHolders = j.extraHolders[:0]
	for _, chosen := range best {
		j.extraHolders = append(j.extraHolders, chosen.node)
		moved = moved || !chosen.node.hasExtra
		chosen.node.load++
	}
	return moved
}

// assignShards gives each shard an owner, with as few moves as possible.
func (j *jobAllocation) assignShards(byID map[string]*nodeLoad) {
	getCapacity := func(node *nodeLoad) int {
		baseShare, _ := j.computeShare(node)
		if node.hasExtra {
			baseShare++
		}
		return baseShare - node.heldCount
	}
	for i, owner := range slices.Backward(j.owners) {
		if node := byID[owner]; j.rebalance && node != nil && getCapacity(node) < 0 {
			j.owners[i] = ""
			node.heldCount--
		}
	}
	// Nodes are filled round-robin, so that a shortage of shards is shared too.
	next := 0
	for i := range j.owners {
		for ; j.owners[i] == ""; next++ {
			if node := j.pool.nodes[next%len(j.pool.nodes)]; getCapacity(node) > 0 {
				j.owners[i] = node.ID
				node.heldCount++
			}
		}
	}
}
