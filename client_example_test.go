package shardcron_test

import (
	"context"
	"fmt"
	"log"

	"github.com/shardcron/shardcron"
)

// This needs an etcd. The example of package embedded runs the same calls, with one of its own.
func ExampleClient() {
	ctx := context.Background()
	client, err := shardcron.NewClient(shardcron.Config{Endpoints: []string{"127.0.0.1:2379"}, Namespace: "billing"})
	if err != nil {
		log.Fatal(err)
	}
	// Some node has called Handle("invoice", ...).
	err = client.PutJobs(ctx, shardcron.Job{Name: "invoice-acme", Handler: "invoice", Cron: "0 6 1 * *", Param: "acme"})
	if err != nil {
		log.Fatal(err)
	}
	ticket, err := client.Trigger(ctx, "invoice-acme", shardcron.TriggerOptions{Data: map[string]string{"draft": "yes"}})
	if err != nil {
		log.Fatal(err)
	}
	reply, err := client.Wait(ctx, ticket)
	fmt.Println(reply.Succeeded(), err, client.Close())
}
