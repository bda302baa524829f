package state

import "github.com/shardcron/shardcron/job"

// Grant gives one shard to one node.
type Grant struct {
	Shard   int
	Fence   int64
	Revoked bool
	// State is the shard's state when it was granted.
	State ShardState
}

// Assignment is a node's view of one job in which it owns shards.
type Assignment struct {
	// Spec is nil, and so is Declared, if both are those of the previous assignment and [EffectiveSpec.IsPackable].
	Spec *EffectiveSpec
	// Declared is the latest definition from code or the Client. During a cutover it is ahead of Spec.
	Declared *Definition
	// Grants is read only when Spec is a different pointer from that of the previous assignment.
	Grants []Grant
	// Requests are the pending ones, in queue order.
	Requests []Request
	// IsHeld means that an operator's change has not reached Spec yet, so nothing may start.
	IsHeld bool
	// RewoundAt is when nodes last noticed that etcd had lost acknowledged writes, or zero.
	RewoundAt job.Millis
	// PeerStates holds, for a job with hook slots, the persisted state of every slot, in the order of
	// [EffectiveSpec.ListSlotShards].
	PeerStates []*ShardState
}
