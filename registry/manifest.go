package registry

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strconv"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/shardcron/shardcron/internal/state"
)

// manifestPart is a piece of a manifest, small enough for one request.
type manifestPart struct {
	Jobs     []json.RawMessage `json:"jobs,omitempty"`
	Handlers []string          `json:"handlers,omitempty"`
	// Format2Jobs holds the definitions that a release of format 1 would misread. It ignores this field.
	Format2Jobs []json.RawMessage `json:"jobs2,omitempty"`
}

// PublishManifest stores the definitions that this node declares, from [state.EncodeDefinition], and the names
// of its handlers, both sorted by name. Replicas of one build share the upload, and repair a corrupt part.
// Calls must not overlap.
func (s *Session) PublishManifest(ctx context.Context, jobs []state.EncodedDefinition, handlers []string) error {
	parts, hash := packManifest(jobs, handlers)
	// Setting Uploading first keeps the leader from deleting the manifest during the upload.
	if err := s.waitForCommit(ctx, s.updateRecord(func(record *nodeRecord) { record.Uploading = hash })); err != nil {
		return err
	}
	for i, part := range parts {
		key := s.registry.keys.key(manifestsDir, hash, strconv.Itoa(i))
		found, err := s.registry.getKey(ctx, key)
		stored := &mvccpb.KeyValue{}
		if err == nil && len(found.Kvs) > 0 {
			stored = found.Kvs[0]
		}
		if string(stored.Value) == part {
			continue
		}
		// Replicas that start together all find the part missing. The conditional put lets only one wake the
		// leader.
		upload := putIfUnchanged(key, stored.ModRevision, part)
		if err := s.waitForCommit(ctx, s.writer.enqueueUrgent(&write{key: key, build: fixedOps(upload), nestedOpCount: 1})); err != nil {
			return err
		}
	}
	return s.waitForCommit(ctx, s.updateRecord(func(record *nodeRecord) { record.Manifest, record.Uploading = hash, "" }))
}

func packManifest(jobs []state.EncodedDefinition, handlers []string) (parts []string, hash string) {
	digest := sha256.New()
	var part manifestPart
	partBytes := 0
	finishPart := func() {
		parts = append(parts, encode(part))
		digest.Write([]byte(parts[len(parts)-1]))
		part, partBytes = manifestPart{}, 0
	}
	addBytes := func(byteCount int) {
		partBytes += byteCount
		if partBytes > maxTxnBytes/2 {
			finishPart()
		}
	}
	for _, definition := range jobs {
		if definition.RequiredFormat > state.Format1 {
			part.Format2Jobs = append(part.Format2Jobs, definition.JSON)
		} else {
			part.Jobs = append(part.Jobs, definition.JSON)
		}
		addBytes(len(definition.JSON))
	}
	for _, name := range handlers {
		part.Handlers = append(part.Handlers, name)
		addBytes(len(name))
	}
	finishPart()
	return parts, hex.EncodeToString(digest.Sum(nil)[:12])
}

// addManifestPart decodes a part into manifest. Invalid definitions are left out, and returned with their
// errors by job name.
func addManifestPart(manifest *state.Manifest, kv *mvccpb.KeyValue) (invalid map[string]error, err error) {
	part, err := decode[struct {
		Jobs        []*state.Definition `json:"jobs"`
		Format2Jobs []*state.Definition `json:"jobs2"`
		Handlers    []string            `json:"handlers"`
	}](kv)
	if err != nil {
		return nil, err
	}
	if manifest.Jobs == nil {
		manifest.Jobs = map[string]*state.Definition{}
		manifest.Handlers = map[string]bool{}
		manifest.Revision = kv.CreateRevision
	}
	manifest.Revision = min(manifest.Revision, kv.CreateRevision)
	invalid = map[string]error{}
	for _, definition := range append(part.Jobs, part.Format2Jobs...) {
		if definition == nil {
			continue
		}
		if err := definition.Validate(); err != nil {
			invalid[definition.Name] = newCorruptRecordError(kv, err)
			continue
		}
		definition.Shards = definition.ShardCount()
		manifest.Jobs[definition.Name] = definition
		manifest.RequiredFormat = max(manifest.RequiredFormat, definition.RequiredFormat())
	}
	for _, name := range part.Handlers {
		manifest.Handlers[name] = true
	}
	return invalid, nil
}
