package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
)

func TestStoredJob_Lifecycle(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startNode("a", nil)
	const name = "账单/100% <b>"
	j := newStoredJob(name, inFarFuture)
	f.createJobs(j)
	assertError(t, f.client.CreateJobs(f.ctx, j), shardcron.ErrExists, "exists already")
	created := f.waitForState(name, shardcron.StateOK)
	require.Equal(t, "2099-01-01T00:00:00Z", created.Next.Format(time.RFC3339))

	require.NoError(t, f.client.Reschedule(f.ctx, name, shardcron.Trigger{Name: "fast", Every: 100 * time.Millisecond}, created.Version))
	require.Equal(t, "fast", f.waitForCalls(1)[0].Trigger)
	assertError(t, f.client.ReplaceJob(f.ctx, j, created.Version), shardcron.ErrConflict, "edited since")
	assertError(t, f.client.Unschedule(f.ctx, name, "slow", shardcron.AnyVersion), shardcron.ErrNotFound, `only "default", "fast"`)
	require.NoError(t, f.client.Unschedule(f.ctx, name, "fast", shardcron.AnyVersion))
	require.NoError(t, f.client.Unschedule(f.ctx, name, "", shardcron.AnyVersion))
	f.waitForState(name, shardcron.StateOnRequest)
	require.Equal(t, "succeeded", f.waitForOutcomes(f.triggerJob(name)))

	require.NoError(t, f.client.DeleteJobs(f.ctx, name))
	testutil.WaitUntil(t, "the job's keys to be deleted", func() bool {
		return !strings.Contains(fmt.Sprint(slices.Collect(maps.Keys(f.ReadKeys("")))), "账单")
	})
	exists, err := f.client.Exists(f.ctx, name)
	require.NoError(t, err)
	require.False(t, exists)
	assertError(t, f.client.DeleteJobs(f.ctx, name), shardcron.ErrNotFound, "has no job")
}

func TestPutJobs_WritesNothingIfAnyJobIsInvalid(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startNode("a", nil, shardcron.Job{Name: "declared", Cron: inFarFuture})
	newDependent := func(name, parent string) shardcron.Job {
		return shardcron.Job{Name: name, Handler: handlerName, DependsOn: parent}
	}
	var tooManyDependents []shardcron.Job
	for i := range job.MaxDependents + 1 {
		tooManyDependents = append(tooManyDependents, newDependent("child"+strconv.Itoa(i), "declared"))
	}
	hook := func(context.Context, shardcron.Run) error { return nil }
	for _, tc := range []struct {
		jobs      []shardcron.Job
		sentinel  error
		substring string
	}{
		{[]shardcron.Job{newStoredJob("x", "61 * * * *")}, shardcron.ErrInvalid, "Cron"},
		{[]shardcron.Job{{Name: "x"}}, shardcron.ErrInvalid, "Handler"},
		{[]shardcron.Job{{Name: "x", Handler: handlerName, Before: hook}}, shardcron.ErrInvalid, "functions cannot be stored"},
		{[]shardcron.Job{newStoredJob("valid", "")}, shardcron.ErrInvalid, "twice"},
		{[]shardcron.Job{newStoredJob("declared", "")}, shardcron.ErrDeclared, "override it"},
		{[]shardcron.Job{newDependent("x", "typo")}, shardcron.ErrInvalid, "no such job"},
		{[]shardcron.Job{newDependent("x", "y"), newDependent("y", "x")}, shardcron.ErrInvalid, "x → y → x"},
		{tooManyDependents, shardcron.ErrInvalid, "which is the limit"},
	} {
		assertError(t, f.client.PutJobs(f.ctx, append(tc.jobs, newStoredJob("valid", inFarFuture))...), tc.sentinel, tc.substring)
	}
	assertError(t, f.client.DeleteJobs(f.ctx, "declared"), shardcron.ErrDeclared, "still declared")
	require.Len(t, f.listJobs(), 1)
}

func TestBulkCalls_SpanTransactions(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	jobs := newTenantJobs(300)
	for i := range 40 {
		jobs[i].Param = strings.Repeat("x", 60<<10) // together larger than one etcd request
	}
	jobs[299].DependsOn = jobs[0].Name
	f.createJobs(jobs...)
	before := f.getOverview()
	require.Len(t, before.Jobs, 300)
	require.NoError(t, f.client.PutJobs(f.ctx, jobs...))
	require.Equal(t, before.Revision, f.getOverview().Revision, "revision after putting unchanged jobs")

	require.Equal(t, 150, f.pauseScope(shardcron.Scope{Group: "even"}))
	var names []string
	for i, j := range f.listJobs() {
		require.Equal(t, i%2 == 0, j.State == shardcron.StatePaused, "%s is %s", j.Name, j.State)
		names = append(names, j.Name)
	}
	require.NoError(t, f.client.DeleteJobs(f.ctx, names...))
	require.Equal(t, shardcron.StateDeleting, f.describeJob(names[0]).State)
	assertError(t, f.client.CreateJobs(f.ctx, jobs[0]), shardcron.ErrConflict, "being deleted")
	f.startNode("a", nil)
	testutil.WaitUntil(t, "the jobs to be deleted", func() bool { return len(f.listJobs()) == 0 })
}

func TestConcurrentEdits_LoseNoUpdate(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	j := newStoredJob("counter", inFarFuture)
	j.Shards = 8
	require.Equal(t, 1, countSuccesses(runConcurrently(8, func(int) error { return f.client.CreateJobs(f.ctx, j) })))

	errs := runConcurrently(8, func(i int) error {
		if _, err := f.client.Pause(f.ctx, shardcron.Scope{Job: j.Name, Shard: &i}); err != nil {
			return err
		}
		trigger := shardcron.Trigger{Name: strconv.Itoa(i), Cron: inFarFuture}
		if err := f.client.Reschedule(f.ctx, j.Name, trigger, shardcron.AnyVersion); err != nil {
			return err
		}
		for {
			detail, err := f.client.Describe(f.ctx, j.Name)
			if err != nil {
				return err
			}
			detail.Origin.Param += "x"
			if err := f.client.ReplaceJob(f.ctx, detail.Origin, detail.Version); !errors.Is(err, shardcron.ErrConflict) {
				return err
			}
		}
	})
	require.NoError(t, errors.Join(errs...))
	detail := f.describeJob(j.Name)
	require.Equal(t, "xxxxxxxx", detail.Definition.Param)
	require.Len(t, detail.Pauses, 8)
	require.Len(t, detail.Triggers, 9)
}

func TestConcurrentEdits_CreateNoDependencyCycle(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for round := range 10 {
		pair := []shardcron.Job{newStoredJob(fmt.Sprint("a", round), ""), newStoredJob(fmt.Sprint("b", round), "")}
		f.createJobs(pair...)
		pair[0].DependsOn, pair[1].DependsOn = pair[1].Name, pair[0].Name
		require.Equal(t, 1, countSuccesses(runConcurrently(2, func(i int) error { return f.client.PutJobs(f.ctx, pair[i]) })))
	}
}

func TestOverride_SurvivesRestartUntilReset(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	j := shardcron.Job{Name: "billing", Cron: inFarFuture, Shards: 2, ShardParams: "1=b", Param: "old", Data: map[string]string{"k": "v"}}
	node := f.startNode("a", nil, j)
	assertError(t, f.client.Override(f.ctx, "billing", shardcron.Override{Shards: new(1)}, 0), shardcron.ErrInvalid, "shard 1 does not exist")
	override := shardcron.Override{Shards: new(3), Param: new("new"), Data: new(map[string]string)}
	require.NoError(t, f.client.Override(f.ctx, "billing", override, 0))
	assertError(t, f.client.ResetOverride(f.ctx, "billing", 0), shardcron.ErrConflict, "edited since")
	require.NoError(t, f.client.Reschedule(f.ctx, "billing", shardcron.Trigger{Cron: "0 0 0 2 1 ? 2099"}, shardcron.AnyVersion))
	require.Equal(t, `[{cron 0 0 0 1 1 ? 2099 0 0 0 2 1 ? 2099} {shards 2 3} {param old new} {data {"k":"v"} }]`,
		fmt.Sprint(f.describeJob("billing").Differences))

	require.NoError(t, node.Stop())
	f.startNode("b", nil, j)
	require.Equal(t, "succeeded succeeded succeeded", f.waitForOutcomes(f.triggerJob("billing")))
	require.Equal(t, "new", f.Calls()[0].Param)
	require.Empty(t, f.Calls()[0].Data)

	require.NoError(t, f.client.ResetOverride(f.ctx, "billing", f.describeJob("billing").Version))
	require.Equal(t, "succeeded succeeded", f.waitForOutcomes(f.triggerJob("billing")))
	require.Equal(t, "old", f.Calls()[3].Param)
}

func TestCreateJobs_ReplacesOrphanedSettings(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.putKey("cluster/jobs/x", `{"pauses":[{"from":1}]}`)
	f.createJobs(newStoredJob("x", inFarFuture))
	require.Equal(t, shardcron.StateNoNode, f.describeJob("x").State)
}
