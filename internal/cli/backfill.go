package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/textfmt"
)

func (a *app) newBackfillCommand() *cobra.Command {
	var (
		options shardcron.BackfillOptions
		flags   runFilterFlags
		wait    waitFlags
	)
	cmd := a.newJobCommand(&cobra.Command{
		Use:   "backfill JOB --from TIME",
		Short: "Run every tick of a past time range",
		Long: `Queue a rerun of each tick in a time range, oldest first, whether or not it ran
before. Both ends are included, and a date under --to includes that whole day.
A dependent job leaves out the ticks whose upstream runs have not all succeeded.`,
		Example: `  shardcron backfill settle --from 2027-03-01 --to 2027-03-03 --time-zone Asia/Shanghai --wait
  shardcron backfill settle --from "6h ago" --shard 2
  shardcron backfill settle --from yesterday --incomplete`,
	}, func(ctx context.Context, client *shardcron.Client, args []string) error {
		filter, err := flags.parseFilter(ctx, client, args)
		if err != nil {
			return err
		}
		options.Trigger, options.From, options.To, options.Shards = filter.Trigger, filter.From, filter.To, filter.Shards
		tickets, err := client.Backfill(ctx, args[0], options)
		if err != nil {
			return err
		}
		if len(tickets) == 0 {
			return a.printChange(emptyIfNil(tickets), "Queued no tick of %s: each run in the range has succeeded or is pending.", args[0])
		}
		a.printRerunWarnings(ctx, client, tickets[0])
		message := fmt.Sprintf("Queued %s of %s, from %s to %s.", textfmt.FormatCount(len(tickets), "tick"), args[0],
			formatLocalTime(tickets[0].Scheduled), formatLocalTime(tickets[len(tickets)-1].Scheduled))
		if !wait.isEnabled() {
			defer a.printOutcomeHint(ctx, client, args[0], "shardcron wait "+textfmt.QuoteShellArg(args[0]))
			return a.printChange(tickets, "%s", message)
		}
		a.stderr.printLinef("%s", message)
		return a.waitAndPrintReplies(ctx, client, tickets, wait)
	})
	flags.addRangeFlags(cmd, "now")
	cmd.Flags().BoolVar(&options.OnlyIncomplete, "incomplete", false, "leave out the runs that have succeeded or are pending")
	addPresentShardsFlag(cmd, &options.PresentShards)
	cmd.Flags().StringVar(&flags.trigger, "trigger", "", "the trigger's `name`, if the job has several")
	addShardsFlag(cmd, &flags.shards)
	wait.addFlags(cmd, waitUsage)
	_ = cmd.MarkFlagRequired("from") // fails only for an unknown flag
	return cmd
}
