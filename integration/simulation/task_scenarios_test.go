package simulation

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/integration/internal/taskdriver"
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// runTaskScenario runs script at a whole second, once its process owns the only shard of a queue. It returns the runs of tasks.
func runTaskScenario(t *testing.T, delivery job.Delivery, script func(*simulator, *process)) (runs []*job.Run) {
	t.Helper()
	for _, o := range runScenario(t, state.Definition{Name: "alpha", Cron: everySecond}, func(s *simulator) {
		s.addQueue(&taskdriver.Driver{Random: s.random, Queue: job.Queue{Name: queueName, Shards: 1, Delivery: delivery}})
		p := s.startProcess(0)
		s.scheduleAfter(time.Until(time.Now().Add(4*time.Second).Truncate(time.Second)), func() { script(s, p) })
	}) {
		if o.Run.Job == queueName && !strings.HasPrefix(o.Run.TaskID, "probe") { // the simulator adds those at the end
			runs = append(runs, o.Run)
		}
	}
	return runs
}

// enqueueTask sends task through a producer's link, and waits for the result.
func (s *simulator) enqueueTask(producerIndex int, task job.Task) {
	s.tasks.NewEnqueueCommand(task, 0)(s.adminCtx, s.tasks.clients[producerIndex])
}

// enqueueLate sends task now, over a link that delivers it after delay.
func (s *simulator) enqueueLate(task job.Task, period, delay time.Duration) {
	s.tasks.links[1].updateFaults(func(f *linkFaults) { f.requestsBlockedUntil = time.Now().Add(delay) })
	command := s.tasks.NewEnqueueCommand(task, period)
	s.tasks.commands.Go(func() { command(s.adminCtx, s.tasks.clients[1]) })
	s.scheduleAfter(delay, func() {})
}

func TestEnqueueTasks_IsNotBlockedByLostRequestsOfEarlierCalls(t *testing.T) {
	runs := runTaskScenario(t, job.AtLeastOnce, func(s *simulator, _ *process) {
		s.enqueueTask(0, job.Task{ID: "first"})
		s.tasks.links[0].updateFaults(func(f *linkFaults) { f.flakyUntil, f.requestLossRate = time.Now().Add(time.Hour), 1 })
		enqueueWithTimeout := func(id string) {
			ctx, cancel := context.WithTimeout(s.adminCtx, 100*time.Millisecond)
			defer cancel()
			s.tasks.NewEnqueueCommand(job.Task{ID: id}, 0)(ctx, s.tasks.clients[0])
		}
		for range 40 {
			enqueueWithTimeout("lost")
		}
		s.tasks.links[0].updateFaults(func(f *linkFaults) { *f = linkFaults{} })
		enqueueWithTimeout("last")
	})
	require.Len(t, runs, 2)
	require.Equal(t, "last", runs[1].TaskID)
}

func TestReplacedTask_RunsBeforeItsMarkedReplacement(t *testing.T) {
	runs := runTaskScenario(t, job.AtLeastOnce, func(s *simulator, _ *process) {
		runAt := time.Now().Add(400 * time.Millisecond)
		s.enqueueTask(0, job.Task{ID: "a", RunAt: runAt})
		s.enqueueTask(0, job.Task{ID: "b", RunAt: runAt})
		time.Sleep(100 * time.Millisecond)
		s.enqueueTask(0, job.Task{ID: "a", RunAt: runAt, Replace: true})
	})
	require.Len(t, runs, 3)
}

func TestRecurringTask_ReplacedLateRepeatsNoRun(t *testing.T) {
	runs := runTaskScenario(t, job.AtLeastOnce, func(s *simulator, _ *process) {
		task := job.Task{ID: "a", Cron: "0/3 * * * * ?", Replace: true}
		s.tasks.NewEnqueueCommand(task, 3*time.Second)(s.adminCtx, s.tasks.clients[0])
		s.enqueueLate(task, 3*time.Second, 3500*time.Millisecond)
	})
	require.True(t, runs[1].Scheduled.After(runs[0].Scheduled), "%s is repeated", runs[0].Key)
}

func TestAtMostOnceTask_StartsOnceAfterEarlyLeaseRevocation(t *testing.T) {
	runs := runTaskScenario(t, job.AtMostOnce, func(s *simulator, owner *process) {
		// The task is due below the owner's claim, and is stored after the takeover.
		s.enqueueLate(job.Task{ID: "late"}, 0, 2*time.Second)
		time.Sleep(10 * time.Millisecond)
		s.enqueueTask(0, job.Task{ID: "first"})
		time.Sleep(time.Second)
		until := time.Now().Add(2 * time.Second)
		owner.link.updateFaults(func(f *linkFaults) {
			f.requestsBlockedUntil, f.watchesBlockedUntil, f.areTaskWatchesExempt = until, until, true
		})
		s.recordFault(owner, check.Disrupted, 2*time.Second, "requests blocked")
		s.revokeLease(owner)
		successor := s.startProcess(0)
		s.scheduleAfter(900*time.Millisecond, func() { assert.True(t, successor.scheduler.Status().Leader) })
	})
	require.Len(t, runs, 2)
}
