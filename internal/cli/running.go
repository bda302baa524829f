package cli

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/nodeid"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
)

func (a *app) newRunningCommand() *cobra.Command {
	return a.newJobCommand(&cobra.Command{
		Use:     "running [JOB]",
		Short:   "List the runs in flight",
		Example: "  shardcron running\n  shardcron running settle",
	}, func(ctx context.Context, client *shardcron.Client, args []string) error {
		runs, err := listInFlightRuns(ctx, client, args)
		if err != nil {
			return err
		}
		return a.printResult(emptyIfNil(runs), func() {
			t := newTable("JOB", "SHARD", "DUE", "NODE", "KEY", "NOTE")
			for _, r := range runs {
				t.addRow(r.Job, job.FormatShard(r.Shard), formatRelativeTime(r.Scheduled, time.Now()), nodeid.Shorten(r.Node), r.Key,
					formatRunNote(&r, time.Now()))
			}
			a.stdout.printTable(t)
			if len(runs) == 0 {
				a.stderr.printLinef("No run is in flight.")
			}
		})
	})
}

// listInFlightRuns returns the runs of the job args[0], or of all jobs if args is empty.
func listInFlightRuns(ctx context.Context, client *shardcron.Client, args []string) (runs []shardcron.RunStatus, err error) {
	if len(args) == 0 {
		return client.Running(ctx)
	}
	detail, err := client.Describe(ctx, args[0])
	if err != nil {
		return nil, err
	}
	for _, shard := range detail.ShardStates {
		if shard.Flight != nil {
			runs = append(runs, *shard.Flight)
		}
	}
	return runs, nil
}

func formatRunNote(r *shardcron.RunStatus, now time.Time) string {
	return joinNonEmpty(
		includeIf(!r.StuckSince.IsZero(), "stuck for "+formatDuration(max(time.Second, now.Sub(r.StuckSince).Round(time.Second)))),
		includeIf(r.IgnoresCancellation, "ignores its cancellation"),
		formatRunProgress(r.Progress),
		includeIf(!r.Started.IsZero(), "started "+formatRelativeTime(r.Started, now)),
		formatAttempt(r.Attempt, r.Recovered),
		includeIf(r.Waiting, "waiting"),
	)
}

func formatRunProgress(p job.Progress) string {
	if p.Total <= 0 {
		return includeIf(p.Done != 0, fmt.Sprintf("%d done", p.Done))
	}
	return fmt.Sprintf("%d of %d done (%.0f%%)", p.Done, p.Total, math.Floor(100*float64(p.Done)/float64(p.Total)))
}

func formatAttempt(attempt int, recovered bool) string {
	return joinNonEmpty(includeIf(attempt > 1, fmt.Sprint("attempt ", attempt)), includeIf(recovered, "recovered"))
}

func (a *app) newInterruptCommand() *cobra.Command {
	return a.newJobCommand(&cobra.Command{
		Use:   "interrupt JOB [KEY...]",
		Short: "Cancel a job's runs in flight, or those with the given keys",
		Long: `Cancel runs in flight. They count as interrupted and are not retried. The exit code
is 5 if one is still running a few seconds later.`,
		Example: "  shardcron interrupt settle\n  shardcron interrupt settle settle/2027-03-01T02:05:00Z/2",
	}, func(ctx context.Context, client *shardcron.Client, args []string) error {
		interrupted, err := client.Interrupt(ctx, args[0], args[1:]...)
		if err != nil {
			return err
		}
		runningCount, missingKeys := 0, args[1:]
		t := newTable("SHARD", "STATE", "KEY")
		for _, run := range interrupted {
			state := "stopped"
			if !run.Stopped {
				state, runningCount = "still running", runningCount+1
			}
			missingKeys = slices.DeleteFunc(missingKeys, func(key string) bool { return key == run.Key })
			t.addRow(job.FormatShard(run.Shard), state, run.Key)
		}
		switch err := a.printResult(interrupted, func() { a.stdout.printTable(t) }); {
		case err != nil:
			return err
		case len(missingKeys) > 0:
			return fmt.Errorf("no run with the key %q was in flight", missingKeys[0])
		case runningCount > 0:
			return newExitError(exitTimeout, "%s still running; watch with: shardcron running %s",
				textfmt.FormatCount(runningCount, "run"), textfmt.QuoteShellArg(args[0]))
		}
		return nil
	})
}
