package main

import (
	"fmt"
	"slices"
)

// Outcome says whether a target holds.
type Outcome string

const (
	met         Outcome = "met"
	missed      Outcome = "missed"
	notMeasured Outcome = "not measured"
)

// TargetResult is one target, evaluated against one run's measurements.
type TargetResult struct {
	Target  string
	Outcome Outcome
	Details string `json:"Figures,omitempty"`
}

func newTargetResult(target string, isMet bool, format string, args ...any) TargetResult {
	result := TargetResult{target, missed, fmt.Sprintf(format, args...)}
	if isMet {
		result.Outcome = met
	}
	return result
}

func newUnmeasuredResult(target string) TargetResult {
	return TargetResult{Target: target, Outcome: notMeasured}
}

// latenessTarget limits a workload's p99 to maxRatio times the best peer's at peerRate.
type latenessTarget struct {
	workload Workload
	maxRatio float64
	peerRate int
}

func listLatenessTargets() []latenessTarget {
	atMostOnce := func(w Workload) Workload { w.AtMostOnce = true; return w }
	return []latenessTarget{
		{newPlainWorkload(1000, 1), 0.25, 1000}, {newPlainWorkload(10, 100), 0.25, 1000},
		{newPlainWorkload(10_000, 1), 0.25, 10_000}, {newPlainWorkload(100, 100), 0.25, 10_000},
		{newPlainWorkload(1000, 100), 1, 10_000}, {newPlainWorkload(20_000, 1), 0.5, 10_000},
		{atMostOnce(newPlainWorkload(200, 100)), 1, 10_000}, {atMostOnce(newPlainWorkload(20_000, 1)), 1, 10_000},
	}
}

func (r *Results) evaluateTargets() (results []TargetResult) {
	for _, t := range listLatenessTargets() {
		results = append(results, r.evaluateLateness(t))
	}
	results = slices.Concat(results, r.evaluateRecording(), r.evaluateSaturation(), r.evaluateLifecycle(), r.evaluateGrowth(), r.evaluateStored(), r.evaluatePipelines())
	return append(results, r.evaluateSoak())
}

// findBestPeer returns the peer with the lowest p99 at rate. isFound is false unless every peer was measured and one succeeded.
func (r *Results) findBestPeer(rate int) (best Measurement, isFound bool) {
	for _, system := range listPeerSystems() {
		m, measured := r.findMeasurement(newWorkloadAtRate(system, rate))
		if !measured {
			return Measurement{}, false
		}
		if m.Failure == "" && (!isFound || m.P99Ms < best.P99Ms) {
			best, isFound = m, true
		}
	}
	return best, isFound
}

func (r *Results) evaluateLateness(t latenessTarget) TargetResult {
	target := fmt.Sprintf("%s: sustained, with p99 at most %g × the best peer's at %s/s",
		t.workload.formatLabel(), t.maxRatio, formatCount(t.peerRate))
	m, measured := r.findMeasurement(t.workload)
	peer, isFound := r.findBestPeer(t.peerRate)
	switch {
	case measured && !m.isSustained():
		return newTargetResult(target, false, "%s", m.formatState())
	case !measured || !isFound:
		return newUnmeasuredResult(target)
	}
	limit := t.maxRatio * peer.P99Ms
	return newTargetResult(target, m.P99Ms <= limit, "%.1f ms; the limit is %.1f ms (%s: %.1f ms)", m.P99Ms, limit, peer.System, peer.P99Ms)
}

// evaluateRecording compares the worst of the target workloads with each limit.
func (r *Results) evaluateRecording() (results []TargetResult) {
	for _, rule := range []struct {
		target, format string
		limit          float64
		getValue       func(Measurement) float64
	}{
		{"completions durable within 1 s", "%.0f ms", 1000 - toMilliseconds(lagSampleInterval),
			func(m Measurement) float64 { return m.DurableMs }},
		{"at most 0.02 etcd requests per start", "%.4f", 0.02, func(m Measurement) float64 { return m.perStart(m.Etcd.Requests) }},
		{"no lease lost", "%.0f", 0, func(m Measurement) float64 { return float64(m.LeasesLost) }},
	} {
		target := "Under those workloads: " + rule.target
		var worst Measurement
		complete := true
		for _, t := range listLatenessTargets() {
			m, measured := r.findMeasurement(t.workload)
			complete = complete && measured
			if measured && worst.Failure == "" && (m.Failure != "" || rule.getValue(m) >= rule.getValue(worst)) {
				worst = m
			}
		}
		switch isMet := rule.getValue(worst) <= rule.limit; {
		case worst.Failure != "":
			results = append(results, newTargetResult(target, false, "%s: %s", worst.formatLabel(), worst.Failure))
		case isMet && !complete:
			results = append(results, newUnmeasuredResult(target))
		default:
			results = append(results, newTargetResult(target, isMet, "at worst "+rule.format+" (%s)",
				rule.getValue(worst), worst.formatLabel()))
		}
	}
	return results
}

func (r *Results) evaluateSaturation() []TargetResult {
	const rule = ": it keeps starting runs, loses no lease, and memory grows by at most a quarter"
	evaluate := func(target string, workload Workload) TargetResult {
		m, measured := r.findMeasurement(workload)
		switch {
		case !measured || m.isSustained():
			return newUnmeasuredResult(target + rule)
		case m.Failure != "":
			return newTargetResult(target+rule, false, "%s: %s", m.formatLabel(), m.Failure)
		}
		return newTargetResult(target+rule, m.Started > 0 && m.LeasesLost == 0 && m.MemoryMB <= 1.25*m.EarlyMemoryMB,
			"%s: %.0f%% started, %d leases lost, %.0f MB then %.0f MB",
			m.formatLabel(), 100*m.startedRatio(), m.LeasesLost, m.EarlyMemoryMB, m.MemoryMB)
	}
	_, failed := r.findRateLimits(systemShardcron)
	return []TargetResult{
		evaluate("Past its highest rate", newWorkloadAtRate(systemShardcron, failed)),
		evaluate("With handlers that need twice the available CPU", newOverloadWorkload()),
	}
}
