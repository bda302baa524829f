// Quickstart runs three nodes on an embedded etcd. They share a job of three
// shards; then one node leaves and its shard moves.
//
//	go run ./examples/quickstart
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"sync"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/embedded"
)

const shardCount = 3

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := runDemo(ctx, os.Stdout)
	stop()
	if err != nil && !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
}

// runNode is what each instance of your service would do. It returns when ctx
// has ended and the node has handed its shards over.
func runNode(ctx context.Context, name string, endpoints []string, handler shardcron.Handler) error {
	scheduler, err := shardcron.New(shardcron.Config{
		Endpoints: endpoints,
		Namespace: "quickstart",
		NodeName:  name,
		Logger:    slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	if err != nil {
		return err
	}
	err = scheduler.Register(shardcron.Job{
		Name:        "settle",
		Cron:        "* * * * * ?", // every second
		Shards:      shardCount,
		ShardParams: "0=Beijing,1=Shanghai,2=Guangzhou",
	}, handler)
	if err != nil {
		return err
	}
	return scheduler.Run(ctx)
}

func runDemo(ctx context.Context, out io.Writer) (err error) {
	etcd, err := embedded.Start(embedded.Config{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, etcd.Close()) }()

	var nodes sync.WaitGroup
	defer nodes.Wait()
	ctx, stopAll := context.WithCancelCause(ctx)
	defer stopAll(nil)

	table := &table{out: out, cells: make(chan cell, 1000), rowsByTick: map[int64]row{}}
	startNode := func(ctx context.Context, name string) {
		nodes.Go(func() {
			err := runNode(ctx, name, etcd.Endpoints(), func(_ context.Context, run shardcron.Run) error {
				table.cells <- cell{name, run} // the real work goes here, for the city in run.ShardParam
				return nil
			})
			if err != nil {
				stopAll(fmt.Errorf("%s: %w", name, err))
			}
		})
	}

	fmt.Fprint(out, "Three nodes share a job that runs every second, with one shard per city.\n\n")
	nodeBCtx, stopNodeB := context.WithCancel(ctx)
	defer stopNodeB()
	startNode(ctx, "node-a")
	startNode(nodeBCtx, "node-b")
	startNode(ctx, "node-c")
	if err := table.printUntilSpread(ctx, 3); err != nil {
		return err
	}

	fmt.Fprint(out, "\nnode-b shuts down.\n\n")
	stopNodeB()
	if err := table.printUntilSpread(ctx, 2); err != nil {
		return err
	}
	fmt.Fprint(out, "\nDone: the other two nodes continue with all three cities.\n")
	return nil
}
