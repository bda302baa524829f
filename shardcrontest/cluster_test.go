package shardcrontest_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/shardcrontest"
)

// newSleepingHandler returns a handler that takes duration, unless it is cancelled.
func newSleepingHandler(duration time.Duration) shardcron.Handler {
	return func(ctx context.Context, _ shardcron.Run) error {
		select {
		case <-time.After(duration):
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func newSetup(j shardcron.Job, handler shardcron.Handler) func(*shardcron.Scheduler) error {
	return func(s *shardcron.Scheduler) error { return s.Register(j, handler) }
}

func formatAttempts(attempts []shardcrontest.Attempt) (lines []string) {
	for _, a := range attempts {
		lines = append(lines, fmt.Sprintf("%s %s %s", a.Started.UTC().Format(time.TimeOnly), a.Node.Name, a.Outcome))
	}
	return lines
}

func TestCluster_RunsHourlyPipelineForOneDay(t *testing.T) {
	startTime := time.Now()
	synctest.Test(t, func(t *testing.T) {
		handler := newSleepingHandler(time.Minute)
		cluster := shardcrontest.NewCluster(t)
		cluster.AdvanceTo(time.Date(2027, 3, 1, 0, 30, 0, 0, time.UTC))
		for range 3 {
			cluster.AddNode(shardcron.Config{}, func(s *shardcron.Scheduler) error {
				return errors.Join(
					s.Register(shardcron.Job{Name: "orders", Cron: "@hourly", Shards: 3}, handler),
					s.Register(shardcron.Job{Name: "invoices", DependsOn: "orders", Shards: 3}, handler),
					s.Register(shardcron.Job{Name: "report", DependsOn: "invoices"}, handler))
			})
		}
		cluster.Advance(24 * time.Hour)

		reports := cluster.Attempts("report")
		require.Len(t, reports, 24)
		for i, report := range reports {
			require.Equal(t, time.Date(2027, 3, 1, i+1, 0, 0, 0, time.UTC), report.Scheduled.UTC())
			require.WithinDuration(t, report.Scheduled.Add(2*time.Minute), report.Started, time.Second)
			require.Equal(t, shardcron.Succeeded, report.Outcome)
		}
		nodeNames := map[string]bool{}
		for _, attempt := range cluster.Attempts("orders") {
			nodeNames[attempt.Node.Name] = true
		}
		require.Len(t, nodeNames, 3)
	})
	t.Logf("one simulated day took %s", time.Since(startTime))
}

func TestCluster_AppliesTimeoutRetryAndMiddleware(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		setOutput := func(next shardcron.Handler) shardcron.Handler {
			return func(ctx context.Context, run shardcron.Run) error {
				run.SetOutput(fmt.Sprint("attempt ", run.Attempt))
				return next(ctx, run)
			}
		}
		cluster := shardcrontest.NewCluster(t)
		cluster.AddNode(shardcron.Config{Middleware: []shardcron.Middleware{setOutput}}, newSetup(
			shardcron.Job{Name: "slow", Cron: "0 1 * * *", Timeout: time.Minute, Retry: shardcron.Retry{Max: 1}}, newSleepingHandler(time.Hour)))
		cluster.Advance(2 * time.Hour)

		attempts := cluster.Attempts("slow")
		require.Len(t, attempts, 2)
		for i, expected := range []shardcron.Outcome{shardcron.Retrying, shardcron.Failed} {
			require.Equal(t, expected, attempts[i].Outcome)
			require.Equal(t, time.Minute, attempts[i].Finished.Sub(attempts[i].Started))
			require.Equal(t, fmt.Sprint("attempt ", i+1), attempts[i].Output)
		}
		page, err := cluster.Client().ListFailures(t.Context(), shardcron.ListFailuresOptions{Job: "slow"})
		require.NoError(t, err)
		require.Len(t, page.Failures, 1)
	})
}

func TestAdvance_IncludesWorkDueAtTargetTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := shardcrontest.NewCluster(t)
		cluster.AddNode(shardcron.Config{}, newSetup(shardcron.Job{Name: "j", Cron: "@hourly"}, newSleepingHandler(time.Second)))
		cluster.Advance(time.Hour - time.Nanosecond)
		require.Empty(t, cluster.Attempts("j"))
		cluster.Advance(time.Nanosecond)
		require.Equal(t, []string{"01:00:00 node-1 pending"}, formatAttempts(cluster.Attempts("j")))
		cluster.Advance(time.Second)
		require.Equal(t, []string{"01:00:00 node-1 succeeded"}, formatAttempts(cluster.Attempts("j")))
	})
}

func TestCrash_RecoversRunAfterLeaseTTL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		completions := make(chan shardcron.Run, 2)
		setup := newSetup(shardcron.Job{Name: "j", Cron: "@hourly"}, func(ctx context.Context, run shardcron.Run) error {
			err := newSleepingHandler(5*time.Second)(ctx, run)
			if err == nil {
				completions <- run
			}
			return err
		})
		cluster := shardcrontest.NewCluster(t)
		first := cluster.AddNode(shardcron.Config{LeaseTTL: 30 * time.Second}, setup)
		cluster.Advance(time.Hour + time.Second)
		second := cluster.AddNode(shardcron.Config{}, setup)
		first.Crash()
		cluster.Advance(time.Minute)

		require.Equal(t, []string{"01:00:00 node-1 unknown", "01:00:31 node-2 succeeded"}, formatAttempts(cluster.Attempts("j")))
		require.Len(t, completions, 1, "the crashed node's handler is cancelled")
		require.True(t, (<-completions).Recovered)
		require.Equal(t, []*shardcrontest.Node{second}, cluster.Nodes())
	})
}

func TestStop_FinishesRunAndHandsShardOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		setup := newSetup(shardcron.Job{Name: "j", Cron: "@hourly"}, newSleepingHandler(5*time.Second))
		cluster := shardcrontest.NewCluster(t)
		first := cluster.AddNode(shardcron.Config{}, setup)
		cluster.Advance(time.Hour)
		cluster.AddNode(shardcron.Config{}, setup)
		require.NoError(t, first.Stop())
		cluster.Advance(time.Hour + time.Minute)
		require.Equal(t, []string{"01:00:00 node-1 succeeded", "02:00:00 node-2 succeeded"}, formatAttempts(cluster.Attempts("j")))
	})
}

func TestStop_ExpiresLeaseOfNodeWhoseHandlerIgnoresCancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := shardcrontest.NewCluster(t)
		node := cluster.AddNode(shardcron.Config{}, newSetup(shardcron.Job{Name: "j", Cron: "@hourly"}, func(context.Context, shardcron.Run) error {
			time.Sleep(time.Hour) // outlasts the test function
			return nil
		}))
		cluster.Advance(time.Hour)
		require.ErrorContains(t, node.Stop(), "ignored their cancelled context")
		cluster.Advance(10 * time.Second)
		nodes, err := cluster.Client().Nodes(t.Context())
		require.NoError(t, err)
		require.Empty(t, nodes)
	})
}

func TestClient_OperatesStoredJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := shardcrontest.NewCluster(t)
		ctx, client := t.Context(), cluster.Client()
		cluster.AddNode(shardcron.Config{Endpoints: []string{"replaced:2379"}}, func(s *shardcron.Scheduler) error {
			return s.Handle("noop", newSleepingHandler(0))
		})
		require.NoError(t, client.CreateJobs(ctx, shardcron.Job{Name: "j", Handler: "noop", Cron: "@hourly"}))
		cluster.Advance(90 * time.Minute)
		require.NoError(t, client.DeleteJobs(ctx, "j"))
		cluster.Advance(time.Hour)
		require.Equal(t, []string{"01:00:00 node-1 succeeded"}, formatAttempts(cluster.Attempts("j")))
		_, err := client.Doctor(ctx)
		require.NoError(t, err)
	})
}

// fatalRecorder captures the message of Fatalf.
type fatalRecorder struct {
	testing.TB
	messages chan string
}

func (r fatalRecorder) Fatalf(format string, args ...any) {
	r.messages <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestCluster_FailsTestOnInvalidInput(t *testing.T) {
	for expected, call := range map[string]func(*shardcrontest.Cluster){
		`node-1: config: LeaseTTL "1s"`: func(c *shardcrontest.Cluster) { c.AddNode(shardcron.Config{LeaseTTL: time.Second}, nil) },
		`node-1: job "j": Cron`: func(c *shardcrontest.Cluster) {
			c.AddNode(shardcron.Config{}, newSetup(shardcron.Job{Name: "j", Cron: "never"}, newSleepingHandler(0)))
		},
		"cannot move the clock back by 1h": func(c *shardcrontest.Cluster) { c.AdvanceTo(time.Now().Add(-time.Hour)) },
	} {
		synctest.Test(t, func(t *testing.T) {
			recorder := fatalRecorder{t, make(chan string)}
			go call(shardcrontest.NewCluster(recorder))
			require.Contains(t, <-recorder.messages, expected)
		})
	}
}

// go mod tidy also records the imports of a dependency's tests.
func TestPackage_DoesNotImportEtcdServer(t *testing.T) {
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-test", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(packages), "go.etcd.io/etcd/client/v3")
	require.NotContains(t, string(packages), "go.etcd.io/etcd/server")
}
