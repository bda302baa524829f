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

const (
	storedJobCount = 100_000
	// baselineJobCount is the size with which the cost of a change among storedJobCount is compared.
	baselineJobCount = 1000
	// storedChangeCount is enough changes for the 10 ms resolution of CPU times.
	storedChangeCount = 500
	storedHandlerName = "noop"
)

// StoredResult measures idle stored jobs of one shard.
type StoredResult struct {
	Jobs          int
	CreateSeconds float64
	// LeaderMB and FollowerMB are resident sizes after the changes. FollowerMB is the larger of the other nodes'.
	LeaderMB, FollowerMB float64
	// Create and Delete are the cost of one call with one job, and List that of the first 100 jobs.
	Create, Delete, List OperationCost
	// TakeoverSeconds is from killing the leader until the other nodes own every shard, and SuccessorMB the larger one's size then.
	TakeoverSeconds, SuccessorMB float64
	// TakeoverCPUSeconds is that of both surviving nodes.
	TakeoverCPUSeconds float64
	Failure            string `json:",omitempty"`
}

// OperationCost is the CPU time of one call.
type OperationCost struct{ LeaderMs, EtcdMs float64 }

func (r *runner) runStored() {
	for _, jobCount := range []int{baselineJobCount, cmp.Or(r.options.workload.Jobs, storedJobCount)} {
		result, workload := StoredResult{Jobs: jobCount}, newPlainWorkload(jobCount, 1)
		workload.Idle, workload.Stored = true, true
		result.Failure = formatError(withCluster(r.ctx, r.options, workload, nodeCount, result.measure))
		if r.reportProgress(result.toRow()) {
			r.Stored = append(r.Stored, result)
		}
	}
}

// newStoredJob gives each job its own schedule and parameter, so that jobs share no decoded value.
func newStoredJob(index int) shardcron.Job {
	return shardcron.Job{
		Name: formatJobName(index), Handler: storedHandlerName, Cron: fmt.Sprintf("%d %d 29 2 *", index%60, index/60%24), Param: fmt.Sprint(index),
	}
}

func (r *StoredResult) measure(c *cluster) error {
	client, err := shardcron.NewClient(shardcron.Config{Endpoints: c.config.EtcdEndpoints, Namespace: namespace})
	if err != nil {
		return err
	}
	defer client.Close()
	if err := errors.Join(c.startProfiles("stored-"+c.config.formatFileName()), c.startNodes()); err != nil {
		return err
	}
	jobs := make([]shardcron.Job, r.Jobs)
	for i := range jobs {
		jobs[i] = newStoredJob(i)
	}
	startTime := time.Now()
	if err := client.CreateJobs(c.ctx, jobs...); err != nil {
		return err
	}
	if err := c.waitForBalance(c.options.timeout); err != nil {
		return err
	}
	r.CreateSeconds = time.Since(startTime).Seconds()
	leaderIndex, err := c.findLeaderIndex()
	if err != nil {
		return err
	}
	leader, followers := c.nodes[leaderIndex], slices.Delete(slices.Clone(c.nodes), leaderIndex, leaderIndex+1)
	if err := r.measureOperations(c, client, leader); err != nil {
		return err
	}
	r.LeaderMB, r.FollowerMB = leader.readMemoryMB(), max(followers[0].readMemoryMB(), followers[1].readMemoryMB())
	if c.options.profileDirectory != "" {
		return nil // the heap profiles need the leader
	}
	cpuBefore, err := readCPUTime(followers...)
	if err != nil {
		return err
	}
	startTime, c.nodes = time.Now(), followers
	leader.kill()
	if err := c.waitForBalance(defaultLeaseTTL + c.options.timeout); err != nil {
		return err
	}
	r.TakeoverSeconds, r.SuccessorMB = time.Since(startTime).Seconds(), max(followers[0].readMemoryMB(), followers[1].readMemoryMB())
	cpuAfter, err := readCPUTime(followers...)
	r.TakeoverCPUSeconds = (cpuAfter - cpuBefore).Seconds()
	return err
}

func (r *StoredResult) measureOperations(c *cluster, client *shardcron.Client, leader *child) (err error) {
	if r.Create, err = c.measureOperation(leader, func(ctx context.Context, index int) error {
		return client.CreateJobs(ctx, newStoredJob(r.Jobs+index))
	}); err != nil {
		return err
	}
	if r.Delete, err = c.measureOperation(leader, func(ctx context.Context, index int) error {
		return client.DeleteJobs(ctx, formatJobName(r.Jobs+index))
	}); err != nil {
		return err
	}
	r.List, err = c.measureOperation(leader, func(ctx context.Context, _ int) error {
		_, err := client.ListJobs(ctx, shardcron.ListJobsOptions{})
		return err
	})
	return err
}

// measureOperation calls operation storedChangeCount times. It waits before and after, so that it counts only their debounced work.
func (c *cluster) measureOperation(leader *child, operation func(ctx context.Context, index int) error) (OperationCost, error) {
	const quietPeriod = 2 * time.Second
	readTimes := func() (leaderTime, etcdTime time.Duration, err error) {
		sleepErr := c.sleep(quietPeriod)
		leaderTime, leaderErr := readCPUTime(leader)
		etcdTime, etcdErr := readCPUTime(c.etcd)
		return leaderTime, etcdTime, errors.Join(sleepErr, leaderErr, etcdErr)
	}
	leaderBefore, etcdBefore, err := readTimes()
	for index := 0; index < storedChangeCount && err == nil; index++ {
		err = operation(c.ctx, index)
	}
	leaderAfter, etcdAfter, readErr := readTimes()
	return OperationCost{
		toMilliseconds(leaderAfter-leaderBefore) / storedChangeCount, toMilliseconds(etcdAfter-etcdBefore) / storedChangeCount,
	}, errors.Join(err, readErr)
}

func (r StoredResult) toRow() row {
	newCostCell := func(name string, cost OperationCost) cell {
		if cost.EtcdMs == 0 {
			return cell{name + ": leader, etcd CPU ms", ""}
		}
		return cell{name + ": leader, etcd CPU ms", fmt.Sprintf("%.2f, %.2f", cost.LeaderMs, cost.EtcdMs)}
	}
	return row{
		{"jobs", formatCount(r.Jobs)}, newOptionalCell("create all s", "%.1f", r.CreateSeconds),
		newOptionalCell("leader MB", "%.0f", r.LeaderMB), newOptionalCell("follower MB", "%.0f", r.FollowerMB),
		newCostCell("create", r.Create), newCostCell("delete", r.Delete), newCostCell("list", r.List),
		newOptionalCell("takeover s", "%.1f", r.TakeoverSeconds), newOptionalCell("takeover CPU s", "%.1f", r.TakeoverCPUSeconds),
		newOptionalCell("successor MB", "%.0f", r.SuccessorMB),
		{"failure", r.Failure},
	}
}

func (r *Results) evaluateStored() []TargetResult {
	label := formatCount(storedJobCount) + " idle stored jobs: "
	memoryTarget := label + "under 250 MB on the leader, and 100 MB elsewhere"
	costTarget := label + "a create and a delete cost the leader at most 1.5 × what they do among " + formatCount(baselineJobCount)
	if len(r.Stored) < 2 || r.Stored[1].Jobs != storedJobCount {
		return []TargetResult{newUnmeasuredResult(memoryTarget), newUnmeasuredResult(costTarget)}
	}
	small, large := r.Stored[0], r.Stored[1]
	if failure := cmp.Or(small.Failure, large.Failure); failure != "" {
		return []TargetResult{newTargetResult(memoryTarget, false, "%s", failure), newTargetResult(costTarget, false, "%s", failure)}
	}
	createRatio, deleteRatio := large.Create.LeaderMs/small.Create.LeaderMs, large.Delete.LeaderMs/small.Delete.LeaderMs
	return []TargetResult{
		newTargetResult(memoryTarget, large.LeaderMB < 250 && large.FollowerMB < 100, "%.0f MB; %.0f MB", large.LeaderMB, large.FollowerMB),
		newTargetResult(costTarget, max(createRatio, deleteRatio) <= 1.5, "%.1f ×; %.1f ×", createRatio, deleteRatio),
	}
}
