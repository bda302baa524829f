package registry

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/state"
)

// JobRange selects the first Size jobs, in the order of their keys, whose names have Prefix and come after After.
type JobRange struct {
	Prefix, After string
	Size          int
	// IsSelected chooses, among those, the jobs whose records are read.
	IsSelected func(name string) bool
}

// JobRangeResult holds the selected jobs of a [JobRange].
type JobRangeResult struct {
	// Snapshot has every record of Names except replies, and the definitions of the jobs upstream of them.
	Snapshot *state.Snapshot
	Names    []string
	// Last is the After of the next range, or empty if no job follows.
	Last string
}

// ReadJobRange reads the records of consecutive jobs, with a number of requests that does not depend on their count.
func (s *AdminStore) ReadJobRange(ctx context.Context, query JobRange) (result JobRangeResult, err error) {
	result.Snapshot, err = s.readSnapshot(ctx, 0, nil, func(b *snapshotBuilder) (err error) {
		if err = b.loadCachedManifests(ctx); err != nil {
			return err
		}
		if result.Names, result.Last, err = b.listNames(ctx, query); err != nil {
			return err
		}
		if result.Names = slices.DeleteFunc(result.Names, func(name string) bool { return !query.IsSelected(name) }); len(result.Names) == 0 {
			return nil
		}
		err = b.loadJobRange(ctx, result.Names)
		result.Names = slices.DeleteFunc(result.Names, func(name string) bool { return b.Jobs[name] == nil }) // its settings define no job
		return err
	})
	return result, err
}

// listNames returns the names in a range and, unless they are the last of its prefix, the last of them. Declared must be set.
func (b *snapshotBuilder) listNames(ctx context.Context, query JobRange) (names []string, last string, err error) {
	keys := b.store.keys
	from := escape(query.Prefix)
	if query.After != "" {
		from = max(from, escape(query.After)+"\x00")
	}
	namesByKey, through := map[string]string{}, ""
	for _, dir := range []string{settingsDir, plansDir} {
		end := clientv3.GetPrefixRangeEnd(keys.key(dir, query.Prefix))
		if through != "" { // etcd counts every key of a range, whatever the limit
			end = keys.key(dir, through) + "\x00"
		}
		kvs, err := b.store.getKeys(ctx, clientv3.OpGet(keys.key(dir)+from, clientv3.WithRange(end),
			clientv3.WithRev(b.Revision), clientv3.WithKeysOnly(), clientv3.WithLimit(int64(query.Size)+1)))
		if err != nil {
			return nil, "", err
		}
		for i, kv := range kvs {
			_, name, _ := keys.parseKey(string(kv.Key))
			if namesByKey[escape(name)] = name; i == query.Size {
				through = name
			}
		}
	}
	for name := range b.Jobs { // a declared job has no key until a leader has planned it
		if key := escape(name); key >= from && strings.HasPrefix(name, query.Prefix) {
			namesByKey[key] = name
		}
	}
	for _, key := range slices.Sorted(maps.Keys(namesByKey)) {
		if len(names) == query.Size {
			return names, names[len(names)-1], nil
		}
		names = append(names, namesByKey[key])
	}
	return names, "", nil
}

// loadJobRange adds the records of names, which are in the order of their keys.
func (b *snapshotBuilder) loadJobRange(ctx context.Context, names []string) error {
	keys, first, last := b.store.keys, escape(names[0]), escape(names[len(names)-1])
	newRangeRead := func(prefix, from, end string) clientv3.Op {
		return clientv3.OpGet(prefix+from, clientv3.WithRange(prefix+end), clientv3.WithRev(b.Revision))
	}
	isSelected, firstDir, lastDir := map[string]bool{}, first+"/", last+"/"
	for _, name := range names {
		// "a/" sorts after "a-1/", so the jobs' directories are not in the order of their names.
		isSelected[name], firstDir, lastDir = true, min(firstDir, escape(name)+"/"), max(lastDir, escape(name)+"/")
	}
	loadSelected := func(reads []clientv3.Op) error {
		kvs, err := b.store.getKeys(ctx, reads...)
		b.decodeRecords(slices.DeleteFunc(kvs, func(kv *mvccpb.KeyValue) bool {
			dir, name, second := keys.parseKey(string(kv.Key))
			if dir == reportsDir || dir == progressDir {
				name = second
			}
			return dir != permitsDir && !isSelected[name]
		}))
		return err
	}

	var reads []clientv3.Op
	for _, dir := range []string{settingsDir, plansDir, ledgersDir, joinsDir} {
		reads = append(reads, newRangeRead(keys.key(dir), first, last+"\x00"))
	}
	for _, dir := range []string{requestsDir, outboxDir, announcementsDir} {
		reads = append(reads, newRangeRead(keys.key(dir), firstDir, clientv3.GetPrefixRangeEnd(lastDir)))
	}
	if err := loadSelected(reads); err != nil {
		return err
	}
	reads = nil
	owners, pools := map[string]bool{"": true}, map[string]bool{"": true}
	for _, name := range names {
		plan := cmp.Or(b.ensureJob(name).Plan, &state.Plan{Definition: &state.Definition{}})
		for i := range plan.Slots {
			if owner := plan.Slots[i].Owner; !owners[owner] {
				owners[owner] = true
				reads = append(reads,
					newRangeRead(keys.key(progressDir, owner, ""), first, last+"\x00"), newRangeRead(keys.key(reportsDir, owner, ""), first, last+"\x00"))
			}
		}
		if pool := plan.Definition.Pool.Name; !pools[pool] {
			reads, pools[pool] = append(reads, b.newPrefixRead(permitsDir, pool)), true
		}
	}
	if b.hasLegacyPlan() {
		reads = append(reads, newRangeRead(keys.key(repliesDir), firstDir, clientv3.GetPrefixRangeEnd(lastDir)))
	}
	if err := loadSelected(reads); err != nil {
		return err
	}
	if _, err := b.loadUpstreams(ctx, names); err != nil {
		return err
	}
	b.removeUndefinedJobs()
	return b.loadQueueUsage(ctx)
}
