package registry

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/job"
)

// reportLocation is a bit set of the prefixes under which a job's report may be stored. A report is under one
// of them, and moves to the other in one transaction.
type reportLocation uint8

const (
	inProgressDir reportLocation = 1 << iota
	inFeedDir
)

// SaveReport queues a deferred write of a job's report.
func (s *Session) SaveReport(name string) { s.writer.enqueueDeferred(s.newReportWrite(name)) }

// CommitReport queues an urgent write of a job's report. The channel is closed once a report built after this
// call is durable, which is never if the session ends first.
func (s *Session) CommitReport(name string) <-chan struct{} {
	return s.writer.enqueueUrgent(s.newReportWrite(name))
}

// Flush waits until every queued write is durable.
func (s *Session) Flush(ctx context.Context) error { return s.waitForCommit(ctx, s.writer.flush()) }

// WriterLag returns the age of the oldest write that is not durable yet.
func (s *Session) WriterLag() time.Duration { return s.writer.computeLag() }

func (s *Session) newReportWrite(name string) *write {
	locations := s.writer.reportLocations
	var target reportLocation
	var outboxSequence int64
	var resultCount int
	var isIncomplete bool
	build := func() []clientv3.Op {
		report := s.handler.BuildReport(name)
		// Only an etcd with a low --max-txn-ops makes results precede their report. Each takes up to two operations.
		const reportOpCount = 3
		resultCount = min(len(report.Results), max(1, (s.writer.limits.maxOps-reportOpCount)/2))
		ops := s.registry.keys.buildResultOps(name, report.Results[:resultCount], s.clock.Now)
		if isIncomplete = resultCount < len(report.Results); isIncomplete {
			return ops
		}
		switch {
		case len(report.Entries) == 0:
			target = 0
		case report.Watched:
			target = inFeedDir
		default:
			target = inProgressDir
		}
		locations[name] |= target
		if batch := report.Outbox; batch != nil {
			batch.Source, outboxSequence = s.id, batch.Sequence
			ops = append(ops, s.registry.keys.newOutboxPut(name, batch))
		}
		for i, dir := range [...]string{progressDir, reportsDir} {
			if location := reportLocation(1) << i; location == target {
				ops = append(ops, clientv3.OpPut(s.registry.keys.key(dir, s.id, name), encode(report)))
			} else if locations[name]&location != 0 {
				ops = append(ops, clientv3.OpDelete(s.registry.keys.key(dir, s.id, name)))
			}
		}
		return ops
	}
	onCommit := func() (isDone bool) {
		if resultCount > 0 {
			s.handler.AcknowledgeResults(name, resultCount)
		}
		if isIncomplete {
			return false
		}
		locations[name] = target
		if target == 0 {
			delete(locations, name)
		}
		if outboxSequence != 0 {
			s.handler.AcknowledgeOutbox(name, outboxSequence)
		}
		return true
	}
	return &write{key: "job/" + name, build: build, onCommit: onCommit}
}

// LoadCheckpoint returns a shard's checkpoint, or nil. It retries until ctx or the session ends.
func (s *Session) LoadCheckpoint(ctx context.Context, name string, shardEpoch int64, shard int) ([]byte, error) {
	response, err := retryutil.Retry(ctx, func(error) bool { return s.ctx.Err() == nil }, func() (*clientv3.GetResponse, error) {
		return s.registry.getKey(ctx, s.registry.keys.checkpointKey(name, shardEpoch, shard))
	})
	if err != nil {
		return nil, errors.Join(context.Cause(ctx), context.Cause(s.ctx))
	}
	if len(response.Kvs) == 0 {
		return nil, nil
	}
	return response.Kvs[0].Value, nil
}

// SaveCheckpoint stores a shard's checkpoint. The caller must not have released the shard.
func (s *Session) SaveCheckpoint(ctx context.Context, name string, shardEpoch int64, shard int, value []byte) error {
	key := s.registry.keys.checkpointKey(name, shardEpoch, shard)
	op := clientv3.OpPut(key, string(value))
	if len(value) == 0 {
		op = clientv3.OpDelete(key)
	}
	return s.waitForCommit(ctx, s.writer.enqueueUrgent(&write{key: key, build: fixedOps(op), ctx: ctx}))
}

// EnqueueDependents adds request to the queue of each dependent, unless the job's last such request had the
// same ID, which makes a repeat by a successor harmless. It returns the dependents whose queue is full.
func (s *Session) EnqueueDependents(ctx context.Context, name string, dependents []string, request state.Request) (full []string, err error) {
	keys := s.registry.keys
	marker, identity := keys.key(announcedDir, name), request.ID
	puts := []clientv3.Op{clientv3.OpPut(marker, identity)}
	for _, dependent := range dependents {
		if s.watcher.countPendingRequests(dependent) >= job.MaxPendingRequests {
			full = append(full, dependent)
			continue
		}
		puts = append(puts, clientv3.OpPut(keys.key(requestsDir, dependent, uuid.NewString()), encode(request)))
	}
	// A comparison with a missing key fails, so it is the Else branch that writes.
	enqueueOnce := clientv3.OpTxn([]clientv3.Cmp{clientv3.Compare(clientv3.Value(marker), "=", identity)}, nil, puts)
	return full, s.waitForCommit(ctx, s.writer.enqueueUrgent(&write{key: marker, build: fixedOps(enqueueOnce), ctx: ctx, nestedOpCount: len(puts)}))
}
