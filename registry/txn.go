package registry

import (
	"errors"
	"iter"
	"strings"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// By default etcd accepts 128 operations and 1.5 MiB in a request. A single record may exceed maxTxnBytes.
const (
	maxTxnOps   = 128
	maxTxnBytes = 512 << 10
)

func keyAbsent(key string) clientv3.Cmp {
	return clientv3.Compare(clientv3.CreateRevision(key), "=", 0)
}

func keyExists(key string) clientv3.Cmp {
	return clientv3.Compare(clientv3.CreateRevision(key), ">", 0)
}

// keyUnchanged holds if the key was last written at the revision, or with zero if it is absent.
func keyUnchanged(key string, revision int64) clientv3.Cmp {
	return clientv3.Compare(clientv3.ModRevision(key), "=", revision)
}

// prefixUnchanged holds if no key under a prefix was written after a revision.
func prefixUnchanged(prefix string, revision int64) clientv3.Cmp {
	return clientv3.Compare(clientv3.ModRevision(prefix), "<", revision+1).WithPrefix()
}

// putIfUnchanged puts value if key was last written at revision, or with zero is absent. Otherwise it does
// nothing.
func putIfUnchanged(key string, revision int64, value string) clientv3.Op {
	return clientv3.OpTxn([]clientv3.Cmp{keyUnchanged(key, revision)}, []clientv3.Op{clientv3.OpPut(key, value)}, nil)
}

func deletePrefix(prefix string) clientv3.Op { return clientv3.OpDelete(prefix, clientv3.WithPrefix()) }

func countBytes(ops []clientv3.Op) int {
	total := 0
	for _, op := range ops {
		total += len(op.KeyBytes()) + len(op.ValueBytes())
		if op.IsTxn() {
			_, then, otherwise := op.Txn()
			total += countBytes(then) + countBytes(otherwise)
		}
	}
	return total
}

// txnPart is a group of operations that is committed atomically, under its own conditions.
type txnPart struct {
	conditions []clientv3.Cmp
	ops        []clientv3.Op
	// nestedOpCount is the size of the largest nested transaction in ops. etcd allows a nested
	// transaction only the operations that its parent leaves unused.
	nestedOpCount int
}

// txnLimits bounds the size of a transaction. It starts at etcd's defaults and shrinks on a server
// that is configured with less.
type txnLimits struct{ maxOps, maxBytes int }

// newTxnLimits leaves reservedOpCount operations and conditions for the caller to add.
func newTxnLimits(reservedOpCount int) txnLimits {
	return txnLimits{maxOps: maxTxnOps - reservedOpCount, maxBytes: maxTxnBytes}
}

// pack merges the longest prefix of parts that fits one transaction, and returns its length, which
// is at least 1 unless parts is empty.
func (l *txnLimits) pack(parts iter.Seq[txnPart]) (txn txnPart, partCount int) {
	byteCount := 0
	for part := range parts {
		byteCount += countBytes(part.ops)
		nestedOpCount := max(txn.nestedOpCount, part.nestedOpCount)
		opCount := max(len(txn.ops)+len(part.ops)+nestedOpCount, len(txn.conditions)+len(part.conditions))
		if partCount > 0 && (opCount > l.maxOps || byteCount > l.maxBytes) {
			break
		}
		txn = txnPart{append(txn.conditions, part.conditions...), append(txn.ops, part.ops...), nestedOpCount}
		partCount++
	}
	return txn, partCount
}

// halveIfExceeded halves the limits if etcd rejected a transaction for its size, and reports whether it did.
func (l *txnLimits) halveIfExceeded(err error) bool {
	if !isTxnTooLarge(err) {
		return false
	}
	l.maxOps, l.maxBytes = max(4, l.maxOps/2), l.maxBytes/2
	return true
}

// isTxnTooLarge reports whether etcd rejected a transaction for its operation count or size.
func isTxnTooLarge(err error) bool {
	return errors.Is(err, rpctypes.ErrTooManyOps) || errors.Is(err, rpctypes.ErrRequestTooLarge) ||
		err != nil && strings.Contains(err.Error(), "message larger than max") // gRPC's own limit, which has no error value
}
