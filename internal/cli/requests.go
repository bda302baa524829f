package cli

import (
	"context"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/textfmt"
)

const waitUsage = "wait for every shard's outcome, and exit with 4 unless all succeed"

func addShardsFlag(cmd *cobra.Command, target *[]int) {
	cmd.Flags().Var((*shardListValue)(target), "shard", "only these `shards`, such as 0,2; hooks and dependent jobs then do not run")
}

func (a *app) newTriggerCommand() *cobra.Command {
	var options shardcron.TriggerOptions
	var wait waitFlags
	cmd := a.newJobCommand(&cobra.Command{
		Use:   "trigger JOB",
		Short: "Run a job now",
		Long: `Queue a run of a job. The request is kept while the job is busy or no node is up,
and runs even if the job is paused.`,
		Example: "  shardcron trigger settle --wait\n  shardcron trigger settle --shard 2 --data reason=audit --timeout 10m",
	}, func(ctx context.Context, client *shardcron.Client, args []string) error {
		ticket, err := client.Trigger(ctx, args[0], options)
		if err != nil {
			return err
		}
		return a.reportQueuedRequest(ctx, client, ticket, wait)
	})
	addKeyValueFlag(cmd.Flags(), &options.Data, "data", "data to merge over the job's")
	addShardsFlag(cmd, &options.Shards)
	wait.addFlags(cmd, waitUsage)
	return cmd
}

func (a *app) newWithdrawCommand() *cobra.Command {
	var all bool
	cmd := a.newJobCommand(&cobra.Command{
		Use:   "withdraw JOB [REQUEST...]",
		Short: "Withdraw pending requests",
		Long: "Skip pending requests on the shards that have not started them. \"describe\" lists them.\n" +
			"--all also cancels the rest of a \"rerun --failed\".",
		Example: "  shardcron withdraw settle 1207\n  shardcron withdraw settle --all",
	}, func(ctx context.Context, client *shardcron.Client, args []string) error {
		ids, err := parseRequestIDs(args[1:])
		if err != nil {
			return err
		}
		if all == (len(ids) > 0) {
			return newUsageError("specify either request IDs or --all")
		}
		var reruns rerunState
		if all { // an error only shortens the message
			reruns, _ = readRerunState(ctx, client, args[0], shardcron.RerunFailuresOptions{Skipped: true})
		}
		tickets, err := client.Withdraw(ctx, args[0], ids...)
		if err != nil {
			return err
		}
		return a.printChange(emptyIfNil(tickets), "Withdrew %s of %s.%s", textfmt.FormatCount(len(tickets), "request"), args[0],
			includeIf(reruns.queuedCount > 0, " Cancelled up to "+textfmt.FormatCount(reruns.queuedCount, "queued rerun")+"."))
	})
	cmd.Flags().BoolVar(&all, "all", false, "withdraw every pending request of the job")
	return cmd
}

func parseRequestIDs(args []string) (ids []int64, err error) {
	for _, arg := range args {
		id, err := strconv.ParseInt(arg, 10, 64)
		if err != nil || id < 1 {
			return nil, newUsageError("%q is not a request ID", arg)
		}
		ids = append(ids, id)
	}
	return slices.Compact(slices.Sorted(slices.Values(ids))), nil
}
