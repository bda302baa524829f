//go:build unix

package chaos

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/integration/internal/proccluster"
	"github.com/shardcron/shardcron/integration/internal/taskdriver"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/internal/util/retryutil"
)

func listQueues() []proccluster.Queue {
	return []proccluster.Queue{{Name: "orders", Shards: 8}, {Name: "payments", Shards: 4, MaxTasks: 200, AtMostOnce: true}}
}

// startTaskWorkload sends commands to each queue until verify is called, which must be after the last fault.
func (r *round) startTaskWorkload(seed uint64) (verify func()) {
	const commandInterval, commandTimeout = 100 * time.Millisecond, 3 * time.Second
	ctx, stop := context.WithCancel(r.t.Context())
	var commands sync.WaitGroup
	r.t.Cleanup(commands.Wait)
	var drivers []*taskdriver.Driver
	for i, queue := range listQueues() {
		driver := &taskdriver.Driver{Queue: queue.BuildQueue(), Random: rand.New(rand.NewPCG(seed, uint64(i+1))), BurstSize: 60}
		if !queue.AtMostOnce { // only an event tells of each abandoned run, and SIGKILL may lose it
			driver.RecurringCount = 3
		}
		drivers = append(drivers, driver)
		commands.Go(func() {
			for retryutil.Sleep(ctx, commandInterval) {
				command := driver.GenerateCommand()
				commands.Go(func() {
					commandCtx, cancel := context.WithTimeout(r.t.Context(), commandTimeout)
					defer cancel()
					command(commandCtx, r.client)
				})
			}
		})
	}
	return func() {
		stop()
		commands.Wait()
		due := time.Now()
		r.WaitForBalance()
		for _, driver := range drivers {
			r.verifyTasks(driver, due)
		}
	}
}

func (r *round) verifyTasks(driver *taskdriver.Driver, due time.Time) {
	readHistory := func() *check.History {
		records, err := check.ReadRecords(r.t.Context(), r.etcd.Client, proccluster.Namespace)
		require.NoError(r.t, err)
		return &check.History{Observations: r.Observations(), Records: records, Due: due, LeaseTTL: r.Spec.LeaseTTL, LeaseGracePeriod: time.Second}
	}
	options := taskdriver.VerifyOptions{Client: r.client, ReadHistory: readHistory, Interval: time.Second, Timeout: testutil.WaitTimeout}
	violations, err := driver.Verify(r.t.Context(), options)
	require.NoError(r.t, err)
	require.Empty(r.t, violations)
	calls := r.FilterCalls(func(c testutil.Call) bool { return c.Job == driver.Queue.Name })
	r.t.Logf("queue %s: %d edits, %d runs", driver.Queue.Name, len(driver.ListEdits()), len(calls))
	require.NotEmpty(r.t, calls)
}
