package memetcd

import (
	"fmt"
	"math/rand/v2"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// generator draws requests over a few keys, so that they often overlap. Two generators with equal seeds draw the same
// requests, except for the lease IDs, which each server assigns.
type generator struct {
	*rand.Rand
	revision int64
	// leaseIDs holds every lease that was granted, including revoked ones.
	leaseIDs []clientv3.LeaseID
}

func pickOne[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) drawKey() string {
	return pickOne(g, "a", "b", "c") + pickOne(g, "", "/1", "/2", "/3")
}

// drawRevision returns a recent revision, or the next one.
func (g *generator) drawRevision() int64 { return max(1, g.revision+1-g.Int64N(15)) }

func (g *generator) drawLease() clientv3.LeaseID {
	return pickOne(g, g.leaseIDs[max(0, len(g.leaseIDs)-3):]...)
}

// drawOptions returns each of options with a probability of 1 in odds.
func (g *generator) drawOptions(odds int, options ...clientv3.OpOption) (drawn []clientv3.OpOption) {
	for _, option := range options {
		if g.IntN(odds) == 0 {
			drawn = append(drawn, option)
		}
	}
	return drawn
}

func (g *generator) drawRange() clientv3.OpOption {
	return pickOne(g, clientv3.WithRange(""), clientv3.WithPrefix(), clientv3.WithFromKey(), clientv3.WithRange(g.drawKey()))
}

func (g *generator) drawGet() clientv3.Op {
	target := pickOne(g, clientv3.SortByKey, clientv3.SortByValue, clientv3.SortByVersion, clientv3.SortByCreateRevision, clientv3.SortByModRevision)
	options := g.drawOptions(4, clientv3.WithLimit(g.Int64N(4)), clientv3.WithKeysOnly(), clientv3.WithRev(g.drawRevision()),
		clientv3.WithSort(target, pickOne(g, clientv3.SortAscend, clientv3.SortDescend)))
	options = append(options, g.drawOptions(10, clientv3.WithCountOnly(),
		clientv3.WithMinModRev(g.drawRevision()), clientv3.WithMaxModRev(g.drawRevision()),
		clientv3.WithMinCreateRev(g.drawRevision()), clientv3.WithMaxCreateRev(g.drawRevision()))...)
	return clientv3.OpGet(g.drawKey(), append(options, g.drawRange())...)
}

func (g *generator) drawCompare() clientv3.Cmp {
	key, operator := g.drawKey(), pickOne(g, "=", "!=", "<", ">")
	compare := pickOne(g,
		clientv3.Compare(clientv3.Value(key), operator, fmt.Sprint(g.IntN(3))),
		clientv3.Compare(clientv3.Version(key), operator, g.IntN(3)),
		clientv3.Compare(clientv3.CreateRevision(key), operator, pickOne(g, 0, g.drawRevision())),
		clientv3.Compare(clientv3.ModRevision(key), operator, pickOne(g, 0, g.drawRevision())),
		clientv3.Compare(clientv3.LeaseValue(key), pickOne(g, "=", "!="), pickOne(g, clientv3.NoLease, g.drawLease())))
	switch g.IntN(3) {
	case 0:
		return compare.WithPrefix()
	case 1:
		return compare.WithRange(pickOne(g, "\x00", g.drawKey()))
	}
	return compare
}

const maxDepth = 2

// drawOp returns an operation with at most depth levels of transactions.
func (g *generator) drawOp(depth int) clientv3.Op {
	switch kind := g.IntN(7 + 3*depth); {
	case kind < 2:
		return g.drawGet()
	case kind < 6:
		options := g.drawOptions(3, clientv3.WithPrevKV(), clientv3.WithLease(g.drawLease()))
		if depth == maxDepth { // etcd 3.7.5 panics on these options if the same transaction has deleted the key
			options = append(options, g.drawOptions(10, clientv3.WithIgnoreLease(), clientv3.WithIgnoreValue())...)
		}
		return clientv3.OpPut(g.drawKey(), pickOne(g, "", "0", "1", "2"), options...)
	case kind < 7:
		return clientv3.OpDelete(g.drawKey(), append(g.drawOptions(2, clientv3.WithPrevKV()), g.drawRange())...)
	}
	var compares []clientv3.Cmp
	for range g.IntN(3) {
		compares = append(compares, g.drawCompare())
	}
	var branches [2][]clientv3.Op
	for range g.IntN(6) {
		branch := &branches[g.IntN(2)]
		*branch = append(*branch, g.drawOp(depth-1))
	}
	return clientv3.OpTxn(compares, branches[0], branches[1])
}
