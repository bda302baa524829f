package shardcron_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/shardcrontest"
)

func returnSuccess(context.Context, shardcron.Run) error { return nil }

func newOneTimeJob(at time.Time) shardcron.Job {
	return shardcron.Job{Name: "once", Shards: 2, Triggers: []shardcron.Trigger{{Name: "t", At: at}}}
}

func addJobNode(cluster *shardcrontest.Cluster, j shardcron.Job) *shardcrontest.Node {
	return cluster.AddNode(shardcron.Config{}, func(s *shardcron.Scheduler) error { return s.Register(j, returnSuccess) })
}

func requireCounts(t *testing.T, cluster *shardcrontest.Cluster, expected job.Counts) {
	t.Helper()
	cluster.Advance(time.Minute)
	detail, err := cluster.Client().Describe(t.Context(), "once")
	require.NoError(t, err)
	require.Equal(t, expected, detail.Counts)
	require.Len(t, cluster.Attempts("once"), int(expected.Succeeded))
}

func TestOneTimeTrigger_IsSkippedIfDeclaredPastThreshold(t *testing.T) {
	ran, skipped := job.Counts{Succeeded: 2}, job.Counts{Skipped: 2}
	for name, test := range map[string]struct {
		age      time.Duration
		edit     func(*shardcron.Job)
		expected job.Counts
	}{
		"at the threshold":   {5 * time.Second, func(*shardcron.Job) {}, ran},
		"past the threshold": {5001 * time.Millisecond, func(*shardcron.Job) {}, skipped},
		"raised threshold":   {time.Hour, func(j *shardcron.Job) { j.MisfireThreshold = 2 * time.Hour }, ran},
		"MisfireAll":         {time.Hour, func(j *shardcron.Job) { j.Misfire = shardcron.MisfireAll }, skipped},
		"hooks": {time.Hour, func(j *shardcron.Job) {
			j.Before, j.After = returnSuccess, func(context.Context, shardcron.Run, []shardcron.Result) error { return nil }
		}, skipped},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cluster, j := shardcrontest.NewCluster(t), newOneTimeJob(time.Now().Add(-test.age))
				test.edit(&j)
				addJobNode(cluster, j)
				requireCounts(t, cluster, test.expected)
			})
		})
	}
}

func TestOneTimeTrigger_StaysSkippedAfterCrashUntilRerun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, j := shardcrontest.NewCluster(t), newOneTimeJob(time.Now().AddDate(-1, 0, 0))
		addJobNode(cluster, j).Crash()
		j.Description = "a later build"
		addJobNode(cluster, j)
		requireCounts(t, cluster, job.Counts{Skipped: 2})
		page, err := cluster.Client().ListFailures(t.Context(), shardcron.ListFailuresOptions{Job: "once", Skipped: true})
		require.NoError(t, err)
		require.Len(t, page.Failures, 1)
		require.Equal(t, state.ReasonExpired, page.Failures[0].Reason)

		_, err = cluster.Client().Rerun(t.Context(), "once", shardcron.RerunOptions{At: j.Triggers[0].At})
		require.NoError(t, err)
		requireCounts(t, cluster, job.Counts{Skipped: 2, Succeeded: 2})
	})
}

func TestOneTimeTrigger_IsSkippedIfDeployedLateToExistingJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := shardcrontest.NewCluster(t)
		node := addJobNode(cluster, shardcron.Job{Name: "once", Shards: 2})
		cluster.Advance(time.Hour)
		require.NoError(t, node.Scheduler.Replace(newOneTimeJob(time.Now().Add(-30*time.Second)), returnSuccess))
		requireCounts(t, cluster, job.Counts{Skipped: 2})
	})
}

func TestOneTimeTrigger_RunsLateIfStoredInTimeOrSetByOperator(t *testing.T) {
	for name, arrange := range map[string]func(*testing.T, *shardcrontest.Cluster){
		"no node was up": func(t *testing.T, cluster *shardcrontest.Cluster) {
			j := newOneTimeJob(time.Now().Add(time.Hour))
			require.NoError(t, addJobNode(cluster, j).Stop())
			cluster.Advance(2 * time.Hour)
			addJobNode(cluster, j)
		},
		"no leader was up": func(_ *testing.T, cluster *shardcrontest.Cluster) {
			cluster.AddNode(shardcron.Config{LeaseTTL: 30 * time.Second}, nil).Crash()
			addJobNode(cluster, newOneTimeJob(time.Now().Add(time.Second)))
		},
		"stored job": func(t *testing.T, cluster *shardcrontest.Cluster) {
			cluster.AddNode(shardcron.Config{}, func(s *shardcron.Scheduler) error { return s.Handle("h", returnSuccess) })
			j := newOneTimeJob(time.Now().Add(-time.Hour))
			j.Handler = "h"
			require.NoError(t, cluster.Client().CreateJobs(t.Context(), j))
		},
		"override": func(t *testing.T, cluster *shardcrontest.Cluster) {
			addJobNode(cluster, shardcron.Job{Name: "once", Shards: 2})
			cluster.Advance(time.Hour)
			trigger := shardcron.Trigger{Name: "t", At: time.Now().Add(-30 * time.Second)}
			require.NoError(t, cluster.Client().Reschedule(t.Context(), "once", trigger, shardcron.AnyVersion))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cluster := shardcrontest.NewCluster(t)
				arrange(t, cluster)
				requireCounts(t, cluster, job.Counts{Succeeded: 2})
			})
		})
	}
}
