package sharding

import (
	"fmt"
	"maps"
	"slices"
	"unicode/utf16"

	"github.com/shardcron/shardcron/job"
)

// Strategy returns the id of the node for each shard. It must be deterministic and fast: the leader calls it on
// every replan of the job.
type Strategy func(Placement) []string

// Placement is the input of a [Strategy].
type Placement struct {
	Job string
	// Nodes are those that can run the job, in descending order of id. There is at least one.
	Nodes []Candidate
	// Current holds the id of each shard's present node, or "". Its length is the shard count.
	Current []string
}

// Candidate is a node that can run a job.
type Candidate struct {
	ID, Name string
	Labels   map[string]string
	Weight   int
}

// FindBuiltinStrategy returns the built-in strategy with this name, or nil.
func FindBuiltinStrategy(name string) Strategy {
	switch name {
	case job.AvgAllocation:
		return allocateAverage
	case job.Odevity:
		return allocateByOdevity
	case job.RoundRobin:
		return allocateRoundRobin
	}
	return nil
}

func allocateAverage(p Placement) []string {
	owners := make([]string, len(p.Current))
	block := len(owners) / len(p.Nodes)
	for shard := range owners {
		if rest := shard - block*len(p.Nodes); rest >= 0 {
			owners[shard] = p.Nodes[rest].ID
		} else {
			owners[shard] = p.Nodes[shard/block].ID
		}
	}
	return owners
}

func allocateByOdevity(p Placement) []string {
	if computeJavaHash(p.Job)%2 == 0 {
		p.Nodes = slices.Clone(p.Nodes)
		slices.Reverse(p.Nodes)
	}
	return allocateAverage(p)
}

func allocateRoundRobin(p Placement) []string {
	hash := int64(computeJavaHash(p.Job))
	offset := max(hash, -hash) % int64(len(p.Nodes))
	p.Nodes = slices.Concat(p.Nodes[offset:], p.Nodes[:offset])
	return allocateAverage(p)
}

// computeJavaHash is Java's String.hashCode.
func computeJavaHash(text string) int32 {
	var hash int32
	for _, unit := range utf16.Encode([]rune(text)) {
		hash = 31*hash + int32(unit)
	}
	return hash
}

// findStrategy returns the job's strategy, which is nil for the default, or a problem if its name is unknown.
func (b *planBuilder) findStrategy() (Strategy, string) {
	name := b.next.Definition.Strategy
	if custom := b.Strategies[name]; custom != nil || name == "" {
		return custom, ""
	}
	if builtin := FindBuiltinStrategy(name); builtin != nil {
		return builtin, ""
	}
	return nil, "is not known to the leader"
}

// callStrategy calls a strategy and validates its result. A panic or an invalid result is returned as problem.
func callStrategy(strategy Strategy, name string, current []string, pool *nodePool) (owners []string, problem string) {
	defer func() {
		if value := recover(); value != nil {
			problem = fmt.Sprintf("panicked (%v)", value)
		}
	}()
	placement := Placement{Job: name, Current: slices.Clone(current)}
	for _, node := range pool.nodes {
		placement.Nodes = append(placement.Nodes, Candidate{ID: node.ID, Name: node.Name, Labels: maps.Clone(node.Labels), Weight: node.Weight})
	}
	owners = strategy(placement)
	if len(owners) != len(current) {
		return nil, fmt.Sprintf("placed %d shards of %d", len(owners), len(current))
	}
	if i := slices.IndexFunc(owners, func(id string) bool { return !pool.hasNode[id] }); i >= 0 {
		return nil, fmt.Sprintf("gave shard %d to %q, which is not a candidate", i, owners[i])
	}
	return owners, ""
}
