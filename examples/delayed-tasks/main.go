// Delayed-tasks expires unpaid orders: each order enqueues a task for its deadline, and a payment cancels that task.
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

const queueName = "expire-orders"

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

	err = s.RegisterQueue(shardcron.Queue{Name: queueName, Retry: shardcron.Retry{Max: 5}}, func(_ context.Context, run shardcron.Run) error {
		if run.Attempt == 1 {
			fmt.Println(run.TaskID, "is due, but the warehouse is unavailable")
			return errors.New("the warehouse is unavailable")
		}
		fmt.Printf("%s expired on attempt %d: restocked %s\n", run.TaskID, run.Attempt, run.Payload)
		stop()
		return nil
	})
	if err != nil {
		return err
	}
	runErr := make(chan error, 1)
	go func() { runErr <- s.Run(ctx) }()
	if err = createOrders(ctx, s.Client()); err != nil {
		stop()
	}
	return errors.Join(err, <-runErr)
}

func createOrders(ctx context.Context, client *shardcron.Client) error {
	results, err := client.EnqueueTasks(ctx, queueName, shardcron.Task{ID: "order-1", RunAt: time.Now().Add(30 * time.Minute), Payload: []byte("2 lamps")})
	if err != nil {
		return err
	}
	fmt.Println("order-1 is placed:", results[0].Status)

	if results, err = client.CancelTasks(ctx, queueName, "order-1"); err != nil {
		return err
	}
	fmt.Println("order-1 is paid:", results[0].Status) // TaskCancelled means that the handler never gets it

	fmt.Println("order-2 is placed, and has a second to be paid")
	_, err = client.EnqueueTasks(context.WithoutCancel(ctx), queueName,
		shardcron.Task{ID: "order-2", RunAt: time.Now().Add(time.Second), Payload: []byte("3 chairs")})
	return err
}
