package check

import (
	"slices"
)

// pooledCall is a call that needed a permit. limit is the highest that its node may have known.
type pooledCall struct {
	*call
	limit int
}

// listPooledCalls returns, by pool, the calls whose job named that pool in every plan from their grant to their start.
func (c *checker) listPooledCalls() map[string][]pooledCall {
	callsByPool := map[string][]pooledCall{}
	for _, j := range c.jobs {
		for _, a := range j.calls {
			index := j.findGrantingPlan(a.Fence)
			if index < 0 || a.generation != 0 {
				continue
			}
			pool := j.plans[index].Definition.Pool
			for i := index; i < len(j.plans) && !j.planWrites[i].At.After(a.start) && pool.Name != ""; i++ {
				if later := j.plans[i].Definition.Pool; later.Name != pool.Name {
					pool.Name = ""
				} else {
					pool.Limit = max(pool.Limit, later.Limit)
				}
			}
			if pool.Name != "" {
				callsByPool[pool.Name] = append(callsByPool[pool.Name], pooledCall{a, pool.Limit})
			}
		}
	}
	return callsByPool
}

// checkPools checks that no call starts while as many others of its pool are active as its job's limit.
func (c *checker) checkPools() {
	for pool, calls := range c.listPooledCalls() {
		slices.SortStableFunc(calls, func(a, b pooledCall) int { return a.start.Compare(b.start) })
		var active []*call
		for _, b := range calls {
			active = slices.DeleteFunc(active, func(a *call) bool { return !a.activeUntil.After(b.start) })
			holderCount := countMatches(active, func(a *call) bool {
				_, isStale := c.findStaleLeaseEnd(a.process, b.start)
				return !isStale
			})
			if holderCount >= b.limit && !c.startedWithStaleLease(b.call) {
				c.addViolation(PoolLimit, b.Job, "%v starts while the pool %q, of limit %d, is held by %v", b.call, pool, b.limit, active)
			}
			active = append(active, b.call)
		}
	}
}
