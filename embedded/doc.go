// Package embedded runs a one-member etcd inside the calling process, for
// examples, tests and services that live on a single machine.
//
// The server has no authentication, so it listens on loopback only. It opens
// one port, which serves only gRPC: there is no peer port, JSON gateway or
// other HTTP endpoint. Writes are synced to disk unless [Config.NoFsync] is
// set, and one server at a time can use a data directory.
//
// Once its data exceeds 8 MiB the server compacts revisions older than five
// seconds, and it defragments when most of its file is free. A watcher that
// lags further gets ErrCompacted and must list again, as shardcron's nodes do.
//
// It logs nothing, except that a fatal storage error, such as a failed write to
// the write-ahead log, is printed to standard error before etcd panics.
package embedded
