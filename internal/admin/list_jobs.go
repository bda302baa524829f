package admin

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/shardcron/shardcron/internal/inspect"
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/registry"
	"github.com/shardcron/shardcron/sharding/status"
)

// ListJobs returns one page of jobs. It reads ranges of names, each larger than the last, until the page is full.
func (a *Admin) ListJobs(ctx context.Context, options status.ListJobsOptions) (status.JobPage, error) {
	const growthFactor, maxRangeSize = 4, job.MaxPageSize + 1
	limit := cmp.Or(options.Limit, 100)
	if limit < 0 || limit > job.MaxPageSize {
		return status.JobPage{}, errutil.Errorf(job.ErrInvalid, "Limit %d: must be from 1 to %d", limit, job.MaxPageSize)
	}
	for _, expected := range options.States {
		if !slices.Contains(status.States(), expected) {
			return status.JobPage{}, errutil.Errorf(job.ErrInvalid, "States %.80q: must be one of %v", expected, status.States())
		}
	}
	after, err := parseJobCursor(options.Cursor)
	if err != nil {
		return status.JobPage{}, err
	}
	text := strings.ToLower(options.Contains)
	query := registry.JobRange{
		Prefix: options.Prefix, After: after, Size: limit + 1,
		IsSelected: func(name string) bool { return strings.Contains(strings.ToLower(name), text) },
	}
	page := status.JobPage{Jobs: []status.Job{}}
	for {
		result, err := a.store.ReadJobRange(ctx, query)
		if err != nil {
			return status.JobPage{}, err
		}
		for _, name := range result.Names {
			summary, isMatch := matchJob(result.Snapshot, name, &options)
			if isMatch && len(page.Jobs) == limit {
				page.Next = base64.RawURLEncoding.EncodeToString([]byte(jobCursorPrefix + page.Jobs[limit-1].Name))
				return page, nil
			} else if isMatch {
				page.Jobs = append(page.Jobs, summary)
			}
		}
		if result.Last == "" {
			return page, nil
		}
		query.After, query.Size = result.Last, min(query.Size*growthFactor, maxRangeSize)
	}
}

// jobCursorPrefix precedes the last name of a page in its cursor, so that other text is rejected.
const jobCursorPrefix = "job:"

func parseJobCursor(cursor string) (after string, err error) {
	data, err := base64.RawURLEncoding.DecodeString(cursor)
	after, hasPrefix := strings.CutPrefix(string(data), jobCursorPrefix)
	if cursor != "" && (err != nil || !hasPrefix) {
		return "", errutil.Errorf(job.ErrInvalid, "Cursor %.80q is not the Next of an earlier page", cursor)
	}
	return after, nil
}

func matchJob(snapshot *state.Snapshot, name string, options *status.ListJobsOptions) (summary status.Job, isMatch bool) {
	if options.Group != "" && cmp.Or(snapshot.Jobs[name].DesiredDefinition(), &state.Definition{}).Group != options.Group {
		return summary, false
	}
	summary = inspect.SummarizeJob(snapshot, name)
	return summary, (len(options.States) == 0 || summary.HasState(options.States...)) && (!options.NeedsAttention || summary.NeedsAttention())
}
