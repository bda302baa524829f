// Package proccluster runs scheduler nodes, and optionally a three-member etcd, as operating-system
// processes that a test can drain, kill, freeze and partition. It needs Unix signals and listens only on loopback.
//
// Each process re-executes the test binary, so TestMain must call [Main]. A node writes its observations
// to stdout for package check. A process exits when its stdin closes, so none outlives its test.
package proccluster
