// Package state holds the records that nodes, the leader and operators exchange through etcd, and the
// state machine of one shard. It does no I/O and reads no clock.
//
// Its invariant is in [ShardState]: a cursor moves past a tick only through a method that also counts
// that tick's outcome, so no tick is lost silently. JSON tags and field order are part of the stored format.
package state
