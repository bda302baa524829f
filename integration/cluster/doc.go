// Package cluster tests schedulers that share a process and a real etcd, one scenario per test.
package cluster
