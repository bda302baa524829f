package console

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

const (
	maxSampleSize = 20
	// reportPeriod is how long the overview reports a skipped tick, or a deadline that was missed by a tick that has since completed.
	reportPeriod = 24 * time.Hour
)

// sample is the start of a list, with its length.
type sample[T any] struct {
	Items      []T `json:"items,omitempty" jsonschema:"At most 20."`
	TotalCount int `json:"total"`
}

func (s *sample[T]) addIf(condition bool, item *T) {
	if condition {
		if s.TotalCount++; len(s.Items) < maxSampleSize {
			s.Items = append(s.Items, *item)
		}
	}
}

type overviewResponse struct {
	Time           time.Time             `json:"time" jsonschema:"When etcd was read."`
	Format         int                   `json:"format" jsonschema:"The namespace's stored format."`
	Leader         string                `json:"leader,omitempty"`
	NodeCount      int                   `json:"nodes"`
	JobCount       int                   `json:"jobs"`
	ShardCount     int                   `json:"shards"`
	StateCounts    map[string]int        `json:"states" jsonschema:"The number of jobs in each state."`
	UnhealthyCount int                   `json:"attention_total" jsonschema:"The number of jobs that need operator action, in any state."`
	Unhealthy      []shardcron.JobStatus `json:"attention" jsonschema:"Up to 20 jobs that need operator action, the most severe first."`
	Warnings       []shardcron.Finding   `json:"warnings,omitempty" jsonschema:"The faults of the cluster that belong to no job."`
	Upcoming       []shardcron.JobStatus `json:"upcoming" jsonschema:"The next 8 jobs to fire."`

	UnresolvedCount int64                       `json:"unresolved" jsonschema:"The number of unresolved runs. It leaves out damaged jobs."`
	PausedCount     int                         `json:"jobs_with_pauses" jsonschema:"The number of jobs that are paused wholly or partly."`
	Stuck           sample[shardcron.RunStatus] `json:"stuck"`
	MissedDeadlines sample[shardcron.JobStatus] `json:"missed_deadlines" jsonschema:"Jobs that are past their deadline, or missed one in the last day."`
	Quarantined     sample[shardcron.JobStatus] `json:"quarantined"`
	Impaired        sample[shardcron.JobStatus] `json:"impaired" jsonschema:"Jobs that are damaged, overdue, retrying, without a node or not run as defined."`
}

func (s *apiServer) getOverview(req *request, _ empty) (overviewResponse, error) {
	view, err := s.viewCache.getValue(req.ctx)
	if err != nil {
		return overviewResponse{}, err
	}
	return view.getSummary(), nil
}

func (v *clusterView) summarize() overviewResponse {
	response := overviewResponse{
		Time: v.Time, Format: v.Format, Leader: v.Leader, NodeCount: len(v.Nodes), JobCount: len(v.jobs), StateCounts: map[string]int{},
		Warnings: v.Warnings,
	}
	severityOrder := status.States()
	var unhealthy, upcoming []*shardcron.JobStatus
	for _, listed := range v.jobs {
		j := listed.JobStatus
		response.StateCounts[string(j.State)]++
		response.ShardCount += j.Shards
		if j.State == status.Deleting {
			continue
		}
		response.UnresolvedCount += j.Unresolved
		if len(j.Pauses) > 0 {
			response.PausedCount++
		}
		if j.NeedsAttention() {
			response.UnhealthyCount++
			unhealthy = insertBounded(unhealthy, j, maxSampleSize, func(a, b *shardcron.JobStatus) int {
				return cmp.Compare(slices.Index(severityOrder, a.State), slices.Index(severityOrder, b.State))
			})
		}
		if !j.Next.IsZero() {
			upcoming = insertBounded(upcoming, j, 8, func(a, b *shardcron.JobStatus) int { return a.Next.Compare(b.Next) })
		}
		response.MissedDeadlines.addIf(j.PastDeadline || !j.DeadlineMissed.IsZero() && v.Time.Sub(j.DeadlineMissed) < reportPeriod, j)
		response.Quarantined.addIf(len(j.Quarantined) > 0, j)
		response.Impaired.addIf(isImpaired(j), j)
	}
	for i := range v.Running {
		response.Stuck.addIf(!v.Running[i].StuckSince.IsZero(), &v.Running[i])
	}
	response.Unhealthy, response.Upcoming = dereferenceAll(unhealthy), dereferenceAll(upcoming)
	return response
}

// isImpaired reports whether j has a fault other than an unresolved or stuck run, a missed deadline or a quarantine.
func isImpaired(j *shardcron.JobStatus) bool {
	return j.Problem != "" || !j.OverdueSince.IsZero() || j.State == status.Damaged || j.State == status.NoNode ||
		j.State == status.NoUpstream || j.State == status.Failing && j.Unresolved == 0
}

// insertBounded inserts item into sorted after its equals, and keeps the first limit elements.
func insertBounded[T any](sorted []T, item T, limit int, compare func(a, b T) int) []T {
	i := len(sorted)
	for i > 0 && compare(item, sorted[i-1]) < 0 {
		i--
	}
	sorted = slices.Insert(sorted, i, item)
	return sorted[:min(limit, len(sorted))]
}

// skippedJob totals the runs of one job that a policy did not run.
type skippedJob struct {
	Job      string            `json:"job"`
	RunCount int64             `json:"count"`
	Latest   shardcron.Failure `json:"latest"`
}

type skipsResponse struct {
	Since    time.Time          `json:"since"`
	RunCount int64              `json:"count" jsonschema:"The number of skipped or coalesced runs of all jobs."`
	Jobs     sample[skippedJob] `json:"jobs" jsonschema:"Those with the most runs first."`
}

func (s *apiServer) loadSkips(ctx context.Context) (skipsResponse, error) {
	response := skipsResponse{Since: time.Now().Add(-reportPeriod)}
	options := shardcron.ListFailuresOptions{From: response.Since, Skipped: true, Limit: job.MaxPageSize}
	var jobs []skippedJob
	for hasMore := true; hasMore; hasMore = options.Cursor != "" {
		page, err := s.client.ListFailures(ctx, options)
		if err != nil {
			return response, err
		}
		options.Cursor = page.Next
		for _, failure := range page.Failures { // ordered by job and time
			if !failure.Outcome.IsPolicySkip() || failure.Unresolved || failure.Resolution != "" {
				continue
			}
			if len(jobs) == 0 || jobs[len(jobs)-1].Job != failure.Job {
				jobs = append(jobs, skippedJob{Job: failure.Job})
			}
			last := &jobs[len(jobs)-1]
			last.RunCount, last.Latest = last.RunCount+failure.Count, failure
			response.RunCount += failure.Count
		}
	}
	slices.SortStableFunc(jobs, func(a, b skippedJob) int { return cmp.Compare(b.RunCount, a.RunCount) })
	response.Jobs = sample[skippedJob]{takeFirst(jobs, maxSampleSize), len(jobs)}
	return response, nil
}
