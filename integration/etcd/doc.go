// Package etcd tests the scheduler against production configurations and faults of etcd: mutual TLS, a
// restricted user whose tokens expire, an old release, snapshot restores, a full quota, corrupt records,
// DNS failures, and many nodes starting at once.
//
// The test of the old release needs an etcd 3.4 on PATH, and is skipped without one.
package etcd
