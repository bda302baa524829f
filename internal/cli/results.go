package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
)

func (a *app) newResultsCommand() *cobra.Command {
	var shardText string
	cmd := a.newJobCommand(&cobra.Command{
		Use:   "results JOB [TICK | KEY]",
		Short: "Show the results that a job stored at one tick",
		Long: `Show the results that a job's shards and hooks stored at one tick, by default the
latest that has any. With --shard, write that one value, unchanged unless the output
is a terminal. Under --json, values are in base64.`,
		Example: "  shardcron results invoices\n  shardcron results invoices 2027-03-01T02:00:00Z --shard 3 > total.json",
	}, func(ctx context.Context, client *shardcron.Client, args []string) error {
		shard, isShard := job.ParseShard(shardText)
		if shardText != "" && !isShard {
			return newUsageError("--shard %q must be a shard's number, \"before\" or \"after\"", shardText)
		} else if slices.Contains(args, "") {
			return newUsageError("an argument is empty")
		}
		tick, err := client.GetResults(ctx, args[0], strings.Join(args[1:], ""))
		if err != nil {
			return err
		}
		if !isShard {
			defer a.printPartialResultsNotice(ctx, client, tick)
			return a.printResult(tick, func() { a.stdout.printTable(newResultsTable(tick)) })
		}
		if tick.Results = slices.DeleteFunc(tick.Results, func(r job.Result) bool { return r.Shard != shard }); len(tick.Results) == 0 {
			return fmt.Errorf("job %q has no stored result of shard %s at the tick %s", tick.Job, shardText, tick.Tick)
		}
		return a.printResult(tick, func() {
			if value := string(tick.Results[0].Value); a.stdout.width > 0 {
				a.stdout.printBlock("", textfmt.EscapeInvalidUTF8(value))
			} else {
				a.stdout.writeRaw(value)
			}
		})
	})
	cmd.Flags().StringVar(&shardText, "shard", "", "write only the value of this `shard`, or of the hook \"before\" or \"after\"")
	return cmd
}

// printPartialResultsNotice prevents the results of some shards from passing for those of the whole tick.
func (a *app) printPartialResultsNotice(ctx context.Context, client *shardcron.Client, tick shardcron.TickResults) {
	resultCount := len(slices.DeleteFunc(slices.Clone(tick.Results), func(r job.Result) bool { return r.Shard < 0 }))
	if detail, err := client.Describe(ctx, tick.Job); err == nil && resultCount < detail.Shards { // on error the results are valid all the same
		a.stderr.printLinef("%d of the job's %s stored a result. For the tick's outcome: shardcron graph %s %s",
			resultCount, textfmt.FormatCount(detail.Shards, "shard"), textfmt.QuoteShellArg(tick.Job), textfmt.QuoteShellArg(tick.Tick))
	}
}

func newResultsTable(tick shardcron.TickResults) *table {
	t := newTable("TICK", "SHARD", "BYTES", "VALUE")
	for _, result := range tick.Results {
		t.addRow(tick.Tick, job.FormatShard(result.Shard), len(result.Value), textfmt.EscapeInvalidUTF8(strings.TrimSuffix(string(result.Value), "\n")))
	}
	return t
}
