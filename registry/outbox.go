package registry

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

func (k keyspace) newOutboxPut(name string, batch *state.OutboxBatch) clientv3.Op {
	return clientv3.OpPut(k.key(outboxDir, name, batch.Source, formatSortable(batch.Sequence)), encode(batch))
}

// buildOutboxPuts splits entries that no node's writer sends into batches that each leave room for a plan in their transaction.
func (k keyspace) buildOutboxPuts(name string, jobCreatedAt job.Millis, entries []state.OutboxEntry) (ops []clientv3.Op) {
	const maxBatchEntries = 500
	batch := &state.OutboxBatch{JobCreatedAt: jobCreatedAt, Source: uuid.NewString()}
	for chunk := range slices.Chunk(entries, maxBatchEntries) {
		batch.Entries, batch.Sequence = chunk, batch.Sequence+int64(len(chunk))
		ops = append(ops, k.newOutboxPut(name, batch))
	}
	return ops
}

// parseOutboxKey returns the source and the sequence number in an outbox key.
func parseOutboxKey(key []byte) (source string, sequence int64) {
	rest, sequenceText, _ := strings.CutLast(string(key), "/")
	_, source, _ = strings.CutLast(rest, "/")
	sequence, _ = strconv.ParseInt(sequenceText, 10, 64)
	return unescape(source), sequence
}

func decodeOutboxBatch(kv *mvccpb.KeyValue) (*state.OutboxBatch, error) {
	batch, err := decodeValid[state.OutboxBatch](kv)
	if err == nil {
		batch.Source, batch.Sequence = parseOutboxKey(kv.Key)
	}
	return batch, err
}

// compareOutboxKeys orders batches as they were written. Those of one transaction share a source, so their keys sort by sequence.
func compareOutboxKeys(a, b *mvccpb.KeyValue) int {
	return cmp.Or(cmp.Compare(a.CreateRevision, b.CreateRevision), bytes.Compare(a.Key, b.Key))
}

// AppendOutbox writes an operator's entries for a job, and returns the revision of the last. It fails with [ErrStaleRead] if the
// job's settings have changed since records was read, or the job is gone.
func (s *AdminStore) AppendOutbox(ctx context.Context, records *state.Records, entries []state.OutboxEntry) (revision int64, err error) {
	conditions := []clientv3.Cmp{
		keyExists(s.keys.key(plansDir, records.Name)), keyUnchanged(s.keys.key(settingsDir, records.Name), records.Settings.Revision),
	}
	for _, put := range s.keys.buildOutboxPuts(records.Name, records.Plan.CreatedAt, entries) {
		if revision, err = s.commit(ctx, conditions, put); err != nil {
			break
		}
	}
	return revision, err
}
