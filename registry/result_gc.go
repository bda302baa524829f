package registry

import (
	"maps"
	"slices"
	"strconv"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/inspect"
	"github.com/shardcron/shardcron/internal/pipeline"
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

const resultSweepInterval = 30 * time.Second

// setResultIndex applies an event of resultIndexDir. tickText is empty for the key that holds ExpiredThrough.
func (c *clusterCache) setResultIndex(name, tickText string, event keyEvent) {
	index := c.resultIndexes[name]
	if index == nil {
		index = &state.ResultIndex{WriteTimes: map[state.ResultTick]job.Millis{}}
		c.resultIndexes[name] = index
	}
	switch value, _ := strconv.ParseInt(string(event.Value), 10, 64); {
	case tickText == "":
		index.ExpiredThrough = value
	case event.deleted:
		delete(index.WriteTimes, parseResultTick(tickText))
	default:
		index.WriteTimes[parseResultTick(tickText)] = value
	}
	if len(index.WriteTimes) == 0 && index.ExpiredThrough == 0 {
		delete(c.resultIndexes, name)
	}
}

// ExpireResults deletes the results that are past their retention and that no tick needs, and returns the delay until the next sweep.
func (t *Term) ExpireResults(now time.Time, maxClockSkew time.Duration) (time.Duration, error) {
	cache := t.cache
	if len(cache.resultIndexes) == 0 {
		return time.Hour, nil
	}
	if remaining := time.Until(t.resultSweepTime); remaining > 0 {
		return remaining, nil
	}
	t.resultSweepTime = time.Now().Add(resultSweepInterval)
	snapshot, isCurrent := cache.newSnapshot(now, maxClockSkew), map[string]bool{}
	graph := inspect.NewGraph(snapshot)
	var parts []txnPart
	for _, name := range slices.Sorted(maps.Keys(cache.resultIndexes)) {
		plan := cache.findPlan(name)
		if cache.cluster.FindJob(name) == nil { // a leader of format 1 has deleted the job
			parts = append(parts, txnPart{conditions: cache.keys.buildPlanConditions(name, 0), ops: cache.keys.buildPipelineDeletion(name)})
		}
		old := pipeline.ListOldResults(cache.resultIndexes[name], now.UnixMilli())
		if plan == nil || len(old) == 0 {
			continue
		}
		// A write that the cache lacks only makes a tick look pending for longer.
		for _, involved := range append(slices.Clip(plan.Downstream), name) {
			cache.addToSnapshot(snapshot, isCurrent, involved)
		}
		if history := graph.GetHistory(name); history != nil {
			parts = append(parts, t.buildResultExpiry(name, slices.DeleteFunc(old, func(tick state.ResultTick) bool {
				return pipeline.IsResultNeeded(graph, history, tick)
			}))...)
		}
	}
	return resultSweepInterval, t.commitParts(parts, nil)
}

// buildResultExpiry returns the writes that delete a job's results of expired, which is ordered by time. The ticks that stay
// are marked before ExpiredThrough passes them, and that is raised before any is deleted.
func (t *Term) buildResultExpiry(name string, expired []state.ResultTick) (parts []txnPart) {
	if len(expired) == 0 {
		return nil
	}
	keys, index := t.cache.keys, t.cache.resultIndexes[name]
	through, isExpired := expired[len(expired)-1].Scheduled, map[state.ResultTick]bool{}
	for _, tick := range expired {
		isExpired[tick] = true
	}
	for tick := range index.WriteTimes {
		if !isExpired[tick] && index.ExpiredThrough < tick.Scheduled && tick.Scheduled <= through {
			parts = append(parts, txnPart{ops: []clientv3.Op{clientv3.OpPut(keys.resultKey(name, tick, intactMarker), "")}})
		}
	}
	parts = append(parts, txnPart{ops: []clientv3.Op{clientv3.OpPut(keys.resultExpiryKey(name), formatSortable(max(through, index.ExpiredThrough)))}})
	for _, tick := range expired {
		indexKey := keys.resultIndexKey(name, tick)
		parts = append(parts, txnPart{
			conditions: []clientv3.Cmp{clientv3.Compare(clientv3.ModRevision(indexKey), "<", t.cache.cluster.Revision+1)},
			ops:        []clientv3.Op{clientv3.OpDelete(indexKey), deletePrefix(keys.resultKey(name, tick, ""))},
		})
	}
	return parts
}

// newIntactMarkerPut marks a tick's results as complete after a rerun of all shards, if the job has any for it.
func (k keyspace) newIntactMarkerPut(name string, tick state.ResultTick) clientv3.Op {
	return clientv3.OpTxn([]clientv3.Cmp{keyExists(k.resultIndexKey(name, tick))}, []clientv3.Op{clientv3.OpPut(k.resultKey(name, tick, intactMarker), "")}, nil)
}
