package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/sharding/status"
)

// ListPools describes the pools of a snapshot that holds the definitions of all jobs, sorted by name.
func ListPools(snapshot *state.Snapshot) []status.Pool {
	byName := map[string]*status.Pool{}
	getPool := func(name string, limit int) *status.Pool {
		if byName[name] == nil {
			byName[name] = &status.Pool{Name: name, Limit: limit, Jobs: []status.PoolJob{}, Holders: []status.Permit{}, Waiters: []status.Permit{}}
		}
		return byName[name]
	}
	for _, name := range snapshot.ListJobNames() {
		records := snapshot.Jobs[name]
		if definition := records.SourceDefinition(); definition != nil && definition.Pool.Name != "" && !records.Settings.Deleted {
			pool := getPool(definition.Pool.Name, definition.Pool.Limit)
			pool.Limit, pool.Jobs = min(pool.Limit, definition.Pool.Limit), append(pool.Jobs, status.PoolJob{Name: name, Limit: definition.Pool.Limit})
		}
	}
	for _, permit := range snapshot.Permits {
		pool := getPool(permit.Pool, permit.Limit)
		entry := status.Permit{Job: permit.Job, Shard: permit.Shard, Key: permit.Key, Node: permit.Node, Requested: toTime(permit.RequestedAt)}
		if len(pool.Holders) < pool.Limit {
			pool.Holders = append(pool.Holders, entry)
		} else {
			pool.Waiters = append(pool.Waiters, entry)
		}
	}
	pools := []status.Pool{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		pools = append(pools, *byName[name])
	}
	return pools
}

func checkPools(f *findings, snapshot *state.Snapshot) {
	for _, pool := range ListPools(snapshot) {
		if slices.ContainsFunc(pool.Jobs, func(j status.PoolJob) bool { return j.Limit != pool.Limit }) {
			slices.SortStableFunc(pool.Jobs, func(a, b status.PoolJob) int { return cmp.Compare(a.Limit, b.Limit) })
			var limits []string
			for _, j := range slices.CompactFunc(pool.Jobs, func(a, b status.PoolJob) bool { return a.Limit == b.Limit }) {
				limits = append(limits, fmt.Sprintf("%d in job %q", j.Limit, j.Name))
			}
			f.add(status.Warning, "pools", "Give the pool one limit in all its jobs.",
				"Jobs disagree on the limit of the pool %q, so the lowest holds: %s.", pool.Name, formatList(limits))
		}
	}
}

// listPermitShards returns the job's shards that hold or wait for a permit.
func (v *jobView) listPermitShards() (shards state.ShardSet) {
	if v.spec.Definition.Pool.Name == "" {
		return ""
	}
	for i := range v.snapshot.Permits {
		if permit := &v.snapshot.Permits[i]; permit.Job == v.Name && v.snapshot.Nodes[permit.Node] != nil {
			shards = shards.Union(state.NewShardSet(permit.Shard))
		}
	}
	return shards
}

func (v *jobView) explainPool(f *findings) {
	permitShards := v.listPermitShards()
	if waiting := v.filterShards(func(s *status.Shard) bool { return permitShards.Contains(s.Shard) && !isRunning(s) }); len(waiting) > 0 {
		f.add(status.Warning, "pool", "List the holders with `shardcron pools`.", "It waits for a permit of the pool %q on %s.",
			v.spec.Definition.Pool.Name, formatShards(waiting))
	}
}
