package cluster

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func TestDeploy_SurvivesOldReplicaRestartAndRollsBack(t *testing.T) {
	f := newFixture(t)
	oldBuild, newBuild := newPeriodicJob("j", 2), newPeriodicJob("j", 3)
	newBuild.Cron = "@every 300ms"
	requireActiveBuild := func(step string, expected testJob) {
		t.Helper()
		f.waitForPlanText("j", `"definition":{"name":"j","cron":"`+expected.Cron)
		since := f.waitForCatchUp("j", expected.Shards)
		f.waitForCatchUp("j", expected.Shards)
		for _, call := range f.FilterCalls(func(call testutil.Call) bool { return call.Scheduled.After(since) }) {
			require.Equal(t, expected.Shards, call.Shards, "%s: %v", step, call)
			if expected.Cron == newBuild.Cron {
				require.Zero(t, call.Scheduled.UnixMilli()%300, "%s: %v", step, call)
			}
		}
	}
	oldNode := f.startNode("old", oldBuild)
	requireActiveBuild("first deploy", oldBuild)
	newNode := f.startNode("new", newBuild)
	requireActiveBuild("second deploy", newBuild)
	require.NoError(t, oldNode.Stop())
	f.startNode("old-restarted", oldBuild)
	f.WaitForCall("the old replica to run", matchNode("old-restarted"))
	requireActiveBuild("restart of the old replica", newBuild)
	require.NoError(t, newNode.Stop())
	requireActiveBuild("rollback", oldBuild)
}

func TestDeploy_RunsPendingTickOfReplacedTrigger(t *testing.T) {
	f := newFixture(t)
	job := testJob{Name: "j", Cron: "@every 24h"}
	f.runNodeUntil(0, func() bool { return true }, job)
	job.Cron = "0 0 0 1 1 ? 2199"
	f.runNodeUntil(day, func() bool { return len(f.Calls()) == 1 && !strings.Contains(f.readPlan("j"), `"retired"`) }, job)
}

// A change from 4 shards to 7 is blocked in each of its phases while a node crashes or the leader changes.
func TestReshard_SurvivesFaultInEachPhase(t *testing.T) {
	for _, phase := range []string{"revoke", "catch-up", "new epoch"} {
		for _, fault := range []string{"none", "owner crashes", "leader crashes", "leader changes"} {
			t.Run(phase+", "+fault, func(t *testing.T) { testReshard(t, phase, fault) })
		}
	}
}

func testReshard(t *testing.T, faultPhase, fault string) {
	f := newFixture(t)
	revokeLatch, catchUpLatch := f.newLatch(), f.newLatch()
	var isBlocking atomic.Bool
	newJob := func(shardCount int) testJob {
		job := newPeriodicJob("j", shardCount)
		job.handler = func(ctx context.Context, run shardcron.Run) error {
			switch {
			case !isBlocking.Load() || run.Shards != 4:
				return nil
			case revokeLatch.isReleased():
				return catchUpLatch.blockFirstShard(ctx, run)
			}
			return revokeLatch.blockFirstShard(ctx, run)
		}
		return job
	}
	nodes := map[string]*testcluster.Node{"a": f.startNode("a", newJob(4)), "b": f.startNode("b", newJob(4))}
	f.waitForShardCounts(shardCounts{nodes["a"]: 2, nodes["b"]: 2})
	enterPhase := func(phase, planText string) {
		f.waitForPlanText("j", planText)
		if phase != faultPhase {
			return
		}
		if fault == "leader changes" {
			f.deleteLeaderKey()
		}
		calls := f.FilterCalls(matchShard(0))
		for name, node := range nodes {
			if fault == "owner crashes" && name == calls[len(calls)-1].Process || fault == "leader crashes" && node.Status().Leader {
				node.Crash()
				delete(nodes, name)
				break
			}
		}
	}

	// Shard 0 falls behind the others, so that it must catch up under the old shard count.
	isBlocking.Store(true)
	for range 4 {
		f.waitForCalls("shard 1 to advance", len(f.FilterCalls(matchShard(1)))+1, matchShard(1))
	}
	nodes["x"], nodes["y"] = f.startNode("x", newJob(7)), f.startNode("y", newJob(7))
	enterPhase("revoke", `"cutover"`)
	revokeLatch.release()
	enterPhase("catch-up", `"cuts"`)
	catchUpLatch.release()
	enterPhase("new epoch", `"definition":{"name":"j","cron":"`+every100ms+`","shards":7`)
	for _, name := range []string{"a", "b"} {
		if node := nodes[name]; node != nil {
			require.NoError(t, node.Stop())
		}
	}
	if repeatCount := f.requireEveryTickRan("j", 7); !strings.Contains(fault, "crashes") {
		require.Zero(t, repeatCount, "repeats without a crash")
	}
}

func TestRerun_RequiresShardCountOfItsTick(t *testing.T) {
	f := newFixture(t)
	manualRuns := f.newLatch()
	job := newOneShotJob("j", 2, func(ctx context.Context, run shardcron.Run) error {
		if run.Cause == shardcron.CauseManual {
			select {
			case <-run.Wanted():
				return manualRuns.blockRun(ctx, run)
			case <-ctx.Done():
			}
		}
		return nil
	})
	node := f.startNode("a", job)
	client, options := node.Client(), shardcron.RerunOptions{Tick: f.WaitForCall("the tick", matchShard(1)).Key}
	_, err := client.Trigger(t.Context(), "j", shardcron.TriggerOptions{})
	require.NoError(t, err)
	f.waitForCalls("both shards to be busy", 4, matchAny)
	queued, err := client.Rerun(t.Context(), "j", options)
	require.NoError(t, err)

	job.Shards = 3
	declareJobs(node, job)
	f.waitForPlanText("j", `"revoked"`)
	_, err = client.Rerun(t.Context(), "j", options)
	require.ErrorIs(t, err, shardcron.ErrInvalid, "during the cutover")
	manualRuns.release()
	reply, err := client.Wait(t.Context(), queued)
	require.NoError(t, err)
	require.Equal(t, shardcron.Skipped, reply.Results[0].Outcome, "the rerun that was queued before the cutover")
	_, err = client.Rerun(t.Context(), "j", options)
	require.ErrorIs(t, err, shardcron.ErrInvalid, "after the cutover")
	options.PresentShards = true
	_, err = client.Rerun(t.Context(), "j", options)
	require.NoError(t, err)
	f.WaitForCall("the forced rerun", func(call testutil.Call) bool { return call.Key == options.Tick && call.Shards == 3 })
}
