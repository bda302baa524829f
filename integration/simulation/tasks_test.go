package simulation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/integration/internal/taskdriver"
	"github.com/shardcron/shardcron/job"
)

const (
	queueName = "orders"
	// fixedTaskSeeds is to TestTaskSeeds what fixedSeeds is to TestSeeds.
	fixedTaskSeeds = "1-30"
)

// taskWorkload is the queue of a seed, and its clients.
type taskWorkload struct {
	*taskdriver.Driver
	links    []*link
	clients  []*shardcron.Client
	commands sync.WaitGroup
}

// TestTaskSeeds adds a task queue to the jobs and faults of each seed.
func TestTaskSeeds(t *testing.T) {
	seeds, counts := *seedsFlag, map[string]int{}
	if seeds == fixedSeeds {
		seeds = fixedTaskSeeds
	}
	seedCount, failureCount := 0, 0
	for _, seed := range parseSeeds(t, seeds) {
		var tasks *taskWorkload
		history, violations := runSeed(t, seed, func(s *simulator) {
			s.scheduleRandomFaults()
			s.scheduleTaskWorkload()
			tasks = s.tasks
		})
		seedCount++
		tasks.addCounts(counts, history)
		if len(violations) > 0 {
			reportViolations(t, seed, history, violations)
			if failureCount++; failureCount == *failuresFlag {
				break
			}
		}
	}
	t.Logf("%d seeds played, %d failed: %v", seedCount, failureCount, counts)
}

// addCounts counts the results, starts and completion logs of a seed, which show what it covered.
func (w *taskWorkload) addCounts(counts map[string]int, history *check.History) {
	for _, edit := range w.ListEdits() {
		if errors.Is(edit.Result.Err, job.ErrQueueFull) {
			counts["full"]++
		} else {
			counts[string(edit.Result.Status)]++
		}
	}
	for _, o := range history.Observations {
		if o.Kind == check.Started && o.Run.Job == queueName {
			if counts["starts"]++; o.Run.Recovered {
				counts["recovered"]++
			}
		}
	}
	for _, w := range history.Records.Writes {
		if strings.HasPrefix(w.Key, "completed/") && !w.Deleted {
			counts["logs"]++
		}
	}
}

// scheduleTaskWorkload generates a queue, and queues its commands and the faults that are specific to it.
func (s *simulator) scheduleTaskWorkload() {
	r := newRand(s.seed, "tasks")
	w := s.addQueue(&taskdriver.Driver{
		Random: r, BurstSize: pickOne(r, 10, 10, 40, 150), RecurringCount: pickOne(r, 0, 1, 3),
		Queue: job.Queue{
			Name: queueName, Shards: pickOne(r, 1, 2, 2, 4), MaxConcurrent: pickOne(r, 0, 0, 2, 8), MaxTasks: pickOne(r, 0, 0, 5, 20, 130),
			Delivery: pickOne(r, job.AtLeastOnce, job.AtLeastOnce, job.AtMostOnce), Timeout: pickOne(r, 0, 0, 2*time.Second),
			Misfire: pickOne(r, job.Job{}.Misfire, job.MisfireAll, job.MisfireSkip), MisfireThreshold: pickOne(r, 0, time.Second),
			Retry: pickOne(r, job.Retry{}, job.Retry{Max: 2, Backoff: 100 * time.Millisecond}, job.Retry{Max: 1, Backoff: 2 * time.Second}),
		},
	})
	scheduleRandomly := func(count int, action func()) {
		for range count {
			s.scheduleAfter(pickDuration(r, time.Second, faultWindow), action)
		}
	}
	scheduleRandomly(pickOne(r, 10, 40), func() {
		for range pickOne(r, 1, 1, 4) {
			s.scheduleAfter(pickDuration(r, 0, 4*s.latency), func() { s.runTaskCommand(w.GenerateCommand()) })
		}
	})
	scheduleRandomly(pickOne(r, 0, 3), func() { s.runTaskCommand(w.GenerateCancelRace(s.latency / 2)) })
	scheduleRandomly(pickOne(r, 0, 1, 3), s.degradeProducerLink)
	scheduleRandomly(pickOne(r, 0, 0, 1, 3), s.pauseQueue)
	scheduleRandomly(pickOne(r, 0, 1, 2), s.delayTaskDeletions)
	scheduleRandomly(pickOne(r, 0, 1), func() {
		if p := s.pickTarget(); p != nil {
			areTaskWatchesExempt := drawBool(r, 0.3)
			p.link.updateFaults(func(f *linkFaults) { f.areTaskWatchesExempt = areTaskWatchesExempt })
			s.stallWatches(p)
		}
	})
	scheduleRandomly(pickOne(r, 0, 0, 1), func() {
		// Only new processes have the change, as in a deploy.
		w.Queue.MaxConcurrent, w.Queue.Timeout = pickOne(r, 0, 3), pickOne(r, 0, time.Second)
		s.deployRelease()
	})
}

// addQueue makes the processes that start from now on register the queue of driver.
func (s *simulator) addQueue(driver *taskdriver.Driver) *taskWorkload {
	s.tasks = &taskWorkload{Driver: driver}
	for i := range 2 {
		l := s.newLink(fmt.Sprint("producer ", i))
		s.tasks.links, s.tasks.clients = append(s.tasks.links, l), append(s.tasks.clients, s.newClient(l))
	}
	return s.tasks
}

func (p *process) registerQueue() {
	if w := p.simulator.tasks; w != nil {
		assert.NoError(p.simulator.t, p.scheduler.RegisterQueue(w.Queue, p.handleRun), "seed %d", p.simulator.seed)
	}
}

func (s *simulator) runTaskCommand(command taskdriver.Command) {
	client := pickOne(s.tasks.Random, s.tasks.clients...)
	s.tasks.commands.Go(func() {
		ctx, cancel := context.WithTimeout(s.adminCtx, 3*time.Second)
		defer cancel()
		command(ctx, client)
	})
}

// degradeProducerLink makes a client's edits late, or loses them or their responses.
func (s *simulator) degradeProducerLink() {
	r := s.tasks.Random
	l, duration := pickOne(r, s.tasks.links...), pickDuration(r, time.Second, 4*time.Second)
	faults := linkFaults{
		flakyUntil: time.Now().Add(duration), requestLossRate: pickOne(r, 0, 0.1), requestDelayRate: pickOne(r, 0, 0.3),
		responseLossRate: pickOne(r, 0, 0.3), responseDelayRate: pickOne(r, 0, 0.3),
	}
	l.updateFaults(func(f *linkFaults) { *f = faults })
	s.recordFault(nil, check.Annotation, duration, l.processName+" has a degraded link")
	s.scheduleAfter(duration, func() {})
}

func (s *simulator) pauseQueue() {
	r := s.tasks.Random
	scope := shardcron.Scope{Job: queueName, Shard: pickOne(r, nil, nil, new(0))}
	s.runAdminCommand("pause "+queueName, func(ctx context.Context) error { return discardValue(s.adminClient.Pause(ctx, scope)) })
	s.scheduleAfter(pickDuration(r, 0, pickOne(r, 10*s.latency, 4*time.Second)), func() {
		s.runAdminCommand("resume "+queueName, func(ctx context.Context) error { return discardValue(s.adminClient.Resume(ctx, scope)) })
	})
}

// delayTaskDeletions makes one process log its completed tasks, and usually then takes its shards away. It exempts no repeat.
func (s *simulator) delayTaskDeletions() {
	r, p := s.tasks.Random, s.pickTarget()
	if p == nil {
		return
	}
	// The longer delay outlasts a takeover.
	duration, delay := pickDuration(r, time.Second, 5*time.Second), pickOne(r, 2*time.Second, 12*time.Second, 12*time.Second)
	p.link.updateFaults(func(f *linkFaults) { f.deletionsDelayedUntil, f.deletionDelay = time.Now().Add(duration), delay })
	s.recordFault(p, check.Annotation, duration, "deletions of tasks are delayed")
	s.scheduleAfter(pickDuration(r, duration/2, duration), func() {
		if slices.Contains(s.liveProcesses, p) {
			pickOne(r, s.crashProcess, s.drainProcess, s.replaceProcess, func(*process) { s.pauseQueue() })(p)
		}
	})
}

// getDeletionDelay returns deletionDelay for a transaction that only deletes tasks, until deletionsDelayedUntil.
func (l *link) getDeletionDelay(request *pb.TxnRequest) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(request.Success) == 0 || !time.Now().Before(l.faults.deletionsDelayedUntil) {
		return 0
	}
	ops := request.Success[0].GetRequestTxn().GetSuccess()
	if len(ops) == 2 && bytes.Contains(ops[1].GetRequestDeleteRange().GetKey(), []byte("/due/")) {
		return l.faults.deletionDelay
	}
	return 0
}

// getWatchBlockEnd returns the time until which a watch delivers nothing.
func (f *linkFaults) getWatchBlockEnd(key []byte) time.Time {
	if f.areTaskWatchesExempt && bytes.Contains(key, []byte("/due/")) {
		return f.responsesBlockedUntil
	}
	return maxTime(f.responsesBlockedUntil, f.watchesBlockedUntil)
}

// verifyTasks applies the rules on tasks, if the seed has a queue, and extends h by what happens meanwhile.
func (s *simulator) verifyTasks(h *check.History) []check.Violation {
	if s.tasks == nil {
		return nil
	}
	s.tasks.commands.Wait()
	options := taskdriver.VerifyOptions{Client: s.auditClient, Interval: 2 * time.Second, Timeout: 30 * time.Second, OutcomeTimeout: time.Second}
	if s.hasClockOffsets {
		options.ClockTolerance = s.maxClockSkew
	}
	options.ReadHistory = func() *check.History {
		// The operator's own Resume may have been lost, or overtaken by its Pause.
		for _, shard := range []*int{nil, new(0)} {
			_, err := s.auditClient.Resume(s.adminCtx, shardcron.Scope{Job: queueName, Shard: shard})
			assert.NoError(s.t, err, "seed %d", s.seed)
		}
		time.Sleep(listenerDelay)
		synctest.Wait()
		s.mu.Lock()
		defer s.mu.Unlock()
		h.Observations, h.Records = slices.Clone(s.observations), s.etcd.copyRecords()
		return h
	}
	violations, err := s.tasks.Verify(s.adminCtx, options)
	if len(violations) == 0 && err == nil {
		violations = s.checkTaskLateness(options)
	}
	assert.NoError(s.t, err, "seed %d", s.seed)
	if len(violations) > 0 {
		for _, edit := range s.tasks.ListEdits() {
			text := fmt.Sprintf("%s %s %s, sent %v earlier: %+v", edit.Operation, edit.Task.ID, edit.Task.Payload, edit.End.Sub(edit.Start), edit.Result)
			h.Observations = append(h.Observations, check.Observation{Kind: check.Annotation, At: edit.End, Text: text})
		}
	}
	return violations
}

// checkTaskLateness checks that the recovered queue starts new tasks on time. A shard that misses a wake-up loses no task, so
// the other rules would not detect it.
func (s *simulator) checkTaskLateness(options taskdriver.VerifyOptions) (violations []check.Violation) {
	const maxDelay, maxLateness = 4 * time.Second, time.Second
	r, w, start := s.tasks.Random, s.tasks, time.Now()
	dueTimes := map[string]time.Time{}
	for i := range 5 {
		time.Sleep(pickDuration(r, 0, 300*time.Millisecond))
		task := job.Task{ID: fmt.Sprint("probe", i), RunAt: time.Now().Add(pickDuration(r, 0, pickOne(r, 0, time.Second, maxDelay)))}
		dueTimes[task.ID] = task.RunAt
		w.NewEnqueueCommand(task, 0)(s.adminCtx, s.auditClient)
	}
	time.Sleep(maxDelay + maxLateness + options.ClockTolerance)
	for _, o := range options.ReadHistory().Observations {
		if o.Kind == check.ClockSkewed && o.Until.After(start) {
			return nil
		}
		if o.Kind == check.Started && !o.At.After(dueTimes[o.Run.TaskID].Add(maxLateness+options.ClockTolerance)) {
			delete(dueTimes, o.Run.TaskID)
		}
	}
	for id, due := range dueTimes {
		text := fmt.Sprintf("task %q, due at %s, did not start within %v", id, due.UTC().Format("15:04:05.000"), maxLateness)
		violations = append(violations, check.Violation{Rule: "tasks on time without a fault", Job: queueName, Text: text})
	}
	return violations
}

// getShardCount returns the number of the queue's shards, each of which has a watch, or zero if there is no queue.
func (w *taskWorkload) getShardCount() int {
	if w == nil {
		return 0
	}
	return w.Queue.Shards
}
