package client

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

const (
	everySecond = "* * * * * ?"
	inFarFuture = "0 0 0 1 1 ? 2099"
	// handlerName is the handler that every node offers to stored jobs.
	handlerName = "work"
)

// fixture is a test cluster with a client. Its methods fail the test on any error.
type fixture struct {
	*testcluster.Cluster
	t      testing.TB
	ctx    context.Context
	client *shardcron.Client
}

func newFixture(t testing.TB) *fixture {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*testutil.WaitTimeout)
	t.Cleanup(cancel)
	c := testcluster.NewWithEtcd(t, shardcron.Config{MaxClockSkew: 200 * time.Millisecond})
	return &fixture{Cluster: c, t: t, ctx: ctx, client: c.NewClient()}
}

// startNode starts a node that declares jobs with handler and offers it as handlerName. It waits until the node is ready.
func (f *fixture) startNode(name string, handler shardcron.Handler, jobs ...shardcron.Job) *testcluster.Node {
	f.t.Helper()
	return f.NewNode(name).OfferHandler(handlerName, handler).DeclareJobs(handler, jobs...).Start().WaitUntilReady()
}

func (f *fixture) createJobs(jobs ...shardcron.Job) {
	f.t.Helper()
	require.NoError(f.t, f.client.CreateJobs(f.ctx, jobs...))
}

func (f *fixture) listJobs() []shardcron.JobStatus {
	f.t.Helper()
	jobs, err := f.client.Jobs(f.ctx)
	require.NoError(f.t, err)
	return jobs
}

func (f *fixture) getOverview() shardcron.Overview {
	f.t.Helper()
	overview, err := f.client.Overview(f.ctx)
	require.NoError(f.t, err)
	return overview
}

func (f *fixture) describeJob(name string) *shardcron.JobDetail {
	f.t.Helper()
	detail, err := f.client.Describe(f.ctx, name)
	require.NoError(f.t, err)
	return detail
}

func (f *fixture) waitForJob(name, description string, isDone func(*shardcron.JobDetail) bool) (detail *shardcron.JobDetail) {
	f.t.Helper()
	hasSucceeded := false
	defer func() {
		if !hasSucceeded {
			f.t.Logf("last detail: %+v", detail)
		}
	}()
	testutil.WaitUntil(f.t, name+" to be "+description, func() bool {
		detail = f.describeJob(name)
		return isDone(detail)
	})
	hasSucceeded = true
	return detail
}

func (f *fixture) waitForState(name string, state shardcron.JobState) *shardcron.JobDetail {
	f.t.Helper()
	return f.waitForJob(name, string(state), func(d *shardcron.JobDetail) bool { return d.State == state })
}

// pauseScope returns the number of jobs that Pause changed.
func (f *fixture) pauseScope(scope shardcron.Scope) int {
	f.t.Helper()
	changed, err := f.client.Pause(f.ctx, scope)
	require.NoError(f.t, err)
	return len(changed)
}

func (f *fixture) triggerJob(name string, shards ...int) shardcron.Ticket {
	f.t.Helper()
	return f.triggerJobWithData(name, nil, shards...)
}

func (f *fixture) triggerJobWithData(name string, data map[string]string, shards ...int) shardcron.Ticket {
	f.t.Helper()
	ticket, err := f.client.Trigger(f.ctx, name, shardcron.TriggerOptions{Data: data, Shards: shards})
	require.NoError(f.t, err)
	return ticket
}

func (f *fixture) rerunTick(name string, options shardcron.RerunOptions) shardcron.Ticket {
	f.t.Helper()
	ticket, err := f.client.Rerun(f.ctx, name, options)
	require.NoError(f.t, err)
	return ticket
}

// waitForOutcomes waits for a request, and returns its results as formatOutcomes does.
func (f *fixture) waitForOutcomes(ticket shardcron.Ticket) string {
	f.t.Helper()
	return formatOutcomes(testcluster.WaitForReply(f.t, f.client, ticket).Results)
}

// formatOutcomes returns the outcomes, separated by spaces.
func formatOutcomes(results []shardcron.Result) string {
	var outcomes []string
	for _, result := range results {
		outcomes = append(outcomes, string(result.Outcome))
	}
	return strings.Join(outcomes, " ")
}

// requireExplanation requires that the findings of Why contain every substring.
func (f *fixture) requireExplanation(name string, substrings ...string) {
	f.t.Helper()
	explanation, err := f.client.Why(f.ctx, name)
	require.NoError(f.t, err)
	requireFindings(f.t, explanation.Findings, substrings...)
}

func (f *fixture) runDoctor() *shardcron.Checkup {
	f.t.Helper()
	checkup, err := f.client.Doctor(f.ctx)
	require.NoError(f.t, err)
	return checkup
}

func requireFindings(t testing.TB, findings []shardcron.Finding, substrings ...string) {
	t.Helper()
	var text strings.Builder
	for _, finding := range findings {
		fmt.Fprintf(&text, "%s: %s %s\n", finding.Severity, finding.Text, finding.Advice)
	}
	for _, substring := range substrings {
		require.Contains(t, text.String(), substring)
	}
}

// putKey writes a key relative to the namespace.
func (f *fixture) putKey(key, value string) {
	f.t.Helper()
	_, err := f.Etcd.Client().Put(f.ctx, testcluster.KeyPrefix+key, value)
	require.NoError(f.t, err)
}

// waitForCalls waits for at least minCount calls of handlers and hooks, and returns all of them.
func (f *fixture) waitForCalls(minCount int) []testutil.Call {
	f.t.Helper()
	testutil.WaitUntil(f.t, fmt.Sprint(minCount, " calls"), func() bool { return len(f.Calls()) >= minCount })
	return f.Calls()
}

// newBlockingHandler returns a handler that blocks until release is called or its context ends.
func newBlockingHandler() (handler shardcron.Handler, release func()) {
	released := make(chan struct{})
	return func(ctx context.Context, _ shardcron.Run) error {
		select {
		case <-released:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}, func() { close(released) }
}

func newStoredJob(name, cron string) shardcron.Job {
	return shardcron.Job{Name: name, Cron: cron, Handler: handlerName}
}

func newFastJob(name string, shardCount int) shardcron.Job {
	return shardcron.Job{Name: name, Shards: shardCount, Triggers: []shardcron.Trigger{{Name: "fast", Every: 100 * time.Millisecond}}}
}

// newTenantJobs returns stored jobs that alternate between the groups "even" and "odd".
func newTenantJobs(count int) []shardcron.Job {
	jobs := make([]shardcron.Job, count)
	for i := range jobs {
		jobs[i] = newStoredJob(fmt.Sprintf("tenant-%05d", i), fmt.Sprintf("0 %d 3 1 1 ?", i%60))
		jobs[i].Group = []string{"even", "odd"}[i%2]
	}
	return jobs
}

// runConcurrently calls call on count goroutines, and returns the errors by index.
func runConcurrently(count int, call func(i int) error) []error {
	errs := make([]error, count)
	var wg sync.WaitGroup
	for i := range count {
		wg.Go(func() { errs[i] = call(i) })
	}
	wg.Wait()
	return errs
}

func countSuccesses(errs []error) int {
	return len(slices.DeleteFunc(slices.Clone(errs), func(err error) bool { return err != nil }))
}

// getError returns the error of a call with two results.
func getError[T any](_ T, err error) error { return err }

// assertError asserts that err matches sentinel and contains substring.
func assertError(t testing.TB, err, sentinel error, substring string) {
	t.Helper()
	assert.ErrorIs(t, err, sentinel)
	assert.ErrorContains(t, err, substring)
}
