// Package simulation runs real schedulers against a real etcd on the fake clock of
// testing/synctest, injects faults, and verifies the invariants with package check.
//
// A seed determines the jobs, their policies, handler behavior, backoff jitter and faults. It does not
// fix the order of goroutines that wake at the same instant, so a failing seed may need -count.
// TestTaskSeeds adds a task queue and its clients to each seed; -run selects it or TestSeeds.
//
//	go test ./integration/simulation                          the fixed seeds
//	go test ./integration/simulation -seeds 1-10000 -timeout 0   a range
//	go test ./integration/simulation -seeds 42 -timeline      one seed's timeline
//	go test ./integration/mutation -seeds 1-2000 -timeout 0   verify that each mutant is detected
package simulation
