package cli

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/internal/util/textfmt"
)

const (
	progressInterval = time.Second
	// progressRepeatInterval is the interval at which an unchanged state is printed again.
	progressRepeatInterval = 30 * time.Second
)

// waitForReplies waits for tickets, which belong to one job, and prints progress. On error it returns the replies so far.
func (a *app) waitForReplies(ctx context.Context, client *shardcron.Client, tickets []shardcron.Ticket,
	wait waitFlags,
) (replies []shardcron.Reply, err error) {
	name := tickets[0].Job
	ctx, stop := a.startWait(ctx, client, name, wait)
	defer stop()

	err = client.WaitAll(ctx, tickets, func(reply shardcron.Reply) {
		replies = append(replies, reply)
		if len(tickets) > 1 {
			formatGroup := func(g resultGroup) string { return fmt.Sprint(len(g.shards), " ", g.outcome) }
			outcomes := joinNonEmpty(mapToStrings(groupByOutcome(reply.Results), formatGroup)...)
			a.stderr.printLinef("[%d/%d] %s: %s", len(replies), len(tickets), formatLocalTime(reply.Ticket.Scheduled), outcomes)
		}
	})
	if err != nil {
		requestArg := includeIf(len(tickets) == 1, fmt.Sprint(" ", tickets[0].ID))
		err = explainCanceledWait(ctx, err, "Unfinished work stays queued. To wait again: shardcron wait "+textfmt.QuoteShellArg(name)+requestArg)
	}
	return replies, err
}

// startWait returns a context with the timeout of wait, and prints the job's progress until stop is called.
func (a *app) startWait(ctx context.Context, client *shardcron.Client, name string, wait waitFlags) (_ context.Context, stop func()) {
	ctx, cancel := wait.withTimeout(ctx)
	var wg sync.WaitGroup
	wg.Go(func() { a.reportProgress(ctx, client, name) })
	return ctx, func() {
		cancel()
		wg.Wait()
	}
}

func (a *app) reportProgress(ctx context.Context, client *shardcron.Client, name string) {
	startTime := time.Now()
	reportedState, reportedAt := "", startTime
	for retryutil.Sleep(ctx, progressInterval) {
		state := "etcd is not responding"
		if detail, err := client.Describe(ctx, name); err == nil {
			state = formatProgress(detail)
		}
		if ctx.Err() == nil && (state != reportedState || time.Since(reportedAt) > progressRepeatInterval) {
			reportedState, reportedAt = state, time.Now()
			a.stderr.printLinef("After %s: %s", formatDuration(time.Since(startTime).Round(time.Second)), state)
		}
	}
}

func formatProgress(d *shardcron.JobDetail) string {
	switch {
	case d.State == shardcron.StateStuck:
		return d.Summary + "; see: shardcron why " + textfmt.QuoteShellArg(d.Name)
	case d.Running > 0 && d.Shards == 1:
		return "running"
	case d.Running > 0:
		return fmt.Sprintf("running on %d of %s", d.Running, textfmt.FormatCount(d.Shards, "shard"))
	case isUnschedulable(d):
		return "no node owns the job; see: shardcron why " + textfmt.QuoteShellArg(d.Name)
	case slices.ContainsFunc(d.ShardStates, func(s shardcron.ShardStatus) bool { return s.Flight != nil && s.Flight.Attempt > 1 }):
		return "waiting to retry"
	case d.State == shardcron.StateCutover || d.State == shardcron.StateOverdue:
		return d.Summary
	}
	return "queued"
}
