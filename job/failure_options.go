package job

import "time"

// RunFilter selects runs of a job. Its zero value selects all.
type RunFilter struct {
	// Trigger selects the ticks of one trigger.
	Trigger string `json:"trigger,omitempty"`
	// Tick selects one tick by its name, or one run by its Key.
	Tick string `json:"tick,omitempty"`
	// From and To bound Run.Scheduled, and are inclusive.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
	// Shards may include [AfterHook].
	Shards []int `json:"shards,omitempty"`
}

// ListFailuresOptions selects a page of failures.
type ListFailuresOptions struct {
	// Job is empty for all jobs.
	Job string `json:"job,omitempty"`
	RunFilter
	// Skipped adds the runs that did not succeed and are not unresolved: those that a policy did not run, and
	// acknowledged or superseded failures.
	Skipped bool `json:"skipped,omitempty"`
	// Cursor is the Next of the previous page. Limit is the page's size: 100 by default, and at most [MaxPageSize].
	Cursor string `json:"cursor,omitempty"`
	Limit  int    `json:"limit,omitempty"`
}

// RerunFailuresOptions selects the unresolved runs to rerun.
type RerunFailuresOptions struct {
	RunFilter
	// Skipped adds the runs that a policy did not run.
	Skipped bool `json:"skipped,omitempty"`
	// PresentShards is as in [RerunOptions].
	PresentShards bool `json:"present_shards,omitempty"`
}

// AcknowledgeOptions selects the unresolved runs to resolve without a run.
type AcknowledgeOptions struct {
	RunFilter
	// Note says why they need no rerun, in at most [MaxNoteBytes].
	Note string `json:"note,omitempty"`
}

// VerifyOptions selects the scheduled ticks to verify.
type VerifyOptions struct {
	// Trigger is empty for all triggers, including removed ones.
	Trigger string `json:"trigger,omitempty"`
	// From is required, and both are inclusive. A zero To means now.
	From time.Time `json:"from"`
	To   time.Time `json:"to,omitzero"`
	// Shards is empty for all.
	Shards []int `json:"shards,omitempty"`
}

// ListTicksOptions selects a page of a job's ticks.
type ListTicksOptions struct {
	// From and To bound Run.Scheduled, and are inclusive. With From the page has the earliest ticks of the range, and else the latest.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
	// Limit counts distinct times, so that no page splits the ticks of one: 20 by default, and at most [MaxListedTicks].
	Limit int `json:"limit,omitempty"`
}
