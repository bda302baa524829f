package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"
)

const (
	lifecycleJobCount = 10_000
	// maxSearchRate is the upper bound of findMaxRate.
	maxSearchRate = 6_400_000
	// featureSeconds caps the measured seconds of the many small workloads in the default run.
	featureSeconds = 4
)

// runner runs sections and accumulates their results.
type runner struct {
	ctx     context.Context
	options options
	Results
}

type section struct {
	name string
	run  func(*runner)
}

func listDefaultSections() []section {
	return []section{
		{"rates", (*runner).runRates}, {"peers", (*runner).runPeers}, {"lifecycle", (*runner).runLifecycle},
		{"features", (*runner).runFeatures}, {"overload", (*runner).runOverload},
		{"max-rate", (*runner).findMaxRate}, {"growth", (*runner).runGrowth}, {"stored", (*runner).runStored},
	}
}

// listTaskSections returns the sections of task queues, which run only on request.
func listTaskSections() []section {
	return []section{
		{"task-rates", (*runner).runTaskRates}, {"task-calls", (*runner).runTaskCalls},
		{"task-backlog", (*runner).runTaskBacklog}, {"task-burst", (*runner).runTaskBurst},
	}
}

// reportProgress prints rows and returns true, unless an interrupt made their result incomplete.
func (r *runner) reportProgress(rows ...row) bool {
	if r.ctx.Err() != nil {
		return false
	}
	for _, line := range rows {
		fmt.Fprintf(os.Stderr, "%4.0fs %s\n", time.Since(r.StartTime).Seconds(), line)
	}
	return true
}

// measureOnce skips a workload that an earlier section measured.
func (r *runner) measureOnce(o options, workload Workload) {
	if _, done := r.findMeasurement(workload); done || r.ctx.Err() != nil || !slices.Contains(o.systems, workload.System) {
		return
	}
	if workload.Feature == featureReshard {
		if result := measureReshard(r.ctx, o, workload); r.reportProgress(result.toRow()) {
			r.Reshards = append(r.Reshards, result)
		}
	} else if m := measureWorkload(r.ctx, o, workload); r.reportProgress(m.toRow()) {
		r.Measurements = append(r.Measurements, m)
	}
}

func (r *runner) runWorkload() { r.measureOnce(r.options, r.options.workload) }

func (r *runner) runRates() {
	for _, target := range listLatenessTargets() {
		r.measureOnce(r.options, target.workload)
	}
}

func (r *runner) runPeers() {
	for _, system := range append(listPeerSystems(), systemTimers) {
		r.measureOnce(r.options, newWorkloadAtRate(system, 1000))
		r.measureOnce(r.options, newWorkloadAtRate(system, 10_000))
	}
}

// newWorkloadAtRate returns a workload of rate starts per second. Only shardcron has shards.
func newWorkloadAtRate(system System, rate int) Workload {
	if system == systemShardcron {
		return newPlainWorkload(rate/100, 100)
	}
	return Workload{System: system, Jobs: rate, Shards: 1}
}

// findMaxRate doubles each system's rate until it is not sustained, then bisects once.
func (r *runner) findMaxRate() {
	initialRates := map[System]int{systemShardcron: 100_000, systemTimers: 400_000}
	for _, system := range r.options.systems {
		for rate := cmp.Or(initialRates[system], 10_000); rate <= maxSearchRate; rate *= 2 {
			r.measureOnce(r.options, newWorkloadAtRate(system, rate))
			if m, _ := r.findMeasurement(newWorkloadAtRate(system, rate)); !m.isSustained() {
				break
			}
		}
		if sustained, failed := r.findRateLimits(system); failed > 0 {
			r.measureOnce(r.options, newWorkloadAtRate(system, max(1000, (sustained+failed)/2000*1000)))
		}
	}
}

func (r *runner) runOverload() {
	o := r.options
	o.seconds *= 2
	r.measureOnce(o, newOverloadWorkload())
}

func (r *runner) runFeatures() {
	o := r.options
	o.seconds = min(o.seconds, featureSeconds)
	for _, workload := range listFeatureWorkloads() {
		if o.workload.Feature == "" || o.workload.Feature == workload.Feature {
			r.measureOnce(o, workload)
			workload.Jobs *= 10
			r.measureOnce(o, workload)
		}
	}
}

func (r *runner) runLifecycle() {
	if result := measureLifecycle(r.ctx, r.options, cmp.Or(r.options.workload.Jobs, lifecycleJobCount)); r.reportProgress(result.toRow()) {
		r.Lifecycle = &result
	}
}

func (r *runner) runGrowth() {
	sizes := listGrowthSizes()
	if r.options.workload.Jobs > 0 {
		sizes = []GrowthResult{{Jobs: r.options.workload.Jobs, Nodes: r.options.nodeCount}}
	}
	for _, g := range sizes {
		isSmallerFailure := func(other GrowthResult) bool {
			return other.Failure != "" && other.Jobs <= g.Jobs && other.Nodes <= g.Nodes
		}
		if index := slices.IndexFunc(r.Growth, isSmallerFailure); index >= 0 {
			g.Failure = "skipped, because " + r.Growth[index].formatLabel() + " failed"
		} else {
			g = measureGrowth(r.ctx, r.options, g.Jobs, g.Nodes)
		}
		if r.reportProgress(g.toRows()...) {
			r.Growth = append(r.Growth, g)
		}
	}
}

func (r *runner) runSoak() {
	workload := r.options.workload
	if workload.Jobs == 0 {
		workload = newSoakWorkload()
	}
	if soak := measureSoak(r.ctx, r.options, workload); r.reportProgress(soak.Measurement.toRow()) {
		r.Soak = &soak
	}
}
