package registry

import (
	"cmp"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

const (
	// maxExpiryCount bounds the jobs that one pass expires, so that a backlog delays no takeover.
	maxExpiryCount    = 200
	expiryRetryMillis = 1000
)

// storePlan sets a job's plan, which may be nil, and schedules its expiry.
func (c *clusterCache) storePlan(name string, plan *state.Plan) {
	c.cluster.SetPlan(name, plan)
	delete(c.unresolvedExpiries, name)
	if expiryTime := plan.GetExpiryTime(); expiryTime != 0 {
		c.expiries.Set(name, expiryTime, struct{}{})
	} else {
		c.expiries.Remove(name)
	}
}

// recheckExpiry has an expired job checked again after a change of its ledger.
func (c *clusterCache) recheckExpiry(name string) {
	if c.unresolvedExpiries[name] {
		delete(c.unresolvedExpiries, name)
		c.expiries.Set(name, 0, struct{}{})
	}
}

// ExpireJobs marks as deleted the jobs whose TTLAfterFinished has ended, and returns the delay until the next one's does.
func (t *Term) ExpireJobs(now job.Millis) (time.Duration, error) {
	cache := t.cache
	var parts []txnPart
	for range maxExpiryCount {
		name, dueTime, found := cache.expiries.Peek()
		if !found || dueTime > now {
			break
		}
		cache.expiries.Set(name, now+expiryRetryMillis, struct{}{}) // the deletion of its plan removes the entry
		if cache.canExpire(name) {
			parts = append(parts, t.buildTombstone(name))
		}
	}
	err := t.commitParts(parts, nil)
	const maxDelayMillis = 60_000 // the cluster's time may be corrected meanwhile
	if _, dueTime, found := cache.expiries.Peek(); found {
		return time.Duration(min(dueTime-now, maxDelayMillis)) * time.Millisecond, err
	}
	return time.Hour, err
}

// canExpire reports whether the plan of a job whose TTL has ended reflects all of the cache, and the job has nothing unresolved.
func (c *clusterCache) canExpire(name string) bool {
	records := c.cluster.GetJob(name)
	plan, settings := records.Plan(), cmp.Or(records.Settings, &state.Settings{})
	if c.cluster.IsDirty(name) || len(records.CorruptRecords)+len(records.Requests) > 0 || settings.Deleted ||
		settings.Revision != plan.SettingsRevision || records.WriteRevision > c.cluster.Revision {
		return false
	}
	for _, node := range c.cluster.Nodes {
		if node.Manifest == nil && settings.Stored == nil { // the node is joining, and may declare the job
			return false
		}
	}
	if cached := c.ledgers.ledgers[name]; cached != nil {
		if ledger, err := cached.fold(plan); err != nil || ledger.HasPendingWork(plan.ShardEpoch) {
			c.expiries.Remove(name)
			c.unresolvedExpiries[name] = true
			return false
		}
	}
	return true
}

// buildTombstone returns the write that DeleteJobs would make, on condition that no edit, request, rerun, dependent or
// declaration is newer than the cache. Otherwise a call that has returned could be lost with the job.
func (t *Term) buildTombstone(name string) txnPart {
	keys, revision := t.session.registry.keys, t.cache.cluster.Revision
	settings := *cmp.Or(t.cache.cluster.GetJob(name).Settings, &state.Settings{})
	settings.Deleted = true
	return txnPart{
		conditions: []clientv3.Cmp{
			keyUnchanged(keys.key(settingsDir, name), settings.Revision),
			prefixUnchanged(keys.key(requestsDir, name, ""), revision), prefixUnchanged(keys.key(outboxDir, name, ""), revision),
			prefixUnchanged(keys.key(dependenciesKey), revision), prefixUnchanged(keys.key(nodesDir), revision),
		},
		ops: []clientv3.Op{clientv3.OpPut(keys.key(settingsDir, name), encode(&settings))},
	}
}
