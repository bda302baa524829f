package format

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

func TestClient_ReadsFormat1(t *testing.T) {
	t.Parallel()
	entries, start := readSample(t, format1Path)
	etcd, ctx := testutil.StartEtcd(t), t.Context()
	loadSample(t, etcd.Client(), entries)
	client := testcluster.New(t, etcd.Client(), shardcron.Config{Endpoints: etcd.Endpoints()}).NewClient()

	overview, err := client.Overview(ctx)
	require.NoError(t, err)
	states := map[string]shardcron.JobState{}
	for _, j := range overview.Jobs {
		states[j.Name] = j.State
	}
	require.Len(t, states, len(listDeclaredJobs(start))-1+len(listStoredJobs(start))) // "handler" declares no job
	for name, expected := range map[string]shardcron.JobState{
		"cut": shardcron.StateCutover, "recalled": shardcron.StateCutover, "deleted": shardcron.StateDeleting,
	} {
		require.Equal(t, expected, states[name], name)
	}
	var nodes []string
	for _, n := range overview.Nodes {
		nodes = append(nodes, fmt.Sprint(n.Name, " ", n.Labels, " leader=", n.Leader, " ", n.State))
	}
	require.Equal(t, []string{"n1 map[tier:main] leader=true active", "n5 map[] leader=false drained"}, nodes)

	plain, err := client.Describe(ctx, "plain")
	require.NoError(t, err)
	require.Equal(t, state.NewDefinition(listDeclaredJobs(start)[0]).Job, plain.Definition)
	overridden, err := client.Describe(ctx, "overridden")
	require.NoError(t, err)
	require.Equal(t, new(newFullOverride()), overridden.Override)

	recent, err := client.RecentTicks(ctx, "plain", 20)
	require.NoError(t, err)
	secondTickIndex := slices.IndexFunc(recent, func(tick shardcron.TickStatus) bool { return tick.Scheduled.Equal(start.Add(time.Second)) })
	require.Equal(t, []shardcron.Result{
		{Shard: 0, Outcome: shardcron.Failed, Reason: "the ledger is locked"}, {Shard: 1, Outcome: shardcron.Skipped, Reason: "skipped"},
	}, recent[secondTickIndex].Results)

	replyEntry := entries[slices.IndexFunc(entries, func(e sampleEntry) bool { return strings.HasPrefix(e.Key, "replies/asked") })]
	ticket := shardcron.Ticket{Job: "asked/50%"}
	_, err = fmt.Sscanf(replyEntry.Key[strings.LastIndex(replyEntry.Key, "/")+1:], "%d", &ticket.ID)
	require.NoError(t, err)
	reply, err := client.Wait(ctx, ticket)
	require.NoError(t, err)
	require.Equal(t, shardcron.Result{Shard: 1, Outcome: shardcron.Interrupted, Reason: "an operator interrupted the run"}, reply.Results[1])
}

// listExpectedRuns returns the sample's pending runs by "job shard/count". A number is a tick index,
// "!" means Recovered, and "+n" means n coalesced ticks.
func listExpectedRuns() map[string]string {
	return map[string]string{
		"plain 0/2": "2! 3! 4!", "plain 1/2": "2! 3! 4!",
		"once 0/2": "3 4", "once 1/2": "3 4",
		"recovered 0/3": "2! 3! 4!", "recovered 1/3": "2! 3! 4!", "recovered 2/3": "2! 3! 4!",
		"folded 0/1":   "4!+3",
		"retrying 0/1": "2(attempt 2) 3! 4!",
		"retired 0/1":  "2! 3! 4!",
		"hooked 0/2":   "2! 3 4", "hooked after/2": "2 3 4", "dependent 0/1": "2 3 4",
		"cut 0/2":      "2! 3! 4!",
		"recalled 0/2": "2! 3! 4!", "recalled 0/3": "manual", "recalled 1/3": "manual", "recalled 2/3": "manual",
		"paused 0/2": "0!", "paused 1/2": "0!",
		"asked/50% 1/2": "manual map[customer:7]",
	}
}

func formatRun(run shardcron.Run, start time.Time) string {
	text := fmt.Sprint(int(run.Scheduled.Sub(start) / time.Second))
	if run.Cause == shardcron.CauseManual {
		text = strings.TrimSuffix(fmt.Sprint("manual ", run.Data), " map[]")
	}
	if run.Recovered {
		text += "!"
	}
	if run.Missed > 0 {
		text += fmt.Sprint("+", run.Missed)
	}
	if run.Attempt > 1 {
		text += fmt.Sprintf("(attempt %d)", run.Attempt)
	}
	return text
}

func TestScheduler_ResumesFromFormat1(t *testing.T) {
	t.Parallel()
	entries, start := readSample(t, format1Path)
	c := startSampleCluster(t, entries, listDeclaredJobs(start))
	etcd, ctx := c.Etcd, t.Context()
	c.Handler = func(ctx context.Context, run shardcron.Run) error {
		checkpoint, err := run.Checkpoint(ctx)
		if run.Job == "plain" {
			assert.Equal(t, "row 41 of "+run.ShardParam, string(checkpoint))
			assert.Equal(t, fmt.Sprintf("plain/tick@%s/%d", run.Scheduled.UTC().Format(time.RFC3339), run.Shard), run.Key)
		}
		return err
	}
	node, client := c.StartNode(), c.NewClient()
	const expectedRunCount = 47
	testutil.WaitUntil(t, "all pending runs", func() bool { return len(c.FilterCalls(testutil.Call.Succeeded)) >= expectedRunCount })
	testutil.WaitUntil(t, "the keys of the sample's nodes and deleted job to be removed", func() bool {
		return !slices.ContainsFunc(entries, func(e sampleEntry) bool {
			response, err := etcd.Client().Get(ctx, testcluster.KeyPrefix+e.Key)
			require.NoError(t, err)
			return response.Count > 0 && (strings.HasSuffix(e.Key, "/deleted") || strings.HasPrefix(e.Key, "progress/") ||
				strings.Contains(e.Key, "/reports/") || strings.Contains(e.Key, "/requests/"))
		})
	})
	require.NoError(t, node.Stop())

	sampleRevision := slices.MaxFunc(entries, func(a, b sampleEntry) int { return cmp.Compare(a.Modified, b.Modified) }).Modified
	actualRuns := map[string]string{}
	for _, call := range c.Calls() {
		shard := fmt.Sprintf("%s %s/%d", call.Job, job.FormatShard(call.Shard), call.Shards)
		actualRuns[shard] = strings.TrimSpace(actualRuns[shard] + " " + formatRun(call.Run, start))
		require.GreaterOrEqual(t, call.Fence, sampleRevision, "%v must fence off the sample's nodes", call)
	}
	require.Equal(t, listExpectedRuns(), actualRuns)

	for name, expected := range map[string]job.Counts{
		"plain": {Succeeded: 8, Failed: 1, Skipped: 1}, "once": {Succeeded: 8, Abandoned: 2}, "abandoned": {Abandoned: 3},
		"folded": {Succeeded: 2, Coalesced: 3}, "resplit": {Succeeded: 3, Failed: 3, Coalesced: 9}, "cut": {Succeeded: 10},
		"paused": {Succeeded: 2, Skipped: 10}, "asked/50%": {Succeeded: 1, Interrupted: 2, Skipped: 2},
	} {
		detail, err := client.Describe(ctx, name)
		require.NoError(t, err)
		require.Equal(t, expected, detail.Counts, "counts of "+name)
	}
}

func TestUpgradeFormat_TurnsFormat1OutcomesIntoFailures(t *testing.T) {
	t.Parallel()
	entries, start := readSample(t, format1Path)
	c := startSampleCluster(t, entries, listDeclaredJobs(start))
	client := c.NewClient()
	upgrade, err := client.UpgradeFormat(t.Context())
	require.NoError(t, err)
	require.Equal(t, shardcron.Upgrade{PreviousFormat: 1, Format: 2}, upgrade)
	node := c.StartNode()

	expected := []string{
		"abandoned schedule 0-0 [0 1 2]: 3 abandoned",
		"asked/50% manual [0 1]: 2 interrupted",
		"once schedule 2-2 [0 1]: 2 abandoned",
		"plain schedule 1-1 [0]: 1 failed",
	}
	waitForFailures(t, client, shardcron.ListFailuresOptions{}, start, expected)
	testutil.WaitUntil(t, "the ledgers to be written", func() bool {
		return len(c.ReadKeys("cluster/ledgers/")) >= len(expected) && len(c.ReadKeys("cluster/outbox/")) == 0
	})
	require.NoError(t, node.Stop())
	require.Equal(t, expected, listFailures(t, client, shardcron.ListFailuresOptions{}, start))
}
