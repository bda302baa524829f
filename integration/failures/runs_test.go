package failures

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

func TestDeadline_IsMissedByFailedTickUntilRepaired(t *testing.T) {
	f := newFixture(t, shardcron.Job{Deadline: time.Second}, alwaysFail)
	ticks := f.runTicks(1)
	detail := f.waitForJob("the deadline to pass", func(d *shardcron.JobDetail) bool { return d.PastDeadline })
	require.Equal(t, ticks[0], detail.DeadlineMissed)
	f.requireExplanation("missed its deadline of 1s")
	f.isFixed.Store(true)
	f.rerunFailures(shardcron.RerunFailuresOptions{})
	require.False(t, f.waitForUnresolved(0).PastDeadline)
	f.requireCheckup(true, "none is overdue")
}

func TestDeadline_IsMissedWithNoNode(t *testing.T) {
	f := newFixture(t, shardcron.Job{Deadline: time.Second}, neverFail)
	require.NoError(t, f.node.Stop())
	ticks := f.scheduleTicks(1)
	require.Equal(t, ticks[0], f.waitForJob("the deadline to pass", func(d *shardcron.JobDetail) bool { return d.PastDeadline }).DeadlineMissed)
	f.requireCheckup(false, "1 job past the deadline")
	f.startNode()
	detail := f.waitForJob("the late run", func(d *shardcron.JobDetail) bool { return d.Counts.Succeeded == 1 })
	require.False(t, detail.PastDeadline)
	require.Equal(t, ticks[0], detail.DeadlineMissed)
	f.requireExplanation("ended after its deadline")
}

func TestTimeout_IgnoredMakesRunStuckAndThenOverrun(t *testing.T) {
	f := newStoppedFixture(t, shardcron.Job{Timeout: 100 * time.Millisecond})
	blockCtx, unblock := context.WithCancel(t.Context())
	defer unblock()
	f.Handler = func(_ context.Context, run shardcron.Run) error {
		run.SetProgress(3, 10)
		<-blockCtx.Done()
		return nil
	}
	f.startNode()
	ticks := f.scheduleTicks(1)
	detail := f.waitForJob("the run to be stuck", func(d *shardcron.JobDetail) bool { return d.State == status.Stuck })
	require.Equal(t, job.Progress{Done: 3, Total: 10}, detail.ShardStates[0].Flight.Progress)
	require.NotContains(t, f.requireExplanation("fault stuck", "restart"), "give the job a timeout")
	f.requireCheckup(false, "1 job stuck: settle")
	f.WaitForLog("run stuck", jobName)

	unblock()
	detail = f.waitForJob("the run to end", func(d *shardcron.JobDetail) bool { return d.State == status.Finished })
	require.Equal(t, status.LastRun{Scheduled: ticks[0], Outcome: job.Succeeded, Overran: true}, detail.Last)
	require.True(t, f.verifyTicks(ticks).Complete)
	f.requireExplanation("succeeded, but after its timeout")
}

func TestSetProgress_IsVisibleUntilRunIsInterrupted(t *testing.T) {
	f := newStoppedFixture(t, shardcron.Job{})
	f.Handler = func(ctx context.Context, run shardcron.Run) error {
		run.SetProgress(7, 0)
		<-ctx.Done()
		return context.Cause(ctx)
	}
	f.startNode()
	f.scheduleTicks(1)
	testutil.WaitUntil(t, "the progress", func() bool {
		runs, err := f.client.Running(t.Context())
		require.NoError(t, err)
		return len(runs) == 1 && runs[0].Progress == job.Progress{Done: 7}
	})
	_, err := f.client.Interrupt(t.Context(), jobName)
	require.NoError(t, err)
	require.Equal(t, status.Incomplete, f.waitForUnresolved(1).State)
	f.requireExplanation("ended as interrupted")
}

func TestNodes_NamesNodeThatFailsEveryRun(t *testing.T) {
	// The distant tick keeps the job from finishing, after which its shards would have no node.
	f := newFixture(t, shardcron.Job{Shards: 6, Cron: "0 0 0 1 1 ? 2099"}, neverFail)
	failingNode := f.JoinNode("bad", func(context.Context, shardcron.Run) error { return errLocked }, f.definition)
	failingID := failingNode.Status().NodeID
	f.waitForJob("the shards to be balanced", func(d *shardcron.JobDetail) bool {
		return len(slices.DeleteFunc(d.ShardStates, func(s shardcron.ShardStatus) bool { return s.Node != failingID })) == 3
	})
	f.runTicks(4)
	nodes, err := f.client.Nodes(t.Context())
	require.NoError(t, err)
	actual := map[string]*status.NodeFailures{}
	for _, node := range nodes {
		actual[node.Name] = node.Failing
	}
	require.Equal(t, map[string]*status.NodeFailures{f.node.Name: nil, "bad": {Failed: 12, Runs: 12, Jobs: []string{jobName}}}, actual)
	f.requireExplanation("Node bad", "shardcron drain")
	f.requireCheckup(false, "Node bad")
}
