package registry

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/util/retryutil"
)

// Campaign waits until this node is the leader, or the session ends.
func (s *Session) Campaign() (*Term, error) {
	key := s.registry.keys.key(leaderKey)
	for backoff := retryutil.NewBackoff(s.ctx); s.ctx.Err() == nil; {
		rpcCtx, cancel := newRPCContext(s.ctx, rpcTimeout)
		response, err := s.registry.etcd().Txn(rpcCtx).
			If(keyAbsent(key), keyExists(s.registry.keys.key(nodesDir, s.id))).
			Then(clientv3.OpPut(key, s.id, clientv3.WithLease(s.lease)), clientv3.OpGet(key)).
			Else(clientv3.OpGet(key)).Commit()
		cancel()
		if err != nil {
			backoff.Wait(s.ctx)
			continue
		}
		// The key may be this node's, from an attempt whose response was lost.
		leaders := response.Responses[len(response.Responses)-1].GetResponseRange().Kvs
		switch {
		case len(leaders) == 0:
			s.abortSession("its lease expired")
		case string(leaders[0].Value) == s.id:
			return s.startTerm(leaders[0]), nil
		default:
			s.waitForTermEnd(s.ctx, leaders[0].CreateRevision)
			backoff.Reset()
		}
	}
	return nil, context.Cause(s.ctx)
}

// waitForTermEnd waits until the watch shows that the term with this create revision has ended.
func (s *Session) waitForTermEnd(ctx context.Context, term int64) {
	for ctx.Err() == nil {
		if current, revision := s.watcher.getCurrentTerm(); revision >= term && current != term {
			return
		}
		select {
		case <-s.watcher.leaderChanged:
		case <-ctx.Done():
		}
	}
}
