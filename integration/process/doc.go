// Package process tests the scheduler as it is deployed: nodes in separate
// operating-system processes, which are drained, killed and frozen, on a real etcd.
//
// Each test runs one scenario; package chaos mixes faults at random. The tests
// need Unix signals.
//
// The benchmarks measure takeover time and start lateness:
//
//	go test ./integration/process -run '^$' -bench Takeover -benchtime 5x
//	go test ./integration/process -run '^$' -bench RollingRestart -benchtime 10x
//	go test ./integration/process -run '^$' -bench Lateness -benchtime 60x
package process
