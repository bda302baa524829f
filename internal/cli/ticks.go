package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

const maxTickCount = 500

func (a *app) newTicksCommand() *cobra.Command {
	var limit int
	cmd := a.newJobCommand(&cobra.Command{
		Use:   "ticks JOB",
		Short: "Show each shard's outcome for a job's latest ticks",
		Long: `Show each shard's outcome for a job's latest ticks and requests. A scheduled tick has
the outcome of its latest rerun, if any. It needs no history database.`,
		Example: "  shardcron ticks settle --limit 50",
	}, func(ctx context.Context, client *shardcron.Client, args []string) error {
		if err := validateCount("--limit", limit, maxTickCount); err != nil {
			return err
		}
		detail, err := client.Describe(ctx, args[0]) // before RecentTicks, so that Counts includes no tick newer than the list
		if err != nil {
			return err
		}
		ticks, err := client.RecentTicks(ctx, args[0], limit)
		if err != nil {
			return err
		}
		return a.printResult(emptyIfNil(ticks), func() {
			a.stdout.printTable(newTicksTable(ticks, time.Now()))
			if alerts := formatJobAlerts(&detail.Job); alerts != "" {
				a.stderr.printLinef("The job has %s. See: %s", alerts, suggestInspection(&detail.Job))
			}
			if len(ticks) < limit && detail.Counts.Total() > countFinalizedRuns(ticks) {
				a.stderr.printLinef("Earlier ticks, such as those under other shards or another schedule, are in: shardcron history %s",
					textfmt.QuoteShellArg(args[0]))
			} else if len(ticks) == 0 {
				a.stderr.printLinef("The job has had no tick yet.")
			}
		})
	})
	cmd.Flags().IntVar(&limit, "limit", 20, "the number of ticks to show")
	return cmd
}

// countFinalizedRuns counts the results in ticks that JobDetail.Counts includes.
func countFinalizedRuns(ticks []shardcron.TickStatus) (runCount int64) {
	for _, tick := range ticks {
		for _, r := range tick.Results {
			if r.Shard >= 0 && r.Outcome != job.Pending && r.Outcome != job.Retrying && r.Outcome != status.InFlight {
				runCount++
			}
		}
	}
	return runCount
}

func newTicksTable(ticks []shardcron.TickStatus, now time.Time) *table {
	t := newTable("TICK", "DUE", "CAUSE", "OUTCOME", "SHARDS", "REASON")
	for _, tick := range ticks {
		for _, group := range groupByReason(tick.Results) {
			t.addRow(tick.Tick, formatRelativeTime(tick.Scheduled, now), tick.Cause, group.outcome, formatShards(group.shards), group.reason)
		}
	}
	return t
}
