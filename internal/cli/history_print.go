package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/internal/util/inputparse"
	"github.com/shardcron/shardcron/internal/util/nodeid"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
)

// printPage prints and returns one page of query, with the missing ranges in filter's range and the cursor of the next page.
func (a *app) printPage[T any](ctx context.Context, reader *history.Reader, filter history.Filter,
	query func(context.Context, history.Filter) (history.Page[T], error), newPageTable func([]T) *table,
) ([]T, error) {
	page, err := query(ctx, filter)
	if err != nil {
		return nil, err
	}
	ranges, err := reader.MissingRanges(ctx)
	if err != nil {
		return page.Items, err
	}
	ranges = slices.DeleteFunc(ranges, func(missing history.MissingRange) bool {
		return !missing.Overlaps(filter.Since, filter.Until) || filter.Node != "" && !nodeid.Matches(missing.Node, filter.Node)
	})
	a.printMissingRangeWarnings(ranges)
	result := struct {
		history.Page[T]
		MissingRanges []history.MissingRange `json:"missing_ranges,omitempty"`
	}{page, ranges}
	return page.Items, a.printResult(result, func() {
		a.stdout.printTable(newPageTable(page.Items))
		switch {
		case len(page.Items) == 0:
			suggestion := suggestRecordedJob(ctx, reader, filter.Job)
			a.stderr.printLinef("The history of namespace %q has no matching records%s", a.cluster.namespace, cmp.Or(suggestion, "."))
		case page.Next != "":
			a.stderr.printLinef("For older records, add: --cursor %s", textfmt.QuoteShellArg(page.Next))
		}
	})
}

func (a *app) printMissingRangeWarnings(ranges []history.MissingRange) {
	const maxWarningCount = 5
	for _, missing := range ranges[:min(len(ranges), maxWarningCount)] {
		subject, from, to := "records may be missing", "an unknown time", "now"
		if missing.Count > 0 {
			subject = textfmt.FormatCount(missing.Count, "record") + " dropped"
		}
		if !missing.From.IsZero() {
			from = formatLocalTime(missing.From)
		}
		if !missing.To.IsZero() {
			to = formatLocalTime(missing.To)
		}
		a.stderr.printLinef("warning: node %s: %s from %s to %s: %s", nodeid.Shorten(missing.Node), subject, from, to, missing.Reason)
	}
	if len(ranges) > maxWarningCount {
		a.stderr.printLinef("warning: --json lists %s", textfmt.FormatCount(len(ranges)-maxWarningCount, "earlier range"))
	}
}

// suggestRecordedJob suggests the job name nearest to name among the latest records.
func suggestRecordedJob(ctx context.Context, reader *history.Reader, name string) string {
	page, _ := reader.Runs(ctx, history.Filter{Limit: history.MaxLimit}) // an error only suppresses the suggestion
	names := mapToStrings(page.Items, func(r history.Record) string { return r.Job })
	return includeIf(name != "" && !slices.Contains(names, name), inputparse.FormatSuggestion(name, names))
}

func newRecordsTable(records []history.Record) *table {
	t := newTable("ID", "JOB", "TASK", "SHARD", "SCHEDULED", "OUTCOME", "DURATION", "NODE", "DETAIL")
	for _, r := range records {
		t.addRow(r.ID, r.Job, r.TaskID, job.FormatShard(r.Shard), formatLocalTime(r.Scheduled), r.Outcome, formatRunDuration(r),
			nodeid.Shorten(r.Node), formatRecordDetail(r))
	}
	return t
}

func formatRunDuration(r history.Record) string {
	return includeIf(!r.Finished.IsZero(), formatDuration(r.Duration()))
}

// formatRecordDetail lists how r differs from a first attempt on schedule.
func formatRecordDetail(r history.Record) string {
	return joinNonEmpty(includeIf(r.Repaired, "succeeded since"), includeIf(r.Passed > 1, textfmt.FormatCount(r.Passed, "tick")),
		includeIf(r.Cause != job.CauseSchedule && r.Cause != job.CauseTask, string(r.Cause)), formatAttempt(r.Attempt, r.Recovered), r.Reason)
}

func newMovesTable(moves []history.Move) *table {
	t := newTable("TIME", "JOB", "SHARD", "FROM", "TO", "REASON")
	for _, m := range moves {
		t.addRow(formatLocalTime(m.Time), m.Job, job.FormatShard(m.Shard), nodeid.Shorten(m.From), nodeid.Shorten(m.To), m.Reason)
	}
	return t
}

func (a *app) printRecord(r history.Record) {
	t := newTable()
	t.addField("Job", r.Job)
	t.addField("Task", r.TaskID)
	t.addField("Shard", fmt.Sprintf("%s of %d", job.FormatShard(r.Shard), r.Shards))
	t.addField("Parameter", r.ShardParam)
	t.addField("Key", r.Key)
	t.addField("Cause", string(r.Cause))
	t.addField("Scheduled", formatTimeWithAge(r.Scheduled, time.Now()))
	t.addField("Through", inputparse.FormatTime(r.Through.Local()))
	t.addField("Ticks", formatNonZero(r.Passed))
	t.addField("Started", inputparse.FormatTime(r.Started.Local()))
	t.addField("Duration", formatRunDuration(r))
	t.addField("Node", r.Node)
	t.addField("Attempt", formatNonZero(r.Attempt))
	t.addField("Missed", formatNonZero(r.Missed))
	t.addField("Recovered", formatNonZero(r.Recovered))
	t.addField("Overran", formatNonZero(r.Overran))
	t.addField("Outcome", joinNonEmpty(string(r.Outcome), includeIf(r.Repaired, "but has succeeded since")))
	a.stdout.printTable(t)
	outputTitle := "Output" + includeIf(r.OutputOffset > 0, ", without its first "+textfmt.FormatCount(r.OutputOffset, "character"))
	for _, part := range [][2]string{{"Reason", r.Reason}, {outputTitle, r.Output}} {
		if part[1] != "" {
			a.stdout.printHeading(part[0])
			a.stdout.printBlock("  ", part[1])
		}
	}
}
