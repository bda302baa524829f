package cli

import (
	"context"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/taskjson"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
)

func (a *app) newListTasksCommand() *cobra.Command {
	var options shardcron.ListTasksOptions
	states := []string{string(job.TaskPending), string(job.TaskFailed)}
	cmd := a.newQueueCommand(&cobra.Command{
		Use:     "list QUEUE",
		Short:   "List a queue's pending and failed tasks, by ID",
		Example: "  shardcron tasks list expire-orders --state failed\n  shardcron tasks list digests --prefix user-7 --json",
		Args:    expectArgs(1, 1),
	}, func(ctx context.Context, client *shardcron.Client, args []string) error {
		if err := validateCount("--limit", options.Limit, job.MaxTaskPageSize); err != nil {
			return err
		}
		if err := validateChoice("--state", string(options.State), states); err != nil && options.State != "" {
			return err
		}
		page, err := client.ListTasks(ctx, args[0], options)
		if err != nil {
			return err
		}
		return a.printResult(taskjson.NewPage(page), func() {
			a.stdout.printTable(newTasksTable(page.Tasks, time.Now()))
			if page.Next != "" {
				a.stderr.printLinef("For the next page, add: --cursor=%s", page.Next)
			} else if len(page.Tasks) == 0 {
				a.stderr.printLinef("Queue %q has no %s.", args[0], describeTaskSelection(options))
			}
		})
	})
	cmd.Flags().StringVar((*string)(&options.State), "state", "", "only the tasks in this `state`: pending or failed")
	cmd.Flags().StringVar(&options.Prefix, "prefix", "", "only the IDs that begin with this `text`")
	cmd.Flags().IntVar(&options.Limit, "limit", 100, "the number of tasks on a page")
	cmd.Flags().StringVar(&options.Cursor, "cursor", "", "continue from the `cursor` that the previous page printed")
	registerValueCompletion(cmd, "state", states...)
	return cmd
}

func describeTaskSelection(options shardcron.ListTasksOptions) string {
	state := string(options.State)
	if state == "" {
		state = "pending or failed"
	}
	return includeIf(options.Cursor != "", "further ") + state + " task" + includeIf(options.Prefix != "", fmt.Sprintf(" with the prefix %q", options.Prefix))
}

func newTasksTable(tasks []shardcron.TaskDetail, now time.Time) *table {
	t := newTable("ID", "STATE", "SCHEDULED", "DUE", "CRON", "NOTE")
	for i := range tasks {
		task := &tasks[i]
		note := joinNonEmpty(includeIf(task.Claimed, "claimed"), formatFailedAttempts(task), formatTaskFailure(task, now))
		t.addRow(task.ID, string(task.State), formatLocalTime(task.Scheduled), formatRelativeTime(task.Due, now), formatTaskSchedule(task), note)
	}
	return t
}

func formatTaskSchedule(task *shardcron.TaskDetail) string {
	return task.Cron + includeIf(task.TimeZone != "", " ("+task.TimeZone+")")
}

// formatFailedAttempts describes a run that waits for a retry.
func formatFailedAttempts(task *shardcron.TaskDetail) string {
	return includeIf(task.State == job.TaskPending && task.FailedAttempts > 0, textfmt.FormatCount(task.FailedAttempts, "failed attempt")+": "+task.Reason)
}

func formatTaskFailure(task *shardcron.TaskDetail, now time.Time) string {
	f := task.Failure
	if f == nil {
		return ""
	}
	return fmt.Sprintf("%s %s%s: %s", f.Outcome, formatRelativeTime(f.Time, now), includeIf(f.Count > 1, fmt.Sprintf(" (the latest of %d runs)", f.Count)), f.Reason)
}

func (a *app) newShowTaskCommand() *cobra.Command {
	return a.newQueueCommand(&cobra.Command{
		Use:   "show QUEUE ID",
		Short: "Show a pending or failed task, with its payload",
		Long: `Show a pending or failed task, with its payload. A task that has succeeded is only in the
history: shardcron history QUEUE --task ID`,
		Example: "  shardcron tasks show expire-orders order-123\n  shardcron tasks show expire-orders order-123 --json | jq -j .payload",
		Args:    expectArgs(2, 2),
	}, func(ctx context.Context, client *shardcron.Client, args []string) error {
		task, err := client.GetTask(ctx, args[0], args[1])
		if err != nil {
			return err
		}
		detail := taskjson.NewDetail(task)
		return a.printResult(detail, func() { a.printTask(&detail, time.Now()) })
	})
}

func (a *app) printTask(task *taskjson.Detail, now time.Time) {
	t := newTable()
	t.addField("Queue", task.Queue)
	t.addField("Task", task.ID)
	t.addField("State", string(task.State)+includeIf(task.Claimed, ", claimed by a node"))
	t.addField("Cron", formatTaskSchedule(&task.Task))
	t.addField("Scheduled", formatTimeWithAge(task.Scheduled, now))
	t.addField("Due", includeIf(task.Due.Sub(task.Scheduled) >= time.Second, formatTimeWithAge(task.Due, now)))
	t.addField("Retrying", formatFailedAttempts(&task.Task))
	t.addField("Failure", formatTaskFailure(&task.Task, now))
	a.stdout.printTable(t)
	if task.Payload != "" {
		a.stdout.printHeading("Payload")
		a.stdout.printBlock("  ", task.Payload)
	} else if len(task.PayloadBase64) > 0 {
		a.stdout.printHeading("Payload, in base64")
		a.stdout.printBlock("  ", base64.StdEncoding.EncodeToString(task.PayloadBase64))
	}
	if task.Failure != nil {
		a.stderr.printLinef("For its output: shardcron logs %s --task=%s", textfmt.QuoteShellArg(task.Queue), textfmt.QuoteShellArg(task.ID))
	}
}
