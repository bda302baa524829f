package state

import (
	"cmp"
	"slices"

	"github.com/shardcron/shardcron/job"
)

// joinKey holds what two ranges must have in common to be joined.
type joinKey struct {
	RunAttributes
	reason         string
	shards         ShardSet
	from, to, step job.Millis
}

// joinRanges returns fewer ranges that hold the same runs, ordered by From. With ignoreReasons, ranges whose reasons
// differ are joined too. It reuses the memory of ranges.
func joinRanges(ranges []RunRange, ignoreReasons bool) []RunRange {
	newKey := func(r *RunRange) joinKey {
		if ignoreReasons {
			return joinKey{RunAttributes: r.RunAttributes}
		}
		return joinKey{RunAttributes: r.RunAttributes, reason: r.Reason}
	}
	slices.SortStableFunc(ranges, func(a, b RunRange) int { return cmp.Compare(a.From, b.From) })
	for previousCount := -1; len(ranges) != previousCount; {
		previousCount = len(ranges)
		ranges = joinTimes(joinShards(ranges, newKey), newKey)
	}
	return ranges
}

// joinShards unites the shards of ranges with the same times.
func joinShards(ranges []RunRange, newKey func(*RunRange) joinKey) []RunRange {
	joined, indexes := ranges[:0], map[joinKey]int{}
	for _, r := range ranges {
		key := newKey(&r)
		key.from, key.to, key.step = r.From, r.To, r.Step
		if i, found := indexes[key]; found && r.MergedCount == 0 {
			joined[i].Shards = joined[i].Shards.Union(r.Shards)
			joined[i].takeReason(&r)
			continue
		}
		if r.MergedCount == 0 {
			indexes[key] = len(joined)
		}
		joined = append(joined, r)
	}
	return joined
}

// joinTimes joins ranges of the same shards whose times continue one progression. Any two times form a progression,
// so single ticks are joined only in threes: a chance pair would keep the second from joining its true successors.
func joinTimes(ranges []RunRange, newKey func(*RunRange) joinKey) []RunRange {
	joined, indexes := ranges[:0], map[joinKey][]int{}
	for _, r := range ranges {
		key := newKey(&r)
		key.shards = r.Shards
		group := indexes[key]
		if count := len(group); count > 0 && r.MergedCount == 0 && r.Tick == "" {
			last := &joined[group[count-1]]
			if count > 1 && last.Step == 0 && r.Step == 0 {
				if first := &joined[group[count-2]]; first.Step == 0 && last.From-first.From == r.From-last.From && r.From > last.From {
					first.extend(last)
					last.Shards, last, indexes[key] = "", first, group[:count-1]
				}
			}
			step := r.From - last.To
			if step > 0 && cmp.Or(last.Step, r.Step) == step && cmp.Or(r.Step, step) == step {
				last.extend(&r)
				continue
			}
		}
		if r.MergedCount == 0 {
			indexes[key] = append(group, len(joined))
		}
		joined = append(joined, r)
	}
	return slices.DeleteFunc(joined, func(r RunRange) bool { return r.Shards == "" })
}

func (r *RunRange) extend(next *RunRange) {
	r.Step, r.To = next.From-r.To, next.To
	r.takeReason(next)
}

func (r *RunRange) takeReason(later *RunRange) {
	r.ReasonsVary = r.ReasonsVary || later.ReasonsVary || r.Reason != later.Reason
	r.Reason = cmp.Or(later.Reason, r.Reason)
}

// merge adds the runs of other to r, keeping their count and giving up their identity.
func (r *RunRange) merge(other *RunRange) {
	step := r.Step
	for _, divisor := range []job.Millis{other.Step, max(other.From-r.From, r.From-other.From)} {
		for divisor != 0 { // Euclid's algorithm
			step, divisor = divisor, step%divisor
		}
	}
	r.MergedCount = r.RunCount() + other.RunCount()
	r.From, r.To, r.Step = min(r.From, other.From), max(r.To, other.To), step
	r.Shards, r.Data, r.RerunEpoch = r.Shards.Union(other.Shards), nil, 0
	r.takeReason(other)
}
