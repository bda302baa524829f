package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/inputparse"
)

func (a *app) newTasksCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tasks",
		Short: "List the task queues; enqueue, list, show, cancel and retry tasks",
		Long: `Without a subcommand, list the task queues. PENDING counts the tasks that have a run to
come or under way, and BACKLOG those of them that are due and that have not started.`,
		Example: `  shardcron tasks
  shardcron tasks enqueue expire-orders order-123 --at "in 30m"
  shardcron tasks list expire-orders --state failed`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			return fmt.Errorf("unknown subcommand %.80q%s", args[0], inputparse.FormatSuggestion(args[0], mapToStrings(cmd.Commands(), (*cobra.Command).Name)))
		},
		RunE: a.withQuery((*shardcron.Client).ListQueues, a.printQueues),
	}
	cmd.AddCommand(a.newEnqueueTasksCommand(), a.newListTasksCommand(), a.newShowTaskCommand(), a.newCancelTasksCommand(), a.newRetryTasksCommand())
	for _, subcommand := range cmd.Commands() {
		subcommand.Flags().SortFlags = false
		registerPathCompletion(subcommand, subcommand.Flags())
	}
	return cmd
}

// newQueueCommand configures cmd as a command whose first argument is a queue's name.
func (a *app) newQueueCommand(cmd *cobra.Command, action clientAction) *cobra.Command {
	cmd.ValidArgsFunction = a.completeFirstArg(listQueueNames)
	cmd.RunE = a.withClient(func(ctx context.Context, client *shardcron.Client, args []string) error {
		err := action(ctx, client, args)
		if !errors.Is(err, shardcron.ErrNotFound) {
			return err
		}
		if names, listErr := listQueueNames(ctx, client); listErr == nil && !slices.Contains(names, args[0]) {
			return fmt.Errorf("%w%s", err, inputparse.FormatSuggestion(args[0], names))
		}
		return err
	})
	return cmd
}

func listQueueNames(ctx context.Context, client *shardcron.Client) ([]string, error) {
	queues, err := client.ListQueues(ctx)
	return mapToStrings(queues, func(q shardcron.QueueStatus) string { return q.Name }), err
}

func (a *app) printQueues(queues []shardcron.QueueStatus) error {
	return a.printResult(queues, func() {
		t := newTable("QUEUE", "GROUP", "STATE", "PENDING", "BACKLOG", "LATENESS", "FAILED", "SUCCEEDED", "NOTE")
		for i := range queues {
			q := &queues[i]
			t.addRow(q.Name, q.Group, string(q.State), q.Depth, q.Backlog, includeIf(q.Backlog > 0, formatDuration(q.Lateness)), q.Failed,
				q.Counts.Succeeded, formatJobNote(&q.Job, time.Now()))
		}
		if a.stdout.printTable(t); len(queues) == 0 {
			a.printEmptyNotice("queues")
		}
	})
}
