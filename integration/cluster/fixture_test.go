package cluster

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func TestMain(m *testing.M) {
	runtime.MemProfileRate = 32 << 10 // samples often enough for estimateLibraryHeap
	testutil.RunWithParallelism(m, 12)
}

const (
	tickInterval = 100 * time.Millisecond
	every100ms   = "@every 100ms"
	day          = 24 * time.Hour
)

// fixture is a test cluster that also records the events that the journal omits.
type fixture struct {
	*testcluster.Cluster
	t *testing.T

	mu     sync.Mutex
	events []shardcron.Event
}

// newFixture also marks the test as parallel.
func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{t: t}
	f.Cluster = testcluster.NewWithEtcd(t, shardcron.Config{
		LeaseTTL: time.Minute, // so that no lease expires on a loaded machine
		Listeners: []shardcron.Listener{func(e shardcron.Event) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.events = append(f.events, e)
		}},
	})
	return f
}

// testJob is a job with its handler. A nil handler succeeds immediately.
type testJob struct {
	shardcron.Job
	handler shardcron.Handler
}

func newPeriodicJob(name string, shardCount int) testJob {
	return testJob{Name: name, Cron: every100ms, Shards: shardCount, Misfire: shardcron.MisfireAll}
}

// newOneShotJob returns a job with one tick, which is already due.
func newOneShotJob(name string, shardCount int, handler shardcron.Handler) testJob {
	trigger := shardcron.Trigger{Name: "once", At: time.Unix(1_700_000_000, 0)}
	return testJob{Name: name, Shards: shardCount, Triggers: []shardcron.Trigger{trigger}, MisfireThreshold: math.MaxInt64, handler: handler}
}

func declareJobs(node *testcluster.Node, jobs ...testJob) *testcluster.Node {
	for _, job := range jobs {
		node.DeclareJobs(job.handler, job.Job)
	}
	return node
}

// startNode starts a node and waits until it is ready.
func (f *fixture) startNode(name string, jobs ...testJob) *testcluster.Node {
	f.t.Helper()
	return declareJobs(f.NewNode(name), jobs...).Start().WaitUntilReady()
}

func (f *fixture) startConfiguredNode(name string, configure func(*shardcron.Config), jobs ...testJob) *testcluster.Node {
	f.t.Helper()
	return declareJobs(f.NewNode(name, configure), jobs...).Start().WaitUntilReady()
}

// useSharedClient configures a node to use the server's shared etcd client, without a proxy.
func (f *fixture) useSharedClient(config *shardcron.Config) {
	config.Endpoints, config.Etcd = nil, f.Etcd.Client()
}

// runNodeUntil runs a single node, whose clock is ahead by clockOffset, until it owns the jobs and isDone
// is true. Its calls are recorded under the name clockOffset.String().
func (f *fixture) runNodeUntil(clockOffset time.Duration, isDone func() bool, jobs ...testJob) {
	f.t.Helper()
	var isAssigned sync.Map // by job; a finished one gives up its shards at once
	recordAssignment := func(e shardcron.Event) {
		if e.Kind == shardcron.ShardAssigned {
			isAssigned.Store(e.Run.Job, true)
		}
	}
	isUnassigned := func(j testJob) bool {
		_, found := isAssigned.Load(j.Name)
		return !found
	}
	node := f.NewNode(clockOffset.String(), f.useSharedClient, func(config *shardcron.Config) {
		config.NodeName, config.Listeners = "restarted", []shardcron.Listener{recordAssignment}
	})
	node.SetClockOffset(clockOffset)
	declareJobs(node, jobs...).Start()
	testutil.WaitUntil(f.t, "the node's stop condition", func() bool { return !slices.ContainsFunc(jobs, isUnassigned) && isDone() })
	require.NoError(f.t, node.Stop())
}

func (f *fixture) readPlan(jobName string) string {
	key := "cluster/feed/plans/" + jobName
	return f.ReadKeys(key)[key]
}

func (f *fixture) waitForPlanText(jobName, substring string) {
	f.t.Helper()
	testutil.WaitUntil(f.t, "a plan with "+substring, func() bool { return strings.Contains(f.readPlan(jobName), substring) })
}

func (f *fixture) deleteLeaderKey() {
	f.t.Helper()
	_, err := f.Etcd.Client().Delete(f.t.Context(), testcluster.KeyPrefix+"cluster/feed/leader")
	require.NoError(f.t, err)
}

// waitForCalls waits for at least minCount matching calls, and returns all of them.
func (f *fixture) waitForCalls(description string, minCount int, match func(testutil.Call) bool) []testutil.Call {
	f.t.Helper()
	testutil.WaitUntil(f.t, description, func() bool { return len(f.FilterCalls(match)) >= minCount })
	return f.FilterCalls(match)
}

// waitForEvents waits for at least minCount matching events, and returns all of them.
func (f *fixture) waitForEvents(description string, minCount int, match func(shardcron.Event) bool) (events []shardcron.Event) {
	f.t.Helper()
	testutil.WaitUntil(f.t, description, func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		events = slices.DeleteFunc(slices.Clone(f.events), func(e shardcron.Event) bool { return !match(e) })
		return len(events) >= minCount
	})
	return events
}

func matchAny(testutil.Call) bool { return true }

func matchNode(name string) func(testutil.Call) bool {
	return func(call testutil.Call) bool { return call.Process == name }
}

func matchJob(name string) func(testutil.Call) bool {
	return func(call testutil.Call) bool { return call.Job == name }
}

func matchShard(shard int) func(testutil.Call) bool {
	return func(call testutil.Call) bool { return call.Shard == shard }
}

func isRunSuccess(e shardcron.Event) bool {
	return e.Kind == shardcron.RunFinished && e.Outcome == shardcron.Succeeded
}

type shardCounts map[*testcluster.Node]int

func (f *fixture) waitForShardCounts(expected shardCounts) {
	f.t.Helper()
	testutil.WaitUntil(f.t, "the expected shard counts", func() bool {
		for node, count := range expected {
			if node.Status().Shards != count {
				return false
			}
		}
		return true
	})
}

// waitForCatchUp waits until each shard has finished a tick scheduled after this call, and returns the time of the call.
func (f *fixture) waitForCatchUp(jobName string, shardCount int) time.Time {
	f.t.Helper()
	now := time.Now()
	for shard := range shardCount {
		f.WaitForCall(fmt.Sprintf("shard %d of %s to catch up", shard, jobName), func(call testutil.Call) bool {
			return call.Job == jobName && call.Shards == shardCount && call.Shard == shard && call.Scheduled.After(now) && !call.End.IsZero()
		})
	}
	return now
}

// requireEveryTickRan checks a job from newPeriodicJob: every tick ran on every shard under one shard
// count, the runs of a shard did not overlap, and every repeat was marked as Recovered.
func (f *fixture) requireEveryTickRan(jobName string, shardCount int) (repeatCount int) {
	t := f.t
	t.Helper()
	until := f.waitForCatchUp(jobName, shardCount)
	calls := f.FilterCalls(func(call testutil.Call) bool { return call.Job == jobName && call.Shard >= 0 })
	shardCountByTick, seenKeys, previousByShard := map[int64]int{}, map[string]bool{}, map[int]testutil.Call{}
	firstTick := until
	for i, call := range calls {
		overlaps := func(earlier testutil.Call) bool { return earlier.End.IsZero() || earlier.End.After(call.Start) }
		if count, found := shardCountByTick[call.Scheduled.UnixMilli()]; found {
			require.Equal(t, count, call.Shards, "shard count of the tick of %v", call)
		}
		if seenKeys[call.Key] {
			repeatCount++
			require.True(t, call.Recovered, "%v is an unmarked repeat", call)
		}
		if previous, found := previousByShard[call.Shard]; found {
			require.False(t, overlaps(previous), "%v overlaps %v", call, previous)
			require.GreaterOrEqual(t, call.Fence, previous.Fence, "fence of %v after %v", call, previous)
		}
		if i > 0 && calls[i-1].Shards != call.Shards {
			require.False(t, slices.ContainsFunc(calls[:i], overlaps), "%v overlaps a run under another shard count", call)
		}
		shardCountByTick[call.Scheduled.UnixMilli()] = call.Shards
		seenKeys[call.Key] = true
		previousByShard[call.Shard] = call
		if call.Scheduled.Before(firstTick) {
			firstTick = call.Scheduled
		}
	}
	for tick := firstTick; tick.Before(until); tick = tick.Add(tickInterval) {
		for shard := range max(1, shardCountByTick[tick.UnixMilli()]) {
			key := fmt.Sprintf("%s/%s/%d", jobName, tick.UTC().Format("2006-01-02T15:04:05.999Z"), shard)
			require.True(t, seenKeys[key], "%s never ran", key)
		}
	}
	return repeatCount
}

// latch blocks handlers until release is called or the test ends.
type latch struct {
	released <-chan struct{}
	release  context.CancelFunc
}

func (f *fixture) newLatch() latch {
	ctx, cancel := context.WithCancel(f.t.Context())
	return latch{ctx.Done(), cancel}
}

func (l latch) isReleased() bool {
	select {
	case <-l.released:
		return true
	default:
		return false
	}
}

// blockRun is a handler that ignores its context.
func (l latch) blockRun(context.Context, shardcron.Run) error {
	<-l.released
	return nil
}

// blockFirstShard is blockRun for shard 0 only.
func (l latch) blockFirstShard(_ context.Context, run shardcron.Run) error {
	if run.Shard == 0 {
		<-l.released
	}
	return nil
}

func noopHandler(context.Context, shardcron.Run) error { return nil }
