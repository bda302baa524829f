package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/shardcron/shardcron"
)

// failEvenTicks is the handler of stored jobs. Shard 0 fails at each even second, except in a rerun.
func failEvenTicks(_ context.Context, run shardcron.Run) error {
	if run.Shard == 0 && run.Scheduled.Unix()%2 == 0 && run.Cause != shardcron.CauseRerun {
		return errors.New("the tick is even")
	}
	return nil
}

// runClientCommand calls the Client: "dump" to stdout, "restore" from stdin, or "rerun JOB TRIGGER TIME".
func runClientCommand(endpoint, command string, args []string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	client, err := shardcron.NewClient(shardcron.Config{Endpoints: []string{endpoint}, Namespace: namespace})
	if err != nil {
		return err
	}
	defer client.Close()
	switch command {
	case "dump":
		_, err = client.Dump(ctx, os.Stdout)
	case "restore":
		_, err = client.Restore(ctx, os.Stdin)
	case "rerun":
		err = rerunTick(ctx, client, args[0], args[1], args[2])
	default:
		err = fmt.Errorf("unknown command %q", command)
	}
	return err
}

func rerunTick(ctx context.Context, client *shardcron.Client, jobName, trigger, timestamp string) error {
	scheduled, err := time.Parse(time.RFC3339, timestamp)
	if err != nil {
		return err
	}
	ticket, err := client.Rerun(ctx, jobName, shardcron.RerunOptions{Trigger: trigger, At: scheduled})
	if err != nil {
		return err
	}
	_, err = client.Wait(ctx, ticket)
	return err
}
