package failures

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
)

const (
	jobName      = "settle"
	tickInterval = 100 * time.Millisecond
)

var errLocked = errors.New("the table is locked")

func TestMain(m *testing.M) { testutil.RunWithParallelism(m, 8) }

// fixture is one node with one job, which has no ticks until scheduleTicks.
type fixture struct {
	*testcluster.Cluster
	t          *testing.T
	client     *shardcron.Client
	node       *testcluster.Node
	definition shardcron.Job
	// isFixed makes the handler succeed.
	isFixed atomic.Bool
}

// newFixture makes t parallel. Until isFixed is set, the handler fails the runs for which shouldFail holds.
func newFixture(t *testing.T, definition shardcron.Job, shouldFail func(shardcron.Run) bool) *fixture {
	t.Helper()
	f := newStoppedFixture(t, definition)
	f.Handler = func(_ context.Context, run shardcron.Run) error {
		if !f.isFixed.Load() && shouldFail(run) {
			return errLocked
		}
		return nil
	}
	f.startNode()
	return f
}

func newStoppedFixture(t *testing.T, definition shardcron.Job) *fixture {
	t.Helper()
	t.Parallel()
	definition.Name, definition.Misfire = jobName, shardcron.MisfireAll
	f := &fixture{Cluster: testcluster.NewWithEtcd(t, shardcron.Config{}), t: t, definition: definition}
	f.client = f.NewClient()
	return f
}

func (f *fixture) startNode() {
	f.t.Helper()
	f.node = f.JoinNode("", f.Handler, f.definition)
	if f.definition.Handler == "" {
		f.waitForShards()
	}
}

func (f *fixture) waitForShards() {
	f.t.Helper()
	f.waitForJob("every shard to have an owner or to need none", func(detail *shardcron.JobDetail) bool {
		shards := slices.DeleteFunc(detail.ShardStates, func(s shardcron.ShardStatus) bool { return s.Shard < 0 })
		return len(shards) == f.definition.ShardCount() && !slices.ContainsFunc(shards, func(s shardcron.ShardStatus) bool {
			// A shard without an owner has one of these states only if it is finished.
			isFinished := s.Node == "" && slices.Contains([]shardcron.JobState{shardcron.StateFinished, shardcron.StateFailing, shardcron.StateIncomplete}, s.State)
			return !s.HasLiveOwner() && !isFinished || s.Moving
		})
	})
}

func (f *fixture) reshard(shardCount int) {
	f.t.Helper()
	f.definition.Shards = shardCount
	f.node.DeclareJobs(f.Handler, f.definition)
	f.waitForShards()
}

func alwaysFail(shardcron.Run) bool { return true }
func neverFail(shardcron.Run) bool  { return false }

// getTickIndex returns the index of run's tick among those of scheduleTicks, modulo 10.
func getTickIndex(run shardcron.Run) int {
	return int(time.Duration(run.Scheduled.Nanosecond()) / tickInterval)
}

// scheduleTicks replaces the job's trigger with one of tickCount ticks, which start at a whole second, and returns them.
func (f *fixture) scheduleTicks(tickCount int) []time.Time {
	f.t.Helper()
	return f.scheduleTicksEvery(tickInterval, tickCount)
}

func (f *fixture) scheduleTicksEvery(interval time.Duration, tickCount int) (ticks []time.Time) {
	f.t.Helper()
	start := time.Now().UTC().Truncate(time.Second).Add(3 * time.Second)
	trigger := shardcron.Trigger{Name: "t", Every: interval, Start: start, Count: tickCount}
	require.NoError(f.t, f.client.Reschedule(f.t.Context(), jobName, trigger, shardcron.AnyVersion))
	for i := range tickCount {
		ticks = append(ticks, start.Add(time.Duration(i)*interval))
	}
	return ticks
}

// runTicks is scheduleTicks, and waits until every shard has finalized them.
func (f *fixture) runTicks(tickCount int) []time.Time {
	f.t.Helper()
	ticks := f.scheduleTicks(tickCount)
	time.Sleep(time.Until(ticks[tickCount-1]))
	testutil.WaitUntil(f.t, "the ticks to be finalized", func() bool {
		return !slices.ContainsFunc(f.verifyTicks(ticks).Incomplete, func(failure shardcron.Failure) bool { return failure.Outcome == job.Pending })
	})
	return ticks
}

func (f *fixture) verifyTicks(ticks []time.Time) shardcron.Verification {
	f.t.Helper()
	verification, err := f.client.VerifyTicks(f.t.Context(), jobName, shardcron.VerifyOptions{From: ticks[0], To: ticks[len(ticks)-1]})
	require.NoError(f.t, err)
	return verification
}

func (f *fixture) listFailures(includesSkipped bool) shardcron.FailurePage {
	f.t.Helper()
	page, err := f.client.ListFailures(f.t.Context(), shardcron.ListFailuresOptions{Job: jobName, Skipped: includesSkipped})
	require.NoError(f.t, err)
	return page
}

func (f *fixture) rerunFailures(options shardcron.RerunFailuresOptions) shardcron.RerunSummary {
	f.t.Helper()
	summary, err := f.client.RerunFailures(f.t.Context(), jobName, options)
	require.NoError(f.t, err)
	return summary
}

func (f *fixture) triggerAndWait(options shardcron.TriggerOptions) shardcron.Reply {
	f.t.Helper()
	ticket, err := f.client.Trigger(f.t.Context(), jobName, options)
	require.NoError(f.t, err)
	return testcluster.WaitForReply(f.t, f.client, ticket)
}

func (f *fixture) waitForJob(description string, isDone func(*shardcron.JobDetail) bool) (detail *shardcron.JobDetail) {
	f.t.Helper()
	testutil.WaitUntil(f.t, description, func() bool {
		var err error
		if detail, err = f.client.Describe(f.t.Context(), jobName); errors.Is(err, shardcron.ErrNotFound) {
			return false
		}
		require.NoError(f.t, err)
		return isDone(detail)
	})
	return detail
}

// waitForUnresolved waits until the job has expectedCount unresolved runs and no pending request.
func (f *fixture) waitForUnresolved(expectedCount int64) *shardcron.JobDetail {
	f.t.Helper()
	return f.waitForJob(fmt.Sprint(expectedCount, " unresolved runs"), func(d *shardcron.JobDetail) bool {
		return d.Unresolved == expectedCount && d.Pending == 0
	})
}

// listReruns returns the keys of all calls that a rerun caused, sorted.
func (f *fixture) listReruns() (keys []string) {
	for _, call := range f.FilterCalls(func(c testutil.Call) bool { return c.Cause == job.CauseRerun }) {
		keys = append(keys, call.Key)
	}
	return slices.Sorted(slices.Values(keys))
}

// formatKeys returns the keys of shards at ticks, sorted.
func formatKeys(ticks []time.Time, shards ...int) (keys []string) {
	for _, tick := range ticks {
		for _, shard := range shards {
			keys = append(keys, job.FormatKey(jobName, job.FormatTickName("t", tick.UnixMilli()), shard))
		}
	}
	return slices.Sorted(slices.Values(keys))
}

func (f *fixture) requireExplanation(expectedTexts ...string) (actual string) {
	f.t.Helper()
	explanation, err := f.client.Why(f.t.Context(), jobName)
	require.NoError(f.t, err)
	actual = fmt.Sprint(explanation.Findings)
	for _, expected := range expectedTexts {
		require.Contains(f.t, actual, expected)
	}
	return actual
}

func (f *fixture) requireCheckup(expectedHealthy bool, expectedText string) {
	f.t.Helper()
	checkup, err := f.client.Doctor(f.t.Context())
	require.NoError(f.t, err)
	require.Equal(f.t, expectedHealthy, checkup.Healthy, checkup.Findings)
	require.Contains(f.t, fmt.Sprint(checkup.Findings), expectedText)
}
