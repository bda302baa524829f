package shardcron_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/shardcrontest"
)

// A job is validated before etcd is contacted, and all of its errors are reported together.
func ExampleScheduler_Register() {
	s, err := shardcron.New(shardcron.Config{Endpoints: []string{"127.0.0.1:2379"}, Namespace: "billing"})
	if err != nil {
		log.Fatal(err)
	}
	err = s.Register(
		shardcron.Job{Name: "settle", Cron: "0 25 * * *", Shards: 3, ShardParams: "0=Beijing,3=Shanghai"},
		func(context.Context, shardcron.Run) error { return nil },
	)
	fmt.Println(err)
	// Output:
	// job "settle": ShardParams "0=Beijing,3=Shanghai": shard 3 does not exist (Shards is 3, so 0 to 2)
	// job "settle": Cron "0 25 * * *": hour field "25": 25 is outside 0 to 23
}

// The middleware belongs in Job.Middleware or Config.Middleware. Here it is applied by hand.
func ExampleVeto() {
	skipIfClosed := shardcron.Veto(func(_ context.Context, run shardcron.Run) string {
		if run.ShardParam == "Shanghai" {
			return "the exchange is closed"
		}
		return ""
	})
	billingHandler := skipIfClosed(func(_ context.Context, run shardcron.Run) error {
		fmt.Println("billed", run.ShardParam)
		return nil
	})

	for _, region := range []string{"Beijing", "Shanghai"} {
		if err := billingHandler(context.Background(), shardcron.Run{ShardParam: region}); errors.Is(err, shardcron.ErrSkip) {
			fmt.Println(region, err)
		}
	}
	// Output:
	// billed Beijing
	// Shanghai skipped: the exchange is closed
}

// A stream stops between two batches when its shard is revoked, and the next owner continues.
func ExampleDataflow() {
	unpaid := []string{"A-1", "A-2", "A-3"}
	handler, err := shardcron.Dataflow[string]{
		Fetch: func(context.Context, shardcron.Run) ([]string, error) { return unpaid[:min(2, len(unpaid))], nil },
		Process: func(_ context.Context, run shardcron.Run, orders []string) error {
			fmt.Println("paid", orders, "under fence", run.Fence)
			unpaid = unpaid[len(orders):]
			return nil
		},
		Streaming: true,
	}.Handler()
	if err != nil {
		log.Fatal(err)
	}

	var shard shardcrontest.Shard
	shard.Want()
	fmt.Println(shard.Call(context.Background(), handler, shardcron.Run{}))
	fmt.Println(shard.Call(context.Background(), handler, shardcron.Run{}))
	// Output:
	// paid [A-1 A-2] under fence 1
	// the run yielded
	// paid [A-3] under fence 2
	// <nil>
}
