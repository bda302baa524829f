package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

const targetSoakDuration = 20 * time.Minute

func newSoakWorkload() Workload { return newPlainWorkload(1000, 10) }

func listGrowthSizes() []GrowthResult {
	return []GrowthResult{{Jobs: 10_000, Nodes: 10}, {Jobs: 100_000, Nodes: 10}, {Jobs: 10_000, Nodes: 100}, {Jobs: 100_000, Nodes: 100}}
}

func (r *Results) evaluateLifecycle() (results []TargetResult) {
	m := cmp.Or(r.Lifecycle, &LifecycleResult{})
	for _, rule := range []struct {
		target, format string
		value, limit   float64
		isMeasured     bool
	}{
		{"all firing within 5 s of a cold start", "%.2f s", m.ColdStartSeconds, 5, m.ColdStartSeconds > 0},
		{"under 100 MB a node", "%.0f MB", m.MemoryMB, 100, m.MemoryMB > 0},
		{"idle CPU near zero (under 1% of a core a node)", "%.2f%%", 100 * m.IdleCores, 1, m.IdleMemoryMB > 0},
		{"a dead node's shards all running within TTL + 2 s", "%.2f s", m.TakeoverSeconds, defaultLeaseTTL.Seconds() + 2, m.TakeoverSeconds > 0},
	} {
		switch target := formatCount(lifecycleJobCount) + " jobs: " + rule.target; {
		case m.Jobs != lifecycleJobCount:
			results = append(results, newUnmeasuredResult(target))
		case !rule.isMeasured:
			results = append(results, newTargetResult(target, false, "%s", m.Failure))
		default:
			results = append(results, newTargetResult(target, rule.value < rule.limit, rule.format, rule.value))
		}
	}
	return results
}

// evaluateGrowth compares each pair of sizes that differ only in jobs, or only in nodes.
func (r *Results) evaluateGrowth() (results []TargetResult) {
	sizes := listGrowthSizes()
	findIndex := func(size GrowthResult) int {
		return slices.IndexFunc(r.Growth, func(g GrowthResult) bool { return g.Jobs == size.Jobs && g.Nodes == size.Nodes })
	}
	for _, step := range [][2]int{{0, 1}, {0, 2}, {1, 3}, {2, 3}} {
		from, to := sizes[step[0]], sizes[step[1]]
		target := fmt.Sprintf("From %s to %s: at most 10 × the time, memory and traffic", from.formatLabel(), to.formatLabel())
		if small, large := findIndex(from), findIndex(to); small < 0 || large < 0 {
			results = append(results, newUnmeasuredResult(target))
		} else {
			results = append(results, evaluateScaling(target, r.Growth[small], r.Growth[large]))
		}
	}
	return results
}

func evaluateScaling(target string, small, large GrowthResult) TargetResult {
	for _, g := range []GrowthResult{small, large} {
		if g.Failure != "" {
			return newTargetResult(target, false, "%s: %s", g.formatLabel(), g.Failure)
		}
	}
	maxRatio, details := 0.0, ""
	for i, p := range large.listPhases() {
		base := small.listPhases()[i].cost
		seconds, memory, traffic := p.cost.Seconds/base.Seconds, p.cost.MemoryMB/base.MemoryMB, p.cost.trafficMB()/base.trafficMB()
		maxRatio = max(maxRatio, seconds, memory, traffic)
		details += fmt.Sprintf("; %s %.1f, %.1f, %.1f ×", p.name, seconds, memory, traffic)
	}
	return newTargetResult(target, maxRatio <= 10, "%s", details[len("; "):])
}

func (r *Results) evaluateSoak() TargetResult {
	const target = "20 minutes at 10,000/s: sustained, and sizes stop growing (last quarter within 10% of the second)"
	s := r.Soak
	switch {
	case s == nil || s.Measurement.rate() != newSoakWorkload().rate():
		return newUnmeasuredResult(target)
	case !s.Measurement.isSustained():
		return newTargetResult(target, false, "%s", s.Measurement.formatState())
	case s.Measurement.Seconds < int(targetSoakDuration.Seconds()):
		return newUnmeasuredResult(target)
	}
	early, late := s.getQuarterPeaks(1), s.getQuarterPeaks(3)
	return newTargetResult(target, max(late.NodeMB/early.NodeMB, late.EtcdMB/early.EtcdMB, late.DatabaseMB/early.DatabaseMB) <= 1.1,
		"node %.0f then %.0f MB, etcd %.0f then %.0f MB, database %.0f then %.0f MB",
		early.NodeMB, late.NodeMB, early.EtcdMB, late.EtcdMB, early.DatabaseMB, late.DatabaseMB)
}
