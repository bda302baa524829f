package registry

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/state"
)

// Format is the newest format that this release reads, and that of a new namespace.
const Format = state.LatestFormat

// ErrNewerFormat means that a later release has written data that this one cannot use safely.
var ErrNewerFormat = errors.New("written by a newer release of shardcron; upgrade this one")

// readFormat returns the namespace's format, which is [Format] if it is empty, and etcd's revision.
func (r *Registry) readFormat(ctx context.Context) (format int, revision int64, err error) {
	response, err := r.getKey(ctx, r.keys.key(formatKey))
	if err != nil {
		return 0, 0, r.wrapWithEndpoints(explainTimeout(ctx, r.etcd(), err))
	}
	if len(response.Kvs) == 0 {
		return Format, response.Header.Revision, nil
	}
	if format, err = strconv.Atoi(string(response.Kvs[0].Value)); err != nil || format > Format {
		return 0, 0, fmt.Errorf("namespace %q has format %q, and this release knows %d: %w",
			r.config.Namespace, response.Kvs[0].Value, Format, ErrNewerFormat)
	}
	return format, response.Header.Revision, nil
}

// buildFormatPuts returns the operations that set the format. Format 1 has no watchedFormatKey.
func (k keyspace) buildFormatPuts(format int) []clientv3.Op {
	ops := []clientv3.Op{clientv3.OpPut(k.key(formatKey), strconv.Itoa(format))}
	if format > state.Format1 {
		ops = append(ops, clientv3.OpPut(k.key(watchedFormatKey), strconv.Itoa(format)))
	}
	return ops
}

// newFormatPut returns the operation that gives an empty namespace the latest format.
func (k keyspace) newFormatPut() clientv3.Op {
	return clientv3.OpTxn([]clientv3.Cmp{keyAbsent(k.key(formatKey))}, k.buildFormatPuts(Format), nil)
}

// buildUpgrade raises the format, unless a node has joined since revision, at which all nodes knew it, or it is higher already.
func (k keyspace) buildUpgrade(revision int64) txnPart {
	return txnPart{ops: k.buildFormatPuts(Format), conditions: []clientv3.Cmp{
		clientv3.Compare(clientv3.CreateRevision(k.key(nodesDir)), "<", revision+1).WithPrefix(),
		clientv3.Compare(clientv3.ModRevision(k.key(formatKey)), "<", revision+1),
	}}
}

// UpgradeFormat raises the namespace to [Format]. Every node in the cache must know it.
func (t *Term) UpgradeFormat() error {
	upgrade := t.session.registry.keys.buildUpgrade(t.cache.cluster.Revision)
	_, err := t.commit(upgrade.conditions, upgrade.ops)
	return err
}

// UpgradeFormat raises the namespace to [Format]. It fails with [ErrStaleRead] if a node has joined since snapshot.
func (s *AdminStore) UpgradeFormat(ctx context.Context, snapshot *state.Snapshot) error {
	upgrade := s.keys.buildUpgrade(snapshot.Revision)
	_, err := s.commit(ctx, upgrade.conditions, upgrade.ops...)
	return err
}

// EvictNode deletes the key of a node of an older release that registered between its format check and an upgrade. It
// cannot have been granted a shard. It notices the deletion, and then refuses to join again.
func (t *Term) EvictNode(id string) error {
	_, err := t.commit(nil, []clientv3.Op{clientv3.OpDelete(t.session.registry.keys.key(nodesDir, id))})
	return err
}

// LoadLegacyReplies adds to the cluster the replies of jobs whose plans still have format 1, once per listing. They are
// the only record of those jobs' reruns and manual runs.
func (t *Term) LoadLegacyReplies() error {
	r, cluster := t.session.registry, t.cache.cluster
	if t.cache.hasLegacyReplies || cluster.Format < state.Format2 {
		return nil
	}
	if cluster.HasLegacyPlan() {
		kvs, _, err := r.listKeys(t.ctx, r.keys.key(repliesDir), 0)
		if err != nil {
			return err
		}
		for _, kv := range kvs {
			_, name, revision := r.keys.parseKey(string(kv.Key))
			records := cluster.MarkDirty(name)
			if reply, err := decodeReply(kv, revision); err == nil && records.Plan() != nil && records.Plan().Format < state.Format2 {
				records.LegacyReplies = append(records.LegacyReplies, *reply)
			}
		}
	}
	t.cache.hasLegacyReplies = true
	return nil
}
