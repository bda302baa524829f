package registry

import (
	"maps"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// setPermit applies an event of permitsDir.
func (c *clusterCache) setPermit(event keyEvent) {
	node := c.keys.decodePermit(&mvccpb.KeyValue{Key: event.Key}).Node
	if !event.deleted {
		if c.permits[node] == nil {
			c.permits[node] = map[string]*mvccpb.KeyValue{}
		}
		c.permits[node][string(event.Key)] = event.KeyValue
	} else if delete(c.permits[node], string(event.Key)); len(c.permits[node]) == 0 {
		delete(c.permits, node)
	}
}

// ReclaimPermits deletes the permits of departed nodes as their shards become free to run, and returns the delay until the next does.
func (t *Term) ReclaimPermits(now job.Millis) (time.Duration, error) {
	delay := time.Hour
	var parts []txnPart
	for node, kvs := range t.cache.permits {
		if t.cache.nodes[node] != nil {
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(kvs)) {
			permit := t.cache.keys.decodePermit(kvs[key])
			slot := &state.Slot{}
			if records := t.cache.cluster.FindJob(permit.Job); records != nil && records.Plan() != nil {
				slot = records.Plan().FindSlot(permit.Shard)
			}
			// Until its takeover delay has passed, the run may go on without its lease.
			switch remaining := time.Duration(slot.State.InFlight.ResumeAt-now) * time.Millisecond; {
			case slot.Owner == node:
			case remaining > 0 && remaining <= 2*job.MaxTakeoverDelay:
				delay = min(delay, remaining, time.Second) // an interrupt can end it sooner
			default:
				parts = append(parts, txnPart{ops: []clientv3.Op{clientv3.OpDelete(key)}})
			}
		}
	}
	return delay, t.commitParts(parts, nil)
}
