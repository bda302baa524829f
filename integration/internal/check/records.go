package check

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Records holds the etcd writes of one namespace.
type Records struct {
	// Writes are in revision order.
	Writes []Write `json:"writes"`
	// Partial means that etcd was compacted and Writes holds only the final value of each key. The
	// rules then use the last definition of each job, and take outcomes from events.
	Partial bool `json:"partial,omitempty"`
}

// Write is a put or delete of one key.
type Write struct {
	// Key is relative to the namespace's prefix.
	Key            string `json:"key"`
	Value          string `json:"value,omitempty"`
	Deleted        bool   `json:"deleted,omitempty"`
	Revision       int64  `json:"revision"`
	CreateRevision int64  `json:"create_revision,omitempty"`
	// At is optional, and only for the timeline.
	At time.Time `json:"at,omitzero"`
	// WriterName is optional: the NodeName of the process that made the write.
	WriterName string `json:"writer_name,omitempty"`
}

// FormatKeyPrefix returns the prefix of the keys of a namespace whose name needs no escaping.
func FormatKeyPrefix(namespace string) string { return "/shardcron/" + namespace + "/" }

// NewWrite converts a key-value pair from a Get response or a watch event.
func NewWrite(namespace string, kv *mvccpb.KeyValue) Write {
	return Write{
		Key: strings.TrimPrefix(string(kv.Key), FormatKeyPrefix(namespace)), Value: string(kv.Value),
		Deleted: kv.CreateRevision == 0, Revision: kv.ModRevision, CreateRevision: kv.CreateRevision,
	}
}

// ReadRecords reads all writes of a namespace, or its current keys if etcd has been compacted.
// Leaked keys are detected only if it is called while there is a leader.
func ReadRecords(ctx context.Context, client *clientv3.Client, namespace string) (Records, error) {
	current, err := client.Get(ctx, FormatKeyPrefix(namespace), clientv3.WithPrefix())
	if err != nil || len(current.Kvs) == 0 {
		return Records{}, err
	}
	snapshot := Records{Partial: true}
	var lastRevision int64
	for _, kv := range current.Kvs {
		snapshot.Writes = append(snapshot.Writes, NewWrite(namespace, kv))
		lastRevision = max(lastRevision, kv.ModRevision)
	}
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer cancel()
	var history Records
	for response := range client.Watch(ctx, FormatKeyPrefix(namespace), clientv3.WithPrefix(), clientv3.WithRev(1)) {
		if err := response.Err(); errors.Is(err, rpctypes.ErrCompacted) {
			return snapshot, nil
		} else if err != nil {
			return Records{}, err
		}
		for _, event := range response.Events {
			history.Writes = append(history.Writes, NewWrite(namespace, event.Kv))
		}
		if count := len(history.Writes); count > 0 && history.Writes[count-1].Revision >= lastRevision {
			return history, nil
		}
	}
	return Records{}, fmt.Errorf("watch of namespace %q closed before revision %d: %w", namespace, lastRevision, context.Cause(ctx))
}
