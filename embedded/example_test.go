package embedded_test

import (
	"context"
	"fmt"
	"log"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/embedded"
)

// A whole cluster in one process: etcd, a node that offers a handler, and a client that stores a
// job, runs it and waits for each shard.
func Example() {
	etcd, err := embedded.Start(embedded.Config{})
	if err != nil {
		log.Fatal(err)
	}
	s, err := shardcron.New(shardcron.Config{Endpoints: etcd.Endpoints(), Namespace: "billing"})
	if err != nil {
		log.Fatal(err)
	}
	err = s.Handle("settle", func(_ context.Context, run shardcron.Run) error {
		if run.ShardParam == run.Data["closed"] {
			return fmt.Errorf("%w: %s is closed", shardcron.ErrSkip, run.ShardParam)
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- s.Run(ctx) }()

	client := s.Client()
	err = client.CreateJobs(ctx, shardcron.Job{Name: "orders", Handler: "settle", Shards: 2, ShardParams: "0=Beijing,1=Shanghai"})
	if err != nil {
		log.Fatal(err)
	}
	ticket, err := client.Trigger(ctx, "orders", shardcron.TriggerOptions{Data: map[string]string{"closed": "Shanghai"}})
	if err != nil {
		log.Fatal(err)
	}
	reply, err := client.Wait(ctx, ticket)
	if err != nil {
		log.Fatal(err)
	}
	for _, result := range reply.Results {
		fmt.Println("shard", result.Shard, result.Outcome)
	}

	stop()
	fmt.Println(<-stopped, etcd.Close())
	// Output:
	// shard 0 succeeded
	// shard 1 skipped
	// <nil> <nil>
}
