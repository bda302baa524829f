// Hooks opens and closes a ledger once per tick, around three shards, and then runs a job that
// depends on them all.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/embedded"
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
	s, err := shardcron.New(shardcron.Config{Endpoints: etcd.Endpoints(), Namespace: "example"})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	billingJob := shardcron.Job{
		Name: "settle", Shards: 3, ShardParams: "0=Beijing,1=Shanghai,2=Guangzhou",
		Triggers: []shardcron.Trigger{{Name: "once", Every: time.Second, Count: 1}},
		Before: func(context.Context, shardcron.Run) error {
			fmt.Println("ledger opened")
			return nil
		},
		After: func(_ context.Context, _ shardcron.Run, shards []shardcron.Result) error {
			for _, result := range shards {
				fmt.Println("shard", result.Shard, result.Outcome)
			}
			fmt.Println("ledger closed")
			return nil
		},
	}
	if err := errors.Join(
		s.Register(billingJob, func(_ context.Context, run shardcron.Run) error {
			fmt.Println("settling", run.ShardParam)
			return nil
		}),
		s.Register(shardcron.Job{Name: "report", DependsOn: "settle"}, func(context.Context, shardcron.Run) error {
			fmt.Println("report sent")
			stop()
			return nil
		}),
	); err != nil {
		return err
	}
	return s.Run(ctx)
}
