package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/shardcron/shardcron"
)

// registerJobs declares the pipeline. onReport is called once the report is printed.
func registerJobs(s *shardcron.Scheduler, onReport func()) error {
	// A real pipeline would have Cron: "0 2 * * *".
	once := []shardcron.Trigger{{Name: "nightly", At: time.Now().Add(2 * time.Second).Truncate(time.Second)}}
	database := shardcron.Pool{Name: "database", Limit: 5}
	return errors.Join(
		s.Register(shardcron.Job{Name: "orders", Triggers: once, Shards: 8, Pool: database}, collectOrders),
		s.Register(shardcron.Job{Name: "usage", Triggers: once, Shards: 4, Pool: database}, collectUsage),
		s.Register(shardcron.Job{Name: "invoices", DependsOn: "orders", WaitFor: []string{"usage"}, Shards: 16}, writeInvoice),
		s.Register(shardcron.Job{Name: "report", DependsOn: "invoices"}, func(ctx context.Context, run shardcron.Run) error {
			defer onReport()
			return printReport(ctx, run)
		}),
	)
}

func collectOrders(_ context.Context, run shardcron.Run) error {
	if run.Shard == 3 && !run.Recovered {
		return errors.New("the orders database is unavailable")
	}
	return run.SetResult([]byte("400"))
}

func collectUsage(_ context.Context, run shardcron.Run) error { return run.SetResult([]byte("200")) }

// writeInvoice bills one of 16 customers, who share all costs equally.
func writeInvoice(ctx context.Context, run shardcron.Run) error {
	orderCents, ordersErr := sumResults(ctx, run, "orders")
	usageCents, usageErr := sumResults(ctx, run, "usage")
	if err := errors.Join(ordersErr, usageErr); err != nil {
		return err
	}
	return run.SetResult([]byte(strconv.Itoa((orderCents + usageCents) / run.Shards)))
}

func printReport(ctx context.Context, run shardcron.Run) error {
	cents, err := sumResults(ctx, run, "invoices")
	if err == nil {
		fmt.Printf("report: invoiced %d cents\n", cents)
	}
	return err
}

// sumResults adds up what the shards of an upstream job stored for this tick.
func sumResults(ctx context.Context, run shardcron.Run, upstream string) (sum int, err error) {
	results, err := run.GetUpstreamResults(ctx, upstream)
	if err != nil {
		return 0, err
	}
	for _, result := range results {
		cents, err := strconv.Atoi(string(result.Value))
		if err != nil {
			return 0, err
		}
		sum += cents
	}
	return sum, nil
}
