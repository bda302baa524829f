package registry

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/job"
)

// rewindRecord says that etcd lost acknowledged writes, as after a restore from a snapshot.
type rewindRecord struct {
	// Time is when the last node to notice it had stopped starting runs.
	Time job.Millis `json:"time"`
}

// reportRewind stores rewindKey if etcd lacks a write that was acknowledged to this session, which has been closed. It must
// succeed before the session's shards are granted again, or they would repeat ticks unmarked.
func (s *Session) reportRewind(ctx context.Context) error {
	r := s.registry
	if s.isRewindChecked {
		return nil
	}
	joins, err := r.getKey(ctx, r.keys.key(sessionsKey))
	if err != nil {
		return err
	}
	writes, err := r.getKey(ctx, r.keys.key(writersDir, s.id))
	if err != nil {
		return err
	}
	// A restore may raise the revision, so each of the three can be the only evidence.
	if joins.Header.Revision < s.maxRevision.Load() || len(joins.Kvs) == 0 || joins.Kvs[0].Version < s.joinCount ||
		len(writes.Kvs) > 0 && string(writes.Kvs[0].Value) < formatSortable(s.writer.ackedSequence) {
		rpcCtx, cancel := newRPCContext(ctx, rpcTimeout)
		defer cancel()
		put := clientv3.OpPut(r.keys.key(rewindKey), encode(rewindRecord{s.clock.Now().UnixMilli()}))
		if _, err := r.etcd().Txn(rpcCtx).Then(put).Commit(); err != nil {
			return err
		}
		s.log.Error("etcd has gone back to an earlier state; ticks up to now are in doubt, so they run as Recovered or, under AtMostOnce, not at all")
		s.isRewindChecked = true
	}
	return nil
}

// recordSurvival adds the ID of the process's previous session to survivorsKey, so that the loss of its lease is not taken
// for a crash that one of its handlers caused.
func (s *Session) recordSurvival(previousID string) {
	const maxSurvivorCount = 200
	r, key := s.registry, s.registry.keys.key(survivorsKey)
	_, _ = retryutil.Retry(s.ctx, func(error) bool { return true }, func() (struct{}, error) { // it fails only when the session ends
		found, err := r.getKey(s.ctx, key)
		if err != nil {
			return struct{}{}, err
		}
		stored := cmp.Or(append(found.Kvs, &mvccpb.KeyValue{})...)
		survivors := strings.Fields(string(stored.Value))
		if slices.Contains(survivors, state.HashNodeID(previousID)) {
			return struct{}{}, nil
		}
		survivors = append(survivors[max(0, len(survivors)-maxSurvivorCount):], state.HashNodeID(previousID))
		put := putIfUnchanged(key, stored.ModRevision, strings.Join(survivors, " "))
		err = s.waitForCommit(s.ctx, s.writer.enqueueUrgent(&write{key: key, build: fixedOps(put), nestedOpCount: 1}))
		return struct{}{}, cmp.Or(err, errConflict) // the next read shows whether the put applied
	})
}

// buildDrainOps returns the operations that drain or undrain a node. Both keys share its lease.
func (k keyspace) buildDrainOps(nodeID string, lease clientv3.LeaseID, isDrained bool) []clientv3.Op {
	op := clientv3.OpDelete(k.key(drainsDir, nodeID))
	if isDrained {
		op = clientv3.OpPut(k.key(drainsDir, nodeID), "", clientv3.WithLease(lease))
	}
	return []clientv3.Op{op, clientv3.OpPut(k.key(drainNoticesDir, nodeID), strconv.FormatBool(isDrained), clientv3.WithLease(lease))}
}

// ListSurvivors returns the content of survivorsKey, as the watch has it.
func (s *Session) ListSurvivors() []string {
	s.watcher.mu.Lock()
	defer s.watcher.mu.Unlock()
	return s.watcher.survivors
}
