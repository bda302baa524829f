package sharding

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// allocator chooses the owners for the shards of one replan's jobs.
type allocator struct {
	cluster *Cluster
	// nodes are the live nodes, in descending order of id.
	nodes []*nodeLoad
	byID  map[string]*nodeLoad
	// pools holds each distinct set of eligible nodes, keyed by one byte for each of nodes.
	pools       map[string]*nodePool
	poolKey     []byte
	allocations []*jobAllocation
}

// nodeLoad is a node with the number of shards that it would own after this replan.
type nodeLoad struct {
	*state.Node
	load int
	// heldCount and hasExtra are scratch values for the job being allocated.
	heldCount int
	hasExtra  bool
}

type nodePool struct {
	nodes       []*nodeLoad
	hasNode     map[string]bool
	totalWeight int
}

func newAllocator(c *Cluster) *allocator {
	a := &allocator{cluster: c, byID: map[string]*nodeLoad{}, pools: map[string]*nodePool{}}
	for _, id := range slices.SortedFunc(maps.Keys(c.Nodes), func(a, b string) int { return strings.Compare(b, a) }) {
		node := &nodeLoad{Node: c.Nodes[id], load: c.shardCounts[id]}
		a.nodes, a.byID[id] = append(a.nodes, node), node
	}
	return a
}

func (a *allocator) getPool(definition *state.Definition) *nodePool {
	a.poolKey = a.poolKey[:0]
	for i, node := range a.nodes {
		// Replicas of one build are equally eligible, which saves a map lookup for each.
		if i > 0 && len(definition.Selector) == 0 {
			if prev := a.nodes[i-1]; prev.Manifest == node.Manifest && prev.State == node.State && prev.Drained == node.Drained {
				a.poolKey = append(a.poolKey, a.poolKey[i-1])
				continue
			}
		}
		a.poolKey = append(a.poolKey, 0)
		if node.IsEligible(definition) {
			a.poolKey[i] = 1
		}
	}
	found := a.pools[string(a.poolKey)]
	if found == nil {
		found = &nodePool{hasNode: map[string]bool{}}
		for i, node := range a.nodes {
			if a.poolKey[i] == 1 {
				found.nodes = append(found.nodes, node)
				found.hasNode[node.ID] = true
				found.totalWeight += node.Weight
			}
		}
		a.pools[string(a.poolKey)] = found
	}
	return found
}

// addJob allocates a job's shards with its strategy, or queues the job for balanceJobs if it uses the default.
func (a *allocator) addJob(b *planBuilder) {
	if b.next.CutoverStartedAt != 0 && b.next.CutoverPositions == nil {
		return // all shards are being revoked
	}
	definition := b.next.Definition
	pool := a.getPool(definition)
	if definition.Broadcast {
		if b.next.CutoverStartedAt == 0 {
			b.allocateBroadcast(pool)
		}
		return
	}
	owners := make([]string, definition.Shards)
	for i := range owners {
		if pool.hasNode[b.targetOwners[i]] {
			owners[i] = b.targetOwners[i]
		}
	}
	rebalance := (b.Rebalance || b.redefined) && b.next.CutoverStartedAt == 0
	a.adjustLoads(b.records.plan, -1)

	strategy, problem := b.findStrategy()
	if strategy != nil && len(pool.nodes) > 0 {
		var chosen []string
		chosen, problem = callStrategy(strategy, b.Job, owners, pool)
		if problem == "" {
			for i := range owners {
				if rebalance || owners[i] == "" {
					owners[i] = chosen[i]
				}
			}
		}
	}
	if problem != "" {
		b.problems = append(b.problems, fmt.Sprintf("strategy %q %s, so the default places the shards", definition.Strategy, problem))
	}
	for _, owner := range owners {
		if owner != "" {
			a.byID[owner].load++
		}
	}
	if len(pool.nodes) > 0 && (slices.Contains(owners, "") || rebalance && (strategy == nil || problem != "")) {
		a.allocations = append(a.allocations, &jobAllocation{planBuilder: b, pool: pool, owners: owners, rebalance: rebalance})
		return
	}
	b.applyTargetOwners(owners, pool)
}

// adjustLoads adds a stored plan's shards to the nodes' loads, or with a sign of -1 subtracts them.
func (a *allocator) adjustLoads(plan *state.Plan, sign int) {
	if plan == nil {
		return
	}
	for i := range plan.Definition.Shards {
		if node := a.byID[plan.Slots[i].TargetOwner()]; node != nil {
			node.load += sign
		}
	}
}

// applyTargetOwners moves each slot towards its chosen node: by a grant if it has no owner, else by a
// revocation.
func (b *planBuilder) applyTargetOwners(owners []string, pool *nodePool) {
	for i := range b.next.Slots {
		s := &b.next.Slots[i]
		var target string
		if s.Shard >= 0 {
			target = owners[i]
		} else {
			// Hashing the job's name spreads the hooks of many jobs across nodes.
			target = b.selectHookOwner(i, owners[int(crc32.ChecksumIEEE([]byte(b.Job))>>1)%len(owners)], pool)
		}
		switch owner := b.cluster.Nodes[s.Owner]; {
		case b.isSlotFinished(s):
		case s.Owner == "" && target != "" && (b.next.CutoverPositions == nil || s.State.HasPendingTicks(b.next.CutoverPositions)):
			b.grantSlot(i, target)
		case owner == nil || owner.State == state.NodeDraining:
			// No revocation is needed: a departed or draining owner's final state arrives anyway.
		case s.Revoked || s.Owner != target:
			setField(b, &s.Revoked, true)
			setField(b, &s.NextOwner, target)
		}
	}
}

// selectHookOwner picks a node whose build has the hook. Any node will do if the desired definition has no such
// hook, as after a rollback, or if the slot only enqueues dependents.
func (b *planBuilder) selectHookOwner(i int, preferred string, pool *nodePool) string {
	choices := []string{b.targetOwners[i], preferred}
	if b.Rebalance && b.next.CutoverStartedAt == 0 {
		slices.Reverse(choices)
	}
	for _, node := range pool.nodes {
		choices = append(choices, node.ID)
	}
	choices = slices.DeleteFunc(choices, func(id string) bool { return !pool.hasNode[id] })
	if index := slices.IndexFunc(choices, func(id string) bool {
		return b.cluster.Nodes[id].HasHook(b.Job, b.next.Slots[i].Shard)
	}); index >= 0 {
		return choices[index]
	}
	if b.desired.HasBefore && b.next.Slots[i].Shard == job.BeforeHook || b.desired.HasAfter && b.next.Slots[i].Shard == job.AfterHook {
		return "" // the hook is still desired, so ticks wait for a node that has it
	}
	return cmp.Or(choices...)
}

func (b *planBuilder) grantSlot(i int, node string) {
	s := &b.next.Slots[i]
	s.Owner = node
	s.Fence = b.computeFence()
	s.State.WriteAhead = b.next.RequiresWriteAhead(s.Shard)
	b.next.Fence, b.changed = s.Fence, true
	move := b.pendingMoves[i]
	delete(b.pendingMoves, i)
	b.Moves = append(b.Moves, Move{Shard: s.Shard, From: move.From, To: node, Fence: s.Fence, Reason: cmp.Or(move.Reason, reasonNoOwner)})
}
