package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

// BenchmarkTenThousandJobs times whole commands, from the start of the process to its exit, while
// a node owns 10,000 jobs that have each run once, and of which every tenth has failed.
func BenchmarkTenThousandJobs(b *testing.B) {
	jobCount := testutil.ScaleBenchmarkSize(10_000)
	lastJob := fmt.Sprintf("tenant-%05d", jobCount-1)
	endpoints := testutil.StartEtcd(b).Endpoints()
	scheduler, err := shardcron.New(shardcron.Config{Endpoints: endpoints, Namespace: "default", LeaseTTL: time.Minute, Logger: testutil.NewLogger(b)})
	require.NoError(b, err)
	require.NoError(b, scheduler.Handle("report", func(_ context.Context, run shardcron.Run) error {
		if strings.HasSuffix(run.Job, "9") {
			return errors.New("the ledger is closed")
		}
		return nil
	}))
	var wg sync.WaitGroup
	b.Cleanup(wg.Wait)
	wg.Go(func() { _ = scheduler.Run(b.Context()) }) // a drain timeout does not affect the measurement

	jobs, firstFireTime := make([]shardcron.Job, jobCount), time.Now().Add(10*time.Second).Truncate(time.Second)
	for i := range jobs {
		jobs[i] = shardcron.Job{
			Name: fmt.Sprintf("tenant-%05d", i), Handler: "report", Cron: fmt.Sprintf("%d %d 1 * *", i%60, i%24), TimeZone: "Asia/Shanghai",
			Triggers: []shardcron.Trigger{{Name: "first", At: firstFireTime}},
		}
	}
	client := scheduler.Client()
	require.NoError(b, client.CreateJobs(b.Context(), jobs...))
	testutil.WaitUntil(b, "every job to have run", func() bool {
		time.Sleep(time.Second)
		statuses, err := client.Jobs(b.Context())
		return err == nil && !slices.ContainsFunc(statuses, func(j shardcron.JobStatus) bool { return j.Counts.Total() == 0 })
	})

	for _, testCase := range []struct {
		name, expectedText string
		args               []string
	}{
		{"jobs", lastJob, []string{"jobs"}},
		{"jobs-json", lastJob, []string{"jobs", "--json"}},
		{"describe", lastJob, []string{"describe", lastJob}},
		{"overview", "tenant-00009", []string{"overview"}},
		{"failures", "tenant-00009", []string{"failures"}},
		{"failures-json", lastJob, []string{"failures", "--json"}},
	} {
		b.Run(testCase.name, func(b *testing.B) {
			var cpuTime time.Duration
			for b.Loop() {
				cmd := exec.Command("shardcron", append(testCase.args, "--endpoints", endpoints[0], "--namespace", "default")...)
				out, err := cmd.CombinedOutput()
				require.NoError(b, err, "%.200s", out)
				require.True(b, bytes.Contains(out, []byte(testCase.expectedText)), "the output lacks %s: %.200s", testCase.expectedText, out)
				cpuTime += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			}
			b.ReportMetric(cpuTime.Seconds()*1000/float64(b.N), "cpu-ms/op")
		})
	}
}
