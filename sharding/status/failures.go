package status

import (
	"time"

	"github.com/shardcron/shardcron/job"
)

// Failure is a range of runs that did not succeed: those of Shards at consecutive ticks from From to To.
type Failure struct {
	Job string `json:"job"`
	// Trigger is empty for a manual run or one that followed another job.
	Trigger string    `json:"trigger"`
	Cause   job.Cause `json:"cause"`
	// UpstreamTrigger is the trigger of an upstream job whose ticks the runs followed.
	UpstreamTrigger string `json:"upstream_trigger,omitempty"`
	// Tick is the middle part of each run's Key, if the range has a single tick.
	Tick string `json:"tick,omitempty"`
	// Shards may include job.AfterHook.
	Shards  []int       `json:"shards"`
	From    time.Time   `json:"from"`
	To      time.Time   `json:"to"`
	Outcome job.Outcome `json:"outcome"`
	// Reason is the error of the latest run, or why it did not run. ReasonsVary means that other runs had another.
	Reason      string `json:"reason"`
	ReasonsVary bool   `json:"reasons_vary,omitempty"`
	// Node is the id of the node on which a broadcast job ran them.
	Node string `json:"node,omitempty"`
	// Count is the exact number of runs.
	Count int64 `json:"count"`
	// Unresolved means that the runs need a successful rerun or an acknowledgement.
	Unresolved bool `json:"unresolved"`
	// Merged means that the runs are an unknown subset of the range, because the job's record was full.
	Merged bool `json:"merged,omitempty"`
	// RerunQueued means that a rerun has been requested and has not ended.
	RerunQueued bool `json:"rerun_queued,omitempty"`
	// Resolution and Note are set on a failure that was resolved without a successful rerun.
	Resolution job.Resolution `json:"resolution,omitempty"`
	Note       string         `json:"note,omitempty"`
}

// FailurePage is one page of failures, ordered by job and then by From.
type FailurePage struct {
	Failures []Failure `json:"failures"`
	// Next is the cursor of the next page, or empty on the last.
	Next string `json:"next,omitempty"`
	// Unresolved counts the selected unresolved runs on all pages. A merged range that is partly selected counts whole.
	Unresolved int64 `json:"unresolved"`
	// Damaged lists the selected jobs whose records cannot be read, so that their failures are not known.
	Damaged []string `json:"damaged,omitempty"`
}

// RerunSummary counts the runs that a request to rerun failures selected.
type RerunSummary struct {
	// Queued counts the runs that this call queued, and AlreadyQueued those whose rerun was pending before it.
	Queued        int64 `json:"queued"`
	AlreadyQueued int64 `json:"already_queued"`
	// Blocked counts the selected runs that were not queued, because they start by themselves once their upstream is repaired.
	Blocked int64 `json:"blocked,omitempty"`
}

// Verification says whether every shard succeeded at every tick of a time range.
type Verification struct {
	Job  string    `json:"job"`
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Complete means that Succeeded equals Runs, and that no After hook of those ticks failed.
	Complete bool `json:"complete"`
	// Ticks counts the ticks in the range, Runs their runs on all shards, and Succeeded those known to have succeeded.
	Ticks     int64 `json:"ticks"`
	Runs      int64 `json:"runs"`
	Succeeded int64 `json:"succeeded"`
	// Incomplete lists the other runs, oldest first, including pending and unknown ones. Truncated means that it stops at
	// job.MaxPageSize entries.
	Incomplete []Failure `json:"incomplete"`
	Truncated  bool      `json:"truncated,omitempty"`
}
