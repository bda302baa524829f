// Pipeline runs a billing pipeline: orders and usage feed invoices, whose totals go to a report. One shard of orders fails,
// which blocks the jobs after it. A rerun of that shard then lets them run.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/embedded"
	"github.com/shardcron/shardcron/job"
)

func main() {
	if err := runDemo(); err != nil {
		log.Fatal(err)
	}
}

func runDemo() error {
	etcd, err := embedded.Start(embedded.Config{})
	if err != nil {
		return err
	}
	defer etcd.Close()
	config := shardcron.Config{Endpoints: etcd.Endpoints(), Namespace: "example"}
	s, err := shardcron.New(config)
	if err != nil {
		return err
	}
	client, err := shardcron.NewClient(config)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	if err := registerJobs(s, stop); err != nil {
		return err
	}
	repairErr := make(chan error, 1)
	go func() {
		err := repairPipeline(ctx, client)
		if repairErr <- err; err != nil {
			stop()
		}
	}()
	runErr := s.Run(ctx)
	stop()
	if err := <-repairErr; !errors.Is(err, context.Canceled) { // the report may end the demo before RerunFailures returns
		return errors.Join(runErr, err)
	}
	return runErr
}

// repairPipeline does what an operator would with "shardcron graph report" and the command that it prints.
func repairPipeline(ctx context.Context, client *shardcron.Client) (err error) {
	var pipeline shardcron.Pipeline
	isPending := func(j shardcron.PipelineJob) bool {
		return !slices.Contains([]job.Outcome{job.Succeeded, job.Failed, job.Blocked}, j.Outcome)
	}
	for len(pipeline.Jobs) < 4 || slices.ContainsFunc(pipeline.Jobs, isPending) {
		time.Sleep(100 * time.Millisecond)
		if pipeline, err = client.GetPipeline(ctx, shardcron.PipelineOptions{}); err != nil {
			return err
		}
	}
	for _, j := range pipeline.Jobs {
		fmt.Println(j.Name, j.Outcome)
		for _, blocker := range j.Blockers {
			fmt.Println("  repair:", blocker.Repair)
		}
	}
	fmt.Println("rerunning the failed shard of orders")
	_, err = client.RerunFailures(ctx, "orders", shardcron.RerunFailuresOptions{})
	return err
}
