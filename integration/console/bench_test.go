package console

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
)

var (
	benchmarkJobCount  = flag.Int("jobs", 10_000, "the number of jobs in BenchmarkConsole, at least 100; below 10000, history and failures shrink too")
	benchmarkTaskCount = flag.Int("tasks", 10_000, "the number of pending tasks in BenchmarkConsole")
)

// newLargeFixture returns a fixture with benchmarkJobCount jobs on three nodes, a job of 1,000 shards, 10,000 unresolved runs in
// 1,001 jobs, a million rows of history in SQLite, a pipeline of 22 jobs in a pool, and a queue of benchmarkTaskCount tasks.
func newLargeFixture(b *testing.B) *fixture {
	require.GreaterOrEqual(b, *benchmarkJobCount, 100, "-jobs")
	f, baseCount := newFixture(b).withHistory(), min(*benchmarkJobCount, 10_000)
	var jobs []shardcron.Job
	for i := range *benchmarkJobCount {
		jobs = append(jobs, shardcron.Job{Name: fmt.Sprintf("invoice-%05d", i), Handler: "invoice", Cron: fmt.Sprintf("%d 3 29 2 *", i%60)})
	}
	require.NoError(b, f.client.CreateJobs(b.Context(), jobs...))
	largeJob := shardcron.Job{Name: "large", Cron: leapDayCron, Shards: baseCount / 10}
	for tick := range 900 {
		scheduled := time.Now().Add(time.Duration(tick-900) * time.Minute).Truncate(time.Second)
		f.recordTick(largeJob, scheduled, tick)
		for i := 0; tick%90 == 0 && i < baseCount; i++ {
			f.recordTick(jobs[i], scheduled, tick+i)
		}
		if tick%30 == 29 {
			require.NoError(b, f.recorder.Flush(b.Context()))
		}
	}
	require.Zero(b, f.recorder.Stats().Dropped)
	f.Config.LeaseTTL = time.Minute
	for _, name := range []string{"alpha", "beta", "gamma"} {
		f.joinInvoiceNode(name, func(context.Context, shardcron.Run) error { return errors.New("the ledger is closed") }, largeJob)
	}
	testutil.WaitUntil(b, "the shards to be balanced", func() bool {
		time.Sleep(time.Second)
		nodes := f.listNodes()
		return len(nodes) == 3 && !slices.ContainsFunc(nodes, func(n shardcron.NodeStatus) bool { return n.Shards < len(jobs)/3 })
	})
	for _, j := range jobs[:baseCount/10] {
		f.triggerJob(j.Name)
	}
	for range 12 {
		f.waitForReply(f.triggerJob("large"))
	}
	_, err := f.client.AcknowledgeFailures(b.Context(), "large", shardcron.AcknowledgeOptions{To: f.describeJob("large").Replies[2].Ticket.Scheduled})
	require.NoError(b, err)
	f.addPipelineAndQueue()
	return f
}

// addPipelineAndQueue starts a node that declares both, runs one tick of the pipeline, and enqueues tasks that are due next year.
func (f *fixture) addPipelineAndQueue() {
	jobs, report := []shardcron.Job{{Name: "orders", Shards: 8}}, shardcron.Job{Name: "report", DependsOn: "orders"}
	for i := range 20 {
		region := shardcron.Job{Name: fmt.Sprintf("region-%02d", i), DependsOn: "orders", Pool: shardcron.Pool{Name: "database", Limit: 5}}
		jobs, report.WaitFor = append(jobs, region), append(report.WaitFor, region.Name)
	}
	handler := func(_ context.Context, run shardcron.Run) error { return run.SetResult([]byte("400")) }
	node := f.NewNode("delta").DeclareJobs(handler, append(jobs, report)...)
	require.NoError(f.t, node.RegisterQueue(shardcron.Queue{Name: "mail"}, handler))
	node.Start().WaitUntilReady()
	f.waitForReply(f.triggerJob("orders"))
	tasks, runAt := make([]shardcron.Task, *benchmarkTaskCount), time.Now().AddDate(1, 0, 0)
	for i := range tasks {
		tasks[i] = shardcron.Task{ID: fmt.Sprintf("order-%07d", i), RunAt: runAt.Add(time.Duration(i) * time.Second), Payload: []byte(`{"items": 2}`)}
	}
	for batch := range slices.Chunk(tasks, 10_000) {
		_, err := f.client.EnqueueTasks(f.t.Context(), "mail", batch...)
		require.NoError(f.t, err)
	}
}

// recordTick adds a run of each shard to the history. One in 500 fails.
func (f *fixture) recordTick(j shardcron.Job, scheduled time.Time, seed int) {
	for shard := range max(1, j.Shards) {
		event := job.Event{
			Kind: job.RunFinished, Namespace: namespace, Node: "former",
			Due: scheduled, Started: scheduled, Time: scheduled.Add(time.Second), Outcome: job.Succeeded,
			Run: job.Run{
				Job: j.Name, Trigger: job.DefaultTrigger, Cause: job.CauseSchedule, Scheduled: scheduled, Shard: shard, Shards: max(1, j.Shards),
				Key: job.FormatKey(j.Name, job.FormatTickName(job.DefaultTrigger, scheduled.UnixMilli()), shard), Attempt: 1, Fence: 1,
			},
		}
		if (seed+shard)%500 == 0 {
			event.Outcome, event.Reason = job.Failed, "the ledger is closed"
		}
		f.recorder.Listen(event)
	}
}

// BenchmarkConsole times API calls, and pages from the click until they are painted.
func BenchmarkConsole(b *testing.B) {
	f := newLargeFixture(b)
	requireOK := func(b *testing.B, requestLine string) {
		statusCode, body := f.sendRequest(b, requestLine, "")
		require.Equal(b, http.StatusOK, statusCode, "%s: %s", requestLine, body)
	}
	for _, test := range []struct{ name, path string }{
		{"overview", "overview"}, {"jobs", "jobs?offset=5000"}, {"search", "jobs?search=invoice+77"}, {"nodes", "nodes"},
		{"unresolved", "jobs?unresolved=true&limit=20"}, {"ranges", "failures?job=large"}, {"skipped", "skipped"},
		{"job", "jobs/invoice-00042"}, {"large-job", "jobs/large"}, {"why", "jobs/large/why?brief=true"},
		{"grid", "jobs/large/grid?troubled_first=true"}, {"durations", "jobs/large/durations?ticks=10"},
		{"runs", "history/runs"}, {"failures", "history/runs?outcome=failed&outcome=lost&job=large"},
		{"pipelines", "pipeline"}, {"pipeline", "pipeline?job=orders&brief=true"}, {"results", "jobs/orders/results"}, {"pools", "pools"},
		{"queues", "queues"}, {"tasks", "queues/mail/tasks?limit=50"}, {"task-search", "queues/mail/tasks?limit=50&prefix=order-00007"},
	} {
		b.Run("api/"+test.name, func(b *testing.B) {
			requireOK(b, "GET "+test.path)
			for b.Loop() {
				requireOK(b, "GET "+test.path)
			}
		})
	}
	b.Run("api/change-then-list", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			requireOK(b, "POST jobs/invoice-00007/"+[]string{"pause", "resume"}[i%2])
			requireOK(b, "GET jobs")
		}
	})
	for _, test := range []struct{ name, path string }{{"list", "jobs"}, {"pipelines", "pipeline"}, {"pools", "pools"}, {"queues", "queues"}} {
		b.Run("api/first-"+test.name, func(b *testing.B) {
			for b.Loop() {
				f.startConsole(f.client) // with empty caches
				requireOK(b, "GET "+test.path)
			}
		})
	}
	b.Run("page", func(b *testing.B) {
		requireBrowser(b)
		page := f.openLoggedInPage()
		navigateAndWait := func(route string) {
			page.MustEval(`route => new Promise(resolve => {
				new MutationObserver((_, observer) => {
					observer.disconnect();
					requestAnimationFrame(() => setTimeout(resolve));
				}).observe(document.getElementById('app'), {childList: true});
				location.hash = '#/' + route;
			})`, route)
		}
		for _, test := range []struct{ name, path string }{
			{"overview", ""}, {"jobs", "jobs"}, {"job", "job?name=invoice-00042"}, {"large-job", "job?name=large"},
			{"nodes", "nodes"}, {"history", "history"}, {"pipelines", "pipelines"}, {"pipeline", "pipeline?name=orders"}, {"pools", "pools"},
			{"queues", "queues"}, {"queue", "queue?name=mail"},
		} {
			b.Run(test.name, func(b *testing.B) {
				for b.Loop() {
					b.StopTimer()
					navigateAndWait("job?name=invoice-00001")
					b.StartTimer()
					navigateAndWait(test.path)
				}
				page.waitForCount("[role=alert]:not(.findings *, main > *)", 0) // findings and failing nodes are data, not load errors
			})
		}
	})
}
