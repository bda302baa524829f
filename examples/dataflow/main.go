// Dataflow streams 1,000 invoices through two shards, in batches, with a checkpoint after each.
package main

import (
	"context"
	"fmt"
	"log"
	"strconv"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/embedded"
)

const invoiceCount, batchSize = 1000, 200

// fetchInvoices returns the shard's next invoice numbers. A service would query its database here.
func fetchInvoices(ctx context.Context, run shardcron.Run) ([]int, error) {
	saved, err := run.Checkpoint(ctx)
	if err != nil {
		return nil, err
	}
	last, _ := strconv.Atoi(string(saved)) // 0 before the first batch
	var batch []int
	for number := last + 1; number <= invoiceCount && len(batch) < batchSize; number++ {
		if number%run.Shards == run.Shard {
			batch = append(batch, number)
		}
	}
	return batch, nil
}

// sendInvoices checkpoints the last number, so that the next batch starts after it on any node.
func sendInvoices(ctx context.Context, run shardcron.Run, batch []int) error {
	last := batch[len(batch)-1]
	fmt.Printf("shard %d sent %d invoices, up to number %d\n", run.Shard, len(batch), last)
	return run.SaveCheckpoint(ctx, []byte(strconv.Itoa(last)))
}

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
	s, err := shardcron.New(shardcron.Config{Endpoints: etcd.Endpoints(), Namespace: "example"})
	if err != nil {
		return err
	}
	handler, err := shardcron.Dataflow[int]{Fetch: fetchInvoices, Process: sendInvoices, Streaming: true}.Handler()
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	job := shardcron.Job{
		Name: "invoices", Cron: "@every 1s", Shards: 2,
		After: func(context.Context, shardcron.Run, []shardcron.Result) error {
			stop() // one tick is enough for an example
			return nil
		},
	}
	if err := s.Register(job, handler); err != nil {
		return err
	}
	return s.Run(ctx)
}
