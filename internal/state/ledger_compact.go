package state

import (
	"slices"

	"github.com/shardcron/shardcron/internal/util/jsontext"
	"github.com/shardcron/shardcron/job"
)

// The bounds of a ledger.
const (
	MaxLedgerRanges = 1000
	maxLedgerBytes  = 512 << 10
	// maxDistinctReasonRanges is the number of ranges up to which runs with different reasons are kept apart.
	maxDistinctReasonRanges = 100
	// maxReasonsBytes bounds the reasons of a ledger or an outbox batch.
	maxReasonsBytes = 64 << 10
	// maxHistoryCount and maxTriggersBytes bound Triggers and Layouts.
	maxHistoryCount  = 64
	maxTriggersBytes = 128 << 10
)

func (l *Ledger) join() {
	l.Runs, l.Skips = joinRanges(l.Runs, false), joinRanges(l.Skips, false)
	if len(l.Runs)+len(l.Skips) > maxDistinctReasonRanges {
		l.Runs, l.Skips = joinRanges(l.Runs, true), joinRanges(l.Skips, true)
	}
}

// Compact brings the ledger within its bounds without dropping an unresolved run. It first evicts the oldest ranges that
// are not unresolved, and advances CompleteAfter past them; then it merges the oldest unresolved ranges.
func (l *Ledger) Compact() {
	for len(l.Triggers) > maxHistoryCount || len(l.Triggers) > 0 && len(jsontext.Encode(l.Triggers)) > maxTriggersBytes {
		l.CompleteAfter, l.Triggers = max(l.CompleteAfter, l.Triggers[0].Until), l.Triggers[1:]
	}
	for len(l.Layouts) > maxHistoryCount {
		l.Layouts = l.Layouts[1:]
		l.Layouts[0].Shards, l.CompleteAfter = 0, max(l.CompleteAfter, l.Layouts[0].ThroughTime)
	}
	remainingBytes := maxReasonsBytes
	for _, ranges := range [][]RunRange{l.Runs, l.Skips} {
		for i := range slices.Backward(ranges) {
			ranges[i].limitReason(&remainingBytes)
		}
	}
	for limit := MaxLedgerRanges; limit > 0; limit = (len(l.Runs) + len(l.Skips)) * 3 / 4 {
		previousCount := len(l.Runs) + len(l.Skips)
		l.evictResolved(limit)
		l.mergeUnresolved(limit)
		if isStalled := previousCount > limit && previousCount == len(l.Runs)+len(l.Skips); isStalled || len(jsontext.Encode(l)) <= maxLedgerBytes {
			return
		}
	}
}

// limitReason discards the reason unless it fits remainingBytes, from which it is subtracted.
func (r *RunRange) limitReason(remainingBytes *int) {
	if *remainingBytes -= len(r.Reason); *remainingBytes < 0 && r.Reason != "" {
		r.Reason, r.ReasonsVary = "", true
	}
}

func (l *Ledger) evictResolved(limit int) {
	excessCount := len(l.Runs) + len(l.Skips) - limit
	isEvictable := func(r *RunRange) bool { return !r.IsUnresolved() && r.RerunEpoch == 0 }
	var ends []job.Millis
	for _, r := range slices.Concat(l.Runs, l.Skips) {
		if isEvictable(&r) {
			ends = append(ends, r.To)
		}
	}
	if excessCount <= 0 || len(ends) == 0 {
		return
	}
	slices.Sort(ends)
	through := ends[min(excessCount, len(ends))-1]
	isEvicted := func(r RunRange) bool { return isEvictable(&r) && r.To <= through }
	l.Runs, l.Skips = slices.DeleteFunc(l.Runs, isEvicted), slices.DeleteFunc(l.Skips, isEvicted)
	// A longer skip may lie under an evicted success, and must not reappear in its place.
	for i := range l.Skips {
		l.Skips[i], _ = l.Skips[i].Clip(through+1, Never)
	}
	l.CompleteAfter = max(l.CompleteAfter, through)
}

// mergeUnresolved merges the oldest ranges of each series and outcome. Those with a rerun pending go last.
func (l *Ledger) mergeUnresolved(limit int) {
	excessCount := len(l.Runs) + len(l.Skips) - limit
	targets := map[RunAttributes]*RunRange{}
	for _, includesReruns := range []bool{false, true} {
		for i := range l.Runs {
			r := &l.Runs[i]
			if excessCount <= 0 || r.Shards == "" || !r.IsUnresolved() || (r.RerunEpoch != 0) != includesReruns {
				continue
			}
			key := r.RunAttributes
			if key.RerunEpoch = 0; key.Tick != "" {
				key.Tick = mergedTickNames[key.Cause()]
			}
			if target := targets[key]; target == nil {
				targets[key] = r
			} else {
				target.merge(r)
				target.Series, r.Shards = key.Series, ""
				excessCount--
			}
		}
	}
	l.Runs = slices.DeleteFunc(l.Runs, func(r RunRange) bool { return r.Shards == "" })
}

// mergedTickNames stand in for the names of merged ticks that belong to no series, and keep their cause.
var mergedTickNames = map[job.Cause]string{job.CauseManual: "merged", job.CauseDependency: job.DependentPrefix + "merged"}
