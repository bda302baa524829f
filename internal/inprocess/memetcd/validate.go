package memetcd

import (
	"cmp"
	"maps"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/protobuf/proto"
)

// etcd's defaults for --max-txn-ops and --max-request-bytes.
const (
	maxTxnOps       = 128
	maxRequestBytes = 3 << 19
)

// validateTxn rejects what etcd does in either branch, whatever the stored state.
func validateTxn(request *pb.TxnRequest) error {
	if err := checkOps(request, maxTxnOps); err != nil {
		return err
	}
	_, successErr := collectWrites(request.Success)
	_, failureErr := collectWrites(request.Failure)
	if successErr == nil && failureErr == nil && proto.Size(request) > maxRequestBytes {
		return rpctypes.ErrGRPCRequestTooLarge
	}
	return cmp.Or(successErr, failureErr)
}

// checkOps applies opLimit to the longest list of request. A nested transaction gets the remainder.
func checkOps(request *pb.TxnRequest, opLimit int) error {
	opLimit -= max(len(request.Compare), len(request.Success), len(request.Failure))
	if opLimit < 0 {
		return rpctypes.ErrGRPCTooManyOps
	}
	if slices.ContainsFunc(request.Compare, func(c *pb.Compare) bool { return len(c.Key) == 0 }) {
		return rpctypes.ErrGRPCEmptyKey
	}
	for _, op := range slices.Concat(request.Success, request.Failure) {
		switch put := op.GetRequestPut(); {
		case op.GetRequestTxn() != nil:
			if err := checkOps(op.GetRequestTxn(), opLimit); err != nil {
				return err
			}
		case len(put.GetKey())+len(op.GetRequestRange().GetKey())+len(op.GetRequestDeleteRange().GetKey()) == 0:
			return rpctypes.ErrGRPCEmptyKey
		case put.GetIgnoreValue() && len(put.Value) > 0:
			return rpctypes.ErrGRPCValueProvided
		case put.GetIgnoreLease() && put.Lease != 0:
			return rpctypes.ErrGRPCLeaseProvided
		}
	}
	return nil
}

// writeSet holds what a list of operations may write, in any branch.
type writeSet struct {
	putKeys       map[string]bool
	deletedRanges []keyRange
}

// addPut rejects a key that the set already puts or deletes.
func (w *writeSet) addPut(key string) error {
	// Here etcd takes an end of "\x00" literally, so a delete without an upper bound overlaps nothing.
	isDeleted := slices.ContainsFunc(w.deletedRanges, func(r keyRange) bool { return string(r.end) != "\x00" && r.contains([]byte(key)) })
	if w.putKeys[key] || isDeleted {
		return rpctypes.ErrGRPCDuplicateKey
	}
	w.putKeys[key] = true
	return nil
}

// collectWrites rejects a put that overlaps another write, except across the two branches of one transaction.
// Like etcd, it takes the deletes first, then the nested transactions, then the puts.
func collectWrites(ops []*pb.RequestOp) (writeSet, error) {
	writes := writeSet{putKeys: map[string]bool{}}
	for _, op := range ops {
		if request := op.GetRequestDeleteRange(); request != nil {
			writes.deletedRanges = append(writes.deletedRanges, keyRange{request.Key, request.RangeEnd})
		}
	}
	for _, op := range ops {
		if request := op.GetRequestTxn(); request != nil {
			if err := writes.addTxn(request); err != nil {
				return writes, err
			}
		}
	}
	for _, op := range ops {
		if request := op.GetRequestPut(); request != nil {
			if err := writes.addPut(string(request.Key)); err != nil {
				return writes, err
			}
		}
	}
	return writes, nil
}

func (w *writeSet) addTxn(request *pb.TxnRequest) error {
	success, successErr := collectWrites(request.Success)
	failure, failureErr := collectWrites(request.Failure)
	if err := cmp.Or(successErr, failureErr); err != nil {
		return err
	}
	maps.Copy(success.putKeys, failure.putKeys)
	for key := range success.putKeys {
		if err := w.addPut(key); err != nil {
			return err
		}
	}
	w.deletedRanges = slices.Concat(w.deletedRanges, success.deletedRanges, failure.deletedRanges)
	return nil
}
