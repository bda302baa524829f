// Package chaos verifies the scheduler's invariants while real processes fail: nodes are killed,
// frozen, partitioned and redeployed, and the three members of their etcd are killed, frozen and
// isolated, up to the loss of the quorum. Faults overlap, while clients enqueue and cancel tasks.
// The tests need Unix signals.
//
// A seed fixes the order, timing and targets of a round's faults, though not how the processes
// race. A failure prints the seed and a timeline. go test runs one short round; this runs half an
// hour, as rounds with successive seeds:
//
//	go test ./integration/chaos -run Chaos -v -timeout 1h -args -seed 100 -rounds 6 -length 5m
package chaos
