package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shardcron/shardcron"
)

const (
	ordersShardCount, usageShardCount = 8, 4
	resultBytes                       = 1 << 10
	poolLimit                         = 10
	maxJoinDelayMs                    = 25
)

// newDiamondWorkload has the shard count of the job invoices, and newJoinWorkload that of the upstream job.
func newDiamondWorkload() Workload {
	return Workload{System: systemShardcron, Jobs: 30, Shards: 16, Feature: featureDiamonds}
}

func newJoinWorkload() Workload {
	return Workload{System: systemShardcron, Jobs: 1, Shards: 1024, Feature: featureJoin}
}

func newPoolWorkload() Workload {
	return Workload{System: systemShardcron, Jobs: 10, Shards: 100, Feature: featurePool}
}

// isMeasuredFromUpstream reports whether lateness starts at the end of the last upstream shard, not at the tick.
func (w Workload) isMeasuredFromUpstream() bool {
	return w.Feature == featureDiamonds || w.Feature == featureJoin
}

// countShards returns the shards of all of the workload's jobs.
func (w Workload) countShards() int {
	switch w.Feature {
	case featureDiamonds:
		return w.Jobs * (ordersShardCount + usageShardCount + w.Shards + 1)
	case featureJoin:
		return w.Jobs * (w.Shards + 1)
	}
	return w.Jobs * w.Shards
}

// registerDiamond registers orders and usage, invoices, which waits for both and is measured, and a report on invoices.
func (n *Node) registerDiamond(s *shardcron.Scheduler, index int, record shardcron.Handler) error {
	orders, usage := n.newJob(index), n.newJob(index)
	invoices := shardcron.Job{Name: orders.Name + "-invoices", Shards: orders.Shards}
	orders.Name, orders.Shards = orders.Name+"-orders", ordersShardCount
	usage.Name, usage.Shards = usage.Name+"-usage", usageShardCount
	invoices.DependsOn, invoices.WaitFor = orders.Name, []string{usage.Name}
	recordEnd := func(_ context.Context, run shardcron.Run) error {
		n.recorder.recordUpstreamEnd(index*invoices.Shards, run.Scheduled)
		return nil
	}
	return errors.Join(s.Register(orders, recordEnd), s.Register(usage, recordEnd), s.Register(invoices, record),
		s.Register(shardcron.Job{Name: formatJobName(index) + "-report", DependsOn: invoices.Name}, noopHandler))
}

// registerJoin registers a job whose shards each set a result, and a dependent that is measured once it has read them all.
func (n *Node) registerJoin(s *shardcron.Scheduler, index int, record shardcron.Handler) error {
	upstream, value := n.newJob(index), make([]byte, resultBytes)
	setResult := func(_ context.Context, run shardcron.Run) error {
		n.recorder.recordUpstreamEnd(index, run.Scheduled)
		return run.SetResult(value)
	}
	readResults := func(ctx context.Context, run shardcron.Run) error {
		results, err := run.GetUpstreamResults(ctx, upstream.Name)
		if err == nil && len(results) != upstream.Shards {
			return fmt.Errorf("read %d results, expected %d", len(results), upstream.Shards)
		}
		return err
	}
	return errors.Join(s.Register(upstream, setResult),
		s.Register(shardcron.Job{Name: upstream.Name + "-total", DependsOn: upstream.Name}, chainHandlers(readResults, record)))
}

// JoinTimes holds Unix nanoseconds, or zero, by the index of a run in [RunStats.Runs]. The nodes share the machine's clock.
type JoinTimes struct {
	// UpstreamEnds has an entry only for the first shard of each dependent.
	Starts, UpstreamEnds []int64
}

// merge keeps the later time of each entry.
func (t *JoinTimes) merge(other JoinTimes) {
	if t.Starts == nil {
		*t = other
	}
	for i := range other.Starts {
		t.Starts[i], t.UpstreamEnds[i] = max(t.Starts[i], other.Starts[i]), max(t.UpstreamEnds[i], other.UpstreamEnds[i])
	}
}

// computeDelays returns the times from the end of the last upstream shard to each start of a dependent of shardCount shards.
func (t *JoinTimes) computeDelays(shardCount int) (delays Histogram) {
	for i, start := range t.Starts {
		if start != 0 {
			delays[getBucketIndex(time.Duration(start-t.UpstreamEnds[i-i%shardCount]))]++
		}
	}
	return delays
}

func (r *Results) evaluatePipelines() []TargetResult {
	evaluate := func(target string, workload Workload, check func(Measurement) (isMet bool, details string)) TargetResult {
		m, isMeasured := r.findMeasurement(workload)
		switch {
		case !isMeasured:
			return newUnmeasuredResult(target)
		case !m.isSustained():
			return newTargetResult(target, false, "%s", m.formatState())
		}
		isMet, details := check(m)
		return newTargetResult(target, isMet, "%s", details)
	}
	requireP99Under := func(limitMs float64) func(Measurement) (bool, string) {
		return func(m Measurement) (bool, string) { return m.P99Ms < limitMs, fmt.Sprintf("p99 %.1f ms", m.P99Ms) }
	}
	const scalingTarget = "300 diamonds: at most 10 × the CPU time, etcd requests and traffic of 30"
	scaling, large := newUnmeasuredResult(scalingTarget), newDiamondWorkload()
	large.Jobs *= 10
	if small, _ := r.findMeasurement(newDiamondWorkload()); small.isSustained() {
		scaling = evaluate(scalingTarget, large, func(m Measurement) (bool, string) {
			cpu, requests := (m.NodeCores+m.EtcdCores)/(small.NodeCores+small.EtcdCores), m.Etcd.Requests/small.Etcd.Requests
			traffic := (m.Etcd.BytesIn + m.Etcd.BytesOut) / (small.Etcd.BytesIn + small.Etcd.BytesOut)
			return max(cpu, requests, traffic) <= 10, fmt.Sprintf("%.1f, %.1f, %.1f ×", cpu, requests, traffic)
		})
	}
	tickMs := toMilliseconds(time.Second)
	return []TargetResult{
		evaluate(fmt.Sprintf("30 diamonds: p99 under %d ms from the last upstream shard's end to the dependent's start", maxJoinDelayMs),
			newDiamondWorkload(), requireP99Under(maxJoinDelayMs)),
		scaling,
		evaluate("A join over 1,024 shards with 1 KiB results, every second", newJoinWorkload(), requireP99Under(tickMs)),
		evaluate(fmt.Sprintf("A pool of %d hands over 1,000 permits a second", poolLimit), newPoolWorkload(), requireP99Under(tickMs)),
	}
}
