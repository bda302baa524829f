package format

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

// listFormat2Jobs returns the jobs of the sample's build. Their fields must match the stored digests.
func listFormat2Jobs(start time.Time, handler shardcron.Handler) []shardcron.Job {
	newTickJob := func(name string, shardCount, tickCount int) shardcron.Job {
		return shardcron.Job{Name: name, Shards: shardCount, Triggers: newTickTriggers(start, tickCount), Misfire: shardcron.MisfireAll}
	}
	hooked, resharded := newTickJob("hooked", 2, tickCount), newTickJob("resharded", 2, 1)
	hooked.Before = handler
	hooked.After = func(ctx context.Context, run shardcron.Run, _ []shardcron.Result) error { return handler(ctx, run) }
	resharded.ShardParams = "0=north,1=south"
	cumulative, late, stuck := newTickJob("cumulative", 1, 2), newTickJob("late", 1, 1), newTickJob("stuck", 1, 1)
	cumulative.ResolveOnSuccess = true
	late.Deadline, late.Timeout = time.Second, time.Second
	stuck.Timeout, stuck.TakeoverDelay = time.Second, time.Second
	stuck.Pool = shardcron.Pool{Name: "database", Limit: 1}
	broadcast := newTickJob("broadcast", 1, 1)
	broadcast.Broadcast = true
	return []shardcron.Job{
		newTickJob("plain", 2, tickCount), newTickJob("paused", 2, 2), hooked, resharded, cumulative, late, stuck,
		broadcast, {Name: "dependent", DependsOn: "hooked", WaitFor: []string{"late"}},
	}
}

// listFormat2Failures returns the sample's unresolved runs. Those of "hooked" have a rerun pending.
func listFormat2Failures() []string {
	return []string{
		"dependent dependency 0-0 [0]: 1 blocked",
		"dependent dependency 4-4 [0]: 1 failed",
		"hooked schedule 0-0 [0 1]: 2 skipped",
		"plain manual [0 1]: 2 failed",
		"plain schedule 0-0 [0]: 1 failed",
		"plain schedule 2-2 [0]: 1 failed",
		"resharded schedule 0-0 [1]: 1 failed",
	}
}

func TestClient_ReadsFormat2(t *testing.T) {
	t.Parallel()
	entries, start := readSample(t, format2Path)
	c := testcluster.NewWithEtcd(t, shardcron.Config{})
	loadSample(t, c.Etcd.Client(), entries)
	client := c.NewClient()

	require.Equal(t, listFormat2Failures(), listFailures(t, client, shardcron.ListFailuresOptions{}, start))
	require.Subset(t, listFailures(t, client, shardcron.ListFailuresOptions{Skipped: true}, start), []string{
		"cumulative schedule 0-0 [0]: 1 failed superseded",
		"paused schedule 0-1 [0 1]: 4 skipped",
		"plain schedule 1-1 [1]: 1 failed acknowledged folded",
		"plain schedule 4-4 [0]: 1 failed acknowledged in the outbox",
	})
	results, err := client.GetResults(t.Context(), "late", "")
	require.NoError(t, err)
	require.Equal(t, []shardcron.Result{{Outcome: shardcron.Succeeded, Value: []byte("total=7")}}, results.Results)
	for name, expected := range map[string]shardcron.JobState{"hooked": shardcron.StateIncomplete, "stuck": shardcron.StateStuck} {
		detail, err := client.Describe(t.Context(), name)
		require.NoError(t, err)
		require.Equal(t, expected, detail.State, name)
	}
}

func TestScheduler_ResumesFromFormat2(t *testing.T) {
	t.Parallel()
	entries, start := readSample(t, format2Path)
	requireFormat2Resumes(t, startSampleCluster(t, entries, nil), start)
}

func TestRestore_ReadsFormat2Dump(t *testing.T) {
	t.Parallel()
	_, start := readSample(t, format2Path)
	dump, err := os.ReadFile(format2DumpPath)
	require.NoError(t, err)
	c := testcluster.NewWithEtcd(t, shardcron.Config{})
	client := c.NewClient()
	_, err = client.Restore(t.Context(), strings.NewReader(string(dump)))
	require.NoError(t, err)

	require.Equal(t, listFormat2Failures(), listFailures(t, client, shardcron.ListFailuresOptions{}, start))
	requireFormat2Resumes(t, c, start)
}

// requireFormat2Resumes starts a node whose runs succeed, and requires that it runs the pending reruns and keeps the other failures.
func requireFormat2Resumes(t *testing.T, c *testcluster.Cluster, start time.Time) {
	t.Helper()
	c.Jobs = listFormat2Jobs(start, func(context.Context, shardcron.Run) error { return nil })
	c.StartNode()
	expected := slices.DeleteFunc(listFormat2Failures(), func(line string) bool {
		return strings.HasPrefix(line, "hooked") || strings.HasSuffix(line, "blocked")
	})
	waitForFailures(t, c.NewClient(), shardcron.ListFailuresOptions{}, start, expected)
	testutil.WaitUntil(t, "the reruns of the paused ticks", func() bool {
		return len(c.FilterCalls(func(call testutil.Call) bool { return call.Job == "paused" && call.Succeeded() })) == 4
	})
	c.WaitForCall("a repeat of the stuck run", func(call testutil.Call) bool { return call.Job == "stuck" && call.Recovered })
}
