package registry

import (
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/inspect"
	"github.com/shardcron/shardcron/internal/pipeline"
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// joinRetryDelay is for a join that waits for something other than a change of its upstreams' records.
const joinRetryDelay = time.Second

func (c *clusterCache) newSnapshot(now time.Time, maxClockSkew time.Duration) *state.Snapshot {
	return &state.Snapshot{Now: now, MaxClockSkew: maxClockSkew, Format: c.cluster.Format, Nodes: c.cluster.Nodes, Jobs: map[string]*state.Records{}}
}

// AdvanceJoins commits the next step of each dependent job whose upstreams have changed, and calls emit for the ticks that get
// no run. It returns the delay until it must be called again.
func (t *Term) AdvanceJoins(now time.Time, maxClockSkew time.Duration, emit func(job.Event)) (time.Duration, error) {
	cache, joins := t.cache, &t.cache.joins
	if !time.Now().Before(t.joinRetryTime) {
		maps.Copy(joins.dirty, joins.waiting)
		clear(joins.waiting)
		t.joinRetryTime = time.Now().Add(joinRetryDelay)
	}
	cache.collectDirtyJoins()
	snapshot, isCurrent := cache.newSnapshot(now, maxClockSkew), map[string]bool{}
	graph := inspect.NewGraph(snapshot)
	var parts []txnPart
	var onCommits []func(revision int64)
	for _, name := range slices.Sorted(maps.Keys(joins.dirty)) {
		if !cache.addToSnapshot(snapshot, isCurrent, name) {
			continue // the event of that write wakes the leader
		}
		history, status := graph.GetHistory(name), joins.dependents[name]
		if history == nil || status == nil {
			delete(joins.dirty, name)
			continue
		}
		step := pipeline.Advance(history, pipeline.Options{Now: now.UnixMilli(), MaxClockSkew: maxClockSkew.Milliseconds(), RecheckFrom: status.recheckFrom})
		if status.recheckFrom = step.RecheckFrom; step.IsWaiting {
			joins.waiting[name] = true
		}
		if step.Join == nil {
			delete(joins.dirty, name)
			continue
		}
		parts = append(parts, t.buildJoinStep(history.Plan, &step))
		onCommits = append(onCommits, func(revision int64) {
			cache.cluster.GetJob(name).WriteRevision = revision
			for _, trace := range step.Traces {
				history.EmitTicksPassed(&trace, emit)
			}
		})
	}
	err := t.commitParts(parts, func(index int, revision int64) { onCommits[index](revision) })
	if len(joins.waiting) > 0 {
		return time.Until(t.joinRetryTime), err
	}
	return time.Hour, err
}

func (t *Term) buildJoinStep(plan *state.Plan, step *pipeline.Step) txnPart {
	keys, name := t.cache.keys, plan.Definition.Name
	ops := append(keys.buildOutboxPuts(name, plan.CreatedAt, step.Outbox), clientv3.OpPut(keys.key(joinsDir, name), encode(step.Join)))
	if step.Request != nil {
		ops = append(ops, clientv3.OpPut(keys.key(requestsDir, name, uuid.NewString()), encode(step.Request)))
	}
	for _, id := range step.ConsumedIDs {
		ops = append(ops, clientv3.OpDelete(keys.key(announcementsDir, name, id)))
	}
	if step.Announcement != nil {
		ops = append(ops, t.buildAnnouncementPuts(name, step.Announcement.ID, step.Announcement)...)
	}
	return txnPart{conditions: keys.buildJoinConditions(name, step.Join.Revision), ops: ops}
}

// buildJoinConditions rejects a step that was computed from an earlier join, as after a write that got no response.
func (k keyspace) buildJoinConditions(name string, revision int64) []clientv3.Cmp {
	return []clientv3.Cmp{keyUnchanged(k.key(joinsDir, name), revision), keyExists(k.key(plansDir, name))}
}

func (t *Term) buildAnnouncementPuts(name, id string, announcement *state.Request) (ops []clientv3.Op) {
	for _, dependent := range t.cache.cluster.ListDependents(name) {
		ops = append(ops, clientv3.OpPut(t.cache.keys.key(announcementsDir, dependent, id), encode(announcement)))
	}
	return ops
}
