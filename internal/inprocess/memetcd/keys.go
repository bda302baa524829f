package memetcd

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
)

// keyRange is [start, end). An empty end means start alone, and "\x00" means no upper bound.
type keyRange struct{ start, end []byte }

func (r keyRange) contains(key []byte) bool {
	if len(r.end) == 0 {
		return bytes.Equal(key, r.start)
	}
	return bytes.Compare(key, r.start) >= 0 && (string(r.end) == "\x00" || bytes.Compare(key, r.end) < 0)
}

// findBounds returns the indexes of r in liveKeys.
func (s *Server) findBounds(r keyRange) (start, end int) {
	start, _ = slices.BinarySearchFunc(s.liveKeys, r.start, func(kv *mvccpb.KeyValue, key []byte) int { return bytes.Compare(kv.Key, key) })
	count, _ := slices.BinarySearchFunc(s.liveKeys[start:], r, func(kv *mvccpb.KeyValue, r keyRange) int {
		if r.contains(kv.Key) {
			return -1
		}
		return +1
	})
	return start, start + count
}

func (s *Server) listEventsFrom(revision int64) []*mvccpb.Event {
	index, _ := slices.BinarySearchFunc(s.events, revision, func(e *mvccpb.Event, revision int64) int { return cmp.Compare(e.Kv.ModRevision, revision) })
	return s.events[index:]
}

// listKeys returns the keys in r at revision, or with zero the current ones. The result may alias liveKeys.
func (s *Server) listKeys(r keyRange, revision int64) []*mvccpb.KeyValue {
	start, end := s.findBounds(r)
	laterEvents := s.listEventsFrom(revision + 1)
	if revision <= 0 || len(laterEvents) == 0 {
		return s.liveKeys[start:end]
	}
	found := map[string]*mvccpb.KeyValue{}
	for _, kv := range s.liveKeys[start:end] {
		found[string(kv.Key)] = kv
	}
	for _, event := range slices.Backward(laterEvents) {
		if event.PrevKv == nil {
			delete(found, string(event.Kv.Key))
		} else if r.contains(event.Kv.Key) {
			found[string(event.Kv.Key)] = event.PrevKv
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b *mvccpb.KeyValue) int { return bytes.Compare(a.Key, b.Key) })
}

func (s *Server) putKey(request *pb.PutRequest) *pb.PutResponse {
	revision := s.revision + 1
	kv := &mvccpb.KeyValue{
		Key: request.Key, Value: request.Value, Lease: request.Lease, CreateRevision: revision, ModRevision: revision, Version: 1,
	}
	var previous *mvccpb.KeyValue
	start, end := s.findBounds(keyRange{start: request.Key})
	if start < end {
		previous = s.liveKeys[start]
		kv.CreateRevision, kv.Version = previous.CreateRevision, previous.Version+1
	}
	if request.IgnoreValue {
		kv.Value = previous.GetValue()
	}
	if request.IgnoreLease {
		kv.Lease = previous.GetLease()
	}
	s.liveKeys = slices.Replace(s.liveKeys, start, end, kv)
	s.events = append(s.events, &mvccpb.Event{Type: mvccpb.Event_PUT, Kv: kv, PrevKv: previous})
	response := &pb.PutResponse{Header: s.newHeader()}
	if request.PrevKv {
		response.PrevKv = cloneKeyValue(previous)
	}
	return response
}

func (s *Server) deleteKeys(request *pb.DeleteRangeRequest) *pb.DeleteRangeResponse {
	start, end := s.findBounds(keyRange{request.Key, request.RangeEnd})
	response := &pb.DeleteRangeResponse{Deleted: int64(end - start)}
	for _, kv := range s.liveKeys[start:end] {
		tombstone := &mvccpb.KeyValue{Key: kv.Key, ModRevision: s.revision + 1}
		s.events = append(s.events, &mvccpb.Event{Type: mvccpb.Event_DELETE, Kv: tombstone, PrevKv: kv})
		if request.PrevKv {
			response.PrevKvs = append(response.PrevKvs, cloneKeyValue(kv))
		}
	}
	s.liveKeys, response.Header = slices.Delete(s.liveKeys, start, end), s.newHeader()
	return response
}

// cloneKeyValue copies kv, which may be nil, because a client may modify a response.
func cloneKeyValue(kv *mvccpb.KeyValue) *mvccpb.KeyValue {
	if kv == nil {
		return nil
	}
	return &mvccpb.KeyValue{
		Key: bytes.Clone(kv.Key), Value: bytes.Clone(kv.Value), Lease: kv.Lease,
		CreateRevision: kv.CreateRevision, ModRevision: kv.ModRevision, Version: kv.Version,
	}
}
