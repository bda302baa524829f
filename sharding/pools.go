package sharding

import (
	"fmt"
	"maps"
	"slices"

	"github.com/shardcron/shardcron/job"
)

// poolIndex holds the limit that each job gives to its pool.
type poolIndex struct {
	pools map[string]job.Pool // by job
	// members holds the jobs by pool and by the limit that they give to it.
	members map[string]map[int]map[string]bool
	// lowest holds each pool's lowest limit. stale holds the pools for which it is outdated.
	lowest map[string]poolLimit
	stale  map[string]bool
}

type poolLimit struct {
	// job is the first by name that gives limit. It is empty while all jobs agree, which saves a scan at each change.
	job   string
	limit int
}

func newPoolIndex() poolIndex {
	return poolIndex{map[string]job.Pool{}, map[string]map[int]map[string]bool{}, map[string]poolLimit{}, map[string]bool{}}
}

func (p *poolIndex) setPool(name string, pool job.Pool) {
	previous := p.pools[name]
	if previous == pool {
		return
	}
	delete(p.pools, name)
	byLimit := p.members[previous.Name]
	if delete(byLimit[previous.Limit], name); len(byLimit[previous.Limit]) == 0 {
		delete(byLimit, previous.Limit)
	}
	p.stale[previous.Name], p.stale[pool.Name] = true, true
	if pool.Name == "" {
		return
	}
	if p.members[pool.Name] == nil {
		p.members[pool.Name] = map[int]map[string]bool{}
	}
	if p.members[pool.Name][pool.Limit] == nil {
		p.members[pool.Name][pool.Limit] = map[string]bool{}
	}
	p.pools[name], p.members[pool.Name][pool.Limit][name] = pool, true
}

// recomputeLimits returns the jobs whose PoolLimit or Problem has changed with their pool's lowest limit.
func (p *poolIndex) recomputeLimits() (affected []string) {
	for pool := range p.stale {
		byLimit, previous := p.members[pool], p.lowest[pool]
		if len(byLimit) == 0 {
			delete(p.lowest, pool)
			delete(p.members, pool)
			continue
		}
		lowest := poolLimit{limit: slices.Min(slices.Collect(maps.Keys(byLimit)))}
		if len(byLimit) > 1 {
			lowest.job = slices.Min(slices.Collect(maps.Keys(byLimit[lowest.limit])))
		}
		for limit, names := range byLimit {
			if lowest.limit != previous.limit || lowest.job != previous.job && limit > lowest.limit {
				affected = slices.AppendSeq(affected, maps.Keys(names))
			}
		}
		p.lowest[pool] = lowest
	}
	clear(p.stale)
	slices.Sort(affected)
	return affected
}

func (b *planBuilder) reconcilePool() {
	pool := b.desired.Pool
	lowest := b.cluster.pools.lowest[pool.Name]
	if pool.Name == b.next.Definition.Pool.Name { // in a cutover the former pool keeps its limit
		setField(b, &b.next.PoolLimit, lowest.limit)
	}
	if lowest.limit < pool.Limit {
		b.problems = append(b.problems, fmt.Sprintf("it gives the pool %q the limit %d, but job %q gives it %d, and the lowest holds",
			pool.Name, pool.Limit, lowest.job, lowest.limit))
	}
}
