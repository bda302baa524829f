package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/inputparse"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
)

type rerunFlags struct {
	filter                         runFilterFlags
	at                             string
	data                           map[string]string
	failed, skipped, presentShards bool
	wait                           waitFlags
}

func (a *app) newRerunCommand() *cobra.Command {
	var flags rerunFlags
	cmd := a.newJobCommand(&cobra.Command{
		Use:   "rerun JOB [TICK | KEY]",
		Short: "Run one past tick again, or all unresolved runs",
		Long: `Run one past tick again, with its original key and scheduled time. Name it as
"ticks" shows it, by a run's key (which selects that shard only), or by its time.
For a dependent job without triggers, specify the time of the upstream job's tick.
A blocked tick that is named runs without waiting for its upstream jobs.

With --failed, rerun exactly the runs that "failures" lists, oldest first. A run whose
rerun is pending is not queued again, and a blocked one runs by itself once its upstream
runs have succeeded. "withdraw --all" cancels those not yet started.`,
		Example: `  shardcron rerun settle --failed --wait
  shardcron rerun settle --failed --skipped --from yesterday --shard 2
  shardcron rerun settle "yesterday 23:05" --shard 2 --wait
  shardcron rerun settle settle/2027-03-01T02:05:00Z/2`,
	}, func(ctx context.Context, client *shardcron.Client, args []string) error {
		switch {
		case !flags.failed && (flags.skipped || flags.filter.from != "" || flags.filter.to != ""):
			return newUsageError("--from, --to and --skipped need --failed; to rerun every tick of a range, use: shardcron backfill")
		case !flags.failed:
			return a.rerunTick(ctx, client, args, flags)
		case flags.at != "" || flags.data != nil:
			return newUsageError("--failed cannot be combined with --at or --data")
		}
		filter, err := flags.filter.parseFilter(ctx, client, args)
		if err != nil {
			return err
		}
		options := shardcron.RerunFailuresOptions{RunFilter: filter, Skipped: flags.skipped, PresentShards: flags.presentShards}
		return a.rerunFailures(ctx, client, args[0], options, flags.wait)
	})
	cmd.Flags().StringVar(&flags.at, "at", "", "the tick's `time`")
	cmd.Flags().BoolVar(&flags.failed, "failed", false, "rerun the unresolved runs, or those that the other flags select")
	cmd.Flags().BoolVar(&flags.skipped, "skipped", false, "with --failed, add the ticks that a policy did not run")
	flags.filter.addRangeFlags(cmd, "none")
	cmd.Flags().StringVar(&flags.filter.trigger, "trigger", "", "the tick's trigger, by `name`, if the job has several")
	addKeyValueFlag(cmd.Flags(), &flags.data, "data", "data that replaces that of the manual run")
	addPresentShardsFlag(cmd, &flags.presentShards)
	addShardsFlag(cmd, &flags.filter.shards)
	flags.wait.addFlags(cmd, waitUsage)
	return cmd
}

func (a *app) rerunTick(ctx context.Context, client *shardcron.Client, args []string, flags rerunFlags) error {
	options := shardcron.RerunOptions{
		Tick: strings.Join(args[1:], ""), Trigger: flags.filter.trigger, Shards: flags.filter.shards,
		Data: flags.data, PresentShards: flags.presentShards,
	}
	at := flags.at
	if options.Tick == "" && at == "" {
		return newUsageError("specify TICK, --at or --failed; to list the ticks: shardcron ticks %s", textfmt.QuoteShellArg(args[0]))
	}
	_, timeErr := inputparse.ParseTime(options.Tick, time.Now(), false)
	_, tickNameErr := time.Parse(time.RFC3339, options.Tick) // RFC 3339 is the name of a tick of the default trigger
	if timeErr == nil && at != "" {
		return newUsageError("specify TICK or --at, not both")
	} else if timeErr == nil && tickNameErr != nil {
		at, options.Tick = options.Tick, ""
	}
	parser, err := loadTimeParser(ctx, client, findScheduledUpstream(ctx, client, args[0]), options.Trigger, flags.filter.zone)
	if err != nil {
		return err
	}
	if options.At, err = parser.parseFlag("the time", at, false); err != nil {
		return err
	}
	ticket, err := client.Rerun(ctx, args[0], options)
	if err != nil {
		return err
	}
	a.printRerunWarnings(ctx, client, ticket)
	return a.reportQueuedRequest(ctx, client, ticket, flags.wait)
}

func addPresentShardsFlag(cmd *cobra.Command, target *bool) {
	cmd.Flags().BoolVar(target, "present-shards", false, "allow ticks from before the last reshard; their keys may now denote other work")
}

// printRerunWarnings reports how the rerun will differ from the original tick.
func (a *app) printRerunWarnings(ctx context.Context, client *shardcron.Client, ticket shardcron.Ticket) {
	detail, err := client.Describe(ctx, ticket.Job)
	if err != nil {
		return // the request is already stored
	}
	if !ticket.Scheduled.After(detail.BeforeCutover) {
		a.stderr.printLinef("warning: the job's shards or parameters have changed since %s; the rerun uses the current ones (%s)",
			formatLocalTime(ticket.Scheduled), textfmt.FormatCount(detail.Shards, "shard"))
	}
	if len(ticket.Shards) > 0 {
		a.printDependentsWarning(detail, includeIf(ticket.Trigger != "", ticket.Tick))
	}
}

// printDependentsWarning names the jobs that a rerun of some shards does not start under format 1, which has no joins.
// tick is empty unless it is one scheduled tick.
func (a *app) printDependentsWarning(detail *shardcron.JobDetail, tick string) {
	if !hasFormat1Dependents(detail) {
		return
	}
	a.stderr.printLinef("A rerun of some shards does not start the jobs that depend on this one: %s.",
		textfmt.Abbreviate(strings.Join(detail.Dependents, ", ")))
	if tick != "" {
		a.stderr.printLinef("Once all shards have succeeded: shardcron rerun %s %s",
			textfmt.QuoteShellArg(detail.Dependents[0]), textfmt.QuoteShellArg(job.FormatDependentTickName(tick)))
	}
}
