// Package cli tests the shardcron command end to end: each script in testdata runs real
// processes against its own etcd, on ephemeral ports.
package cli
