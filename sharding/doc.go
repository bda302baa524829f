// Package sharding is the planner. From the nodes, and each job's settings, plan and reports, [Cluster.Replan]
// computes the next plans. It does no I/O, reads no clock and starts no goroutine.
//
// A rebalance, a drain, a failover and a cutover are one operation: obtain the shard's final state, then grant
// it. A shard is never granted while it has an owner, and every grant has a higher fence than the one before.
package sharding
