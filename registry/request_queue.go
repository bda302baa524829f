package registry

import (
	"context"
	"errors"
	"sync/atomic"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/job"
)

// queueUsage is one read of a job's queue, which concurrent callers of EnqueueRequest share.
type queueUsage struct {
	pendingCount, settingsRevision int64
	// enqueuedCount is the version of enqueuedKey, which every EnqueueRequest in the namespace increments.
	enqueuedCount int64
	// reservedCount counts the callers that were admitted on this read. It spares the others a write that would fail.
	reservedCount atomic.Int64
}

// EnqueueRequest appends request to a job's queue if requiredCapacity more requests fit, and returns its revision.
// It fails with [ErrStaleRead] if the job's settings are no longer at request.SettingsRevision.
func (s *AdminStore) EnqueueRequest(ctx context.Context, name string, request *state.Request, requiredCapacity int) (int64, error) {
	const maxConflictCount = 10
	enqueued := s.keys.key(enqueuedKey)
	for conflictCount := 0; conflictCount < maxConflictCount; {
		usage, err := s.queueReads.Do(ctx, name, func() (*queueUsage, error) { return s.readQueueUsage(ctx, name) })
		if err != nil {
			return 0, err
		}
		if usage.settingsRevision != request.SettingsRevision {
			break
		}
		capacity := job.MaxPendingRequests - usage.pendingCount
		if capacity < int64(requiredCapacity) {
			return 0, errutil.Errorf(job.ErrQueueFull, "job %q has %d pending requests, and %d more would pass the limit of %d; wait, or withdraw some",
				name, usage.pendingCount, requiredCapacity, job.MaxPendingRequests)
		}
		if usage.reservedCount.Add(1) > capacity {
			continue
		}
		// Fewer than capacity requests were enqueued since the read, so one more fits. This does not serialize concurrent
		// callers, and unlike a comparison over the queue's prefix its cost does not grow with the queue.
		hasCapacity := clientv3.Compare(clientv3.Version(enqueued), "<", usage.enqueuedCount+capacity)
		revision, err := s.commit(ctx, []clientv3.Cmp{hasCapacity, keyUnchanged(s.keys.key(settingsDir, name), request.SettingsRevision)},
			clientv3.OpPut(s.keys.key(requestsDir, name, request.ID), encode(request)), clientv3.OpPut(enqueued, ""))
		if !errors.Is(err, ErrStaleRead) {
			return revision, err
		}
		conflictCount++
	}
	return 0, ErrStaleRead
}

func (s *AdminStore) readQueueUsage(ctx context.Context, name string) (*queueUsage, error) {
	response, err := s.executeTxn(ctx, txnPart{ops: []clientv3.Op{
		clientv3.OpGet(s.keys.key(requestsDir, name, ""), clientv3.WithPrefix(), clientv3.WithCountOnly()),
		clientv3.OpGet(s.keys.key(settingsDir, name), clientv3.WithKeysOnly()),
		clientv3.OpGet(s.keys.key(enqueuedKey)),
	}})
	if err != nil {
		return nil, s.wrapUnavailable(err)
	}
	usage := &queueUsage{pendingCount: response.Responses[0].GetResponseRange().Count}
	for _, kv := range response.Responses[1].GetResponseRange().Kvs {
		usage.settingsRevision = kv.ModRevision
	}
	for _, kv := range response.Responses[2].GetResponseRange().Kvs {
		usage.enqueuedCount = kv.Version
	}
	return usage, nil
}
