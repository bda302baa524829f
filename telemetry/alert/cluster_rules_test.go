package alert

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/sharding/status"
)

func TestWatcher_AlertsFromHalfOfQuota(t *testing.T) {
	runWithWatcher(t, func(f *fixture) {
		setSize := func(percent int64) {
			f.withLock(func() { f.space = shardcron.EtcdSpace{Size: percent << 20, Quota: 100 << 20} })
		}
		setSize(49)
		f.requireMessagesAfter(time.Hour)
		setSize(50)
		require.Contains(f.t, f.requireMessagesAfter(time.Hour, "space warning")[0].Alerts[0].Detail, status.CompactionFlags)
		setSize(80)
		f.requireMessagesAfter(time.Hour, "space critical")
		setSize(10)
		f.requireMessagesAfter(time.Hour, "space recovered")
	})
}

func TestWatcher_SaysWhyEtcdIsNotCompacted(t *testing.T) {
	runWithWatcher(t, func(f *fixture) {
		f.withLock(func() { f.space = shardcron.EtcdSpace{Size: 1 << 30} })
		text := f.requireMessagesAfter(time.Hour, "space warning")[0].formatText(2048, escapeNothing)
		require.Contains(f.t, text, "will not compact it because it does not report its quota. Start etcd with "+status.CompactionFlags)
		require.Contains(f.t, text, "raise --quota-backend-bytes.", "the advice must not be truncated")
	})
}

func TestWatcher_AlertsClusterWarningsOnce(t *testing.T) {
	runWithWatcher(t, func(f *fixture) {
		f.withLock(func() {
			f.warnings = []status.Finding{{Severity: status.Fault, Topic: "rewind", Text: "etcd went back in time", Advice: "Verify the ticks."}}
		})
		f.requireDetailSuffix(f.requireMessagesAfter(time.Hour, "rewind critical"), "etcd went back in time. Verify the ticks.")
		f.replaceWatcher(func() {})
		f.requireMessagesAfter(time.Hour)
		f.withLock(func() { f.warnings = nil })
		f.requireMessagesAfter(time.Hour, "rewind recovered")
	})
}

func TestCheckSpace_HandlesUnreportedQuota(t *testing.T) {
	require.Empty(t, checkSpace(shardcron.EtcdSpace{Size: 1<<30 - 1}, 0))
	require.Contains(t, checkSpace(shardcron.EtcdSpace{Size: 1 << 30}, 0)[0].Text, "--alert-etcd-quota")
	require.Empty(t, checkSpace(shardcron.EtcdSpace{Size: 3 << 30}, 8<<30))
	require.Contains(t, checkSpace(shardcron.EtcdSpace{Size: 4 << 30}, 8<<30)[0].Text, "50% of its quota of 8192 MiB")
}
