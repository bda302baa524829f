package election

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/shardcron/shardcron/sharding/status"
)

// fakeSpace gains one revision with each read. A compaction reduces InUse to liveBytes.
type fakeSpace struct {
	space                           status.Space
	liveBytes                       int64
	hasForeignKeys                  bool
	statusErr, rangeErr, compactErr error
	compactionCount                 int
}

func (f *fakeSpace) GetSpace(context.Context) (status.Space, error) {
	f.space.Revision++
	return f.space, f.statusErr
}

func (f *fakeSpace) WasEverCompacted(context.Context) (bool, error) { return false, nil }

func (f *fakeSpace) HasForeignKeys(context.Context) (bool, error) {
	return f.hasForeignKeys, f.rangeErr
}

func (f *fakeSpace) Compact(context.Context, int64) error {
	f.compactionCount++
	if f.compactErr == nil {
		f.space.InUse = f.liveBytes
	}
	return f.compactErr
}

func TestMonitorQuota_CompactsOnlyDedicatedEtcd(t *testing.T) {
	half, nearlyFull := status.Space{Quota: 100, InUse: 50}, status.Space{Quota: 100, InUse: 80}
	for name, test := range map[string]struct {
		etcd                                       fakeSpace
		noCompaction                               bool
		expectedCompactionCount, expectedLineCount int
		expectedLog                                string
	}{
		"nearly empty":         {etcd: fakeSpace{space: status.Space{Quota: 100, InUse: 5}}},
		"half full":            {etcd: fakeSpace{space: half}, expectedLineCount: 1, expectedLog: "nobody compacts"},
		"nearly full":          {etcd: fakeSpace{space: nearlyFull}, expectedCompactionCount: 1, expectedLineCount: 2, expectedLog: "is compacted"},
		"shared and half full": {etcd: fakeSpace{space: half, hasForeignKeys: true}, expectedLineCount: 2, expectedLog: "holds keys outside"},
		// In ten minutes the backoff allows attempts at 0, 1, 3 and 7 minutes.
		"shared":        {etcd: fakeSpace{space: nearlyFull, hasForeignKeys: true}, expectedLineCount: 5, expectedLog: "holds keys outside"},
		"no compaction": {etcd: fakeSpace{space: nearlyFull}, noCompaction: true, expectedLineCount: 5, expectedLog: "NoCompaction"},
		"no quota":      {etcd: fakeSpace{space: status.Space{InUse: status.DefaultQuota}}, expectedLineCount: 5, expectedLog: "does not report"},
		"range denied":  {etcd: fakeSpace{space: nearlyFull, rangeErr: rpctypes.ErrPermissionDenied}, expectedLineCount: 5, expectedLog: "may not check"},
		"range fails":   {etcd: fakeSpace{space: nearlyFull, rangeErr: rpctypes.ErrTimeout}, expectedLineCount: 1, expectedLog: "nobody compacts"},
		"status denied": {etcd: fakeSpace{statusErr: rpctypes.ErrPermissionDenied}, expectedLineCount: 1, expectedLog: "not watched"},
		"frees nothing": {
			etcd: fakeSpace{space: nearlyFull, liveBytes: 80}, expectedCompactionCount: 4, expectedLineCount: 5, expectedLog: "does not free",
		},
		"refused": {
			etcd:                    fakeSpace{space: nearlyFull, compactErr: rpctypes.ErrPermissionDenied},
			expectedCompactionCount: 4, expectedLineCount: 5, expectedLog: "compaction failed",
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			var log strings.Builder
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
			defer cancel()
			monitorQuota(ctx, Config{Space: &test.etcd, NoCompaction: test.noCompaction, Logger: slog.New(slog.NewTextHandler(&log, nil))})
			require.Equal(t, test.expectedCompactionCount, test.etcd.compactionCount, name)
			require.Equal(t, test.expectedLineCount, strings.Count(log.String(), "\n"), name)
			require.Contains(t, log.String(), test.expectedLog, name)
		})
	}
}
