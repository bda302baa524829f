package registry

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/clock"
	"github.com/shardcron/shardcron/internal/util/nodeid"
	"github.com/shardcron/shardcron/job"
)

// SessionHandler receives a session's callbacks. Its methods must not wait for etcd.
type SessionHandler interface {
	// Assign gives the node's current assignment for a job, or nil if it owns no slot.
	Assign(name string, assignment *state.Assignment)
	// Halt reports that a job's plan is unreadable. The node keeps its slots and starts no run.
	Halt(name string)
	// Interrupt asks for the runs with these keys to be cancelled.
	Interrupt(name string, keys []string)
	// BuildReport returns the current state of the slots that the node owns of a job.
	BuildReport(name string) state.Report
	// AcknowledgeOutbox reports that a job's outbox entries up to sequence are committed.
	AcknowledgeOutbox(name string, sequence int64)
	// AcknowledgeResults reports that the first count results of a job's last report are committed.
	AcknowledgeResults(name string, count int)
	// SetLeaseInDoubt reports that the lease may be about to expire, or with false that it was renewed.
	SetLeaseInDoubt(inDoubt bool)
}

// Session is a node's registration under one lease and one id.
type Session struct {
	registry *Registry
	clock    *clock.Clock
	log      *slog.Logger
	id       string
	lease    clientv3.LeaseID
	ttl      time.Duration

	// ctx ends with the session, and its cause says why.
	ctx       context.Context
	cancelCtx context.CancelCauseFunc
	loops     sync.WaitGroup
	handler   SessionHandler

	leaseDeadline atomic.Pointer[dualClockTime]
	// maxRevision is the highest revision that the session has observed.
	maxRevision  atomic.Int64
	writer       *writer
	watcher      *assignmentWatcher
	clockSampler *clockSampler
	// deletionLock is a mutex that can be awaited with a context, for the deletions of ended tasks.
	deletionLock chan struct{}

	// joinCount is the version of sessionsKey after this session joined, and previousID is the process's session before it.
	joinCount  int64
	previousID string
	// isRewindChecked means that reportRewind has stored its finding.
	isRewindChecked bool
	// isDrained means that an operator has drained the node. Its next session inherits that.
	isDrained atomic.Bool

	recordMu sync.Mutex
	record   nodeRecord
}

// Join grants a lease and registers a node under a new id. The node gets no shards until it has published a
// manifest. The caller must call [Session.Start] and then [Session.Close].
func (r *Registry) Join(ctx context.Context, node state.Node, ttl time.Duration, c *clock.Clock) (*Session, error) {
	if err := r.connect(ctx); err != nil {
		return nil, err
	}
	if _, _, err := r.readFormat(ctx); err != nil { // it may have changed since an earlier session
		return nil, err
	}
	previous := r.lastSession
	if previous != nil {
		if err := previous.reportRewind(ctx); err != nil {
			return nil, r.wrapWithEndpoints(err)
		}
	}
	rpcCtx, cancel := newRPCContext(ctx, rpcTimeout)
	defer cancel()
	monotonic, wall := c.Read()
	granted, err := retryOnNoLeader(rpcCtx, func() (*clientv3.LeaseGrantResponse, error) {
		return r.etcd().Grant(rpcCtx, int64(math.Ceil(ttl.Seconds())))
	})
	if err != nil {
		return nil, r.wrapWithEndpoints(err)
	}
	node.ID = nodeid.New(node.Name)
	node.JoinedAt, node.MaxFormat = c.Now().UnixMilli(), Format
	s := &Session{
		registry: r, clock: c, log: r.log.With("node", node.ID), id: node.ID,
		lease: granted.ID, ttl: time.Duration(granted.TTL) * time.Second, record: nodeRecord{Node: node},
		deletionLock: make(chan struct{}, 1),
	}
	s.extendLease(monotonic, wall)
	// If the outcome is unknown the id is abandoned. A node without a manifest gets no shards, and its lease
	// expires.
	joins := r.keys.key(sessionsKey)
	ops := []clientv3.Op{clientv3.OpPut(joins, ""), clientv3.OpGet(joins), r.keys.newFormatPut(), s.newRecordPut(), s.newLeasedPut(writersDir, formatSortable(0))}
	if previous != nil {
		if s.previousID = previous.id; previous.isDrained.Load() {
			s.isDrained.Store(true)
			ops = append(ops, r.keys.buildDrainOps(s.id, s.lease, true)...)
		}
	}
	response, err := retryOnNoLeader(rpcCtx, r.etcd().Txn(rpcCtx).Then(ops...).Commit)
	if err != nil {
		return nil, r.wrapWithEndpoints(err)
	}
	s.maxRevision.Store(response.Header.Revision)
	s.joinCount, r.lastSession = response.Responses[1].GetResponseRange().Kvs[0].Version, s
	s.ctx, s.cancelCtx = context.WithCancelCause(context.WithoutCancel(ctx))
	s.writer, s.watcher, s.clockSampler = newWriter(s), newAssignmentWatcher(s), newClockSampler(s)
	return s, nil
}

// Start starts lease renewal, the writer and the watch that calls handler.
func (s *Session) Start(handler SessionHandler) {
	s.handler = handler
	s.loops.Go(s.monitorLease)
	s.loops.Go(s.verifyRegistration)
	s.loops.Go(s.writer.run)
	if s.previousID != "" {
		s.loops.Go(func() { s.recordSurvival(s.previousID) })
	}
	s.loops.Go(func() {
		s.registry.listAndWatch(s.ctx, s.registry.keys.key(feedDir), s.watcher.isForeignPlan, s.watcher.apply)
	})
}

// ID returns the node's id.
func (s *Session) ID() string { return s.id }

// Context ends when the session does. If the lease was lost, its cause wraps [job.ErrShardLost].
func (s *Session) Context() context.Context { return s.ctx }

func (s *Session) abortSession(reason string) {
	s.cancelCtx(fmt.Errorf("%w: %s", job.ErrShardLost, reason))
}

func (s *Session) observeRevision(revision int64) {
	for seen := s.maxRevision.Load(); revision > seen && !s.maxRevision.CompareAndSwap(seen, revision); {
		seen = s.maxRevision.Load()
	}
}

func (s *Session) newLeasedPut(dir, value string) clientv3.Op {
	return clientv3.OpPut(s.registry.keys.key(dir, s.id), value, clientv3.WithLease(s.lease))
}

func (s *Session) newRecordPut() clientv3.Op {
	s.recordMu.Lock()
	defer s.recordMu.Unlock()
	return s.newLeasedPut(nodesDir, encode(s.record))
}

// updateRecord changes the node's record, and returns a channel that is closed once the change is committed.
func (s *Session) updateRecord(change func(*nodeRecord)) <-chan struct{} {
	s.recordMu.Lock()
	change(&s.record)
	s.recordMu.Unlock()
	return s.writer.enqueueUrgent(&write{key: nodesDir, build: func() []clientv3.Op { return []clientv3.Op{s.newRecordPut()} }})
}

// SetState publishes whether the node takes shards. It does not wait for the commit.
func (s *Session) SetState(state state.NodeState) {
	s.updateRecord(func(record *nodeRecord) { record.State = state })
}

// waitForCommit waits until committed is closed, or ctx or the session ends.
func (s *Session) waitForCommit(ctx context.Context, committed <-chan struct{}) error {
	select {
	case <-committed:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	}
}

// Leave revokes the lease of a node that has released every shard that it started. It first stores a clean-exit
// marker, so that a grant that raced with the exit is not treated as a crash.
func (s *Session) Leave(ctx context.Context) error {
	if err := s.Flush(ctx); err != nil {
		return err
	}
	cleanExitOp := clientv3.OpPut(s.registry.keys.key(progressDir, s.id, ""), "left")
	if err := s.waitForCommit(ctx, s.writer.enqueueUrgent(&write{key: progressDir, build: fixedOps(cleanExitOp)})); err != nil {
		return err
	}
	s.Close()
	s.Revoke(ctx)
	return nil
}

// Revoke makes a best-effort attempt to revoke the lease of a closed session. If it fails, the lease expires.
func (s *Session) Revoke(ctx context.Context) {
	if s.reportRewind(ctx) != nil {
		return
	}
	ctx, cancel := newRPCContext(ctx, rpcTimeout)
	defer cancel()
	_, _ = retryOnNoLeader(ctx, func() (*clientv3.LeaseRevokeResponse, error) { return s.registry.etcd().Revoke(ctx, s.lease) })
}

// Close stops the session's goroutines and waits for them. The lease is left to expire.
func (s *Session) Close() {
	s.cancelCtx(job.ErrShutdown)
	s.loops.Wait()
}
