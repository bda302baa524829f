package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardcron/shardcron"
)

// minEnqueueRate is the rate that the scenarios allow for when they choose a first due time.
const minEnqueueRate = 10_000

// TaskFigure is one figure of a task scenario. Target is empty for a peer, and where there is none.
type TaskFigure struct {
	Scenario string
	System   System
	Name     string
	Value    float64
	Target   string `json:",omitempty"`
	IsMet    bool   `json:",omitempty"`
	Failure  string `json:",omitempty"`
}

func (f TaskFigure) toRow() row {
	target := f.Target
	if target != "" {
		target += ": " + string(map[bool]Outcome{true: met, false: missed}[f.IsMet])
	}
	return row{
		{"scenario", f.Scenario}, {"system", string(f.System)}, {"figure", f.Name},
		newNumberCell("value", "%.1f", f.Value, f.Failure == ""), {"target", target}, {"failure", f.Failure},
	}
}

// taskScenario collects the figures of one cluster.
type taskScenario struct {
	*taskCluster
	figures []TaskFigure
}

func (s *taskScenario) add(name string, value float64) {
	s.figures = append(s.figures, TaskFigure{Name: name, Value: value})
}

func (s *taskScenario) addBelow(name string, value, limit float64) {
	s.figures = append(s.figures, TaskFigure{Name: name, Value: value, Target: fmt.Sprint("under ", limit), IsMet: value < limit})
}

func (s *taskScenario) addAbove(name string, value, limit float64) {
	s.figures = append(s.figures, TaskFigure{Name: name, Value: value, Target: fmt.Sprint("at least ", limit), IsMet: value >= limit})
}

func (r *runner) runTaskScenario(name string, system System, taskCount int, measure func(*taskScenario) error) {
	if !slices.Contains(r.options.systems, system) || r.ctx.Err() != nil {
		return
	}
	s := &taskScenario{}
	if err := withTaskCluster(r.ctx, r.options, system, taskCount, func(c *taskCluster) error {
		s.taskCluster = c
		return measure(s)
	}); err != nil {
		s.figures = append(s.figures, TaskFigure{Failure: err.Error()})
	}
	for _, figure := range s.figures {
		if figure.Scenario, figure.System = name, system; system != systemShardcron {
			figure.Target, figure.IsMet = "", false
		}
		if r.reportProgress(figure.toRow()) {
			r.Tasks = append(r.Tasks, figure)
		}
	}
}

// runTaskRates starts one-time tasks at -jobs a second.
func (r *runner) runTaskRates() {
	rate := cmp.Or(r.options.workload.Jobs, 25_000)
	for _, system := range []System{systemShardcron, systemRiver} {
		r.runTaskScenario(formatCount(rate)+" one-time tasks a second", system, rate*r.options.seconds, func(s *taskScenario) error { return s.measureRate(rate) })
	}
}

func (r *runner) runTaskCalls() {
	for _, system := range []System{systemShardcron, systemRiver} {
		r.runTaskScenario("one task a call", system, 1000*r.options.seconds, func(s *taskScenario) error {
			return errors.Join(s.measureLatency(), s.measureSingleCalls())
		})
	}
}

// runTaskBacklog stores -jobs tasks: half are one-time, and half recur.
func (r *runner) runTaskBacklog() {
	count := cmp.Or(r.options.workload.Jobs, 1_000_000)
	r.runTaskScenario(formatCount(count)+" pending", systemShardcron, count+probeCount, func(s *taskScenario) error { return s.measureBacklog(count) })
}

func (r *runner) runTaskBurst() {
	count := cmp.Or(r.options.workload.Jobs, 1_000_000)
	r.runTaskScenario(formatCount(count)+" due at one instant", systemShardcron, count, func(s *taskScenario) error { return s.measureBurst(count) })
}

// enqueueAhead stores all tasks an interval apart, and returns when the first is due, which is after it has returned.
func (s *taskScenario) enqueueAhead(interval time.Duration) (time.Time, error) {
	count := s.config.Jobs
	first := getNextSecond().Add(time.Duration(count/minEnqueueRate+2) * time.Second)
	rate, err := s.enqueueInBatches(count, func(i int) taskSpec {
		return taskSpec{index: i, runAt: first.Add(time.Duration(i) * interval).Truncate(time.Millisecond)}
	})
	if s.addAbove("enqueued a second, in batches", rate, 15_000); err == nil && time.Until(first) < time.Second {
		err = errors.New("the tasks were not stored a second before the first was due")
	}
	if err = cmp.Or(err, s.callNodes("TaskNode.Measure", first)); err == nil {
		err = cmp.Or(sleepUntil(s.ctx, first.Add(-time.Second)), s.startProfiles("tasks"))
	}
	return first, err
}

func (s *taskScenario) measureRate(rate int) error {
	first, err := s.enqueueAhead(time.Second / time.Duration(rate))
	if err != nil {
		return err
	}
	stats, err := s.waitForTasks(s.config.Jobs, first.Add(time.Duration(s.options.seconds)*time.Second), s.options.timeout)
	if err != nil {
		return err
	}
	endTime := time.Now()
	s.add("p50 lateness, ms", toMilliseconds(stats.Lateness.computeQuantile(0.5)))
	s.addBelow("p99 lateness, ms", toMilliseconds(stats.Lateness.computeQuantile(0.99)), 50)
	if s.add("largest node, MB", s.takePeakMemory()); s.client == nil {
		return nil
	}
	if err := sleepUntil(s.ctx, endTime.Add(900*time.Millisecond)); err != nil {
		return err
	}
	unstoredCount, err := s.countUnstored()
	if err != nil {
		return err
	}
	s.addBelow("outcomes not durable a second after the last start", float64(unstoredCount), 1)
	err = s.waitUntilEmpty()
	s.add("keys deleted, s after the last start", time.Since(endTime).Seconds())
	return err
}

func (s *taskScenario) waitUntilEmpty() error {
	return waitUntil(s.ctx, s.options.timeout, func(ctx context.Context) (string, error) {
		page, err := s.client.ListTasks(ctx, queueName, shardcron.ListTasksOptions{Limit: 1})
		if len(page.Tasks) == 0 {
			return "", err
		}
		return "tasks are left", s.sleep(200 * time.Millisecond)
	})
}

// measureLatency enqueues a task that is due now every millisecond, without waiting for earlier calls.
func (s *taskScenario) measureLatency() error {
	var calls errgroup.Group
	startTime := time.Now()
	for i := range s.config.Jobs {
		time.Sleep(time.Until(startTime.Add(time.Duration(i) * time.Millisecond)))
		calls.Go(func() error { return s.enqueue(taskSpec{index: i, runAt: time.Now().Truncate(time.Millisecond)}) })
	}
	if err := calls.Wait(); err != nil {
		return err
	}
	stats, err := s.waitForTasks(s.config.Jobs, time.Now(), s.options.timeout)
	s.add("enqueue to start at 1,000 a second, p50 ms", toMilliseconds(stats.Lateness.computeQuantile(0.5)))
	s.addBelow("enqueue to start at 1,000 a second, p99 ms", toMilliseconds(stats.Lateness.computeQuantile(0.99)), 10)
	return err
}

func (s *taskScenario) measureSingleCalls() error {
	const callerCount, duration = 128, 4 * time.Second
	var callCount atomic.Int64
	startTime := time.Now()
	err := runConcurrently(callerCount, func(int) (err error) {
		for err == nil && time.Since(startTime) < duration {
			err = s.enqueue(taskSpec{index: s.config.Jobs + int(callCount.Add(1)), runAt: startTime.AddDate(0, 1, 0)})
		}
		return err
	})
	s.addAbove("enqueued a second, from 128 callers", float64(callCount.Load())/time.Since(startTime).Seconds(), 10_000)
	return err
}

func (s *taskScenario) measureBurst(count int) error {
	due, err := s.enqueueAhead(0)
	if err != nil {
		return err
	}
	stats, err := s.waitForTasks(count, due, s.options.timeout+time.Duration(count/2000)*time.Second)
	if err != nil {
		return err
	}
	// Equal rates in each half show a steady drain.
	half, all := stats.Lateness.computeQuantile(0.5).Seconds(), stats.Lateness.computeQuantile(1).Seconds()
	s.add("started a second, first half", float64(count)/2/half)
	s.add("started a second, second half", float64(count)/2/(all-half))
	s.addBelow("largest node, MB", s.takePeakMemory(), 100)
	s.add("latest start of a cron job meanwhile, ms", toMilliseconds(stats.MaxCronLateness))
	return nil
}
