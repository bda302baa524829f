package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/taskjson"
	"github.com/shardcron/shardcron/internal/util/textfmt"
)

func (a *app) newCancelTasksCommand() *cobra.Command {
	return a.newQueueCommand(&cobra.Command{
		Use:   "cancel QUEUE ID...",
		Short: "Delete pending or failed tasks",
		Long: `Delete pending or failed tasks. A task that is "cancelled" never starts afterwards. From a
second before it is due it may be "too_late". The exit code is 1 unless all are cancelled.`,
		Example: "  shardcron tasks cancel expire-orders order-123 order-124",
		Args:    expectArgs(2, -1),
	}, func(ctx context.Context, client *shardcron.Client, args []string) error {
		results, err := client.CancelTasks(ctx, args[0], args[1:]...)
		return a.printTaskResults(results, err, shardcron.TaskCancelled, map[shardcron.TaskStatus]string{
			shardcron.TaskNotFound: "it has succeeded, was cancelled or was never enqueued",
			shardcron.TaskTooLate:  "a node has claimed its run; a recurring task has no further one",
		})
	})
}

func (a *app) newRetryTasksCommand() *cobra.Command {
	var selectsAll bool
	cmd := a.newQueueCommand(&cobra.Command{
		Use:     "retry QUEUE {ID... | --all}",
		Short:   "Make failed tasks due now",
		Long:    "Make failed tasks due now, with all their retries. It does not wait for their runs.",
		Example: "  shardcron tasks retry expire-orders order-123\n  shardcron tasks retry expire-orders --all",
		Args:    expectArgs(1, -1),
	}, func(ctx context.Context, client *shardcron.Client, args []string) error {
		if selectsAll == (len(args) > 1) {
			return newUsageError("specify either IDs or --all")
		}
		if selectsAll {
			return a.retryFailedTasks(ctx, client, args[0])
		}
		results, err := client.RetryTasks(ctx, args[0], args[1:]...)
		return a.printTaskResults(results, err, shardcron.TaskRetried, map[shardcron.TaskStatus]string{
			shardcron.TaskNotFound: "the queue has no failed task of that ID",
			shardcron.TaskTooLate:  "a later run of the task is under way; retry when it has ended",
		})
	})
	cmd.Flags().BoolVar(&selectsAll, "all", false, "retry every failed task of the queue")
	return cmd
}

// retryFailedTasks implements "tasks retry --all", and "rerun --failed" for a queue.
func (a *app) retryFailedTasks(ctx context.Context, client *shardcron.Client, name string) error {
	// ListTasks also rejects the name of a job, whose failed runs RerunFailures would rerun.
	failed, err := client.ListTasks(ctx, name, shardcron.ListTasksOptions{State: shardcron.TaskFailed, Limit: 1})
	if err != nil {
		return err
	}
	if len(failed.Tasks) == 0 {
		return a.printChange(shardcron.RerunSummary{}, "Queue %q has no failed task.", name)
	}
	summary, err := client.RerunFailures(ctx, name, shardcron.RerunFailuresOptions{})
	if err != nil {
		return fmt.Errorf("after retrying %s: %w", textfmt.FormatCount(summary.Queued, "task"), err)
	}
	defer a.printOutcomeHint(ctx, client, name, "shardcron tasks list "+textfmt.QuoteShellArg(name))
	return a.printChange(summary, "Retried %s of %s.", textfmt.FormatCount(summary.Queued, "failed task"), name)
}

// printTaskResults prints the results of one call, and returns an error unless each has the expected status.
func (a *app) printTaskResults(results []shardcron.TaskResult, callErr error, expected shardcron.TaskStatus, notes map[shardcron.TaskStatus]string) error {
	if !slices.ContainsFunc(results, func(result shardcron.TaskResult) bool { return result.Status != shardcron.TaskRejected }) {
		return callErr
	}
	t, converted, otherCount := newTable("ID", "RESULT", "NOTE"), make([]taskjson.Result, len(results)), 0
	for i, result := range results {
		converted[i] = taskjson.NewResult(result)
		t.addRow(result.ID, result.Status, joinNonEmpty(converted[i].Error, notes[result.Status], includeIf(result.MayHaveStarted, "it has had an attempt")))
		if result.Status != expected {
			otherCount++
		}
	}
	err := cmp.Or(a.printResult(converted, func() { a.stdout.printTable(t) }), callErr)
	if err == nil && otherCount > 0 {
		return fmt.Errorf("%d of %s not %s", otherCount, textfmt.FormatCount(len(results), "task"), expected)
	}
	return err
}
