package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/telemetry/alert"
)

const quotaBytes = 16 << 20

func startSmallQuotaServer(t *testing.T) (*server, *clientv3.Client) {
	t.Helper()
	s := startServer(t, func(c *embed.Config) { c.QuotaBackendBytes = quotaBytes })
	return s, testutil.Dial(t, s.Addr())
}

func TestQuotaMonitor_KeepsEtcdWritable(t *testing.T) {
	t.Parallel()
	s, etcd := startSmallQuotaServer(t)
	c := testcluster.New(t, etcd, shardcron.Config{Endpoints: s.Endpoints()},
		shardcron.Job{Name: "heavy", Shards: 3, Triggers: []shardcron.Trigger{{Name: "often", Every: 100 * time.Millisecond}}})
	var writtenBytes atomic.Int64
	c.Handler = func(ctx context.Context, run shardcron.Run) error {
		value := make([]byte, job.MaxCheckpointBytes)
		copy(value, run.Key)
		defer writtenBytes.Add(job.MaxCheckpointBytes)
		return run.SaveCheckpoint(ctx, value)
	}
	c.StartNode()
	for quarter := range int64(8) {
		testutil.WaitUntil(t, "more to be written", func() bool { return writtenBytes.Load() > (quarter+1)*quotaBytes/4 })
	}
	alarms, err := etcd.AlarmList(t.Context())
	require.NoError(t, err)
	require.Empty(t, alarms.Alarms)
	c.WaitForLog("nobody compacts etcd", "--auto-compaction-retention")
	c.WaitForLog("its older history is compacted")
	c.VerifyInvariants()
}

func TestQuota_RecoversAfterSpaceIsFreed(t *testing.T) {
	t.Parallel()
	s, etcd := startSmallQuotaServer(t)
	c := testcluster.New(t, etcd, shardcron.Config{Endpoints: s.Endpoints(), LeaseTTL: shortLeaseTTL},
		newCatchUpJob("at-least-once", shardcron.AtLeastOnce), newCatchUpJob("at-most-once", shardcron.AtMostOnce))
	ctx, client, survivor, partitioned := t.Context(), c.NewClient(), c.StartNode(), c.StartNode()
	c.WaitForOwners("at-most-once", survivor, partitioned)

	endFault := c.RecordFault(check.Disrupted, "", "another tenant fills etcd")
	for i := 0; ; i++ {
		_, err := etcd.Put(ctx, fmt.Sprint("/tenant/", i), strings.Repeat("x", 1<<20))
		if errors.Is(err, rpctypes.ErrNoSpace) {
			break
		}
		require.NoError(t, err)
	}
	partitioned.Disconnect()
	newNode := c.StartNode()
	c.WaitForLog("cannot write to etcd", "database space exceeded")
	c.WaitForLog("waiting for etcd", "database space exceeded")
	_, err := client.Trigger(ctx, "at-most-once", shardcron.TriggerOptions{})
	require.ErrorIs(t, err, rpctypes.ErrNoSpace)
	requireUnhealthy(t, client, "NOSPACE")
	time.Sleep(shortLeaseTTL + time.Second)

	deleted, err := etcd.Delete(ctx, "/tenant/", clientv3.WithPrefix())
	require.NoError(t, err)
	_, compactErr := etcd.Compact(ctx, deleted.Header.Revision, clientv3.WithCompactPhysical())
	_, defragmentErr := etcd.Defragment(ctx, s.Addr())
	_, disarmErr := etcd.AlarmDisarm(ctx, &clientv3.AlarmMember{})
	require.NoError(t, errors.Join(compactErr, defragmentErr, disarmErr))
	endFault()
	c.WaitForOwners("at-least-once", survivor, newNode)
	c.WaitForOwners("at-most-once", survivor, newNode)
	c.VerifyInvariants()
}

func TestQuotaMonitor_KeepsHistoryOfSharedEtcd(t *testing.T) {
	t.Parallel()
	for _, prefix := range []string{"/registry/", "/tenant/"} { // one on each side of /shardcron/
		t.Run(prefix, func(t *testing.T) {
			t.Parallel()
			s, etcd := startSmallQuotaServer(t)
			for i := 0; s.etcd.Server.Backend().SizeInUse() < quotaBytes*78/100; i++ {
				_, err := etcd.Put(t.Context(), fmt.Sprint(prefix, i), strings.Repeat("x", 16<<10))
				require.NoError(t, err)
				s.etcd.Server.Backend().ForceCommit()
			}
			c := testcluster.New(t, etcd, shardcron.Config{Endpoints: s.Endpoints()}, shardcron.Job{Name: "j", Cron: everySecond})
			n := c.StartNode()
			for range 3 {
				c.WaitForOwners("j", n)
			}
			_, err := etcd.Get(t.Context(), prefix, clientv3.WithRev(1))
			require.NoError(t, err, "read of the first revision")
			require.Greater(t, s.etcd.Server.Backend().SizeInUse(), int64(quotaBytes*3/4))
			c.WaitForLog("keys outside /shardcron/", "--auto-compaction-retention")
			require.Regexp(t, "will not compact it because it holds keys outside /shardcron/.*--auto-compaction-retention",
				waitForAlert(t, c.NewClient(), "space").Detail)
		})
	}
}

// waitForAlert runs a watcher until it sends an alert about topic.
func waitForAlert(t *testing.T, client *shardcron.Client, topic string) (received alert.Alert) {
	ctx, cancel := context.WithTimeout(t.Context(), testutil.WaitTimeout)
	defer cancel()
	channel := alert.ChannelFunc(func(_ context.Context, message alert.Message) error {
		if index := slices.IndexFunc(message.Alerts, func(a alert.Alert) bool { return a.Topic == topic }); index >= 0 {
			received = message.Alerts[index]
			cancel()
		}
		return nil
	})
	watcher, err := alert.NewForClient(client, alert.Config{Namespace: "billing", Channels: []alert.Channel{channel}})
	require.NoError(t, err)
	watcher.Run(ctx)
	return received
}
