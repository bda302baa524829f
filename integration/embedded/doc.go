// Package embedded tests the embedded etcd through a real client.
package embedded
