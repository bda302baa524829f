package limits

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
)

func TestMain(m *testing.M) { testutil.RunWithParallelism(m, 6) }

func noopHandler(context.Context, shardcron.Run) error { return nil }

func newCluster(t *testing.T, jobs ...shardcron.Job) *testcluster.Cluster {
	t.Helper()
	return testcluster.NewWithEtcd(t, shardcron.Config{LeaseTTL: shortLeaseTTL}, jobs...)
}

func TestQueue_FullQueueSurvivesTakeover(t *testing.T) {
	t.Parallel()
	c := newCluster(t, shardcron.Job{Name: "queue", Cron: "0 0 0 * * ? 2020-2024", Handler: "h"})
	ctx, client := t.Context(), c.NewClient()
	require.NoError(t, client.CreateJobs(ctx, c.Jobs...))
	coverDays := func(n int) shardcron.BackfillOptions {
		from := time.Date(2020, 1, 1, 12, 0, 0, 0, time.UTC)
		return shardcron.BackfillOptions{From: from, To: from.AddDate(0, 0, n)}
	}
	_, err := client.Backfill(ctx, "queue", coverDays(1001))
	assertLimitError(t, err, "1000")
	tickets, err := client.Backfill(ctx, "queue", coverDays(1000))
	require.NoError(t, err)
	require.Len(t, tickets, 1000)
	_, err = client.Trigger(ctx, "queue", shardcron.TriggerOptions{})
	assertLimitError(t, err, "1000")
	require.ErrorIs(t, err, shardcron.ErrQueueFull)

	c.Handler = func(ctx context.Context, run shardcron.Run) error {
		if run.Scheduled.Year() == 2020 {
			return nil
		}
		<-ctx.Done()
		return context.Cause(ctx)
	}
	first := c.StartNode()
	c.WaitForCall("a third of the queue to be done", func(call testutil.Call) bool { return call.Scheduled.Year() > 2020 })
	first.Disconnect()
	c.Handler = nil
	c.StartNode()
	testcluster.WaitForReply(t, client, tickets[len(tickets)-1])
	c.VerifyInvariants()
	succeededKeys := map[string]bool{}
	for _, call := range c.FilterCalls(testutil.Call.Succeeded) {
		succeededKeys[call.Key] = true
	}
	require.Len(t, succeededKeys, len(tickets))
}

func TestRequestAndCheckpoint_LargestSurviveTakeover(t *testing.T) {
	t.Parallel()
	const shardCount = 40 // so that the checkpoints together exceed one etcd request
	c := newCluster(t, shardcron.Job{Name: "large", Shards: shardCount})
	makeCheckpoint := func(run shardcron.Run) []byte { return bytes.Repeat([]byte{byte(run.Shard)}, 64<<10) }
	saveErrs := make(chan error, shardCount)
	c.Handler = func(ctx context.Context, run shardcron.Run) error {
		if !run.Recovered {
			assertLimitError(t, run.SaveCheckpoint(ctx, append(makeCheckpoint(run), 0)), "checkpoint", "65536")
			saveErrs <- run.SaveCheckpoint(ctx, makeCheckpoint(run))
		}
		<-ctx.Done()
		return context.Cause(ctx)
	}
	first, client := c.StartNode().WaitUntilReady(), c.NewClient()

	// The limit includes the request's own fields.
	data := map[string]string{"k": strings.Repeat("d", 16<<10)}
	_, err := client.Trigger(t.Context(), "large", shardcron.TriggerOptions{Data: data})
	assertLimitError(t, err, "request", "16384")
	data["k"] = data["k"][150:]
	ticket, err := client.Trigger(t.Context(), "large", shardcron.TriggerOptions{Data: data})
	require.NoError(t, err)
	testutil.WaitUntil(t, "every checkpoint", func() bool { return len(saveErrs) == shardCount })
	for range shardCount {
		require.NoError(t, <-saveErrs)
	}
	first.Disconnect()

	c.Handler = func(ctx context.Context, run shardcron.Run) error {
		actual, err := run.Checkpoint(ctx)
		if err != nil || !bytes.Equal(actual, makeCheckpoint(run)) || run.Data["k"] != data["k"] {
			return errors.Join(errors.New("the checkpoint or Data has changed"), err)
		}
		return nil
	}
	c.StartNode()
	reply := testcluster.WaitForReply(t, client, ticket)
	require.True(t, reply.Succeeded(), "%v", reply.Results)
	c.VerifyInvariants()
}

func TestDependents_RunUpToLimit(t *testing.T) {
	t.Parallel()
	c := newCluster(t, shardcron.Job{Name: makeNameNeedingEscapes(200)})
	for i := range 101 {
		c.Jobs = append(c.Jobs, shardcron.Job{Name: fmt.Sprintf("%03d%s", i, makeNameNeedingEscapes(197)), DependsOn: c.Jobs[0].Name})
	}
	first := c.StartNode()
	c.WaitForLog("cannot run as defined", "100 jobs depend on")
	first.Disconnect()
	c.StartNode()
	testcluster.RequireManualRun(t, c.NewClient(), c.Jobs[0].Name)
	testutil.WaitUntil(t, "100 dependents to run", func() bool {
		return len(c.FilterCalls(func(call testutil.Call) bool { return call.Cause == job.CauseDependency && call.Succeeded() })) == 100
	})
	c.VerifyInvariants()
}

func TestPause_AcceptsUpToLimit(t *testing.T) {
	t.Parallel()
	c := newCluster(t, shardcron.Job{Name: "wide", Handler: "h", Shards: 513})
	ctx, client := t.Context(), c.NewClient()
	require.NoError(t, client.CreateJobs(ctx, c.Jobs...))
	for shard := range 512 {
		_, err := client.Pause(ctx, shardcron.Scope{Job: "wide", Shard: &shard})
		require.NoError(t, err)
	}
	_, err := client.Pause(ctx, shardcron.Scope{Job: "wide", Shard: new(512)})
	assertLimitError(t, err, "512")
}
