// Package memetcd tests that the in-memory etcd of shardcrontest answers as a real etcd does.
package memetcd
