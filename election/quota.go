package election

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/registry"
	"github.com/shardcron/shardcron/sharding/status"
)

const (
	compactionAdvice = "start etcd with " + status.CompactionFlags

	minQuotaInterval, maxQuotaInterval         = 250 * time.Millisecond, 30 * time.Second
	minCompactionBackoff, maxCompactionBackoff = time.Minute, time.Hour
)

// SpaceManager reads and frees etcd's storage. A [registry.Registry] is one.
type SpaceManager interface {
	GetSpace(ctx context.Context) (status.Space, error)
	WasEverCompacted(ctx context.Context) (bool, error)
	HasForeignKeys(ctx context.Context) (bool, error)
	Compact(ctx context.Context, revision int64) error
}

// quotaMonitor keeps an etcd without auto-compaction from reaching its quota, where it would reject every write and
// lease grant. Compaction discards every application's history, so on a shared etcd it only warns.
type quotaMonitor struct {
	Config
	// previousRevision is etcd's revision at the previous check.
	previousRevision int64
	// checkedHistory means that WasEverCompacted has answered.
	checkedHistory bool
	// checkedQuarter is the highest quarter of the quota at which findCompactionBlocker has run since usage was last low.
	checkedQuarter int64
	// After an attempt to free space, the next waits until retryAt, or until InUse has grown well past minInUse,
	// its lowest value since then.
	retryAt  time.Time
	backoff  time.Duration
	minInUse int64
}

func monitorQuota(ctx context.Context, config Config) {
	// maxGrowthRate is in bytes a second. At that rate, the next check comes before the remaining quota is used.
	const maxGrowthRate = 32 << 20
	m, loggedDenial := quotaMonitor{Config: config}, false
	for interval := minQuotaInterval; retryutil.Sleep(ctx, interval); {
		space, err := config.Space.GetSpace(ctx)
		if err != nil {
			if registry.IsPermanentError(err) && !loggedDenial {
				loggedDenial = true
				config.Logger.Info("etcd's space is not watched, since this user may not read its status; "+compactionAdvice, "error", err)
			}
			config.Logger.Debug("cannot ask how full etcd is", "error", err)
			interval = min(2*interval, maxQuotaInterval)
			continue
		}
		// DefaultQuota only times the warnings; findCompactionBlocker forbids compacting on it.
		quota := cmp.Or(space.Quota, status.DefaultQuota)
		m.checkSpace(ctx, space, quota)
		m.previousRevision = space.Revision
		interval = min(max(time.Duration((quota-space.InUse)/maxGrowthRate)*time.Second/2, minQuotaInterval), maxQuotaInterval)
		if space.Quota == 0 {
			interval = maxQuotaInterval
		}
	}
}

func (m *quotaMonitor) checkSpace(ctx context.Context, space status.Space, quota int64) {
	log := m.Logger.With("bytes", space.InUse, "quota", space.Quota)
	if !m.checkedHistory && space.InUse > quota/10 {
		wasCompacted, err := m.Space.WasEverCompacted(ctx)
		if m.checkedHistory = err == nil; m.checkedHistory && !wasCompacted {
			log.Warn("nobody compacts etcd, so it will fill up; " + compactionAdvice)
		}
	}
	m.minInUse = min(m.minInUse, space.InUse)
	if space.InUse < quota*2/5 {
		m.checkedQuarter, m.backoff, m.retryAt = 0, 0, time.Time{}
	}
	quarter := min(3, space.InUse*4/quota)
	isRetryDue := quarter == 3 && (space.InUse > m.minInUse+quota/20 || !time.Now().Before(m.retryAt))
	if m.previousRevision == 0 || quarter < 2 || quarter <= m.checkedQuarter && !isRetryDue {
		return
	}
	blocker, err := m.findCompactionBlocker(ctx, space)
	if err != nil {
		log.Debug("cannot ask whether etcd is shared", "error", err)
		return
	}
	m.checkedQuarter = quarter
	if blocker != "" {
		log.Warn("etcd is filling up, and shardcron will not compact it because " + blocker + "; " + compactionAdvice + ", or raise --quota-backend-bytes")
	}
	if quarter < 3 {
		return
	}
	if blocker == "" {
		m.compactHistory(ctx, log, m.backoff > 0 && m.minInUse >= quota/4*3)
	}
	m.backoff = min(max(2*m.backoff, minCompactionBackoff), maxCompactionBackoff)
	m.retryAt, m.minInUse = time.Now().Add(m.backoff), space.InUse
}

// compactHistory compacts up to previousRevision. wasIneffective means that the previous attempt left etcd nearly full.
func (m *quotaMonitor) compactHistory(ctx context.Context, log *slog.Logger, wasIneffective bool) {
	switch err := m.Space.Compact(ctx, m.previousRevision); {
	case err != nil:
		log.Error("etcd is nearly full, and compaction failed; "+compactionAdvice, "error", err)
	case wasIneffective:
		log.Error("etcd is nearly full, and compaction does not free it; delete keys, or raise --quota-backend-bytes")
	default:
		log.Warn("etcd is nearly full, so its older history is compacted; " + compactionAdvice)
	}
}

// findCompactionBlocker returns why etcd must not be compacted, or "" if it may be.
func (m *quotaMonitor) findCompactionBlocker(ctx context.Context, space status.Space) (string, error) {
	if m.NoCompaction {
		return "NoCompaction is set", nil
	}
	return registry.FindCompactionBlocker(ctx, space, m.Space.HasForeignKeys)
}
