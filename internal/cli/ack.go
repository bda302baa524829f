package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/textfmt"
)

func (a *app) newAckCommand() *cobra.Command {
	var (
		options shardcron.AcknowledgeOptions
		filter  runFilterFlags
	)
	cmd := a.newJobCommand(&cobra.Command{
		Use:   "ack JOB [TICK | KEY]",
		Short: "Resolve a job's unresolved runs without running them",
		Long: `Acknowledge all of a job's unresolved runs, or the selected ones. They no longer make
it incomplete. "failures --skipped" shows them with the note, and "verify" still reports them.`,
		Example: `  shardcron ack settle --to 2027-03-01 --note "settled manually"
  shardcron ack settle settle/2027-03-01T02:05:00Z/2 --note "no orders that day"`,
	}, func(ctx context.Context, client *shardcron.Client, args []string) (err error) {
		if options.RunFilter, err = filter.parseFilter(ctx, client, args); err != nil {
			return err
		}
		runCount, err := client.AcknowledgeFailures(ctx, args[0], options)
		if err != nil {
			return err
		}
		if runCount == 0 && options.Tick != "" {
			return fmt.Errorf("job %q has no unresolved run at %q; see: shardcron failures %s", args[0], options.Tick, textfmt.QuoteShellArg(args[0]))
		}
		return a.printChange(map[string]int64{"acknowledged": runCount}, "Acknowledged %s of %s.", textfmt.FormatCount(runCount, "run"), args[0])
	})
	cmd.Flags().StringVar(&options.Note, "note", "", "`text` that says why the runs need no rerun")
	filter.addFlags(cmd, "none")
	return cmd
}
