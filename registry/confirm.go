package registry

import (
	"cmp"
	"context"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/state"
)

// acknowledgeSync tells operators that this node has applied every change up to revision.
func (s *Session) acknowledgeSync(revision int64) {
	s.writer.enqueueUrgent(&write{key: syncedDir, build: fixedOps(s.newLeasedPut(syncedDir, formatSortable(revision)))})
}

// RequestSync asks every node to acknowledge the current revision, which it returns with the owners of the named jobs' slots.
func (s *AdminStore) RequestSync(ctx context.Context, names []string) (revision int64, owners []string, err error) {
	if revision, err = s.commit(ctx, nil, clientv3.OpPut(s.keys.key(syncKey), "")); err != nil {
		return 0, nil, err
	}
	b, err := s.startSnapshot(ctx, revision, names)
	for _, records := range b.Jobs {
		for _, slot := range cmp.Or(records.Plan, &state.Plan{}).Slots {
			if b.Nodes[slot.Owner] != nil && !slices.Contains(owners, slot.Owner) {
				owners = append(owners, slot.Owner)
			}
		}
	}
	return revision, owners, err
}

// FilterUnsynced returns those of nodes that are live and have not acknowledged revision.
func (s *AdminStore) FilterUnsynced(ctx context.Context, nodes []string, revision int64) ([]string, error) {
	var reads []clientv3.Op
	for _, node := range nodes {
		reads = append(reads, clientv3.OpGet(s.keys.key(nodesDir, node), clientv3.WithKeysOnly()), clientv3.OpGet(s.keys.key(syncedDir, node)))
	}
	kvs, err := s.getKeys(ctx, reads...)
	if err != nil {
		return nodes, err
	}
	var unsynced []string
	for _, kv := range kvs {
		if dir, node, _ := s.keys.parseKey(string(kv.Key)); dir == nodesDir {
			unsynced = append(unsynced, node)
		} else if string(kv.Value) >= formatSortable(revision) {
			unsynced = slices.DeleteFunc(unsynced, func(id string) bool { return id == node })
		}
	}
	return unsynced, nil
}
