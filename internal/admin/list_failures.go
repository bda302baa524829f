package admin

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"

	"github.com/shardcron/shardcron/internal/inspect"
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/internal/util/jsontext"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

// failureCursor is the position of the last failure of a page.
type failureCursor struct {
	Job string `json:"job"`
	inspect.FailurePosition
}

func parseFailureCursor(text string) (cursor failureCursor, err error) {
	data, err := base64.RawURLEncoding.DecodeString(text)
	if text != "" && cmp.Or(err, json.Unmarshal(data, &cursor)) != nil {
		return cursor, errutil.Errorf(job.ErrInvalid, "Cursor %.80q is not the Next of an earlier page", text)
	}
	return cursor, nil
}

// ListFailures returns one page of the failures of one job or of all.
func (a *Admin) ListFailures(ctx context.Context, options job.ListFailuresOptions) (status.FailurePage, error) {
	page, limit := status.FailurePage{Failures: []status.Failure{}}, cmp.Or(options.Limit, 100)
	if limit < 0 || limit > job.MaxPageSize {
		return page, errutil.Errorf(job.ErrInvalid, "Limit %d: must be from 1 to %d", limit, job.MaxPageSize)
	}
	cursor, err := parseFailureCursor(options.Cursor)
	if err != nil {
		return page, err
	}
	var snapshot *state.Snapshot
	var only *inspect.History
	if options.Job == "" {
		snapshot, err = a.store.ReadAllFailures(ctx)
	} else {
		only, snapshot, err = a.readHistory(ctx, options.Job, 0)
	}
	if err != nil {
		return page, err
	}
	selection, err := newSelection(only, options.RunFilter)
	if err != nil {
		return page, err
	}
	last := cursor
	for _, name := range snapshot.ListJobNames() {
		records := snapshot.Jobs[name]
		if options.Job != "" && name != options.Job { // it is upstream
			continue
		}
		if len(records.DecodeErrors) > 0 {
			page.Damaged = append(page.Damaged, name)
		}
		if len(records.DecodeErrors) > 0 || records.Settings.Deleted || records.Plan == nil {
			continue
		}
		if records.Queue.FailedCount > 0 && hasSameJSON(options.RunFilter, job.RunFilter{}) {
			page.Unresolved += records.Queue.FailedCount
			if name > cursor.Job && page.Next == "" && len(page.Failures) == limit {
				page.Next = base64.RawURLEncoding.EncodeToString(jsontext.Encode(last))
			} else if name > cursor.Job && page.Next == "" {
				page.Failures, last = append(page.Failures, inspect.NewFailedTasksEntry(snapshot, name)), failureCursor{Job: name}
			}
		}
		ledger := records.BuildLedger()
		unresolved := inspect.SelectRuns(ledger, selection, state.RunAttributes.IsUnresolved)
		page.Unresolved += countRuns(unresolved)
		if name < cursor.Job || page.Next != "" || len(unresolved) == 0 && (!options.Skipped || len(ledger.Runs)+len(ledger.Skips) == 0) {
			continue
		}
		var after inspect.FailurePosition
		if name == cursor.Job {
			after = cursor.FailurePosition
		}
		history := inspect.NewHistory(snapshot, name)
		for _, segment := range history.ListFailures(selection, options.Skipped, after, limit+1-len(page.Failures)) {
			if len(page.Failures) == limit {
				page.Next = base64.RawURLEncoding.EncodeToString(jsontext.Encode(last))
				break
			}
			page.Failures, last = append(page.Failures, history.NewFailure(segment)), failureCursor{name, segment.Position()}
		}
	}
	return page, nil
}

func countRuns(ranges []state.RunRange) (count int64) {
	for i := range ranges {
		count += ranges[i].RunCount()
	}
	return count
}

// VerifyTicks reports whether every selected run of a job has succeeded.
func (a *Admin) VerifyTicks(ctx context.Context, name string, options job.VerifyOptions) (status.Verification, error) {
	if options.From.IsZero() {
		return status.Verification{}, errutil.Errorf(job.ErrInvalid, "verification of job %q: From is required", name)
	}
	history, snapshot, err := a.readHistory(ctx, name, 0)
	if err != nil {
		return status.Verification{}, err
	}
	to := cmp.Or(options.To, snapshot.Now)
	selection, err := newSelection(history, job.RunFilter{Trigger: options.Trigger, From: options.From, To: to, Shards: options.Shards})
	if err != nil {
		return status.Verification{}, err
	}
	if limit := snapshot.Now.AddDate(1, 0, 0); to.After(limit) { // counting the ticks of centuries takes seconds
		return status.Verification{}, errutil.Errorf(job.ErrInvalid, "To (%s) is more than a year in the future", formatTime(to))
	}
	timelines := slices.DeleteFunc(history.ListTimelines(), func(t *state.Timeline) bool {
		return options.Trigger != "" && t.Trigger.Name != options.Trigger
	})
	if len(timelines) == 0 {
		return status.Verification{}, errutil.Errorf(job.ErrNotFound, "job %q has no trigger and inherits none, so it has no ticks to verify; list its failures", name)
	}
	result := history.VerifyTicks(timelines, selection.From, selection.To, selection.Shards)
	if result.Runs == 0 { // an empty range must not pass for a complete one
		return status.Verification{}, errutil.Errorf(job.ErrNotFound, "job %q has no tick from %s to %s", name, formatTime(options.From), formatTime(to))
	}
	return result, nil
}
