package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
)

type waitFlags struct {
	wait    bool
	timeout time.Duration
	flags   *pflag.FlagSet
}

func (w *waitFlags) addFlags(cmd *cobra.Command, usage string) {
	w.flags = cmd.Flags()
	cmd.Flags().BoolVarP(&w.wait, "wait", "w", false, usage)
	addDurationFlag(cmd.Flags(), &w.timeout, "timeout", 0, "wait, but exit with 5 after this long; 0 for no limit")
}

func (w waitFlags) isEnabled() bool { return w.wait || w.flags.Changed("timeout") }

func (w waitFlags) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if w.timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, w.timeout, newExitError(exitTimeout, "timed out after %s", formatDuration(w.timeout)))
}

// explainCanceledWait returns err or, if ctx is done, its cause followed by consequence.
func explainCanceledWait(ctx context.Context, err error, consequence string) error {
	if ctx.Err() == nil {
		return err
	}
	return fmt.Errorf("%w\n%s", context.Cause(ctx), consequence)
}

func (a *app) newWaitCommand() *cobra.Command {
	var wait waitFlags
	cmd := a.newJobCommand(&cobra.Command{
		Use:   "wait JOB [REQUEST...]",
		Short: "Wait for a job's requests, and show their outcomes",
		Long: `Wait for the given requests or, with none, for all that are pending now. The exit
code is 4 unless every shard of each succeeds.`,
		Example: "  shardcron wait settle 1207\n  shardcron wait settle --timeout 1h",
	}, func(ctx context.Context, client *shardcron.Client, args []string) error {
		ids, err := parseRequestIDs(args[1:])
		if err != nil {
			return err
		}
		detail, err := client.Describe(ctx, args[0])
		if err != nil {
			return err
		}
		var tickets []shardcron.Ticket
		for _, id := range ids {
			tickets = append(tickets, shardcron.Ticket{Job: args[0], ID: id})
		}
		if len(ids) == 0 {
			tickets = detail.Requests
		}
		if len(tickets) == 0 {
			// Exit code 0 would report the success of runs that were never observed.
			return fmt.Errorf("job %q has no pending request; specify one, or list the outcomes with: shardcron ticks %s",
				args[0], textfmt.QuoteShellArg(args[0]))
		}
		return a.waitAndPrintReplies(ctx, client, tickets, wait)
	})
	addDurationFlag(cmd.Flags(), &wait.timeout, "timeout", 0, "exit with 5 after this long")
	return cmd
}

// reportQueuedRequest prints ticket or, under --wait, waits for its reply and prints that.
func (a *app) reportQueuedRequest(ctx context.Context, client *shardcron.Client, ticket shardcron.Ticket, wait waitFlags) error {
	message := fmt.Sprintf("Queued request %d of %s%s.", ticket.ID, ticket.Job,
		includeIf(ticket.Cause == job.CauseRerun, ", for the tick of "+formatLocalTime(ticket.Scheduled)))
	if !wait.isEnabled() {
		defer a.printOutcomeHint(ctx, client, ticket.Job, fmt.Sprintf("shardcron wait %s %d", textfmt.QuoteShellArg(ticket.Job), ticket.ID))
		return a.printChange(ticket, "%s", message)
	}
	a.stderr.printLinef("%s", message)
	replies, err := a.waitForReplies(ctx, client, []shardcron.Ticket{ticket}, wait)
	if err != nil {
		return err
	}
	return errors.Join(a.printResult(replies[0], func() { a.stdout.printTable(newRepliesTable(replies)) }), checkReplies(replies))
}

func (a *app) waitAndPrintReplies(ctx context.Context, client *shardcron.Client, tickets []shardcron.Ticket, wait waitFlags) error {
	replies, err := a.waitForReplies(ctx, client, tickets, wait)
	printErr := a.printResult(emptyIfNil(replies), func() { a.stdout.printTable(newRepliesTable(replies)) })
	return cmp.Or(err, errors.Join(printErr, checkReplies(replies)))
}

// printOutcomeHint prints the command that shows the outcome of the queued requests, and warns if no node owns the job.
func (a *app) printOutcomeHint(ctx context.Context, client *shardcron.Client, name, command string) {
	if a.jsonOutput {
		return
	}
	if detail, err := client.Describe(ctx, name); err == nil && isUnschedulable(detail) {
		a.stderr.printLinef("No node owns the job. It runs when one does.")
	}
	a.stderr.printLinef("For the outcome: %s", command)
}

// isUnschedulable reports whether no node owns the job or is about to. A finished job has no owner until it gets a request.
func isUnschedulable(d *shardcron.JobDetail) bool {
	return !d.HasEligibleNode && !slices.ContainsFunc(d.ShardStates, shardcron.ShardStatus.HasLiveOwner)
}

// newRepliesTable has a row per shard for one reply, and a row per outcome and reason for several.
func newRepliesTable(replies []shardcron.Reply) *table {
	if len(replies) == 1 {
		t := newTable("SHARD", "OUTCOME", "REASON")
		for _, result := range replies[0].Results {
			t.addRow(job.FormatShard(result.Shard), result.Outcome, result.Reason)
		}
		return t
	}
	t := newTable("REQUEST", "SCHEDULED", "OUTCOME", "SHARDS", "REASON")
	for _, reply := range replies {
		for _, group := range groupByReason(reply.Results) {
			t.addRow(reply.Ticket.ID, formatLocalTime(reply.Ticket.Scheduled), group.outcome, formatShards(group.shards), group.reason)
		}
	}
	return t
}

// checkReplies returns an exitUnhealthy error unless every reply succeeded.
func checkReplies(replies []shardcron.Reply) error {
	if !slices.ContainsFunc(replies, func(reply shardcron.Reply) bool { return !reply.Succeeded() }) {
		return nil
	}
	var results []job.Result
	for _, reply := range replies {
		results = append(results, reply.Results...)
	}
	total := textfmt.FormatCount(len(results), "run")
	unsuccessful := slices.DeleteFunc(results, func(r job.Result) bool { return r.Outcome == job.Succeeded })
	return newExitError(exitUnhealthy, "%d of %s did not succeed", len(unsuccessful), total)
}
