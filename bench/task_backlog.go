package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardcron/shardcron"
)

// Probes are tasks that come due throughout a cold start and a takeover.
const (
	probeCount    = 4000
	probeInterval = 5 * time.Millisecond
)

func (s *taskScenario) measureBacklog(count int) error {
	later := time.Now().AddDate(0, 1, 0)
	rate, err := s.enqueueInBatches(count, func(i int) taskSpec {
		if i%2 == 0 {
			return taskSpec{index: probeCount + i, cron: fmt.Sprintf("%d 9 29 2 *", i%60)}
		}
		return taskSpec{index: probeCount + i, runAt: later.Add(time.Duration(i) * time.Second)}
	})
	if err != nil {
		return err
	}
	s.addAbove("enqueued a second, in batches", rate, 15_000)
	s.addBelow("largest node, MB", s.takePeakMemory(), 100)
	space, err := s.client.Space(s.ctx)
	if err != nil {
		return err
	}
	s.addBelow("etcd's database, MB", float64(space.Size)/1e6, 2147)
	durations := make([]time.Duration, 5)
	for i := range durations {
		startTime := time.Now()
		if page, err := s.client.ListTasks(s.ctx, queueName, shardcron.ListTasksOptions{}); len(page.Tasks) == 0 {
			return cmp.Or(err, errors.New("the first page of tasks is empty"))
		}
		durations[i] = time.Since(startTime)
	}
	slices.Sort(durations)
	s.addBelow("first page of tasks, median ms", toMilliseconds(durations[len(durations)/2]), 50)
	return s.measureColdStartAndTakeover()
}

func (s *taskScenario) measureColdStartAndTakeover() error {
	if err := s.callNodes("TaskNode.Stop", Empty{}); err != nil {
		return err
	}
	first := time.Now().Add(time.Second)
	if _, err := s.enqueueInBatches(probeCount, func(i int) taskSpec { return taskSpec{index: i, runAt: first.Add(time.Duration(i) * probeInterval)} }); err != nil {
		return err
	}
	if err := cmp.Or(sleepUntil(s.ctx, first), s.callNodes("TaskNode.Start", s.config), s.sleep(4*time.Second)); err != nil {
		return err
	}
	stats, err := s.readStats(s.ctx)
	if expectedCount := int(4 * time.Second / probeInterval); err == nil && stats.Runs.size() < expectedCount*9/10 {
		err = fmt.Errorf("%d of %d tasks had started 4 s after the cold start", stats.Runs.size(), expectedCount)
	}
	if err != nil {
		return err
	}
	s.addBelow("cold start: latest start, s", stats.Lateness.computeQuantile(1).Seconds(), 2)

	s.nodes[0].kill()
	s.nodes = s.nodes[1:]
	killTime := time.Now()
	if err := cmp.Or(s.callNodes("TaskNode.Measure", killTime), sleepUntil(s.ctx, first.Add(probeCount*probeInterval)), s.waitUntilProbesEnd()); err != nil {
		return err
	}
	stats, err = s.readStats(s.ctx)
	s.addBelow("takeover: latest start, s", stats.Lateness.computeQuantile(1).Seconds(), defaultLeaseTTL.Seconds()+1)
	s.addBelow("largest node in both, MB", s.takePeakMemory(), 100)
	return err
}

func (s *taskScenario) waitUntilProbesEnd() error {
	return waitUntil(s.ctx, s.options.timeout, func(ctx context.Context) (string, error) {
		queues, err := s.client.ListQueues(ctx)
		if err == nil && queues[0].Depth > int64(s.config.Jobs-probeCount) {
			return fmt.Sprintf("%d tasks are pending", queues[0].Depth), nil
		}
		return "", err
	})
}
