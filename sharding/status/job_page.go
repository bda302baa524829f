package status

import "slices"

// ListJobsOptions selects a page of jobs. A job must match every field that is set.
type ListJobsOptions struct {
	// Prefix selects the names that start with it, and Contains those that contain it in any letter case.
	Prefix   string `json:"prefix,omitempty"`
	Contains string `json:"contains,omitempty"`
	Group    string `json:"group,omitempty"`
	// States selects the jobs that are in one of them, as [Job.HasState] defines it.
	States []State `json:"states,omitempty"`
	// NeedsAttention selects the jobs for which [Job.NeedsAttention] is true.
	NeedsAttention bool `json:"needs_attention,omitempty"`
	// Cursor is the Next of the previous page. Limit is the page's size: 100 by default, and at most [job.MaxPageSize].
	Cursor string `json:"cursor,omitempty"`
	Limit  int    `json:"limit,omitempty"`
}

// JobPage is one page of jobs.
type JobPage struct {
	Jobs []Job `json:"jobs"`
	// Next is the cursor of the next page, or empty on the last.
	Next string `json:"next,omitempty"`
}

// HasState reports whether the job is in one of states. [PastDeadline] also matches a job whose State takes precedence over it.
func (j *Job) HasState(states ...State) bool {
	return slices.Contains(states, j.State) || j.PastDeadline && slices.Contains(states, PastDeadline)
}
