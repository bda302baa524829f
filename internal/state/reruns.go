package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/shardcron/shardcron/job"
)

// BuildRerunRequests returns up to limit requests, oldest first, for the runs that have the plan's RerunEpoch. It leaves
// out ticks that have a request in pending: that request's outcome will resolve the runs or clear their RerunEpoch.
func (l *Ledger) BuildRerunRequests(plan *Plan, pending []Request, limit int, now job.Millis) []Request {
	isPending := map[string]bool{}
	for i := range pending {
		isPending[pending[i].Tick] = true
	}
	slots := NewShardSet(plan.ListSlotShards()...)
	byTick := map[string]*RunRange{}
	for _, r := range l.Runs {
		if r.Shards = r.Shards.Intersect(slots); r.RerunEpoch != plan.ShardEpoch || r.RerunEpoch == 0 || r.Shards == "" {
			continue
		}
		for tick, count := r.From, 0; tick <= r.To && count < limit+len(pending); tick, count = tick+max(1, r.Step), count+1 {
			name := r.FormatTickName(tick)
			if runs := byTick[name]; runs != nil {
				runs.Shards, runs.IsBlocked = runs.Shards.Union(r.Shards), runs.IsBlocked || r.IsBlocked
			} else if !isPending[name] {
				single, _ := r.Clip(tick, tick)
				byTick[name] = &single
			}
		}
	}
	names := slices.SortedFunc(maps.Keys(byTick), func(a, b string) int {
		return cmp.Or(cmp.Compare(byTick[a].From, byTick[b].From), cmp.Compare(a, b))
	})
	var requests []Request
	for _, name := range names[:min(limit, len(names))] {
		requests = append(requests, l.buildRerunRequest(plan, byTick[name], now))
	}
	return requests
}

func (l *Ledger) buildRerunRequest(plan *Plan, runs *RunRange, now job.Millis) Request {
	request := NewRerunRequest(runs.Series, runs.From, runs.Data)
	// The ID is a function of the tick, so that a delayed write cannot enqueue it twice.
	request.ID, request.IsRepair = "repair-"+computeDigest(request.Tick), true
	request.Created, request.ShardEpoch = now, plan.ShardEpoch
	shards := runs.Shards
	if runs.IsBlocked || runs.Outcome.IsPolicySkip() { // the before hook is not known to have succeeded at this tick
		if NewFullShardSet(plan.Definition.Shards).Subtract(shards) == "" {
			return request // no part of the tick ran, so the after hook and the dependents run too
		}
		if plan.Definition.HasBefore {
			shards = shards.Union(NewShardSet(job.BeforeHook))
		}
	}
	request.Shards = shards.List()
	if !shards.Contains(job.AfterHook) {
		return request
	}
	covered := shards
	for _, r := range slices.Concat(l.Runs, l.Skips) {
		if other, found := r.Clip(runs.From, runs.From); found && r.Series == runs.Series {
			other.Shards, covered = r.Shards.Subtract(covered), covered.Union(r.Shards)
			if other.MergedCount != 0 {
				other.Outcome = job.Unknown
			}
			if other.Shards != "" && other.Outcome != job.Succeeded {
				request.PriorResults = append(request.PriorResults, PriorResult{other.Shards, other.Outcome, other.Reason})
			}
		}
	}
	return request
}
