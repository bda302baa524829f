package registry

import (
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/sharding"
)

// purgeQueues deletes some tasks of each queue that changes remove, and returns the changes that can be committed. Deleting a
// million keys at once would stall etcd for longer than a lease.
func (t *Term) purgeQueues(changes []sharding.Change) ([]sharding.Change, error) {
	ready := make([]sharding.Change, 0, len(changes))
	for i := range changes {
		name, isEmpty := changes[i].Job, true
		if changes[i].Remove && t.cache.findPlan(name) != nil && t.cache.findPlan(name).Definition.Queue != nil {
			var err error
			if isEmpty, err = t.deleteSomeTasks(queueKeys{t.cache.keys, name}); err != nil {
				return changes, err
			}
		}
		if isEmpty {
			ready = append(ready, changes[i])
		} else {
			t.cache.cluster.MarkDirty(name)
		}
	}
	return ready, nil
}

func (t *Term) deleteSomeTasks(keys queueKeys) (isEmpty bool, err error) {
	const maxKeyCount = 10_000
	for _, dir := range taskDirs {
		prefix := keys.prefix(dir)
		page, err := t.session.registry.getKey(t.ctx, prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly(), clientv3.WithLimit(maxKeyCount))
		if err == nil && len(page.Kvs) > 0 {
			_, err = t.commit(nil, []clientv3.Op{clientv3.OpDelete(prefix, clientv3.WithRange(string(page.Kvs[len(page.Kvs)-1].Key)+"\x00"))})
		}
		if err != nil || page.More {
			return false, err
		}
	}
	return true, nil
}
