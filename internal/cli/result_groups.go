package cli

import (
	"slices"

	"github.com/shardcron/shardcron/job"
)

type resultGroup struct {
	outcome job.Outcome
	reason  string
	shards  []int
}

func groupByOutcome(results []job.Result) []resultGroup {
	return groupResults(results, func(job.Result) string { return "" })
}

// groupByReason groups results by outcome and reason. Reasons after the first maxReasonCount share a group.
func groupByReason(results []job.Result) []resultGroup {
	const maxReasonCount = 10
	var reasons []string
	return groupResults(results, func(r job.Result) string {
		switch {
		case r.Reason == "" || slices.Contains(reasons, r.Reason):
		case len(reasons) < maxReasonCount:
			reasons = append(reasons, r.Reason)
		default:
			return "(other reasons; --json has each)"
		}
		return r.Reason
	})
}

func groupResults(results []job.Result, getReason func(job.Result) string) (groups []resultGroup) {
	for _, r := range results {
		reason := getReason(r)
		i := slices.IndexFunc(groups, func(g resultGroup) bool { return g.outcome == r.Outcome && g.reason == reason })
		if i < 0 {
			i = len(groups)
			groups = append(groups, resultGroup{outcome: r.Outcome, reason: reason})
		}
		groups[i].shards = append(groups[i].shards, r.Shard)
	}
	return groups
}
