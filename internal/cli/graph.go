package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/inputparse"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
)

func (a *app) newGraphCommand() *cobra.Command {
	var (
		format, at string
		zone       zoneValue
	)
	formats := []string{"text", "mermaid"}
	cmd := a.newJobCommand(&cobra.Command{
		Use:   "graph [JOB [TICK | KEY]]",
		Short: "Show the jobs that depend on each other, at one tick",
		Long: `Show the jobs that are connected to JOB, each with its outcome at one tick, and the
commands that repair it. The default is JOB's latest tick. Without JOB, show every
job that has an upstream or a dependent, at its latest tick.`,
		Example: `  shardcron graph invoices
  shardcron graph invoices --at "yesterday 02:00"
  shardcron graph --format mermaid > pipeline.mmd`,
		Args: expectArgs(0, 2),
	}, func(ctx context.Context, client *shardcron.Client, args []string) error {
		if err := validateChoice("--format", format, formats); err != nil {
			return err
		}
		options, err := parsePipelineOptions(ctx, client, args, at, zone)
		if err != nil {
			return err
		}
		pipeline, err := client.GetPipeline(ctx, options)
		if err != nil {
			return err
		}
		return a.printResult(pipeline, func() {
			if len(pipeline.Jobs) == 0 {
				a.printEmptyNotice("job that depends on another")
			}
			if format == "mermaid" {
				a.stdout.printBlock("", formatMermaid(pipeline))
			} else {
				a.printPipeline(pipeline)
			}
		})
	})
	cmd.Flags().StringVar(&at, "at", "", "show each job's latest tick at or before this `time`")
	cmd.Flags().Var(&zone, "time-zone", "the zone of a time that has no offset")
	cmd.Flags().StringVar(&format, "format", formats[0], "the output `format`: text or mermaid")
	registerValueCompletion(cmd, "format", formats...)
	return cmd
}

func parsePipelineOptions(ctx context.Context, client *shardcron.Client, args []string, at string, zone zoneValue) (options shardcron.PipelineOptions, err error) {
	if slices.Contains(args, "") {
		return options, newUsageError("an argument is empty")
	}
	if len(args) > 0 {
		options.Job, options.Tick = args[0], strings.Join(args[1:], "")
	}
	if options.Tick != "" && at != "" {
		return options, newUsageError("specify TICK or --at, not both")
	}
	if _, err := inputparse.ParseTime(options.Tick, time.Now(), false); err == nil {
		at, options.Tick = options.Tick, ""
	}
	parser := newTimeParser(time.Local, zone)
	if at != "" && options.Job != "" {
		if parser, err = loadTimeParser(ctx, client, findScheduledUpstream(ctx, client, options.Job), "", zone); err != nil {
			return options, err
		}
	}
	options.At, err = parser.parseFlag("the time", at, true)
	return options, err
}

func (a *app) printPipeline(pipeline shardcron.Pipeline) {
	t := newTable("JOB", "AFTER", "TICK", "OUTCOME", "SHARDS", "REASON")
	var repairs []string
	for _, j := range pipeline.Jobs {
		shards, reason := "", j.Reason
		if len(j.AffectedShards) > 0 && len(j.AffectedShards) < j.Shards {
			shards = formatShardRanges(j.AffectedShards)
		}
		var awaited []string
		for _, blocker := range j.Blockers {
			awaited, repairs = append(awaited, blocker.Job), append(repairs, blocker.Repair)
		}
		if reason == "" && len(awaited) > 0 {
			reason = "waits for " + strings.Join(awaited, ", ")
		}
		if j.Unresolved && j.Outcome.NeedsRepair() {
			repairs = append(repairs, "shardcron rerun "+textfmt.QuoteShellArg(j.Name)+" "+textfmt.QuoteShellArg(j.Tick)+" --failed")
		}
		t.addRow(j.Name, joinNonEmpty(append([]string{j.DependsOn}, j.WaitFor...)...), j.Tick, j.Outcome, shards, reason)
	}
	a.stdout.printTable(t)
	repairTable, isListed := newTable(), map[string]bool{"": true}
	for _, repair := range repairs {
		if !isListed[repair] {
			isListed[repair] = true
			repairTable.addRow("  " + repair)
		}
	}
	a.stdout.printSection("Once the cause is fixed, run", repairTable)
}

// printBlockedHint names the graph of the first unresolved blocked range in failures, if there is one.
func (a *app) printBlockedHint(failures []shardcron.Failure) {
	if i := slices.IndexFunc(failures, isBlocked); i >= 0 {
		first, _ := formatTickRange(failures[i])
		a.stderr.printLinef("A blocked tick runs by itself once its upstream runs have succeeded. To find them: shardcron graph %s %s",
			textfmt.QuoteShellArg(failures[i].Job), textfmt.QuoteShellArg(first))
	}
}

func isBlocked(f shardcron.Failure) bool { return f.Unresolved && f.Outcome == job.Blocked }
