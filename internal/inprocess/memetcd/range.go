package memetcd

import (
	"bytes"
	"cmp"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
)

// readRange answers a request that has passed checkRevision. Count ignores the limit and the revision filters.
func (s *Server) readRange(request *pb.RangeRequest) *pb.RangeResponse {
	found := s.listKeys(keyRange{request.Key, request.RangeEnd}, request.Revision)
	response := &pb.RangeResponse{Header: s.newHeader(), Count: int64(len(found))}
	if request.CountOnly {
		return response
	}
	found = sortKeys(filterKeys(found, request), request)
	if request.Limit > 0 && int64(len(found)) > request.Limit {
		found, response.More = found[:request.Limit], true
	}
	for _, kv := range found {
		kv = cloneKeyValue(kv)
		if request.KeysOnly {
			kv.Value = nil
		}
		if request.KeysOnly && request.SortTarget != pb.RangeRequest_VALUE {
			kv.Lease = 0 // etcd 3.7 answers these from its index, which has no leases
		}
		response.Kvs = append(response.Kvs, kv)
	}
	return response
}

func filterKeys(found []*mvccpb.KeyValue, request *pb.RangeRequest) []*mvccpb.KeyValue {
	if cmp.Or(request.MinModRevision, request.MaxModRevision, request.MinCreateRevision, request.MaxCreateRevision) == 0 {
		return found
	}
	return slices.DeleteFunc(slices.Clone(found), func(kv *mvccpb.KeyValue) bool {
		return kv.ModRevision < request.MinModRevision || kv.ModRevision > cmp.Or(request.MaxModRevision, kv.ModRevision) ||
			kv.CreateRevision < request.MinCreateRevision || kv.CreateRevision > cmp.Or(request.MaxCreateRevision, kv.CreateRevision)
	})
}

func sortKeys(found []*mvccpb.KeyValue, request *pb.RangeRequest) []*mvccpb.KeyValue {
	isDescending := request.SortOrder == pb.RangeRequest_DESCEND
	if request.SortTarget == pb.RangeRequest_KEY && !isDescending {
		return found
	}
	return slices.SortedStableFunc(slices.Values(found), func(a, b *mvccpb.KeyValue) int {
		if isDescending {
			a, b = b, a
		}
		switch request.SortTarget {
		case pb.RangeRequest_VERSION:
			return cmp.Compare(a.Version, b.Version)
		case pb.RangeRequest_CREATE:
			return cmp.Compare(a.CreateRevision, b.CreateRevision)
		case pb.RangeRequest_MOD:
			return cmp.Compare(a.ModRevision, b.ModRevision)
		case pb.RangeRequest_VALUE:
			return bytes.Compare(a.Value, b.Value)
		default:
			return bytes.Compare(a.Key, b.Key)
		}
	})
}
