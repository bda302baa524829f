package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/textfmt"
)

func (a *app) newVerifyCommand() *cobra.Command {
	var flags runFilterFlags
	cmd := a.newJobCommand(&cobra.Command{
		Use:   "verify JOB --from TIME",
		Short: "Check that every shard succeeded at every tick of a time range",
		Long: `Exit with 0 only if every shard succeeded at every scheduled tick of a time range.
Otherwise list the other runs, including skipped, blocked, acknowledged, pending and
unknown ones, and exit with 4.
Both ends are included, and a date under --to includes that whole day.`,
		Example: "  shardcron verify settle --from 2027-03-01 --to 2027-03-31 && ./close-the-month.sh",
	}, func(ctx context.Context, client *shardcron.Client, args []string) error {
		filter, err := flags.parseFilter(ctx, client, args)
		if err != nil {
			return err
		}
		options := shardcron.VerifyOptions{Trigger: filter.Trigger, From: filter.From, To: filter.To, Shards: filter.Shards}
		result, err := client.VerifyTicks(ctx, args[0], options)
		if err != nil {
			return err
		}
		summary := fmt.Sprintf("%d of %s succeeded, at %s from %s to %s", result.Succeeded, textfmt.FormatCount(result.Runs, "run"),
			textfmt.FormatCount(result.Ticks, "tick"), formatLocalTime(result.From), formatLocalTime(result.To))
		if result.Complete {
			return a.printChange(result, "Complete: %s.", summary)
		}
		if err := a.printResult(result, func() { a.stdout.printTable(newFailuresTable(result.Incomplete, false)) }); err != nil {
			return err
		}
		if result.Truncated {
			a.stderr.printLinef("Only the first %d ranges are listed; for the others, pass a later --from.", len(result.Incomplete))
		}
		a.printBlockedHint(result.Incomplete)
		return newExitError(exitUnhealthy, "incomplete: %s", summary)
	})
	flags.addFlags(cmd, "now")
	_ = cmd.MarkFlagRequired("from") // fails only for an unknown flag
	return cmd
}
