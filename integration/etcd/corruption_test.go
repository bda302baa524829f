package etcd

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/registry"
)

// corruptionFixture is two nodes that run the jobs "healthy" and "target".
type corruptionFixture struct {
	*testcluster.Cluster
	t                *testing.T
	leader, follower *testcluster.Node
	// corruptValue cannot be decoded, and expectedReason is what the log must say about it.
	corruptValue, expectedReason string
}

// runCorruptionTests runs test with a truncated record, and with a record of a newer format. With
// hasHook the target's reports are stored under the watched prefix.
func runCorruptionTests(t *testing.T, name string, hasHook bool, test func(*testing.T, *corruptionFixture)) {
	t.Helper()
	for kind, f := range map[string]*corruptionFixture{
		"truncated":    {corruptValue: `{"slots":[{"sh`, expectedReason: "JSON"},
		"newer format": {corruptValue: `{"format":99,"new":true}`, expectedReason: "newer release"},
	} {
		t.Run(name+" "+kind, func(t *testing.T) {
			t.Parallel()
			healthy, target := newCatchUpJob("healthy", shardcron.AtLeastOnce), newCatchUpJob("target", shardcron.AtLeastOnce)
			if hasHook {
				target.After = func(context.Context, shardcron.Run, []shardcron.Result) error { return nil }
			}
			f.t, f.Cluster = t, testcluster.NewWithEtcd(t, shardcron.Config{LeaseTTL: shortLeaseTTL}, healthy, target)
			f.leader = f.StartNode()
			testutil.WaitUntil(t, "a leader", func() bool { return f.leader.Status().Leader })
			f.follower = f.StartNode()
			f.WaitForOwners("target", f.leader, f.follower)
			test(t, f)
			// The checker reads etcd's history, so the corrupt value must be compacted away.
			response, err := f.Etcd.Client().Put(t.Context(), "/other", "")
			require.NoError(t, err)
			_, err = f.Etcd.Client().Compact(t.Context(), response.Header.Revision)
			require.NoError(t, err)
			f.VerifyInvariants()
		})
	}
}

// corruptRecord waits for a key under prefix and overwrites the first. Calling undo restores its value.
func (f *corruptionFixture) corruptRecord(prefix string) (key string, undo func()) {
	f.t.Helper()
	testutil.WaitUntil(f.t, "a key under "+prefix, func() bool {
		keys := slices.Sorted(maps.Keys(f.ReadKeys(prefix)))
		if len(keys) > 0 {
			key = testcluster.KeyPrefix + keys[0]
		}
		return key != ""
	})
	f.RecordFault(check.Disrupted, "", key+" is corrupted")
	response, err := f.Etcd.Client().Put(f.t.Context(), key, f.corruptValue, clientv3.WithIgnoreLease(), clientv3.WithPrevKV())
	require.NoError(f.t, err)
	return key, func() {
		f.RecordFault(check.Annotation, "", key+" is repaired")
		_, err := f.Etcd.Client().Put(f.t.Context(), key, string(response.PrevKv.Value), clientv3.WithIgnoreLease())
		require.NoError(f.t, err)
	}
}

// requireCorruptionReported requires that the log, the listeners and Doctor all name key.
func (f *corruptionFixture) requireCorruptionReported(key string) {
	f.t.Helper()
	f.WaitForLog("level=ERROR", key, f.expectedReason)
	testutil.WaitUntil(f.t, "a JobTroubled event", func() bool {
		return slices.ContainsFunc(f.FilterEvents(job.JobTroubled), func(e job.Event) bool { return strings.Contains(e.Reason, key) })
	})
	requireUnhealthy(f.t, f.NewClient(), key)
}

// stopLeader also waits until the follower is the leader and owns no shards.
func (f *corruptionFixture) stopLeader() {
	f.t.Helper()
	require.NoError(f.t, f.leader.Stop())
	testutil.WaitUntil(f.t, "the next leader to release its shards", func() bool {
		status := f.follower.Status()
		return status.Leader && status.Shards == 0
	})
}

func TestCorruptJobRecord_StopsOnlyThatJob(t *testing.T) {
	t.Parallel()
	for name, prefix := range map[string]string{
		"plan": "cluster/feed/plans/target", "settings": "cluster/jobs/target",
		"progress": "progress/NODE/target", "report": "cluster/feed/reports/NODE/target",
	} {
		runCorruptionTests(t, name, name == "report", func(t *testing.T, f *corruptionFixture) {
			require.NoError(t, f.NewClient().Override(t.Context(), "target", shardcron.Override{Timeout: new(time.Hour)}, shardcron.AnyVersion))
			f.WaitForOwners("target", f.leader, f.follower)
			nodeID := f.follower.Status().NodeID
			f.follower.Disconnect()
			time.Sleep(200 * time.Millisecond) // lets a write that is in flight commit
			key, undo := f.corruptRecord(strings.Replace(prefix, "NODE", nodeID, 1))

			f.WaitForOwners("healthy", f.leader)
			f.requireCorruptionReported(key)
			since := time.Now()
			f.WaitForOwners("healthy", f.leader)
			if owners := f.ListOwners("target", since); len(owners) > 0 {
				require.Contains(t, owners, "", "the dead node's shard must not be reassigned without its state")
			}
			undo()
			f.WaitForOwners("target", f.leader)
		})
	}
}

func TestCorruptRequest_IsSkippedAndBlocksNoOther(t *testing.T) {
	t.Parallel()
	runCorruptionTests(t, "request", false, func(t *testing.T, f *corruptionFixture) {
		const key = testcluster.KeyPrefix + "cluster/feed/requests/target/corrupt"
		client := f.NewClient()
		response, err := f.Etcd.Client().Put(t.Context(), key, f.corruptValue)
		require.NoError(t, err)
		testcluster.RequireManualRun(t, client, "target")
		reply := testcluster.WaitForReply(t, client, shardcron.Ticket{Job: "target", ID: response.Header.Revision})
		require.Len(t, reply.Results, 2)
		require.Equal(t, shardcron.Skipped, reply.Results[0].Outcome)
		f.WaitForLog("level=ERROR", key, f.expectedReason)
	})
}

func TestCorruptNodeRecord_MovesItsShards(t *testing.T) {
	t.Parallel()
	runCorruptionTests(t, "node", false, func(_ *testing.T, f *corruptionFixture) {
		key, undo := f.corruptRecord("cluster/nodes/" + f.follower.Name)
		f.requireCorruptionReported(key)
		f.WaitForOwners("target", f.leader)
		undo()
		f.WaitForOwners("target", f.leader, f.follower)
	})
}

func TestCorruptManifest_StopsItsBuildUnderNextLeader(t *testing.T) {
	t.Parallel()
	runCorruptionTests(t, "manifest", false, func(_ *testing.T, f *corruptionFixture) {
		key, undo := f.corruptRecord("cluster/manifests/")
		f.requireCorruptionReported(key)
		f.stopLeader()
		time.Sleep(time.Second) // longer than the rebalance debounce, which would replan the jobs anyway
		undo()
		f.WaitForOwners("target", f.follower)
	})
}

func TestCorruptManifest_IsRepairedByNextReplica(t *testing.T) {
	t.Parallel()
	runCorruptionTests(t, "manifest", false, func(_ *testing.T, f *corruptionFixture) {
		f.corruptRecord("cluster/manifests/")
		f.stopLeader()
		f.WaitForOwners("target", f.follower, f.StartNode())
	})
}

func TestCorruptAuxiliaryRecords_StopNoJob(t *testing.T) {
	t.Parallel()
	runCorruptionTests(t, "auxiliary", false, func(t *testing.T, f *corruptionFixture) {
		const replyKey = "replies/target/0000000000000001"
		ctx, client := t.Context(), f.NewClient()
		f.corruptRecord("cluster/feed/clocks/" + f.leader.Name)
		f.corruptRecord("writers/" + f.follower.Name)
		for _, key := range []string{"cluster/feed/interrupts/target", "announced/target", replyKey} {
			_, err := f.Etcd.Client().Put(ctx, testcluster.KeyPrefix+key, f.corruptValue)
			require.NoError(t, err)
		}
		testcluster.RequireManualRun(t, client, "target")
		_, err := client.Describe(ctx, "target")
		require.NoError(t, err)
		f.WaitForOwners("target", f.leader, f.follower)
		_, err = f.Etcd.Client().Delete(ctx, testcluster.KeyPrefix+replyKey)
		require.NoError(t, err)
	})
}

func TestNewerNamespace_IsRejectedWithoutWrites(t *testing.T) {
	t.Parallel()
	c := testcluster.NewWithEtcd(t, shardcron.Config{})
	before, err := c.Etcd.Client().Put(t.Context(), testcluster.KeyPrefix+"format", "99")
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), testutil.WaitTimeout)
	defer cancel()
	node := c.NewNode("")
	require.ErrorIs(t, node.Client().CreateJobs(ctx, shardcron.Job{Name: "j", Handler: "h"}), registry.ErrNewerFormat)
	require.ErrorIs(t, node.Run(ctx), registry.ErrNewerFormat)
	after, err := c.Etcd.Client().Get(t.Context(), "any")
	require.NoError(t, err)
	require.Equal(t, before.Header.Revision, after.Header.Revision)
}
