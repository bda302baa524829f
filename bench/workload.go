package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// System is a scheduler under test.
type System string

const (
	systemShardcron System = "shardcron"
	systemElector   System = "gocron-elector"
	systemLocker    System = "gocron-locker"
	systemRiver     System = "river"
	systemTimers    System = "timers"
)

func listPeerSystems() []System { return []System{systemElector, systemLocker, systemRiver} }

func listAllSystems() []System {
	return slices.Concat([]System{systemShardcron}, listPeerSystems(), []System{systemTimers})
}

// Feature is a shardcron feature that a workload uses in addition to plain handlers.
type Feature string

const (
	featureDataflow     Feature = "dataflow"
	featureScripts      Feature = "scripts"
	featureHooks        Feature = "hooks"
	featureDependencies Feature = "dependencies"
	featureCheckpoints  Feature = "checkpoints"
	featureRequests     Feature = "requests"
	featureReshard      Feature = "reshard"
	featureTelemetry    Feature = "telemetry"
	featureHistory      Feature = "history"
	featureFailures     Feature = "failures"
	featureDiamonds     Feature = "diamonds"
	featureJoin         Feature = "join"
	featurePool         Feature = "pool"
	featureOverload     Feature = "overload"
)

const (
	nodeCount       = 3
	namespace       = "bench"
	everySecondCron = "* * * * * *"
)

// Workload is Jobs jobs of Shards shards, each due every second unless Idle is set.
type Workload struct {
	System     System
	Jobs       int
	Shards     int
	AtMostOnce bool `json:",omitempty"`
	Idle       bool `json:",omitempty"`
	// Stored means that the nodes offer a handler and declare no job.
	Stored  bool    `json:",omitempty"`
	Feature Feature `json:",omitempty"`
}

func newPlainWorkload(jobs, shards int) Workload {
	return Workload{System: systemShardcron, Jobs: jobs, Shards: shards}
}

// rate returns the number of runs recorded per second.
func (w Workload) rate() int {
	if w.Feature == featureHooks || w.Feature == featureJoin {
		return w.Jobs
	}
	return w.Jobs * w.Shards
}

func (w Workload) formatLabel() string {
	label := fmt.Sprintf("%s %s × %s", w.System, formatCount(w.Jobs), formatCount(w.Shards))
	if w.AtMostOnce {
		label += " at-most-once"
	}
	if w.Idle {
		label += " idle"
	}
	return strings.TrimSpace(label + " " + string(w.Feature))
}

func (w Workload) formatFileName() string {
	return strings.NewReplacer(" × ", "x", ",", "", " ", "-").Replace(w.formatLabel())
}

// formatJobName pads the index, so that traffic per job does not depend on the job count.
func formatJobName(i int) string { return fmt.Sprintf("job-%07d", i) }

func formatCount(n int) string { return humanize.Comma(int64(n)) }
