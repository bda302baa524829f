package admin

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/shardcron/shardcron/internal/inspect"
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

var errIsQueue = errutil.Errorf(job.ErrInvalid, "the job is a task queue")

// ledgerUpdate validates a command against history, and returns its outbox entries, or none if it would change nothing.
type ledgerUpdate func(history *inspect.History, selection *state.Selection) ([]state.OutboxEntry, error)

// updateLedger appends the entries of update to a job's outbox. They take effect at the revision of the write, so update is then
// called once more, on the history just before it, to count exactly what they changed.
func (a *Admin) updateLedger(ctx context.Context, name string, filter job.RunFilter, update ledgerUpdate) error {
	return retryOnConflict(ctx, func() error {
		history, snapshot, err := a.readHistory(ctx, name, 0)
		if err != nil {
			return err
		}
		if history.IsQueue() {
			return errutil.Errorf(errIsQueue, "%q is a task queue; retry or cancel its failed tasks by their IDs, or rerun all of them", name)
		}
		selection, err := newSelection(history, filter)
		if err != nil {
			return err
		}
		entries, err := update(history, selection)
		if err != nil || len(entries) == 0 {
			return err
		}
		if snapshot.Format < state.Format2 {
			return errutil.Errorf(job.ErrConflict, "namespace %q has format %d, which cannot record this; once no node of an older release "+
				"is left, upgrade it (shardcron upgrade, or Client.UpgradeFormat)", snapshot.Namespace, snapshot.Format)
		}
		revision, err := a.store.AppendOutbox(ctx, history.Records, append(history.ExportLegacyOutcomes(), entries...))
		if err != nil {
			return err
		}
		if history, _, err = a.readHistory(ctx, name, revision-1); err == nil {
			_, _ = update(history, selection) // the write has succeeded, whatever this finds
		}
		return nil
	})
}

func newMergedRangeError(name string, r *state.RunRange, advice string) error {
	return errutil.Errorf(job.ErrInvalid, "job %q: %d %s runs from %s to %s were merged when its record of failures was full, "+
		"so which runs they were is not known; %s", name, r.MergedCount, r.Outcome, formatMillis(r.From), formatMillis(r.To), advice)
}

func formatMillis(instant job.Millis) string {
	return time.UnixMilli(instant).UTC().Format(time.RFC3339Nano)
}

// AcknowledgeFailures resolves the selected unresolved runs without a run, and returns their number.
func (a *Admin) AcknowledgeFailures(ctx context.Context, name string, options job.AcknowledgeOptions) (runCount int64, err error) {
	if len(options.Note) > job.MaxNoteBytes || !utf8.ValidString(options.Note) || strings.ContainsFunc(options.Note, unicode.IsControl) {
		return 0, errutil.Errorf(job.ErrInvalid, "Note %.80q: must be one line of valid UTF-8, of at most %d bytes", options.Note, job.MaxNoteBytes)
	}
	err = a.updateLedger(ctx, name, options.RunFilter, func(history *inspect.History, selection *state.Selection) ([]state.OutboxEntry, error) {
		selected := inspect.SelectRuns(history.Ledger(), selection, state.RunAttributes.IsUnresolved)
		for i := range selected {
			if _, outside := selection.Split(selected[i]); len(outside) > 0 {
				return nil, newMergedRangeError(name, &selected[i], "acknowledge that range whole, on all its shards, or leave it out")
			}
		}
		if runCount = countRuns(selected); runCount == 0 {
			return nil, nil
		}
		return []state.OutboxEntry{{Operation: state.Resolve, Selection: selection, Resolution: job.Acknowledged, Note: options.Note}}, nil
	})
	if err != nil {
		return 0, err
	}
	return runCount, nil
}

// RerunFailures has the leader rerun the selected unresolved runs.
func (a *Admin) RerunFailures(ctx context.Context, name string, options job.RerunFailuresOptions) (summary status.RerunSummary, err error) {
	err = a.updateLedger(ctx, name, options.RunFilter, func(history *inspect.History, selection *state.Selection) (entries []state.OutboxEntry, err error) {
		selected := inspect.SelectRuns(history.Ledger(), selection, func(a state.RunAttributes) bool { return a.IsRerunnable(options.Skipped) })
		if options.Skipped {
			if entries, err = buildSkipEntries(history, selection); err != nil {
				return nil, err
			}
			for _, entry := range entries {
				selected = append(selected, *entry.Runs)
			}
		}
		var counts status.RerunSummary
		counts.Blocked = countRuns(inspect.SelectRuns(history.Ledger(), selection, func(a state.RunAttributes) bool { return a.IsUnresolved() && a.IsWaitingForUpstream() }))
		for i := range selected {
			if err := checkRerun(history, &selected[i], options.PresentShards); err != nil {
				return nil, err
			}
			if selected[i].RerunEpoch == history.Plan.ShardEpoch {
				counts.AlreadyQueued += selected[i].RunCount()
			} else {
				counts.Queued += selected[i].RunCount()
			}
		}
		if summary = counts; summary.Queued == 0 {
			return nil, nil
		}
		return append(entries, state.OutboxEntry{
			Operation: state.RequestRerun, Selection: selection, RerunEpoch: history.Plan.ShardEpoch, IncludesSkipped: options.Skipped,
		}), nil
	})
	if errors.Is(err, errIsQueue) && hasSameJSON(options.RunFilter, job.RunFilter{}) {
		return a.retryFailedTasks(ctx, name)
	}
	if err != nil {
		return status.RerunSummary{}, err
	}
	return summary, nil
}

// buildSkipEntries returns the entries that list the selected skipped ticks one by one, so that a rerun can be requested for them.
func buildSkipEntries(history *inspect.History, selection *state.Selection) (entries []state.OutboxEntry, err error) {
	const maxTickCount, maxRangeCount = 1_000_000, state.MaxLedgerRanges / 2
	var ranges []state.RunRange
	var tickCount int64
	for _, segment := range history.ListSkips(selection) {
		if segment.IsWaitingForUpstream() {
			continue
		}
		if tickCount += segment.TickCount; tickCount <= maxTickCount {
			ranges = state.AppendTicks(ranges, segment.RunRange, history.FindTimeline(segment.Series), segment.From-1, segment.To)
		}
		if tickCount > maxTickCount || len(ranges) > maxRangeCount {
			return nil, errutil.Errorf(job.ErrInvalid, "job %q: one call reruns at most %d skipped ticks in %d evenly spaced ranges; select those before %s first",
				history.Name, maxTickCount, maxRangeCount, formatMillis(segment.To))
		}
	}
	for i := range ranges {
		entries = append(entries, state.OutboxEntry{Operation: state.RecordIfAbsent, Runs: &ranges[i]})
	}
	return entries, nil
}

// checkRerun rejects runs that cannot be rerun exactly.
func checkRerun(history *inspect.History, runs *state.RunRange, allowsAnyLayout bool) error {
	plan, first := history.Plan, runs.FormatTickName(runs.From)
	missing := runs.Shards.Subtract(state.NewShardSet(plan.ListSlotShards()...))
	switch {
	case runs.MergedCount != 0:
		return newMergedRangeError(history.Name, runs, "select the other runs by time, and backfill that range or acknowledge it")
	case !history.DesiredDefinition().HasSameShards(plan.Definition):
		return errutil.Errorf(job.ErrConflict, "job %q is changing its shards; rerun its failures once the cutover has ended", history.Name)
	case !allowsAnyLayout && !history.HasDesiredShards(*runs):
		return newReshardedError(history.Name, first)
	case missing != "":
		return errutil.Errorf(job.ErrNotFound, "job %q no longer has shard %s, which failed at the tick %s; select the other shards, and acknowledge that run",
			history.Name, job.FormatShard(missing.List()[0]), first)
	}
	return nil
}

// cancelReruns cancels the reruns of failures that the leader has not enqueued yet.
func (a *Admin) cancelReruns(ctx context.Context, records *state.Records) error {
	if !slices.ContainsFunc(records.BuildLedger().Runs, func(r state.RunRange) bool { return r.RerunEpoch != 0 }) {
		return nil
	}
	return a.updateLedger(ctx, records.Name, job.RunFilter{}, func(_ *inspect.History, selection *state.Selection) ([]state.OutboxEntry, error) {
		return []state.OutboxEntry{{Operation: state.CancelRerun, Selection: selection}}, nil
	})
}
