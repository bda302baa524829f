// Package memetcd is a single-member etcd in memory: keys, transactions, leases, watches and compaction, with
// etcd's default limits. It lets shardcrontest run on a fake clock without linking the etcd server.
//
// The tests in integration/memetcd send the same requests to it and to a real etcd, and require equal responses.
// It has no authentication, quota or progress notification.
package memetcd

import (
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

// Server is safe for concurrent use. It starts no goroutine.
type Server struct {
	mu sync.Mutex
	// liveKeys is sorted by key. A stored KeyValue is immutable.
	liveKeys []*mvccpb.KeyValue
	// events holds every change from compactRevision on, in order, with PrevKv set. Undoing them gives an earlier revision.
	events                    []*mvccpb.Event
	revision, compactRevision int64
	leases                    map[int64]*lease
	lastLeaseID               int64
	watchers                  map[*watcher]struct{}
}

// NewServer returns an empty server, at revision 1.
func NewServer() *Server {
	return &Server{revision: 1, leases: map[int64]*lease{}, watchers: map[*watcher]struct{}{}}
}

// newHeader returns the header of a response. Within a transaction, it counts the writes so far.
func (s *Server) newHeader() *pb.ResponseHeader {
	if len(s.events) > 0 {
		return &pb.ResponseHeader{Revision: max(s.revision, s.events[len(s.events)-1].Kv.ModRevision)}
	}
	return &pb.ResponseHeader{Revision: s.revision}
}

// commitRevision makes the pending writes, if there are any, one revision, and queues them for the watchers.
func (s *Server) commitRevision() {
	events := s.listEventsFrom(s.revision + 1)
	if len(events) == 0 {
		return
	}
	s.revision++
	for w := range s.watchers {
		w.enqueueEvents(events)
	}
}

func (s *Server) checkRevision(revision int64) error {
	switch {
	case revision > s.revision:
		return rpctypes.ErrGRPCFutureRev
	case revision > 0 && revision < s.compactRevision:
		return rpctypes.ErrGRPCCompacted
	}
	return nil
}

func (s *Server) compactHistory(revision int64) (*pb.CompactionResponse, error) {
	if revision > s.revision {
		return nil, rpctypes.ErrGRPCFutureRev
	}
	if revision <= s.compactRevision {
		return nil, rpctypes.ErrGRPCCompacted
	}
	s.events, s.compactRevision = append([]*mvccpb.Event(nil), s.listEventsFrom(revision)...), revision
	return &pb.CompactionResponse{Header: s.newHeader()}, nil
}
