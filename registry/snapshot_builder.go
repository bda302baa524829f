package registry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/state"
)

// snapshotBuilder reads and decodes records into Snapshot, all at Snapshot.Revision.
type snapshotBuilder struct {
	*state.Snapshot
	store          *AdminStore
	cache          *decodeCache
	manifestHashes map[string]string // by node ID
}

// startSnapshot fixes the revision, which is the current one if revision is zero, and loads the nodes and the named jobs' settings and plans. The builder is never nil.
func (s *AdminStore) startSnapshot(ctx context.Context, revision int64, names []string) (b *snapshotBuilder, err error) {
	b = &snapshotBuilder{store: s, manifestHashes: map[string]string{}, Snapshot: &state.Snapshot{
		Now:       time.Now().UTC(), // before the first RPC, so that a slow read makes no tick look overdue
		Namespace: s.registry.config.Namespace, MaxClockSkew: s.maxClockSkew,
		Nodes: map[string]*state.Node{}, ClockOffsets: map[string]time.Duration{},
		Jobs: map[string]*state.Records{}, SettingsRevisions: map[string]int64{},
	}}
	if b.Format, b.Revision, err = s.connect(ctx); err != nil {
		return b, err
	}
	b.Revision = cmp.Or(revision, b.Revision)
	reads := []clientv3.Op{
		b.newKeyRead(leaderKey), b.newKeyRead(restoringKey), b.newKeyRead(rewindKey),
		b.newPrefixRead(nodesDir), b.newPrefixRead(drainsDir), b.newPrefixRead(clocksDir),
	}
	for _, name := range names {
		reads = append(reads, b.newKeyRead(settingsDir, name), b.newKeyRead(plansDir, name))
	}
	return b, b.loadRecords(ctx, reads...)
}

func (b *snapshotBuilder) newKeyRead(dir string, names ...string) clientv3.Op {
	return clientv3.OpGet(b.store.keys.key(dir, names...), clientv3.WithRev(b.Revision))
}

func (b *snapshotBuilder) newPrefixRead(dir string, names ...string) clientv3.Op {
	return clientv3.OpGet(b.store.keys.key(dir, append(names, "")...), clientv3.WithRev(b.Revision), clientv3.WithPrefix())
}

func (b *snapshotBuilder) loadRecords(ctx context.Context, reads ...clientv3.Op) error {
	kvs, err := b.store.getKeys(ctx, reads...)
	b.decodeRecords(kvs)
	return err
}

func (b *snapshotBuilder) ensureJob(name string) *state.Records {
	if b.Jobs[name] == nil {
		b.Jobs[name] = &state.Records{Name: name}
	}
	return b.Jobs[name]
}

// checkDecoded reports whether err is nil. If not, it adds err to the DecodeErrors of the named job or, with no name, the snapshot.
func (b *snapshotBuilder) checkDecoded(name string, err error) bool {
	if err != nil && name != "" {
		b.ensureJob(name).DecodeErrors = append(b.ensureJob(name).DecodeErrors, err.Error())
	} else if err != nil {
		b.DecodeErrors = append(b.DecodeErrors, err.Error())
	}
	return err == nil
}

// decodeRecords adds kvs to the snapshot. Nodes must precede their drains, and plans their reports.
func (b *snapshotBuilder) decodeRecords(kvs []*mvccpb.KeyValue) {
	var outbox []*mvccpb.KeyValue
	queued := map[string]*state.Records{}
	for _, kv := range kvs {
		switch dir, first, second := b.store.keys.parseKey(string(kv.Key)); dir {
		case leaderKey:
			b.Leader = string(kv.Value)
		case rewindKey:
			if record, err := decode[rewindRecord](kv); b.checkDecoded("", err) {
				b.RewoundAt = record.Time
			}
		case restoringKey:
			b.IsRestoring = true
		case nodesDir:
			b.Nodes[first] = &state.Node{ID: first, Name: first}
			if record, err := decodeNode(kv, first); b.checkDecoded("", err) {
				b.Nodes[first], b.manifestHashes[first] = &record.Node, record.Manifest
			}
		case drainsDir:
			if node := b.Nodes[first]; node != nil {
				node.Drained = true
			}
		case clocksDir:
			if record, err := decode[clockRecord](kv); b.checkDecoded("", err) {
				b.ClockOffsets[first] = time.Duration(record.OffsetMillis) * time.Millisecond
			}
		case settingsDir:
			if settings, err := decodeCached(b.cache, kv, decodeSettings); b.checkDecoded(first, err) {
				b.ensureJob(first).Settings, b.SettingsRevisions[first] = *settings, kv.ModRevision
			}
		case plansDir:
			if plan, err := decodeCached(b.cache, kv, decodePlan); b.checkDecoded(first, err) {
				b.ensureJob(first).Plan = plan
			}
		case requestsDir:
			request, _ := decodeRequest(kv, second) // a corrupt request is returned as withdrawn
			queued[first] = b.ensureJob(first)
			queued[first].Requests = append(queued[first].Requests, request)
		case repliesDir:
			if reply, err := decodeReply(kv, second); b.checkDecoded("", err) {
				b.ensureJob(first).Replies = append(b.ensureJob(first).Replies, *reply)
			}
		case ledgersDir:
			if ledger, err := decodeCached(b.cache, kv, decodeValid[state.Ledger]); b.checkDecoded(first, err) {
				b.ensureJob(first).Ledger = ledger
			}
		case joinsDir:
			if join, err := decodeJoin(kv); b.checkDecoded(first, err) {
				b.ensureJob(first).Join = join
			}
		case announcementsDir:
			if announcement, err := decode[state.Request](kv); b.checkDecoded(first, err) {
				b.ensureJob(first).Announcements = append(b.ensureJob(first).Announcements, *announcement)
			}
		case permitsDir:
			b.Permits = append(b.Permits, *b.store.keys.decodePermit(kv))
		case outboxDir:
			outbox = append(outbox, kv)
		case progressDir, reportsDir:
			b.addReport(second, first, kv)
		}
	}
	slices.SortFunc(b.Permits, func(a, b state.Permit) int { return comparePermits(&a, &b) })
	slices.SortFunc(outbox, compareOutboxKeys)
	for _, kv := range outbox {
		_, name, _ := b.store.keys.parseKey(string(kv.Key))
		if batch, err := decodeCached(b.cache, kv, decodeOutboxBatch); b.checkDecoded(name, err) {
			b.ensureJob(name).Outbox = append(b.ensureJob(name).Outbox, batch)
		}
	}
	for _, records := range queued {
		slices.SortFunc(records.Requests, func(a, b state.Request) int { return cmp.Compare(a.Revision, b.Revision) })
	}
}

func (b *snapshotBuilder) addReport(name, nodeID string, kv *mvccpb.KeyValue) {
	records := b.Jobs[name]
	if records == nil { // a clean-exit marker, or the report of a deleted job
		return
	}
	if report, err := decodeCached(b.cache, kv, decode[state.Report]); b.checkDecoded(name, err) {
		if records.Reports == nil {
			records.Reports = map[string]*state.Report{}
		}
		records.Reports[nodeID] = report
	}
}

func decodeReply(kv *mvccpb.KeyValue, requestRevision string) (*state.Reply, error) {
	reply, err := decode[state.Reply](kv)
	if err != nil {
		return nil, err
	}
	if reply.Request.Revision, err = strconv.ParseInt(requestRevision, 10, 64); err != nil {
		return nil, newCorruptRecordError(kv, err)
	}
	return reply, nil
}

// loadManifests sets Node.Manifest and Records.Declared, for the named jobs or with nil for all. It then drops the records of no job.
func (b *snapshotBuilder) loadManifests(ctx context.Context, names []string) error {
	manifests := map[string]*state.Manifest{} // by hash
	for nodeID, hash := range b.manifestHashes {
		if hash != "" && manifests[hash] == nil {
			manifests[hash] = &state.Manifest{Jobs: map[string]*state.Definition{}, Handlers: map[string]bool{}}
		}
		b.Nodes[nodeID].Manifest = manifests[hash]
	}
	kvs, err := b.readManifestParts(ctx, slices.Sorted(maps.Keys(manifests)))
	if err != nil {
		return err
	}
	slices.SortFunc(kvs, func(a, b *mvccpb.KeyValue) int { return cmp.Compare(a.CreateRevision, b.CreateRevision) })
	for _, kv := range kvs {
		_, hash, _ := b.store.keys.parseKey(string(kv.Key))
		if part, err := decodeCached(b.cache, filterManifestPart(kv, names), decodeManifestPart); b.checkDecoded("", err) {
			manifest := manifests[hash]
			manifest.Revision = cmp.Or(manifest.Revision, part.Revision)
			maps.Copy(manifest.Jobs, part.Jobs)
			maps.Copy(manifest.Handlers, part.Handlers)
			for name, err := range part.invalidJobs {
				b.checkDecoded(name, err)
			}
		}
	}
	compareRevisions := func(a, b *state.Manifest) int { return cmp.Compare(a.Revision, b.Revision) }
	for _, manifest := range slices.SortedFunc(maps.Values(manifests), compareRevisions) {
		for name, definition := range manifest.Jobs {
			b.ensureJob(name).Declared = definition
		}
	}
	b.removeUndefinedJobs()
	return nil
}

func (b *snapshotBuilder) removeUndefinedJobs() {
	maps.DeleteFunc(b.Jobs, func(_ string, records *state.Records) bool { return !records.Exists() })
}

// filterManifestPart reduces a manifest part to its handlers and the named jobs, so that reading one job does not decode
// thousands. With nil or more than maxNameCount names it returns kv.
func filterManifestPart(kv *mvccpb.KeyValue, names []string) *mvccpb.KeyValue {
	const maxNameCount = 8
	if names == nil || len(names) > maxNameCount {
		return kv
	}
	var prefixes [][]byte
	for _, name := range names {
		prefixes = append(prefixes, []byte(`{"name":`+encode(name)))
	}
	hasNamedJob := func(data []byte) bool {
		return slices.ContainsFunc(prefixes, func(prefix []byte) bool { return bytes.Contains(data, prefix) })
	}
	part := &manifestPart{}
	if hasNamedJob(kv.Value) || bytes.Contains(kv.Value, []byte(`"handlers":`)) {
		var err error
		if part, err = decode[manifestPart](kv); err != nil {
			return kv
		}
		part.Jobs, part.Format2Jobs = append(part.Jobs, part.Format2Jobs...), nil
		part.Jobs = slices.DeleteFunc(part.Jobs, func(definition json.RawMessage) bool { return !hasNamedJob(definition) })
	}
	return &mvccpb.KeyValue{Key: kv.Key, CreateRevision: kv.CreateRevision, Value: []byte(encode(part))}
}

type decodedManifestPart struct {
	state.Manifest
	invalidJobs map[string]error
}

func decodeManifestPart(kv *mvccpb.KeyValue) (part *decodedManifestPart, err error) {
	part = &decodedManifestPart{}
	part.invalidJobs, err = addManifestPart(&part.Manifest, kv)
	return part, err
}

func (b *snapshotBuilder) hasLegacyPlan() bool {
	for _, records := range b.Jobs {
		if records.Plan != nil && records.Plan.Format < state.Format2 {
			return true
		}
	}
	return false
}
