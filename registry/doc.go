// Package registry holds every key, codec and transaction that shardcron has in etcd. No other package calls
// etcd.
//
// A node's writes go through its [Session], and are rejected once its lease is gone. So after a node's key is
// deleted its reports are final, and the leader can pass them to a successor. The leader's writes go through
// its [Term], and are rejected once it is deposed or the record has changed since it was read.
//
// A write with an unknown outcome is never read back, since it may still commit after the read. A node resends
// it under a higher sequence number, and a leader replans from its watch. In both cases the next write fences
// off the delayed one.
package registry
