package registry

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/state"
)

// permitQueues holds every pool's queue as the watch has it, and grants this node's entries.
type permitQueues struct {
	// queues is keyed by pool, and only the watch's goroutine uses it.
	queues map[string][]*state.Permit

	mu           sync.Mutex
	lastSequence int64
	// waiters holds the callback of each of this node's entries that is neither granted nor released, by sequence.
	waiters map[string]func()
}

// RequestPermit joins a pool's queue. Its key has no lease: after a crash the leader deletes it once the run has surely ended.
func (s *Session) RequestPermit(permit state.Permit, onGrant func()) (release func()) {
	p := &s.watcher.permits
	p.mu.Lock()
	p.lastSequence++
	sequence := formatSortable(p.lastSequence)
	p.waiters[sequence] = onGrant
	p.mu.Unlock()
	key := s.registry.keys.key(permitsDir, permit.Pool, s.id, sequence)
	s.writer.enqueueUrgent(&write{key: key, build: fixedOps(clientv3.OpPut(key, encode(permit)))})
	return func() {
		p.takeWaiter(sequence)
		s.writer.enqueueUrgent(&write{key: key, build: fixedOps(clientv3.OpDelete(key))})
	}
}

func (p *permitQueues) takeWaiter(sequence string) func() {
	p.mu.Lock()
	defer p.mu.Unlock()
	onGrant := p.waiters[sequence]
	delete(p.waiters, sequence)
	return onGrant
}

// decodePermit returns an entry even if its value is unreadable, so that all nodes count the same entries.
func (k keyspace) decodePermit(kv *mvccpb.KeyValue) *state.Permit {
	permit := &state.Permit{}
	if len(kv.Value) > 0 {
		decoded, _ := decode[state.Permit](kv)
		permit = cmp.Or(decoded, permit)
	}
	_, pool, rest := k.parseKey(string(kv.Key))
	permit.Node, permit.Sequence, _ = strings.CutLast(rest, "/")
	permit.Pool, permit.Revision = pool, kv.CreateRevision
	return permit
}

// comparePermits orders a queue. The entries of one transaction belong to one node.
func comparePermits(a, b *state.Permit) int {
	return cmp.Or(cmp.Compare(a.Revision, b.Revision), cmp.Compare(a.Sequence, b.Sequence))
}

func (p *permitQueues) apply(permit *state.Permit, isDeleted bool) {
	queue := p.queues[permit.Pool]
	if isDeleted {
		if i := slices.IndexFunc(queue, func(e *state.Permit) bool { return e.Sequence == permit.Sequence && e.Node == permit.Node }); i >= 0 {
			queue = slices.Delete(queue, i, i+1)
		}
	} else if i, found := slices.BinarySearchFunc(queue, permit, comparePermits); !found {
		queue = slices.Insert(queue, i, permit)
	}
	if p.queues[permit.Pool] = queue; len(queue) == 0 {
		delete(p.queues, permit.Pool)
	}
}

// grant calls back those of node's entries that are within the pool's limit.
func (p *permitQueues) grant(pool, node string) {
	queue := p.queues[pool]
	limit := len(queue)
	for _, entry := range queue {
		limit = min(limit, cmp.Or(entry.Limit, limit))
	}
	for _, entry := range queue[:max(0, limit)] {
		if entry.Node == node {
			if onGrant := p.takeWaiter(entry.Sequence); onGrant != nil {
				onGrant()
			}
		}
	}
}
