// Package shardcrontest tests jobs without an etcd server.
//
// A [Cluster] runs real schedulers on the fake clock of testing/synctest and an etcd in memory, so schedules, retries,
// timeouts, middleware, dependencies and failover all apply, and a day passes in a fraction of a second.
//
// A [Shard] calls one handler directly. It stores the checkpoint, and can request a yield or be lost during a call.
// It applies no timeout, retry or middleware.
package shardcrontest
