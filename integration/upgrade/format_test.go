//go:build unix

package upgrade

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/integration/internal/proccluster"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

// newLocalCluster returns a cluster of in-process nodes and clients of the working tree, in the namespace of c.
func (c *mixedCluster) newLocalCluster() *testcluster.Cluster {
	return testcluster.New(c.t, c.etcd.Client(), shardcron.Config{Endpoints: c.etcd.Endpoints(), Namespace: proccluster.Namespace})
}

func (c *mixedCluster) joinNode(v version) *proccluster.Node {
	c.t.Helper()
	node := c.startNode(v)
	testutil.WaitUntil(c.t, node.Name+" to be ready", func() bool { return node.Status().Ready })
	return node
}

// runClient runs a command of the Client of version v, and returns its output.
func (c *mixedCluster) runClient(v version, stdin string, args ...string) string {
	c.t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(c.t.Context(), v.binary, append([]string{c.etcd.Endpoints()[0]}, args...)...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	stdout, err := cmd.Output()
	require.NoError(c.t, err, "%s of %s: %s", args, v.name, &stderr)
	return string(stdout)
}

// requireOnlyFormat1Writes requires that no revision so far has a key of format 2, or a field that an old node must not ignore.
func (c *mixedCluster) requireOnlyFormat1Writes() {
	c.t.Helper()
	prefix := check.FormatKeyPrefix(proccluster.Namespace)
	end, err := c.etcd.Client().Put(c.t.Context(), "/end-of-history", "")
	require.NoError(c.t, err)
	for changes := range c.etcd.Client().Watch(c.t.Context(), "/", clientv3.WithPrefix(), clientv3.WithRev(1)) {
		require.NoError(c.t, changes.Err())
		for _, event := range changes.Events {
			key, value := strings.TrimPrefix(string(event.Kv.Key), prefix), string(event.Kv.Value)
			switch {
			case event.Kv.ModRevision == end.Header.Revision:
				return
			case key == "format":
				require.Equal(c.t, "1", value)
			case !strings.HasPrefix(key, "cluster/manifests/"): // a manifest declares a job that waits for the format
				require.NotRegexp(c.t, `^cluster/(format|ledgers/|outbox/)`, key)
				require.NotRegexp(c.t, `"(format|v|overwrite|late|repair|prior|notify|resume_at|takeover_ms|takeover_delay_ns|deadline_ns|resolve_on_success)":`, value, key)
			}
		}
	}
}

func TestDeadlineJob_WaitsForOldNodesUnderEitherLeader(t *testing.T) {
	t.Parallel()
	release, c := buildCommit(t, releaseCommit), newCluster(t, nil)
	old, local := c.joinNode(release), c.newLocalCluster()
	require.Same(t, old, c.WaitForLeader())
	const cron = "* * * * * ?"
	local.JoinNode("new", nil, shardcron.Job{Name: "deadline", Cron: cron, Deadline: time.Minute}, shardcron.Job{Name: "control", Cron: cron})
	client := local.NewClient()
	requireWaitsFor := func(node *proccluster.Node) {
		t.Helper()
		since := time.Now()
		local.WaitForCall("two more ticks of control", func(call testutil.Call) bool { return call.Scheduled.After(since.Add(time.Second)) })
		testutil.WaitUntil(t, "the job to name the older node", func() bool {
			detail, err := client.Describe(t.Context(), "deadline")
			return err == nil && strings.Contains(detail.Problem, "waits for 1 older node to be upgraded or stopped: "+node.Status().ID)
		})
		require.Empty(t, local.FilterCalls(func(call testutil.Call) bool { return call.Job == "deadline" }))
		_, err := client.UpgradeFormat(t.Context())
		require.ErrorIs(t, err, shardcron.ErrConflict)
		require.ErrorContains(t, err, node.Status().ID)
	}
	requireWaitsFor(old)

	// The second old node is frozen, within its lease, so that the new node wins the election.
	c.Spec.LeaseTTL = testutil.WaitTimeout
	secondOld := c.joinNode(release)
	secondOld.Freeze()
	old.Drain()
	testutil.WaitUntil(t, "the new node to lead", func() bool { return len(local.FilterEvents(shardcron.LeadingStarted)) > 0 })
	secondOld.Unfreeze()
	requireWaitsFor(secondOld)
	require.False(t, secondOld.Status().Leader)
	c.requireOnlyFormat1Writes()

	secondOld.Drain()
	local.WaitForCall("a run of the job with a Deadline", func(call testutil.Call) bool { return call.Job == "deadline" })
}

func TestShardParamList_IsNotWrittenWhileOldNodeIsLive(t *testing.T) {
	t.Parallel()
	c := newCluster(t, nil)
	old, local, ctx := c.joinNode(buildCommit(t, releaseCommit)), c.newLocalCluster(), t.Context()
	const cron, param = "* * * * * ?", `{"a":1,"b":2}`
	list, client := shardcron.FormatShardParams(param), local.NewClient()
	local.JoinNode("new", nil, shardcron.Job{Name: "list", Cron: cron, ShardParams: list}, shardcron.Job{Name: "control", Cron: cron})
	local.WaitForCall("a run of control", func(call testutil.Call) bool { return call.Job == "control" })

	override := shardcron.Override{ShardParams: &list}
	require.ErrorIs(t, client.Override(ctx, "control", override, shardcron.AnyVersion), shardcron.ErrConflict)
	require.ErrorIs(t, client.CreateJobs(ctx, shardcron.Job{Name: "stored", Handler: "h", ShardParams: list}), shardcron.ErrConflict)
	detail, err := client.Describe(ctx, "list")
	require.NoError(t, err)
	require.Contains(t, detail.Problem, "waits for 1 older node")
	c.requireOnlyFormat1Writes()

	old.Drain()
	require.NoError(t, client.Override(ctx, "control", override, shardcron.AnyVersion))
	for _, name := range []string{"list", "control"} {
		local.WaitForCall("the parameter of "+name, func(call testutil.Call) bool { return call.Job == name && call.ShardParam == param })
	}
}

func TestUpgradeFormat_KeepsOutcomesOfOldRelease(t *testing.T) {
	t.Parallel()
	release, current, c := buildCommit(t, releaseCommit), buildWorkingTree(t), newCluster(t, nil)
	old, local, ctx := c.joinNode(release), c.newLocalCluster(), t.Context()
	client, start := local.NewClient(), time.Now().Add(5*time.Second).Truncate(2*time.Second)
	const tickCount = 13
	getTickTime := func(index int) time.Time { return start.Add(time.Duration(index) * time.Second) }
	require.NoError(t, client.CreateJobs(ctx, shardcron.Job{
		Name: "billing", Handler: "fail-even-ticks", Shards: 2, Misfire: shardcron.MisfireAll,
		Triggers: []shardcron.Trigger{{Name: "tick", Every: time.Second, Start: start, Count: tickCount}},
	}))
	testutil.WaitUntil(t, "every tick to be reported", func() bool {
		detail, err := client.Describe(ctx, "billing")
		return err == nil && detail.Counts.Failed+detail.Counts.Succeeded == 2*tickCount
	})
	c.runClient(release, "", "rerun", "billing", "tick", getTickTime(10).Format(time.RFC3339))
	c.joinNode(current)
	old.Drain()
	c.requireOnlyFormat1Writes()
	var dump bytes.Buffer
	_, err := client.Dump(ctx, &dump)
	require.NoError(t, err)

	upgrade, err := client.UpgradeFormat(ctx)
	require.NoError(t, err)
	require.Equal(t, shardcron.Upgrade{PreviousFormat: 1, Format: 2}, upgrade)
	testutil.WaitUntil(t, "the ledger to be written", func() bool {
		return len(local.ReadKeys("cluster/ledgers/")) == 1 && len(local.ReadKeys("cluster/outbox/")) == 0
	})
	formatRanges := func(ranges []shardcron.Failure) (lines []string) {
		for _, r := range ranges {
			lines = append(lines, fmt.Sprintf("%s-%s %v: %d %s", r.From.Sub(start), r.To.Sub(start), r.Shards, r.Count, r.Outcome))
		}
		return lines
	}
	// The old release remembers a shard's last 4 failures, and has rerun the one at 10s.
	expected := []string{"6s-6s [0]: 1 failed", "8s-8s [0]: 1 failed", "12s-12s [0]: 1 failed"}
	page, err := client.ListFailures(ctx, shardcron.ListFailuresOptions{})
	require.NoError(t, err)
	require.Equal(t, expected, formatRanges(page.Failures))
	verification, err := client.VerifyTicks(ctx, "billing", shardcron.VerifyOptions{From: start, To: getTickTime(tickCount - 1)})
	require.NoError(t, err)
	require.Equal(t, append([]string{"0s-4s [0]: 5 unknown"}, expected...), formatRanges(verification.Incomplete))
	verification, err = client.VerifyTicks(ctx, "billing", shardcron.VerifyOptions{From: getTickTime(9), To: getTickTime(11)})
	require.NoError(t, err)
	require.True(t, verification.Complete, "%+v", verification)

	refused := c.startNode(release)
	testutil.WaitUntil(t, "the old release to exit", func() bool { return !refused.IsAlive() })
	require.Contains(t, refused.Log.String(), "newer release")

	// The dump from before the upgrade is the way back, whichever release restores it.
	for _, restorer := range []version{release, current} {
		restored := newCluster(t, nil)
		restored.runClient(restorer, dump.String(), "restore")
		restored.joinNode(release)
		restored.runClient(release, "", "rerun", "billing", "tick", getTickTime(12).Format(time.RFC3339))
		require.Contains(t, restored.runClient(release, "", "dump"), "the tick is even")
		restored.requireOnlyFormat1Writes()
	}
}
