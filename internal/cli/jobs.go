package cli

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/registry"
	"github.com/shardcron/shardcron/sharding/status"
)

// listStateNames returns the job states, healthy ones first.
func listStateNames() []string {
	names := mapToStrings(status.States(), func(s status.State) string { return string(s) })
	slices.Reverse(names)
	return names
}

func (a *app) newJobsCommand() *cobra.Command {
	var (
		options shardcron.ListJobsOptions
		states  []string
	)
	cmd := &cobra.Command{
		Use:     "jobs [TEXT]",
		Short:   "List the jobs, or those with TEXT in their names",
		Example: "  shardcron jobs\n  shardcron jobs --state failing,overdue --json\n  shardcron jobs --prefix tenant- --limit 50",
		RunE: a.withClient(func(ctx context.Context, client *shardcron.Client, args []string) error {
			for _, state := range states {
				if err := validateChoice("--state", state, listStateNames()); err != nil {
					return err
				}
				options.States = append(options.States, shardcron.JobState(state))
			}
			if options.Limit < 0 {
				return newUsageError("--limit %d: must not be negative", options.Limit)
			}
			options.Contains = strings.Join(args, "")
			page, err := collectJobs(ctx, client, options)
			if err != nil {
				return err
			}
			if page.Next != "" {
				defer a.stderr.printLinef("More jobs match. For the next page add: --cursor %s", page.Next)
			}
			return a.printResult(emptyIfNil(page.Jobs), func() {
				a.stdout.printTable(newJobsTable(page.Jobs, time.Now()))
				if len(page.Jobs) == 0 && isNamespaceEmpty(ctx, client) {
					a.printEmptyNotice("jobs")
				} else if len(page.Jobs) == 0 {
					a.stderr.printLinef("No job matches.")
				}
			})
		}),
	}
	cmd.Flags().StringVar(&options.Prefix, "prefix", "", "only the jobs whose names start with this `text`")
	cmd.Flags().StringVar(&options.Group, "group", "", "only the jobs of this `group`")
	cmd.Flags().StringSliceVar(&states, "state", nil, "only the jobs in these `states`")
	cmd.Flags().BoolVar(&options.NeedsAttention, "attention", false, "only the jobs that need an operator")
	cmd.Flags().IntVar(&options.Limit, "limit", 0, "list at most this `number` of jobs; 0 for all")
	cmd.Flags().StringVar(&options.Cursor, "cursor", "", "continue from the `cursor` that a call with --limit printed")
	registerValueCompletion(cmd, "state", listStateNames()...)
	return cmd
}

// collectJobs is Client.ListJobs for a Limit of any size, or with zero for all jobs.
func collectJobs(ctx context.Context, client *shardcron.Client, options shardcron.ListJobsOptions) (all shardcron.JobPage, err error) {
	for limit := cmp.Or(options.Limit, math.MaxInt); len(all.Jobs) < limit; {
		options.Limit = min(limit-len(all.Jobs), job.MaxPageSize)
		page, err := client.ListJobs(ctx, options)
		if err != nil {
			return all, err
		}
		all.Jobs, all.Next = append(all.Jobs, page.Jobs...), page.Next
		if options.Cursor = page.Next; page.Next == "" {
			break
		}
	}
	return all, nil
}

// printEmptyNotice names the namespace and endpoints, since a wrong namespace also gives an empty list.
func (a *app) printEmptyNotice(noun string) {
	a.stderr.printLinef("Namespace %q at %s has no %s.", a.cluster.namespace, a.cluster.endpoints, noun)
}

func newJobsTable(jobs []shardcron.JobStatus, now time.Time) *table {
	t := newTable("JOB", "GROUP", "STATE", "UNRESOLVED", "SHARDS", "SCHEDULE", "NEXT", "LAST", "NOTE")
	for _, j := range jobs {
		t.addRow(j.Name, j.Group, string(j.State), formatNonZero(j.Unresolved), j.Shards, truncateToWidth(j.Schedule, 40),
			formatRelativeTime(j.Next, now), formatLastRun(j.Last, now), formatJobNote(&j, now))
	}
	return t
}

func formatJobNote(j *shardcron.JobStatus, now time.Time) string {
	isSummaryRedundant := j.Summary == string(j.State) || j.State == shardcron.StateOnRequest || j.State == shardcron.StateIncomplete
	return joinNonEmpty(
		includeIf(!isSummaryRedundant, strings.TrimPrefix(j.Summary, string(j.State)+": ")),
		includeIf(j.PastDeadline && j.State != status.PastDeadline, "past its deadline"),
		includeIf(j.Unresolved > 0 && !j.Queue, "oldest unresolved "+formatRelativeTime(j.OldestUnresolved, now)),
		includeIf(j.Unresolved > 0 && j.Queue, textfmt.FormatCount(j.Unresolved, "failed task")),
		includeIf(j.BlockedTicks > 0, textfmt.FormatCount(j.BlockedTicks, "tick")+" blocked"),
		includeIf(j.State != shardcron.StateNoUpstream, j.Problem),
		includeIf(j.Broadcast, "broadcast"),
		includeIf(!j.Expires.IsZero(), "expires "+formatRelativeTime(j.Expires, now)),
		includeIf(j.Overridden, "overridden"),
		includeIf(j.Pending > 0, textfmt.FormatCount(j.Pending, "request")+" pending"),
	)
}

func (a *app) newOverviewCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "overview",
		Aliases: []string{"status"},
		Short:   "Summarize the namespace, with the jobs that need attention",
		Example: "  shardcron overview\n  shardcron overview --json    # every job, node and run, at one revision",
		RunE: a.withQuery((*shardcron.Client).Overview, func(overview shardcron.Overview) error {
			return a.printResult(overview, func() { a.printOverview(overview) })
		}),
	}
}

func (a *app) printOverview(o shardcron.Overview) {
	countByState := map[string]int{}
	var unresolvedCount int64
	var stuckCount int
	for _, j := range o.Jobs {
		countByState[string(j.State)]++
		unresolvedCount, stuckCount = unresolvedCount+j.Unresolved, stuckCount+j.Stuck
	}
	stateCounts := mapToStrings(listStateNames(), func(state string) string {
		return includeIf(countByState[state] > 0, fmt.Sprint(countByState[state], " ", state))
	})
	t := newTable()
	t.addField("Namespace", a.cluster.namespace)
	t.addField("Nodes", fmt.Sprint(len(o.Nodes)))
	t.addField("Leader", o.Leader)
	t.addField("Jobs", fmt.Sprint(len(o.Jobs))+includeIf(len(o.Jobs) > 0, " ("+joinNonEmpty(stateCounts...)+")"))
	t.addField("In flight", textfmt.FormatCount(len(o.Running), "run")+includeIf(stuckCount > 0, fmt.Sprintf(" (%d stuck)", stuckCount)))
	t.addField("Unresolved", includeIf(unresolvedCount > 0, textfmt.FormatCount(unresolvedCount, "run")+"; see: shardcron failures"))
	t.addField("Format", includeIf(o.Format < registry.Format, fmt.Sprintf("%d; see: shardcron upgrade --help", o.Format)))
	for _, warning := range o.Warnings {
		t.addField("Warning", warning.Text)
	}
	a.stdout.printTable(t)
	unhealthy := slices.DeleteFunc(o.Jobs, func(j shardcron.JobStatus) bool { return !j.NeedsAttention() })
	a.stdout.printSection("Needs attention", newJobsTable(unhealthy, o.Time))
}

func (a *app) newExistsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "exists JOB",
		Short:   "Exit with 0 if a job exists, and with 1 if not",
		Example: "  shardcron exists tenant-42 || shardcron create tenant-42 --handler report --cron @daily",
		RunE: a.withClient(func(ctx context.Context, client *shardcron.Client, args []string) error {
			exists, err := client.Exists(ctx, args[0])
			if err != nil {
				return err
			}
			if err := a.printResult(exists, func() {}); err != nil || exists {
				return err
			}
			return fmt.Errorf("namespace %q has no job %q", a.cluster.namespace, args[0])
		}),
	}
}
