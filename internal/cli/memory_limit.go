package cli

import (
	"runtime"
	"runtime/debug"
)

// limitMemoryGrowth sets a soft memory limit for parsing a jobs file. The YAML tree of the largest file takes 70 MB, and the
// garbage collector would otherwise let the heap reach twice that. A lower GOMEMLIMIT stays in force.
func limitMemoryGrowth() (restore func()) {
	const maxGrowthBytes = 96 << 20
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	previousLimit := debug.SetMemoryLimit(-1)
	debug.SetMemoryLimit(min(previousLimit, int64(stats.Sys-stats.HeapReleased)+maxGrowthBytes))
	return func() { debug.SetMemoryLimit(previousLimit) }
}
