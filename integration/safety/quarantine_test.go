package safety

import (
	"context"
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

const endpointVariable = "SHARDCRON_TEST_CRASHING_NODE_ENDPOINT"

// runCrashingNode is a node process whose job "guilty" ends the process on shard 1.
func runCrashingNode(endpoint string) {
	var delivery shardcron.Delivery
	err := delivery.UnmarshalText([]byte(os.Args[1]))
	s, newErr := shardcron.New(shardcron.Config{
		Endpoints: []string{endpoint}, Namespace: testcluster.Namespace, LeaseTTL: 2 * time.Second, MaxClockSkew: 100 * time.Millisecond,
	})
	if err = errors.Join(err, newErr); err == nil {
		err = errors.Join(
			s.Register(shardcron.Job{Name: "guilty", Cron: "@every 1s", Shards: 2, Delivery: delivery}, func(_ context.Context, run shardcron.Run) error {
				if _, err := os.Stat(os.Args[2]); run.Shard == 1 && err != nil {
					time.Sleep(50 * time.Millisecond)
					os.Exit(3)
				}
				return nil
			}),
			s.Register(shardcron.Job{Name: "innocent", Cron: "@every 1s", Shards: 6, Misfire: shardcron.MisfireAll}, func(context.Context, shardcron.Run) error {
				time.Sleep(200 * time.Millisecond)
				return nil
			}),
			s.Run(context.Background()))
	}
	log.Fatal(err)
}

func TestQuarantine_StopsOnlyTheShardThatEndsItsProcess(t *testing.T) {
	t.Parallel()
	for _, delivery := range []shardcron.Delivery{shardcron.AtLeastOnce, shardcron.AtMostOnce} {
		t.Run(delivery.String(), func(t *testing.T) {
			t.Parallel()
			c, fixedPath := testcluster.NewWithEtcd(t, shardcron.Config{}), filepath.Join(t.TempDir(), "fixed")
			var crashCount atomic.Int64
			var supervisor sync.WaitGroup
			t.Cleanup(supervisor.Wait)
			supervisor.Go(func() {
				for t.Context().Err() == nil {
					node := exec.CommandContext(t.Context(), os.Args[0], delivery.String(), fixedPath)
					node.Env = append(os.Environ(), endpointVariable+"="+c.Etcd.Endpoints()[0])
					if _ = node.Run(); node.ProcessState.ExitCode() == 3 {
						crashCount.Add(1)
					}
				}
			})
			client := c.NewClient()
			for expectedCount := int64(1); expectedCount <= 4; expectedCount++ {
				testutil.WaitUntil(t, "the next crash", func() bool { return crashCount.Load() >= expectedCount })
			}
			testutil.WaitUntil(t, "the quarantine", func() bool { return describeJob(t, client, "guilty").State == shardcron.StateQuarantined })
			quarantineTime := time.Now()
			testutil.WaitUntil(t, "the innocent job to catch up", func() bool {
				return describeJob(t, client, "innocent").LastSuccess.After(quarantineTime.Add(2 * time.Second))
			})
			require.LessOrEqual(t, crashCount.Load(), int64(5))
			guilty, innocent := describeJob(t, client, "guilty"), describeJob(t, client, "innocent")
			require.Equal(t, []int{1}, guilty.Quarantined)
			require.Greater(t, guilty.Unresolved, int64(1))
			require.Equal(t, innocent.Counts.Total(), innocent.Counts.Succeeded)

			require.NoError(t, os.WriteFile(fixedPath, nil, 0o600))
			_, err := client.Resume(t.Context(), shardcron.Scope{Job: "guilty"})
			require.NoError(t, err)
			resumeTime := time.Now()
			testutil.WaitUntil(t, "the shard to run again", func() bool { return describeJob(t, client, "guilty").LastSuccess.After(resumeTime) })
			_, err = client.RerunFailures(t.Context(), "guilty", shardcron.RerunFailuresOptions{})
			require.NoError(t, err)
			testutil.WaitUntil(t, "the skipped ticks to be repaired", func() bool { return describeJob(t, client, "guilty").Unresolved == 0 })
		})
	}
}
