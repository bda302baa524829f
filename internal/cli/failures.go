package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/nodeid"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
)

// defaultFailureLimit is the number of ranges that a table shows by default.
const defaultFailureLimit = 100

func (a *app) newFailuresCommand() *cobra.Command {
	var (
		options shardcron.ListFailuresOptions
		filter  runFilterFlags
	)
	cmd := &cobra.Command{
		Use:   "failures [JOB]",
		Short: "List the unresolved runs",
		Long: `List the runs that failed, were abandoned or were interrupted, that a failed before hook
skipped, or that an upstream job blocks, oldest first. Each stays listed until it has
succeeded or "ack" resolves it. A row is a range of consecutive ticks. It needs no
history database.`,
		Example: "  shardcron failures\n  shardcron failures settle --from yesterday --skipped\n  shardcron failures --json",
	}
	filter.addFlags(cmd, "none")
	cmd.Flags().BoolVar(&options.Skipped, "skipped", false, "add the ticks that a policy did not run, and acknowledged or superseded failures")
	cmd.Flags().IntVar(&options.Limit, "limit", defaultFailureLimit, "the number of ranges on a page; without this flag, --json has all")
	cmd.Flags().StringVar(&options.Cursor, "cursor", "", "continue from the `cursor` that the previous page printed")
	return a.newJobCommand(cmd, func(ctx context.Context, client *shardcron.Client, args []string) (err error) {
		if err := validateCount("--limit", options.Limit, job.MaxPageSize); err != nil {
			return err
		}
		options.Job = strings.Join(args, "")
		if options.RunFilter, err = filter.parseFilter(ctx, client, args); err != nil {
			return err
		}
		var page shardcron.FailurePage
		if a.jsonOutput && !cmd.Flags().Changed("limit") {
			page, err = listAllFailures(ctx, client, options)
		} else {
			page, err = client.ListFailures(ctx, options)
		}
		if err != nil {
			return err
		}
		err = a.printResult(emptyIfNil(page.Failures), func() {
			a.stdout.printTable(newFailuresTable(page.Failures, options.Job == ""))
			a.printFailureSummary(ctx, client, page, options)
		})
		if page.Next != "" {
			a.stderr.printLinef("For the next page, add: --cursor %s", page.Next)
		}
		if err == nil && len(page.Damaged) > 0 {
			return fmt.Errorf("the list is incomplete, because the records of these jobs cannot be read: %s\nSee: shardcron doctor",
				textfmt.Abbreviate(strings.Join(page.Damaged, ", ")))
		}
		return err
	})
}

// listAllFailures concatenates the pages from options.Cursor to the last.
func listAllFailures(ctx context.Context, client *shardcron.Client, options shardcron.ListFailuresOptions) (shardcron.FailurePage, error) {
	var failures []shardcron.Failure
	for options.Limit = job.MaxPageSize; ; {
		page, err := client.ListFailures(ctx, options)
		failures = append(failures, page.Failures...)
		if err != nil || page.Next == "" {
			page.Failures = failures
			return page, err
		}
		options.Cursor = page.Next
	}
}

func (a *app) printFailureSummary(ctx context.Context, client *shardcron.Client, page shardcron.FailurePage, options shardcron.ListFailuresOptions) {
	defer a.printBlockedHint(page.Failures)
	var blockedCount, taskCount int64
	for _, f := range page.Failures {
		if isBlocked(f) {
			blockedCount += f.Count
		} else if f.Cause == job.CauseTask {
			taskCount += f.Count
			a.stderr.printLinef("%s. To retry: shardcron tasks retry %s --all; or to delete: shardcron tasks cancel %[2]s ID",
				textfmt.FormatCount(f.Count, "failed task"), textfmt.QuoteShellArg(f.Job))
		}
	}
	page.Unresolved -= taskCount
	switch name := textfmt.QuoteShellArg(cmp.Or(options.Job, "JOB")); {
	case blockedCount+taskCount > 0 && blockedCount == page.Unresolved:
	case page.Unresolved > 0 && isFiltered(options.RunFilter):
		a.stderr.printLinef("%s selected. \"rerun --failed\" and \"ack\" take the same selectors.", formatUnresolvedCount(page.Unresolved))
	case page.Unresolved > 0:
		a.stderr.printLinef("%s. To rerun: shardcron rerun %s --failed; or to acknowledge: shardcron ack %[2]s --note TEXT",
			formatUnresolvedCount(page.Unresolved), name)
	case len(page.Damaged) > 0:
	case options.Job == "" && isNamespaceEmpty(ctx, client):
		a.printEmptyNotice("jobs")
	default:
		a.stderr.printLinef("No %srun is unresolved.", includeIf(isFiltered(options.RunFilter), "selected "))
	}
}

func isNamespaceEmpty(ctx context.Context, client *shardcron.Client) bool {
	page, err := client.ListJobs(ctx, shardcron.ListJobsOptions{Limit: 1})
	return err == nil && len(page.Jobs) == 0
}

func formatUnresolvedCount(runCount int64) string {
	return textfmt.FormatCount(runCount, "unresolved run")
}

func newFailuresTable(failures []shardcron.Failure, showsJob bool) *table {
	t := newTable("JOB", "TICK", "TO", "SHARDS", "NODE", "RUNS", "OUTCOME", "NOTE", "REASON")
	for _, f := range failures {
		first, last := formatTickRange(f)
		note := joinNonEmpty(includeIf(f.RerunQueued, "rerun queued"), includeIf(f.Merged, "merged"), string(f.Resolution),
			includeIf(f.Unresolved && f.Outcome.IsPolicySkip(), "unresolved"))
		reason := includeIf(f.Note != "", "["+f.Note+"] ") + f.Reason + includeIf(f.ReasonsVary && f.Cause != job.CauseTask, " (the latest of several)")
		t.addRow(includeIf(showsJob, f.Job), first, last, includeIf(f.Cause != job.CauseTask, formatShardRanges(f.Shards)), nodeid.Shorten(f.Node), f.Count, f.Outcome, note, reason)
	}
	return t
}

// formatTickRange names the ends of the range f. last is empty if it has a single tick.
func formatTickRange(f shardcron.Failure) (first, last string) {
	if f.Cause == job.CauseTask { // it stands for all failed tasks of a queue
		return "", ""
	}
	if f.Tick != "" {
		return f.Tick, ""
	}
	trigger, prefix := cmp.Or(f.Trigger, f.UpstreamTrigger, job.DefaultTrigger), includeIf(f.Cause == job.CauseDependency, job.DependentPrefix)
	return prefix + job.FormatTickName(trigger, f.From.UnixMilli()), prefix + job.FormatTickName(trigger, f.To.UnixMilli())
}
