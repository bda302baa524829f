package stored

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/shardcrontest"
)

const handlerName = "work"

// fixture is a cluster whose jobs share one handler. The clock starts at midnight.
type fixture struct {
	*shardcrontest.Cluster
	t         *testing.T
	ctx       context.Context
	client    *shardcron.Client
	startTime time.Time
	isFailing atomic.Bool
}

func runFixture(t *testing.T, test func(t *testing.T, f *fixture)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, newFixture(t)) })
}

func newFixture(t *testing.T) *fixture {
	cluster := shardcrontest.NewCluster(t)
	return &fixture{Cluster: cluster, t: t, ctx: t.Context(), client: cluster.Client(), startTime: time.Now()}
}

// addNodes starts count nodes that offer handlerName and declare jobs, and waits for the rebalance.
func (f *fixture) addNodes(count int, jobs ...shardcron.Job) (nodes []*shardcrontest.Node) {
	for range count {
		nodes = append(nodes, f.AddNode(shardcron.Config{Logger: slog.New(slog.DiscardHandler)}, func(s *shardcron.Scheduler) error {
			err := s.Handle(handlerName, f.handleRun)
			for _, j := range jobs {
				err = errors.Join(err, s.Register(j, f.handleRun))
			}
			return err
		}))
	}
	f.Advance(5 * time.Second)
	return nodes
}

func (f *fixture) handleRun(context.Context, shardcron.Run) error {
	if f.isFailing.Load() {
		return errors.New("the database is down")
	}
	return nil
}

func (f *fixture) getTime(hour int) time.Time {
	return f.startTime.Add(time.Duration(hour) * time.Hour)
}

func (f *fixture) advanceToHour(hour int) { f.AdvanceTo(f.getTime(hour).Add(time.Minute)) }

// newOneTimeJob returns a stored job of two shards that fires at hour 1.
func (f *fixture) newOneTimeJob(name string, ttl time.Duration) shardcron.Job {
	return shardcron.Job{Name: name, Handler: handlerName, Shards: 2, TTLAfterFinished: ttl, Triggers: []shardcron.Trigger{{Name: "once", At: f.getTime(1)}}}
}

func (f *fixture) createJobs(jobs ...shardcron.Job) {
	f.t.Helper()
	require.NoError(f.t, f.client.CreateJobs(f.ctx, jobs...))
	f.Advance(time.Second)
}

func (f *fixture) describeJob(name string) *shardcron.JobDetail {
	f.t.Helper()
	detail, err := f.client.Describe(f.ctx, name)
	require.NoError(f.t, err)
	return detail
}

func (f *fixture) hasJob(name string) bool {
	f.t.Helper()
	exists, err := f.client.Exists(f.ctx, name)
	require.NoError(f.t, err)
	return exists
}

// listShardCounts returns the number of shards that each live node holds, by its own count.
func (f *fixture) listShardCounts() (counts []int) {
	for _, node := range f.Nodes() {
		counts = append(counts, node.Scheduler.Status().Shards)
	}
	return counts
}
