package registry

import (
	"errors"
	"maps"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// HasPendingGC reports whether [Term.CollectGarbage] or [Term.LoadFinalReports] has work left that no watch
// event will trigger.
func (t *Term) HasPendingGC() bool {
	return len(t.cache.repliesToTrim) > 0 || len(t.cache.hasCorruptReport) > 0
}

// CollectGarbage deletes the records that are no longer needed, and calls onDeparted once for each node that
// has left.
func (t *Term) CollectGarbage(onDeparted func(node string)) error {
	if err := t.scanDepartedNodes(); err != nil {
		return err
	}
	return errors.Join(t.deleteDepartedNodeRecords(onDeparted), t.deleteUnusedManifests(), t.trimReplies())
}

// scanDepartedNodes finds, once per listing, the records of nodes that left while there was no leader.
func (t *Term) scanDepartedNodes() error {
	if t.scannedDepartedNodes {
		return nil
	}
	r := t.session.registry
	owners := map[string]bool{}
	for _, dir := range []string{progressDir, reportsDir} {
		found, _, err := r.listKeys(t.ctx, r.keys.key(dir), 0, clientv3.WithKeysOnly())
		if err != nil {
			return err
		}
		for _, kv := range found {
			// A record newer than the cache may belong to a node that the watch has not delivered yet.
			if _, node, _ := r.keys.parseKey(string(kv.Key)); kv.CreateRevision <= t.cache.cluster.Revision {
				owners[node] = true
			}
		}
	}
	for node := range owners {
		if t.cache.nodes[node] == nil {
			t.cache.departed[node] = true
		}
	}
	t.scannedDepartedNodes = true
	return nil
}

func (t *Term) deleteDepartedNodeRecords(onDeparted func(node string)) error {
	keys, cache := t.session.registry.keys, t.cache
	if len(cache.departed) == 0 {
		return nil
	}
	corruptJobs := cache.cluster.ListCorruptJobs()
	for _, node := range slices.Sorted(maps.Keys(cache.departed)) {
		isOwner := cache.cluster.IsOwner(node)
		if unreported := cache.departed[node]; unreported && (len(corruptJobs) > 0 || !isOwner) {
			cache.departed[node] = false
			onDeparted(node)
		}
		if isOwner {
			continue
		}
		// A corrupt plan may name the node, and then needs its report once it is repaired.
		if isNeeded, err := t.hasReport(node, corruptJobs); err != nil {
			return err
		} else if isNeeded {
			continue
		}
		ops := []clientv3.Op{deletePrefix(keys.key(progressDir, node, "")), deletePrefix(keys.key(reportsDir, node, ""))}
		if _, err := t.commit([]clientv3.Cmp{keyAbsent(keys.key(nodesDir, node))}, ops); err != nil {
			return err
		}
		delete(cache.cluster.DepartedNodes, node)
		delete(cache.departed, node)
		delete(cache.reportedJobs, node)
	}
	return nil
}

// hasReport reports whether a departed node has a report for one of the named jobs.
func (t *Term) hasReport(node string, names []string) (bool, error) {
	r, reported := t.session.registry, t.cache.reportedJobs[node]
	if reported == nil && len(names) > 0 {
		for _, dir := range []string{progressDir, reportsDir} {
			kvs, _, err := r.listKeys(t.ctx, r.keys.key(dir, node, ""), 0, clientv3.WithKeysOnly())
			if err != nil {
				return false, err
			}
			for _, kv := range kvs {
				_, _, name := r.keys.parseKey(string(kv.Key))
				reported = append(reported, name)
			}
		}
		t.cache.reportedJobs[node] = reported
	}
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(reported, name) }), nil
}

// deleteUnusedManifests deletes the manifests that no node refers to, unless a node record has changed since
// the cache's revision.
func (t *Term) deleteUnusedManifests() error {
	keys := t.session.registry.keys
	unchangedNodes := prefixUnchanged(keys.key(nodesDir), t.cache.cluster.Revision)
	for _, hash := range t.cache.listUnusedManifests() {
		_, err := t.commit([]clientv3.Cmp{unchangedNodes}, []clientv3.Op{deletePrefix(keys.key(manifestsDir, hash, ""))})
		if errors.Is(err, errConflict) {
			return nil // that write will wake the leader
		} else if err != nil {
			return err
		}
	}
	return nil
}

// trimReplies deletes all but the latest replies of the jobs that have new ones.
func (t *Term) trimReplies() error {
	r := t.session.registry
	for name := range t.cache.repliesToTrim {
		prefix := r.keys.key(repliesDir, name, "")
		found, err := r.getKey(t.ctx, prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly())
		if err != nil {
			return err
		}
		if excessCount := len(found.Kvs) - retainedReplyCount; excessCount > 0 {
			older := clientv3.OpDelete(prefix, clientv3.WithRange(string(found.Kvs[excessCount].Key)))
			if _, err := t.commit(nil, []clientv3.Op{older}); err != nil {
				return err
			}
		}
		delete(t.cache.repliesToTrim, name)
		if len(t.wake) > 0 {
			break // pending events take priority
		}
	}
	return nil
}
