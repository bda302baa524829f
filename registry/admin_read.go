package registry

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/sharding/status"
)

// ReadAll returns the whole namespace except the replies of migrated jobs. Its records are shared with later calls and must not be modified.
func (s *AdminStore) ReadAll(ctx context.Context) (*state.Snapshot, error) {
	previous := *s.cachedRecords.Load()
	current := make(cacheEntries, len(previous))
	snapshot, err := s.readDirs(ctx, &decodeCache{previous, current}, settingsDir, plansDir, requestsDir, reportsDir, progressDir, ledgersDir, outboxDir, joinsDir, announcementsDir, permitsDir)
	if err == nil {
		s.cachedRecords.Store(&current)
	}
	return snapshot, err
}

// ReadAllDefinitions returns the settings, plans and declarations of every job, and the pools' queues.
func (s *AdminStore) ReadAllDefinitions(ctx context.Context) (*state.Snapshot, error) {
	return s.readDirs(ctx, nil, settingsDir, plansDir, permitsDir)
}

// retryIfCompacted repeats a read that takes many requests at one revision, if etcd compacts that revision meanwhile.
func retryIfCompacted[T any](read func() (T, error)) (result T, err error) {
	const maxAttemptCount = 5
	for range maxAttemptCount {
		if result, err = read(); !errors.Is(err, rpctypes.ErrCompacted) {
			break
		}
	}
	return result, err
}

// readSnapshot starts a snapshot as [AdminStore.startSnapshot] does, and completes it with load.
func (s *AdminStore) readSnapshot(ctx context.Context, revision int64, names []string, load func(*snapshotBuilder) error) (*state.Snapshot, error) {
	return retryIfCompacted(func() (*state.Snapshot, error) {
		b, err := s.startSnapshot(ctx, revision, names)
		if err == nil {
			err = load(b)
		}
		if err != nil {
			return nil, err
		}
		return b.Snapshot, nil
	})
}

func (s *AdminStore) readDirs(ctx context.Context, cache *decodeCache, dirs ...string) (*state.Snapshot, error) {
	return s.readSnapshot(ctx, 0, nil, func(b *snapshotBuilder) error { return b.loadDirs(ctx, cache, dirs...) })
}

// loadDirs adds the records under dirs, and the declarations of all jobs.
func (b *snapshotBuilder) loadDirs(ctx context.Context, cache *decodeCache, dirs ...string) error {
	b.cache = cache
	kvs, err := b.store.listDirs(ctx, b.Revision, dirs...)
	if err != nil {
		return err
	}
	if cache != nil && len(cache.previous) == 0 {
		cache.previous = b.store.keys.predecodeRecords(kvs)
	}
	b.decodeRecords(kvs)
	if slices.Contains(dirs, ledgersDir) {
		if err := cmp.Or(b.loadLegacyReplies(ctx), b.loadQueueUsage(ctx)); err != nil {
			return err
		}
	}
	return b.loadManifests(ctx, nil)
}

// listDirs reads dirs concurrently, and returns their keys in the order of dirs.
func (s *AdminStore) listDirs(ctx context.Context, revision int64, dirs ...string) ([]*mvccpb.KeyValue, error) {
	kvs, errs := make([][]*mvccpb.KeyValue, len(dirs)), make([]error, len(dirs))
	var wg sync.WaitGroup
	for i, dir := range dirs {
		wg.Go(func() { kvs[i], errs[i] = s.listDir(ctx, dir, revision) })
	}
	wg.Wait()
	return slices.Concat(kvs...), cmp.Or(errs...)
}

// loadLegacyReplies reads the replies if a plan has format 1: until it is migrated, only they say which failures were repaired.
func (b *snapshotBuilder) loadLegacyReplies(ctx context.Context) error {
	if !b.hasLegacyPlan() {
		return nil
	}
	kvs, err := b.store.listDir(ctx, repliesDir, b.Revision)
	b.decodeRecords(kvs)
	return err
}

// ReadNodes returns the live nodes, without their manifests, and no jobs.
func (s *AdminStore) ReadNodes(ctx context.Context) (*state.Snapshot, error) {
	b, err := s.startSnapshot(ctx, 0, nil)
	return b.Snapshot, err
}

// ReadDefinitions returns the settings, plans and declarations of the named jobs.
func (s *AdminStore) ReadDefinitions(ctx context.Context, names []string) (*state.Snapshot, error) {
	return s.readSnapshot(ctx, 0, names, func(b *snapshotBuilder) error { return b.loadManifests(ctx, names) })
}

// ReadPlan is ReadDefinitions for one job, but leaves Declared unset if the job has a plan: manifests can take megabytes.
func (s *AdminStore) ReadPlan(ctx context.Context, name string) (*state.Snapshot, error) {
	b, err := s.startSnapshot(ctx, 0, []string{name})
	if err == nil && (b.Jobs[name] == nil || b.Jobs[name].Plan == nil) {
		err = b.loadManifests(ctx, []string{name})
	}
	return b.Snapshot, err
}

// ReadJobs returns all records of the named jobs and of those upstream of them, including requests, replies and the owners' reports.
func (s *AdminStore) ReadJobs(ctx context.Context, names ...string) (*state.Snapshot, error) {
	return s.ReadJobsAt(ctx, 0, names...)
}

// ReadJobsAt is ReadJobs as of revision, or with zero now.
func (s *AdminStore) ReadJobsAt(ctx context.Context, revision int64, names ...string) (*state.Snapshot, error) {
	return s.readSnapshot(ctx, revision, names, func(b *snapshotBuilder) error {
		loaded, err := b.loadUpstreams(ctx, names)
		// A job without a plan names its upstreams only in a manifest.
		for declaredCount := 0; err == nil && declaredCount < len(loaded); {
			if declaredCount, err = len(loaded), b.loadManifests(ctx, loaded); err == nil {
				loaded, err = b.loadUpstreams(ctx, loaded)
			}
		}
		if err != nil {
			return err
		}
		return b.loadJobRecords(ctx)
	})
}

// loadUpstreams adds the settings and plans of every job upstream of the loaded ones, and returns all their names.
func (b *snapshotBuilder) loadUpstreams(ctx context.Context, loaded []string) ([]string, error) {
	loaded, isLoaded := slices.Clip(loaded), map[string]bool{}
	for _, name := range loaded {
		isLoaded[name] = true
	}
	for index := 0; index < len(loaded); {
		var reads []clientv3.Op
		for _, name := range loaded[index:] {
			records := cmp.Or(b.Jobs[name], &state.Records{})
			for _, definition := range []*state.Definition{records.SourceDefinition(), cmp.Or(records.Plan, &state.Plan{}).Definition} {
				for _, upstream := range cmp.Or(definition, &state.Definition{}).ListUpstreams() {
					if !isLoaded[upstream] {
						loaded, isLoaded[upstream] = append(loaded, upstream), true
						reads = append(reads, b.newKeyRead(settingsDir, upstream), b.newKeyRead(plansDir, upstream))
					}
				}
			}
			index++
		}
		if err := b.loadRecords(ctx, reads...); err != nil {
			return nil, err
		}
	}
	return loaded, nil
}

// loadJobRecords adds the remaining records of the jobs whose settings and plans are loaded.
func (b *snapshotBuilder) loadJobRecords(ctx context.Context) error {
	var reads []clientv3.Op
	pools := map[string]bool{"": true}
	for name, records := range b.Jobs {
		reads = append(reads, b.newPrefixRead(requestsDir, name), b.newPrefixRead(repliesDir, name),
			b.newKeyRead(ledgersDir, name), b.newPrefixRead(outboxDir, name))
		if records.Plan == nil {
			continue
		}
		if records.Plan.JoinedAfter != 0 {
			reads = append(reads, b.newKeyRead(joinsDir, name), b.newPrefixRead(announcementsDir, name))
		}
		if pool := records.Plan.Definition.Pool.Name; !pools[pool] {
			reads, pools[pool] = append(reads, b.newPrefixRead(permitsDir, pool)), true
		}
		isSeen := map[string]bool{"": true}
		for _, slot := range records.Plan.Slots {
			if !isSeen[slot.Owner] {
				isSeen[slot.Owner] = true
				reads = append(reads, b.newKeyRead(progressDir, slot.Owner, name), b.newKeyRead(reportsDir, slot.Owner, name))
			}
		}
	}
	return cmp.Or(b.loadRecords(ctx, reads...), b.loadQueueUsage(ctx))
}

// GetSpace returns the storage usage of whichever etcd member responds.
func (s *AdminStore) GetSpace(ctx context.Context) (space status.Space, err error) {
	if _, _, err = s.connect(ctx); err != nil {
		return space, err
	}
	if space, err = s.registry.GetSpace(ctx); err != nil {
		return space, s.wrapUnavailable(err)
	}
	return space, nil
}

// GetEtcdStatus returns the status of each endpoint, and whether etcd has ever been compacted. It must follow a successful read.
func (s *AdminStore) GetEtcdStatus(ctx context.Context) (members []status.Member, wasCompacted bool, err error) {
	if wasCompacted, err = s.registry.WasEverCompacted(ctx); err != nil {
		return nil, false, s.wrapUnavailable(err)
	}
	client := s.registry.etcd()
	var endpoints []string
	if client.ActiveConnection() != nil { // an in-process client has none
		endpoints = client.Endpoints()
	}
	ctx, cancel := context.WithTimeout(ctx, 2*rpcTimeout)
	defer cancel()
	members = make([]status.Member, len(endpoints))
	var wg sync.WaitGroup
	for i, endpoint := range endpoints {
		wg.Go(func() {
			if response, err := client.Status(ctx, endpoint); err != nil {
				members[i] = status.Member{Endpoint: endpoint, Error: err.Error(), Forbidden: errors.Is(err, rpctypes.ErrPermissionDenied)}
			} else {
				space := newSpace((*pb.StatusResponse)(response))
				members[i] = status.Member{Endpoint: endpoint, Version: response.Version, Alarms: response.Errors, Space: space}
			}
		})
	}
	wg.Wait()
	return members, wasCompacted, nil
}
