package registry

import (
	"cmp"
	"context"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/state"
)

// SettingsWrite describes one call of [AdminStore.PutSettings].
type SettingsWrite struct {
	Names []string
	// AddsDependencies makes the write conflict with an edit of any job in the snapshot or, with IsExclusive, in the namespace.
	AddsDependencies, IsExclusive bool
	// HoldsStarts keeps the jobs' owners from starting anything until the leader has applied the change.
	HoldsStarts bool
}

// PutSettings writes the Settings that snapshot holds for the named jobs, in order, and returns how many were committed.
// It fails with [ErrStaleRead] if one of those records changed after snapshot.Revision.
func (s *AdminStore) PutSettings(ctx context.Context, snapshot *state.Snapshot, write SettingsWrite) (int, error) {
	var upstreamConditions []clientv3.Cmp
	if write.AddsDependencies && !write.IsExclusive {
		for _, name := range snapshot.ListJobNames() {
			if !slices.Contains(write.Names, name) {
				upstreamConditions = append(upstreamConditions, keyUnchanged(s.keys.key(settingsDir, name), snapshot.SettingsRevisions[name]))
			}
		}
	}
	parts := make([]txnPart, len(write.Names))
	for i, name := range write.Names {
		key := s.keys.key(settingsDir, name)
		parts[i].conditions = append(slices.Clip(upstreamConditions), keyUnchanged(key, snapshot.SettingsRevisions[name]))
		parts[i].ops = []clientv3.Op{clientv3.OpPut(key, encode(&snapshot.Jobs[name].Settings))}
		if write.HoldsStarts && snapshot.Format >= state.Format2 { // a leader of format 1 would never release it
			parts[i].ops = append(parts[i].ops, clientv3.OpPut(s.keys.key(holdsDir, name), ""))
		}
	}
	return s.commitParts(ctx, parts, func(_ int, previousRevision int64) txnPart {
		// A node whose record changed after the read may declare one of the jobs.
		conditions := []clientv3.Cmp{prefixUnchanged(s.keys.key(nodesDir), snapshot.Revision)}
		if write.IsExclusive {
			conditions = append(conditions, prefixUnchanged(s.keys.key(settingsDir), max(previousRevision, snapshot.Revision)))
		}
		ops := []clientv3.Op{s.keys.newFormatPut()}
		if write.AddsDependencies && snapshot.Format >= state.Format2 {
			ops = append(ops, clientv3.OpPut(s.keys.key(dependenciesKey), ""))
		}
		return txnPart{conditions: conditions, ops: ops}
	})
}

// UpdateRequests overwrites requests in order, and returns how many it processed. One that has left the queue is not recreated.
func (s *AdminStore) UpdateRequests(ctx context.Context, name string, requests []state.Request) (int, error) {
	parts := make([]txnPart, len(requests))
	for i, request := range requests {
		key := s.keys.key(requestsDir, name, request.ID)
		putIfExists := clientv3.OpTxn([]clientv3.Cmp{keyExists(key)}, []clientv3.Op{clientv3.OpPut(key, encode(request))}, nil)
		parts[i] = txnPart{ops: []clientv3.Op{putIfExists}, nestedOpCount: 1}
	}
	return s.commitParts(ctx, parts, func(int, int64) txnPart { return txnPart{} })
}

// PutInterrupt has the owners of a job's shards cancel the runs with runKeys.
func (s *AdminStore) PutInterrupt(ctx context.Context, name string, runKeys []string) error {
	_, err := s.commit(ctx, nil, clientv3.OpPut(s.keys.key(interruptsDir, name), encode(interruptRecord{Keys: runKeys})))
	return err
}

// SetDrained puts or deletes a node's drain key, which shares the node's lease. It fails with [ErrStaleRead] if the node is gone.
func (s *AdminStore) SetDrained(ctx context.Context, nodeID string, isDrained bool) error {
	nodeKey := s.keys.key(nodesDir, nodeID)
	kvs, err := s.getKeys(ctx, clientv3.OpGet(nodeKey))
	if len(kvs) == 0 {
		return cmp.Or(err, ErrStaleRead)
	}
	_, err = s.commit(ctx, []clientv3.Cmp{keyExists(nodeKey)}, s.keys.buildDrainOps(nodeID, clientv3.LeaseID(kvs[0].Lease), isDrained)...)
	return err
}
