// Package mutation proves that the simulation detects the removal of each guard of the protocol.
//
// A mutant is a txtar archive in testdata. Each file in it is named after a package directory and
// holds Go functions, which replace those of the same name and receiver through a build overlay.
// The original of F stays callable as unmutatedF. A line "test: PACKAGE PATTERN" before the files names the
// tests that must fail in place of the simulation, and "simulation: TestTaskSeeds" selects the seeds with a task queue.
//
//	go test ./integration/mutation                             # each mutant still compiles
//	go test ./integration/mutation -v -timeout 0 -seeds 1-2000 # and the simulation fails on each
package mutation
