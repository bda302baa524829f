package registry

import (
	"context"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// encodedManifests holds the parts of manifests, by hash. It is shared between goroutines, and is never modified.
type encodedManifests map[string][]*mvccpb.KeyValue

// readManifestParts returns the parts of the manifests with hashes. A manifest can take megabytes, so for one that the last call
// returned it reads only the keys, unless a part has changed.
func (b *snapshotBuilder) readManifestParts(ctx context.Context, hashes []string) ([]*mvccpb.KeyValue, error) {
	store := b.store
	cached, current := *store.cachedManifests.Load(), encodedManifests{}
	var reads []clientv3.Op
	for _, hash := range hashes {
		read := b.newPrefixRead(manifestsDir, hash)
		if cached[hash] != nil {
			clientv3.WithKeysOnly()(&read)
		}
		reads = append(reads, read)
	}
	kvs, err := store.getKeys(ctx, reads...)
	if err != nil {
		return nil, err
	}
	for _, kv := range kvs {
		_, hash, _ := store.keys.parseKey(string(kv.Key))
		current[hash] = append(current[hash], kv)
	}
	var parts []*mvccpb.KeyValue
	hasSameRevision := func(a, b *mvccpb.KeyValue) bool { return a.ModRevision == b.ModRevision }
	for _, hash := range hashes {
		if slices.EqualFunc(cached[hash], current[hash], hasSameRevision) {
			current[hash] = cached[hash]
		} else if cached[hash] != nil {
			if current[hash], err = store.getKeys(ctx, b.newPrefixRead(manifestsDir, hash)); err != nil {
				return nil, err
			}
		}
		parts = append(parts, current[hash]...)
	}
	store.cachedManifests.Store(&current)
	return parts, nil
}

// loadCachedManifests is loadManifests for all jobs, and decodes only the parts that its last call did not.
func (b *snapshotBuilder) loadCachedManifests(ctx context.Context) error {
	cache := &decodeCache{*b.store.decodedManifests.Load(), cacheEntries{}}
	b.cache = cache
	err := b.loadManifests(ctx, nil)
	if b.cache = nil; err == nil {
		b.store.decodedManifests.Store(&cache.current)
	}
	return err
}
