package memetcd

import (
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

// minLeaseSeconds is etcd's minimum TTL under its default election timeout.
const minLeaseSeconds = 2

type lease struct {
	ttlSeconds int64
	grantee    *Connection
	expiry     *time.Timer
}

func (s *Server) grantLease(ttlSeconds int64, grantee *Connection) *pb.LeaseGrantResponse {
	s.lastLeaseID++
	id, ttlSeconds := s.lastLeaseID, max(ttlSeconds, minLeaseSeconds)
	s.leases[id] = &lease{ttlSeconds: ttlSeconds, grantee: grantee, expiry: time.AfterFunc(time.Duration(ttlSeconds)*time.Second, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		_ = s.revokeLease(id) // a client may just have revoked it
	})}
	return &pb.LeaseGrantResponse{Header: s.newHeader(), ID: id, TTL: ttlSeconds}
}

func (s *Server) renewLease(id int64) (ttlSeconds int64, err error) {
	l := s.leases[id]
	if l == nil {
		return 0, rpctypes.ErrGRPCLeaseNotFound
	}
	l.expiry.Reset(time.Duration(l.ttlSeconds) * time.Second)
	return l.ttlSeconds, nil
}

// revokeLease deletes the lease's keys in one revision.
func (s *Server) revokeLease(id int64) error {
	l := s.leases[id]
	if l == nil {
		return rpctypes.ErrGRPCLeaseNotFound
	}
	l.expiry.Stop()
	delete(s.leases, id)
	for _, kv := range slices.Clone(s.liveKeys) {
		if kv.Lease == id {
			s.deleteKeys(&pb.DeleteRangeRequest{Key: kv.Key})
		}
	}
	s.commitRevision()
	return nil
}
