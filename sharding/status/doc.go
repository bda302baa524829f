// Package status defines the read models that a shardcron.Client returns: the status of jobs, shards and nodes, the
// outcomes of recent ticks, and health findings. The root package has aliases for the top-level types.
//
// The models report only what etcd's records prove: a run is in flight only on a live owner, and an outcome that a
// shard has compacted is unknown.
package status
