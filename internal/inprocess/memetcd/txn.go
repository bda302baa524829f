package memetcd

import (
	"bytes"
	"cmp"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

// commitTxn applies request as one revision, or not at all. Every compare, nested ones included, sees the
// state from before the transaction; a read sees the writes that precede it.
func (s *Server) commitTxn(request *pb.TxnRequest) (*pb.TxnResponse, error) {
	if err := validateTxn(request); err != nil {
		return nil, err
	}
	response, steps, err := s.planTxn(request)
	if err != nil {
		return nil, err
	}
	for _, step := range steps {
		switch op := step.request.Request.(type) {
		case *pb.RequestOp_RequestRange:
			step.response.Response = &pb.ResponseOp_ResponseRange{ResponseRange: s.readRange(op.RequestRange)}
		case *pb.RequestOp_RequestPut:
			step.response.Response = &pb.ResponseOp_ResponsePut{ResponsePut: s.putKey(op.RequestPut)}
		case *pb.RequestOp_RequestDeleteRange:
			step.response.Response = &pb.ResponseOp_ResponseDeleteRange{ResponseDeleteRange: s.deleteKeys(op.RequestDeleteRange)}
		}
	}
	s.commitRevision()
	response.Header = s.newHeader()
	return response, nil
}

// txnStep is a get, put or delete, and the response that it fills.
type txnStep struct {
	request  *pb.RequestOp
	response *pb.ResponseOp
}

// planTxn evaluates the compares, and returns the operations of the selected branches in order. None of them can fail.
func (s *Server) planTxn(request *pb.TxnRequest) (*pb.TxnResponse, []txnStep, error) {
	response, ops := &pb.TxnResponse{Header: &pb.ResponseHeader{}, Succeeded: true}, request.Success
	if slices.ContainsFunc(request.Compare, func(c *pb.Compare) bool { return !s.evaluateCompare(c) }) {
		response.Succeeded, ops = false, request.Failure
	}
	var steps []txnStep
	for _, op := range ops {
		result := &pb.ResponseOp{}
		response.Responses = append(response.Responses, result)
		if op.GetRequestTxn() == nil {
			if err := s.checkPreconditions(op); err != nil {
				return nil, nil, err
			}
			steps = append(steps, txnStep{op, result})
			continue
		}
		nested, nestedSteps, err := s.planTxn(op.GetRequestTxn())
		if err != nil {
			return nil, nil, err
		}
		result.Response, steps = &pb.ResponseOp_ResponseTxn{ResponseTxn: nested}, append(steps, nestedSteps...)
	}
	return response, steps, nil
}

func (s *Server) checkPreconditions(op *pb.RequestOp) error {
	put := op.GetRequestPut()
	switch {
	case put.GetLease() != 0 && s.leases[put.Lease] == nil:
		return rpctypes.ErrGRPCLeaseNotFound
	case (put.GetIgnoreValue() || put.GetIgnoreLease()) && len(s.listKeys(keyRange{start: put.Key}, 0)) == 0:
		return rpctypes.ErrGRPCKeyNotFound
	}
	return s.checkRevision(op.GetRequestRange().GetRevision())
}

// evaluateCompare reports whether c holds for every key in its range. An empty range counts as one key whose
// numbers are zero, and fails any compare of the value.
func (s *Server) evaluateCompare(c *pb.Compare) bool {
	found := s.listKeys(keyRange{c.Key, c.RangeEnd}, 0)
	if len(found) == 0 {
		return c.Target != pb.Compare_VALUE && matchesCompare(c, &mvccpb.KeyValue{})
	}
	return !slices.ContainsFunc(found, func(kv *mvccpb.KeyValue) bool { return !matchesCompare(c, kv) })
}

func matchesCompare(c *pb.Compare, kv *mvccpb.KeyValue) bool {
	var order int
	switch c.Target {
	case pb.Compare_VALUE:
		order = bytes.Compare(kv.Value, c.GetValue())
	case pb.Compare_VERSION:
		order = cmp.Compare(kv.Version, c.GetVersion())
	case pb.Compare_CREATE:
		order = cmp.Compare(kv.CreateRevision, c.GetCreateRevision())
	case pb.Compare_MOD:
		order = cmp.Compare(kv.ModRevision, c.GetModRevision())
	case pb.Compare_LEASE:
		order = cmp.Compare(kv.Lease, c.GetLease())
	}
	switch c.Result {
	case pb.Compare_LESS:
		return order < 0
	case pb.Compare_GREATER:
		return order > 0
	case pb.Compare_NOT_EQUAL:
		return order != 0
	default:
		return order == 0
	}
}
