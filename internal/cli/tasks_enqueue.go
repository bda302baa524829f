package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/taskjson"
	"github.com/shardcron/shardcron/job"
)

type enqueueFlags struct {
	at, cron, payload, payloadPath, tasksPath string
	zone                                      zoneValue
	replace                                   bool
}

func (a *app) newEnqueueTasksCommand() *cobra.Command {
	var f enqueueFlags
	cmd := a.newQueueCommand(&cobra.Command{
		Use:   "enqueue QUEUE {ID | --file FILE}",
		Short: "Enqueue one task, or many from JSON lines",
		Long: `Enqueue one task, which is due now unless it has --at or --cron. A pending or failed task
of the same ID stays as it is, unless --replace is set.

With --file, each line is a JSON object with "id" and any of "run_at", "cron", "time_zone",
"replace" and "payload" (text, or a JSON value) or "payload_base64". Lines are enqueued as
they are read. One with an error is reported and left out, and the exit code is then 1.`,
		Example: `  shardcron tasks enqueue expire-orders order-123 --at "in 30m" --payload '{"cents": 400}'
  shardcron tasks enqueue digests user-7 --cron "0 9 * * MON" --time-zone Asia/Tokyo
  echo '{"id": "order-124", "run_at": "2027-03-01T09:30:00Z"}' | shardcron tasks enqueue expire-orders --file -`,
		Args: expectArgs(1, 2),
	}, func(ctx context.Context, client *shardcron.Client, args []string) error {
		switch {
		case (f.tasksPath != "") == (len(args) > 1):
			return newUsageError("specify either an ID or --file")
		case f.tasksPath != "":
			return a.enqueueTaskFile(ctx, client, args[0], &f)
		}
		return a.enqueueTask(ctx, client, args[0], args[1], &f)
	})
	flags := cmd.Flags()
	flags.StringVar(&f.at, "at", "", "run once at this `time`, such as \"in 30m\" or 2027-03-01T09:30:00Z")
	flags.StringVar(&f.cron, "cron", "", "run on this `expression` until cancelled")
	flags.Var(&f.zone, "time-zone", "the zone of --cron (default: UTC), of --at (default: this machine's), or of a file's times that name none")
	flags.StringVar(&f.payload, "payload", "", "the payload, as `text`")
	flags.StringVar(&f.payloadPath, "payload-file", "", "read the payload from this `file`, or - for standard input")
	flags.BoolVar(&f.replace, "replace", false, "overwrite a pending or failed task of the same ID")
	flags.StringVarP(&f.tasksPath, "file", "f", "", "read JSON lines from this `file`, or - for standard input")
	cmd.MarkFlagsMutuallyExclusive("file", "at", "cron")
	cmd.MarkFlagsMutuallyExclusive("file", "payload", "payload-file")
	return cmd
}

func (a *app) enqueueTask(ctx context.Context, client *shardcron.Client, queue, id string, f *enqueueFlags) (err error) {
	task := shardcron.Task{ID: id, Cron: f.cron, TimeZone: includeIf(f.at == "", f.zone.name), Payload: []byte(f.payload), Replace: f.replace}
	if f.payloadPath != "" {
		if _, task.Payload, err = a.readInput(f.payloadPath, job.MaxPayloadBytes); err != nil {
			return err
		}
	}
	now := time.Now()
	if task.RunAt, err = (timeParser{now, []*time.Location{cmp.Or(f.zone.location, time.Local)}}).parseFlag("--at", f.at, false); err != nil {
		return err
	}
	firstRun, err := task.FindFirstRun(now)
	if err != nil {
		return newUsageError("%w", err)
	}
	results, err := client.EnqueueTasks(ctx, queue, task)
	if err != nil {
		if results[0].Status == shardcron.TaskUnknown {
			a.stderr.printLinef("The task may or may not be stored.")
		}
		return err
	}
	result, due := taskjson.NewResult(results[0]), formatTimeWithAge(time.UnixMilli(firstRun), now)
	switch result.Status {
	case shardcron.TaskExists:
		return a.printChange(result, "Task %q is already pending or failed, and is unchanged. To overwrite it, add --replace.", id)
	case shardcron.TaskReplaced:
		return a.printChange(result, "Replaced task %q, due %s.%s", id, due, includeIf(result.MayHaveStarted, " The previous one may have started."))
	default:
		return a.printChange(result, "Enqueued task %q, due %s.", id, due)
	}
}
