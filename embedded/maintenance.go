package embedded

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
)

const (
	// retentionInterval is both the minimum age of compacted revisions and the interval of maintenance.
	retentionInterval = 5 * time.Second
	compactMinBytes   = 8 << 20

	// Defragmentation blocks writes and free pages are reused anyway, so its thresholds are high.
	defragmentMinFreeBytes = 32 << 20
	defragmentMinFreeRatio = 0.9
	defragmentMinInterval  = 10 * time.Minute
)

// runMaintenance compacts and defragments until ctx ends. It continues after an error, and returns that of the
// last completed iteration.
func runMaintenance(ctx context.Context, server *etcdserver.EtcdServer) error {
	m := maintenance{server: server}
	var lastErr error
	for {
		revision := server.KV().Rev()
		select {
		case <-ctx.Done():
			return lastErr
		case <-time.After(retentionInterval):
		}
		err := m.compact(ctx, revision)
		if ctx.Err() != nil {
			return lastErr
		}
		lastErr = errors.Join(err, m.defragment())
	}
}

type maintenance struct {
	server             *etcdserver.EtcdServer
	compactedRevision  int64
	lastDefragmentTime time.Time
}

func (m *maintenance) compact(ctx context.Context, revision int64) error {
	if revision <= m.compactedRevision || m.server.Backend().SizeInUse() < compactMinBytes {
		return nil
	}
	_, err := m.server.Compact(ctx, &etcdserverpb.CompactionRequest{Revision: revision, Physical: true})
	if err != nil && !errors.Is(err, mvcc.ErrCompacted) { // a client may have compacted further
		return fmt.Errorf("compact: %w", err)
	}
	m.compactedRevision = revision
	return nil
}

func (m *maintenance) defragment() error {
	size := m.server.Backend().Size()
	freeBytes := size - m.server.Backend().SizeInUse()
	isFragmented := freeBytes >= defragmentMinFreeBytes && float64(freeBytes) >= defragmentMinFreeRatio*float64(size)
	if !isFragmented || time.Since(m.lastDefragmentTime) < defragmentMinInterval {
		return nil
	}
	m.lastDefragmentTime = time.Now()
	if err := m.server.Defragment(); err != nil {
		return fmt.Errorf("defragment: %w", err)
	}
	return nil
}
