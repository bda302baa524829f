package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
)

const minRerunPollInterval = 200 * time.Millisecond

// rerunResult is the output of "rerun --failed --wait".
type rerunResult struct {
	shardcron.RerunSummary
	// Failures holds the selected runs that still need a rerun.
	Failures []shardcron.Failure `json:"failures"`
	// Acknowledged counts the selected runs that were acknowledged during the wait, and so did not succeed.
	Acknowledged int64 `json:"acknowledged,omitempty"`
}

// rerunState is the state of the runs that a RerunFailuresOptions selects.
type rerunState struct {
	// remaining holds the runs that RerunFailures would select now. queuedCount counts those whose rerun is pending.
	remaining                                      []shardcron.Failure
	remainingCount, queuedCount, acknowledgedCount int64
}

func readRerunState(ctx context.Context, client *shardcron.Client, name string, options shardcron.RerunFailuresOptions) (rerunState, error) {
	var state rerunState
	page, err := listAllFailures(ctx, client, shardcron.ListFailuresOptions{Job: name, RunFilter: options.RunFilter, Skipped: true})
	for _, f := range page.Failures {
		switch {
		case f.Resolution == job.Acknowledged:
			state.acknowledgedCount += f.Count
		case f.Unresolved || options.Skipped && f.Outcome.IsPolicySkip() && f.Resolution == "":
			state.remaining = append(state.remaining, f)
			state.remainingCount += f.Count
			if f.RerunQueued {
				state.queuedCount += f.Count
			}
		}
	}
	return state, err
}

// rerunFailures implements "rerun --failed".
func (a *app) rerunFailures(ctx context.Context, client *shardcron.Client, name string, options shardcron.RerunFailuresOptions, wait waitFlags) error {
	if detail, err := client.Describe(ctx, name); err == nil && detail.Queue { // on error, the next read reports it
		if wait.isEnabled() || isFiltered(options.RunFilter) || options.Skipped {
			return newUsageError("%q is a task queue, for which --failed takes no selector and cannot wait; see: shardcron tasks retry --help", name)
		}
		return a.retryFailedTasks(ctx, client, name)
	}
	initial, err := readRerunState(ctx, client, name, options)
	if err != nil {
		return err
	}
	if len(initial.remaining) > 0 && options.Tick == "" {
		// Ticks that fail during the wait are not among the reruns, and must not decide the exit code.
		last := slices.MaxFunc(initial.remaining, func(a, b shardcron.Failure) int { return a.To.Compare(b.To) }).To
		if options.To.IsZero() || last.Before(options.To) {
			options.To = last
		}
	}
	summary, err := client.RerunFailures(ctx, name, options)
	if err != nil {
		return err
	}
	total := summary.Queued + summary.AlreadyQueued
	message := fmt.Sprintf("Queued %s of %s%s.", textfmt.FormatCount(summary.Queued, "rerun"), name,
		includeIf(summary.AlreadyQueued > 0, fmt.Sprintf("; %d already queued", summary.AlreadyQueued)))
	hint := "shardcron failures " + textfmt.QuoteShellArg(name) + includeIf(options.Skipped, " --skipped")
	if summary.Blocked > 0 {
		message += fmt.Sprintf(" Left out %s, which an upstream job holds.", textfmt.FormatCount(summary.Blocked, "run"))
		defer a.printBlockedHint(initial.remaining)
	}
	if total+summary.Blocked == 0 {
		message = fmt.Sprintf("No %srun of %s needs a rerun.", includeIf(isFiltered(options.RunFilter), "selected "), name)
	} else if detail, err := client.Describe(ctx, name); err == nil { // on error the reruns are stored all the same
		a.printDependentsWarning(detail, "")
	}
	if !wait.isEnabled() {
		if total > 0 {
			defer a.printOutcomeHint(ctx, client, name, hint)
		}
		return a.printChange(summary, "%s", message)
	}
	result := rerunResult{RerunSummary: summary, Failures: []shardcron.Failure{}}
	if total+summary.Blocked == 0 {
		return a.printChange(result, "%s", message)
	}
	a.stderr.printLinef("%s", message)
	ctx, stop := a.startWait(ctx, client, name, wait)
	defer stop()
	final, err := a.waitForReruns(ctx, client, name, options, total)
	if err != nil {
		return explainCanceledWait(ctx, err, "Unfinished work stays queued. To follow it: "+hint)
	}
	result.Failures, result.Acknowledged = emptyIfNil(final.remaining), max(0, final.acknowledgedCount-initial.acknowledgedCount)
	unsuccessfulCount := final.remainingCount + result.Acknowledged
	if unsuccessfulCount == 0 {
		return a.printChange(result, "Resolved %s of %s.", textfmt.FormatCount(total+summary.Blocked, "run"), name)
	}
	return errors.Join(a.printResult(result, func() { a.stdout.printTable(newFailuresTable(result.Failures, false)) }),
		newExitError(exitUnhealthy, "%d of %s did not succeed%s", unsuccessfulCount, textfmt.FormatCount(max(total+summary.Blocked, unsuccessfulCount), "run"),
			includeIf(result.Acknowledged > 0, fmt.Sprintf("; %d acknowledged during the wait", result.Acknowledged))))
}

// waitForReruns polls until no selected run has RerunQueued. Like Client.Wait, it retries through an outage of etcd.
func (a *app) waitForReruns(ctx context.Context, client *shardcron.Client, name string, options shardcron.RerunFailuresOptions,
	total int64,
) (rerunState, error) {
	reportedCount, reportedAt := total, time.Now()
	for {
		startTime := time.Now()
		state, err := readRerunState(ctx, client, name, options)
		switch {
		case errors.Is(err, shardcron.ErrUnavailable):
		case err != nil || state.queuedCount == 0:
			return state, err
		case state.queuedCount < reportedCount && time.Since(reportedAt) >= progressInterval:
			reportedCount, reportedAt = state.queuedCount, time.Now()
			a.stderr.printLinef("[%d/%d] ended, of which %d did not succeed", total-state.queuedCount, total, state.remainingCount-state.queuedCount)
		}
		// A listing of many pages is polled less often, which bounds its load on etcd.
		if !retryutil.Sleep(ctx, min(max(minRerunPollInterval, 3*time.Since(startTime)), 2*progressInterval)) {
			return state, context.Cause(ctx)
		}
	}
}
