package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/shardcrontest"
)

// fixture is a cluster whose jobs share one handler. The clock starts at midnight.
type fixture struct {
	*shardcrontest.Cluster
	t         *testing.T
	startTime time.Time
	// handlers overrides the default, which succeeds unless the run's key is in failingKeys.
	handlers    map[string]shardcron.Handler
	failingKeys sync.Map
}

func runFixture(t *testing.T, test func(t *testing.T, f *fixture)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, newFixture(t)) })
}

func newFixture(t *testing.T) *fixture {
	return &fixture{Cluster: shardcrontest.NewCluster(t), t: t, startTime: time.Now(), handlers: map[string]shardcron.Handler{}}
}

func (f *fixture) addNodes(count int, jobs ...shardcron.Job) (nodes []*shardcrontest.Node) {
	for range count {
		nodes = append(nodes, f.AddNode(shardcron.Config{Logger: slog.New(slog.DiscardHandler)}, func(s *shardcron.Scheduler) (err error) {
			for _, j := range jobs {
				err = errors.Join(err, s.Register(j, f.handleRun))
			}
			return err
		}))
	}
	f.Advance(5 * time.Second)
	return nodes
}

func (f *fixture) handleRun(ctx context.Context, run shardcron.Run) error {
	if _, isFailing := f.failingKeys.Load(run.Key); isFailing {
		return errors.New("the database is down")
	}
	if handler := f.handlers[run.Job]; handler != nil {
		return handler(ctx, run)
	}
	return nil
}

func (f *fixture) getTime(hour int) time.Time {
	return f.startTime.Add(time.Duration(hour) * time.Hour)
}

func (f *fixture) formatTick(hour int) string { return f.getTime(hour).UTC().Format(time.RFC3339) }

func (f *fixture) advanceToHour(hour int) { f.AdvanceTo(f.getTime(hour).Add(time.Minute)) }

// listHours returns the hour of each attempt of a job's shard 0, with a "+" if it was marked Recovered.
func (f *fixture) listHours(name string) (hours []string) {
	for _, attempt := range f.Attempts(name) {
		if attempt.Shard == 0 {
			hours = append(hours, fmt.Sprint(int(attempt.Scheduled.Sub(f.startTime).Hours()), map[bool]string{true: "+"}[attempt.Recovered]))
		}
	}
	return hours
}

// listFailures returns each failure of a job as "outcome count reason".
func (f *fixture) listFailures(name string, includesSkipped bool) (lines []string) {
	page, err := f.Client().ListFailures(f.t.Context(), shardcron.ListFailuresOptions{Job: name, Skipped: includesSkipped})
	require.NoError(f.t, err)
	for _, failure := range page.Failures {
		lines = append(lines, fmt.Sprint(failure.Outcome, " ", failure.Count, " ", failure.Reason))
	}
	return lines
}

func (f *fixture) repair(name string) {
	f.failingKeys.Clear()
	_, err := f.Client().RerunFailures(f.t.Context(), name, shardcron.RerunFailuresOptions{})
	require.NoError(f.t, err)
	f.Advance(10 * time.Second)
}

func (f *fixture) verify(name string, firstHour, lastHour int) shardcron.Verification {
	verification, err := f.Client().VerifyTicks(f.t.Context(), name, shardcron.VerifyOptions{From: f.getTime(firstHour), To: f.getTime(lastHour)})
	require.NoError(f.t, err)
	return verification
}

var billingJobs = []shardcron.Job{
	{Name: "orders", Cron: "0 * * * *", Shards: 8},
	{Name: "usage", Cron: "0 * * * *", Shards: 4},
	{Name: "invoices", DependsOn: "orders", WaitFor: []string{"usage"}, Shards: 16},
	{Name: "report", DependsOn: "invoices"},
}
