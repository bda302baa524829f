package registry

import (
	"cmp"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// joinCache holds the leader's copy of the announcements, and tracks which joins may be able to advance.
type joinCache struct {
	announcements map[string][]state.Request
	// changed holds the jobs that had an event. The value is the earliest tick of a request that ended, or [state.Never].
	changed map[string]job.Millis
	// dependents holds the jobs that have a join. dirty holds those to advance, and waiting those to advance again after a delay.
	dependents     map[string]*dependentStatus
	dirty, waiting map[string]bool
}

// dependentStatus is what the leader remembers between steps. A new leader rechecks every tick.
type dependentStatus struct {
	recheckFrom job.Millis
	upstreams   []string
}

func newJoinCache() joinCache {
	return joinCache{
		announcements: map[string][]state.Request{}, changed: map[string]job.Millis{},
		dependents: map[string]*dependentStatus{}, dirty: map[string]bool{}, waiting: map[string]bool{},
	}
}

func (c *joinCache) markChanged(name string, endedTick job.Millis) {
	if previous, found := c.changed[name]; !found || endedTick < previous {
		c.changed[name] = endedTick
	}
}

func (c *clusterCache) setJoin(name string, event keyEvent) {
	c.cluster.GetJob(name).Join = decodeJobRecord(c, name, event, decodeJoin)
}

func decodeJoin(kv *mvccpb.KeyValue) (*state.Join, error) {
	join, err := decode[state.Join](kv)
	if err == nil {
		join.Revision = kv.ModRevision
	}
	return join, err
}

// setAnnouncement keeps a job's announcements in the order of their IDs, which is that of their upstream's queue.
func (c *clusterCache) setAnnouncement(name, id string, event keyEvent) {
	list := c.joins.announcements[name]
	index, found := slices.BinarySearchFunc(list, id, func(r state.Request, id string) int { return cmp.Compare(r.ID, id) })
	if found && index == 0 {
		list = list[1:]
	} else if found {
		list = slices.Delete(list, index, index+1)
	}
	if announcement := decodeJobRecord(c, name, event, decode[state.Request]); announcement != nil {
		announcement.ID = id
		list = slices.Insert(list, index, *announcement)
	}
	if c.joins.announcements[name] = list; len(list) == 0 {
		delete(c.joins.announcements, name)
	}
}

// collectDirtyJoins marks the join of each job that has changed, and those downstream of it.
func (c *clusterCache) collectDirtyJoins() {
	joins := &c.joins
	markDirty := func(name string, endedTick job.Millis) {
		plan := c.findPlan(name)
		if plan == nil || plan.JoinedAfter == 0 && len(joins.announcements[name]) == 0 {
			delete(joins.dependents, name)
			return
		}
		if upstreams := plan.Definition.ListUpstreams(); joins.dependents[name] == nil || !slices.Equal(upstreams, joins.dependents[name].upstreams) {
			joins.dependents[name] = &dependentStatus{upstreams: upstreams}
		}
		joins.dirty[name], joins.dependents[name].recheckFrom = true, min(joins.dependents[name].recheckFrom, endedTick)
	}
	for name, endedTick := range joins.changed {
		if c.cluster.IsPacked(name) && len(joins.announcements[name]) == 0 {
			delete(joins.dependents, name)
			continue
		}
		markDirty(name, endedTick)
		if plan := c.findPlan(name); plan != nil {
			for _, downstream := range plan.Downstream {
				markDirty(downstream, endedTick)
			}
		}
	}
	joins.changed = map[string]job.Millis{}
}

func (c *clusterCache) findPlan(name string) *state.Plan {
	if records := c.cluster.FindJob(name); records != nil {
		return records.Plan()
	}
	return nil
}

// addToSnapshot adds the named job and those upstream of it. It returns false if the cache lacks one of the leader's own writes to them.
func (c *clusterCache) addToSnapshot(snapshot *state.Snapshot, isCurrent map[string]bool, name string) bool {
	if result, isVisited := isCurrent[name]; isVisited {
		return result
	}
	isCurrent[name] = true
	cached := c.cluster.FindJob(name)
	if cached == nil {
		return true
	}
	plan := cached.Plan()
	records := &state.Records{
		Name: name, Plan: plan, Reports: cached.Reports, Requests: cached.Requests, Join: cached.Join, Announcements: c.joins.announcements[name],
	}
	records.Settings.Deleted = cached.Settings != nil && cached.Settings.Deleted
	result := cached.WriteRevision <= c.cluster.Revision
	if plan != nil {
		records.Settings.ChangedAt = plan.SettingsChangedAt // so that the plan is read as it is
		if ledger := c.ledgers.ledgers[name]; ledger != nil {
			var err error
			if records.Ledger, err = ledger.getFolded(plan); err != nil {
				records.DecodeErrors = []string{err.Error()}
			}
		}
		for _, upstream := range plan.Definition.ListUpstreams() {
			result = c.addToSnapshot(snapshot, isCurrent, upstream) && result
		}
	}
	if len(cached.CorruptRecords) > 0 || plan == nil { // its dependents wait
		records.DecodeErrors = []string{"the job has no usable plan"}
	}
	snapshot.Jobs[name], isCurrent[name] = records, result
	return result
}
