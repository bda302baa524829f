// Package history stores a cluster's run history in SQLite, PostgreSQL or MySQL: each attempt of a
// run, each span of ticks finalized without an attempt, and each change of a shard's owner.
//
// A [Recorder] on every node writes, and a [Reader] in any process queries. Both use the caller's
// *sql.DB; the package imports no driver. Namespaces may share a database.
//
// Invariants:
//   - [Recorder.Listen] does no I/O. Its buffer is bounded, and dropped records are counted.
//   - A record is written only by the node that emitted its event, and the write is idempotent.
//   - An unfinished attempt is resolved to [Running] or [Lost] at read time, from its node's row in
//     shardcron_nodes. The result therefore does not depend on the order in which nodes write.
package history
