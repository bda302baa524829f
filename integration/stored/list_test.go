package stored

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
)

// listAllPages returns the jobs of every page, and requires that all pages but the last are full.
func (f *fixture) listAllPages(options shardcron.ListJobsOptions) (jobs []shardcron.JobStatus) {
	f.t.Helper()
	for {
		page, err := f.client.ListJobs(f.ctx, options)
		require.NoError(f.t, err)
		jobs = append(jobs, page.Jobs...)
		if options.Cursor = page.Next; page.Next == "" {
			return jobs
		}
		require.Len(f.t, page.Jobs, options.Limit)
	}
}

func TestListJobs_MatchesJobsUnderEveryFilter(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.addNodes(2, shardcron.Job{Name: "declared", Cron: "0 * * * *", Shards: 3})
		var jobs []shardcron.Job
		for i := range 40 {
			jobs = append(jobs, shardcron.Job{Name: fmt.Sprint("Tenant-", i), Handler: handlerName, Cron: "0 3 * * *", Group: fmt.Sprint("group-", i%7)})
		}
		// The directory of "a" sorts after that of "a-1".
		for _, name := range []string{"a", "a-1", "a/b", "a%", "账单"} {
			jobs = append(jobs, f.newOneTimeJob(name, 0), shardcron.Job{Name: name + "-orphan", Handler: "missing"})
		}
		f.createJobs(append(jobs, shardcron.Job{Name: "dependent", Handler: handlerName, DependsOn: "账单"})...)
		f.AdvanceTo(f.getTime(1).Add(-time.Second))
		f.isFailing.Store(true)
		_, err := f.client.Trigger(f.ctx, "a-orphan", shardcron.TriggerOptions{})
		require.NoError(t, err)
		f.Advance(2 * time.Second) // before the outboxes are folded
		all, err := f.client.Jobs(f.ctx)
		require.NoError(t, err)

		type status = shardcron.JobStatus
		for _, test := range []struct {
			options shardcron.ListJobsOptions
			isMatch func(status) bool
		}{
			{shardcron.ListJobsOptions{}, func(status) bool { return true }},
			{shardcron.ListJobsOptions{Prefix: "Tenant-1"}, func(j status) bool { return strings.HasPrefix(j.Name, "Tenant-1") }},
			{shardcron.ListJobsOptions{Prefix: "a/"}, func(j status) bool { return strings.HasPrefix(j.Name, "a/") }},
			{shardcron.ListJobsOptions{Contains: "tENANT-3"}, func(j status) bool { return strings.Contains(j.Name, "Tenant-3") }},
			{shardcron.ListJobsOptions{Group: "group-2"}, func(j status) bool { return j.Group == "group-2" }},
			{shardcron.ListJobsOptions{States: []shardcron.JobState{"failing"}}, func(j status) bool { return j.State == "failing" }},
			{shardcron.ListJobsOptions{NeedsAttention: true, Prefix: "a"}, func(j status) bool { return j.NeedsAttention() && j.Name[0] == 'a' }},
		} {
			expected := slices.DeleteFunc(slices.Clone(all), func(j status) bool { return !test.isMatch(j) })
			require.NotEmpty(t, expected)
			for _, test.options.Limit = range []int{1, 2, 7, 100} {
				require.ElementsMatch(t, expected, f.listAllPages(test.options), "%+v", test.options)
			}
		}
	})
}

func TestListJobs_RejectsInvalidOptions(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		for expected, options := range map[string]shardcron.ListJobsOptions{
			"Limit -1": {Limit: -1}, "Limit 10001": {Limit: 10_001}, `Cursor "abcd"`: {Cursor: "abcd"}, `States "done"`: {States: []shardcron.JobState{"done"}},
		} {
			_, err := f.client.ListJobs(f.ctx, options)
			require.ErrorIs(t, err, shardcron.ErrInvalid)
			require.ErrorContains(t, err, expected)
		}
	})
}

func TestDeleteExistingJobs_SkipsOnlyMissingNames(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.addNodes(1, shardcron.Job{Name: "declared"})
		f.createJobs(f.newOneTimeJob("a", 0), f.newOneTimeJob("b", 0))
		require.ErrorIs(t, f.client.DeleteJobs(f.ctx, "a", "missing"), shardcron.ErrNotFound)
		_, err := f.client.DeleteExistingJobs(f.ctx, "a", "declared")
		require.ErrorIs(t, err, shardcron.ErrDeclared)

		deleted, err := f.client.DeleteExistingJobs(f.ctx, "b", "missing", "a")
		require.NoError(t, err)
		require.Equal(t, []string{"a", "b"}, deleted)
		f.Advance(time.Second)
		require.False(t, f.hasJob("a") || f.hasJob("b"))
	})
}
