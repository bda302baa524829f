package tasks

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/shardcrontest"
)

// fixture is a cluster with the queue "q". The clock starts at midnight.
type fixture struct {
	*shardcrontest.Cluster
	t         *testing.T
	startTime time.Time
	queue     shardcron.Queue
	handler   shardcron.Handler
}

func newFixture(t *testing.T) *fixture {
	return &fixture{
		Cluster: shardcrontest.NewCluster(t), t: t, startTime: time.Now(), queue: shardcron.Queue{Name: "q", Shards: 4},
		handler: func(context.Context, shardcron.Run) error { return nil },
	}
}

func runFixture(t *testing.T, test func(t *testing.T, f *fixture)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, newFixture(t)) })
}

func (f *fixture) addNode() *shardcrontest.Node {
	return f.AddNode(shardcron.Config{Logger: slog.New(slog.DiscardHandler)}, func(s *shardcron.Scheduler) error {
		return s.RegisterQueue(f.queue, f.handler)
	})
}

func (f *fixture) addNodes(count int) (nodes []*shardcrontest.Node) {
	for range count {
		nodes = append(nodes, f.addNode())
	}
	f.Advance(5 * time.Second)
	return nodes
}

func (f *fixture) getTime(offset time.Duration) time.Time { return f.startTime.Add(offset) }

// listStatuses requires that a call succeeded, and returns its statuses.
func (f *fixture) listStatuses(results []shardcron.TaskResult, err error) (statuses []shardcron.TaskStatus) {
	require.NoError(f.t, err)
	for _, result := range results {
		statuses = append(statuses, result.Status)
	}
	return statuses
}

func (f *fixture) enqueue(tasks ...shardcron.Task) []shardcron.TaskStatus {
	return f.listStatuses(f.Client().EnqueueTasks(f.t.Context(), "q", tasks...))
}

func (f *fixture) cancel(ids ...string) []shardcron.TaskStatus {
	return f.listStatuses(f.Client().CancelTasks(f.t.Context(), "q", ids...))
}

// newTasks returns count tasks that are due from first on, an interval apart.
func (f *fixture) newTasks(count int, first, interval time.Duration) (tasks []shardcron.Task) {
	for i := range count {
		tasks = append(tasks, shardcron.Task{ID: fmt.Sprintf("t%05d", i), RunAt: f.getTime(first + time.Duration(i)*interval)})
	}
	return tasks
}

// listRuns returns each attempt as "ID@start", with a "+" if it was marked Recovered.
func (f *fixture) listRuns() (runs []string) {
	for _, attempt := range f.Attempts("q") {
		runs = append(runs, fmt.Sprint(attempt.TaskID, "@", attempt.Started.Sub(f.startTime).Round(time.Second), map[bool]string{true: "+"}[attempt.Recovered]))
	}
	return runs
}

func (f *fixture) listIDs(options shardcron.ListTasksOptions) (ids []string) {
	for {
		page, err := f.Client().ListTasks(f.t.Context(), "q", options)
		require.NoError(f.t, err)
		for _, task := range page.Tasks {
			ids = append(ids, task.ID)
		}
		if options.Cursor = page.Next; page.Next == "" {
			return ids
		}
	}
}

func (f *fixture) getQueue() shardcron.QueueStatus {
	queues, err := f.Client().ListQueues(f.t.Context())
	require.NoError(f.t, err)
	require.Len(f.t, queues, 1)
	return queues[0]
}
