// Package check verifies that a cluster upheld the scheduler's invariants.
//
// Its input is a [History] of JSON-serializable values: handler calls, events, injected faults and
// etcd writes. The same rules therefore apply to a simulation and to real processes.
//
// A test wraps its handlers and hooks with an [Observer], records each fault, waits for recovery,
// calls [ReadRecords] and then [History.Check]. All timestamps come from one clock without skew.
//
// A test that also records each [Audit] gets the rules on failure records. They compare the Client's answers with a model of every
// run, in which an outcome takes effect once a stored report's Counts include it. The model shares no code with the ledger.
//
// Audits also enable the rules on pipelines, which use the same model: a join queues a tick only after a success of each upstream
// run is stored, every upstream tick leaves a trace, and a read returns the results of the stored successes.
//
// A task queue has its own rules, in [TaskHistory.Check], which also needs the result of each client's call.
//
// A fault exempts only the affected process and interval: see [Frozen], [LeaseRevoked] and [ClockSkewed].
package check
