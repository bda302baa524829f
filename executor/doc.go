// Package executor is the run engine: it runs the shards that a node owns. It has no etcd dependency; it
// persists through the [Store] interface.
//
// Each job has one worker, which has no goroutine while it is idle. It turns due ticks into runs, one at a time
// for each shard and concurrently across shards. A tick passes through timers.go, worker.go, select_tick.go,
// start.go (marked in flight), attempt.go (the handler is called) and finalize.go.
//
// A start is persisted before the handler is called unless a successor could infer it, that is, unless it is
// the first tick after the cursor under AtLeastOnce. The lease is checked last, just before the call.
package executor
