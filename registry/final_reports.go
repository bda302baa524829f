package registry

import (
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/shardcron/shardcron/internal/state"
)

// LoadFinalReports adds to the cluster the unwatched reports of owners whose node key is deleted. The write
// guard rejects their writes, so what is read is final. Their watched reports are in the cache already.
func (t *Term) LoadFinalReports() error {
	r, cache := t.session.registry, t.cache
	for _, node := range cache.cluster.ListMissingOwners() {
		if cache.cluster.DepartedNodes[node] != nil && !cache.hasCorruptReport[node] {
			continue
		}
		found, _, err := r.listKeys(t.ctx, r.keys.key(progressDir, node, ""), 0)
		if err != nil {
			return err
		}
		for _, name := range cache.cluster.ListCorruptJobs() {
			key := r.keys.key(progressDir, node, name)
			if !slices.ContainsFunc(found, func(kv *mvccpb.KeyValue) bool { return string(kv.Key) == key }) {
				cache.setDecodeError(name, key, nil)
			}
		}
		hadCorruptReport := cache.hasCorruptReport[node]
		delete(cache.hasCorruptReport, node)
		finalReports := &state.FinalReports{Reports: map[string]*state.Report{}}
		for _, kv := range found {
			_, _, name := r.keys.parseKey(string(kv.Key))
			if name == "" {
				finalReports.CleanExit = true
				continue
			}
			report, err := decode[state.Report](kv)
			if finalReports.Reports[name] = report; err != nil {
				cache.hasCorruptReport[node] = true
			}
			if err != nil || hadCorruptReport { // otherwise a packed job stays packed until its batch is replanned
				cache.setDecodeError(name, string(kv.Key), err)
			}
		}
		if cache.cluster.DepartedNodes[node] == nil {
			if !finalReports.CleanExit {
				t.session.log.Warn("a node is gone without releasing its shards; they are taken over", "gone", node)
			}
			cache.departed[node] = true
			cache.cluster.MarkAllDirty()
		}
		cache.cluster.DepartedNodes[node] = finalReports
	}
	return nil
}
