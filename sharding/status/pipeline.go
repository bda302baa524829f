package status

import (
	"time"

	"github.com/shardcron/shardcron/job"
)

// Pipeline is a graph of jobs, with the state of each at one tick.
type Pipeline struct {
	// Scheduled is the time that was asked for. Each job is shown at its latest tick at or before it.
	Scheduled time.Time `json:"scheduled"`
	// Jobs has each job after its upstreams.
	Jobs []PipelineJob `json:"jobs"`
}

// PipelineJob is one job of a [Pipeline].
type PipelineJob struct {
	Name      string   `json:"name"`
	DependsOn string   `json:"depends_on,omitempty"`
	WaitFor   []string `json:"wait_for,omitempty"`
	Shards    int      `json:"shards"`
	// Tick is the middle part of each run's Key. It and Scheduled are unset if the job has no tick at that time.
	Tick      string    `json:"tick,omitempty"`
	Scheduled time.Time `json:"scheduled,omitzero"`
	// Outcome is succeeded if every shard has, and pending or running while any shard is. Otherwise it is the worst outcome,
	// which AffectedShards have, for Reason.
	Outcome        job.Outcome `json:"outcome"`
	AffectedShards []int       `json:"affected_shards,omitempty"`
	Reason         string      `json:"reason,omitempty"`
	Unresolved     bool        `json:"unresolved,omitempty"`
	// Blockers holds the upstream runs that a blocked, skipped or pending tick waits for.
	Blockers []Blocker `json:"blockers,omitempty"`
}

// Blocker is an upstream tick that has not succeeded, for a cause of its own.
type Blocker struct {
	Job       string      `json:"job"`
	Tick      string      `json:"tick,omitempty"`
	Scheduled time.Time   `json:"scheduled,omitzero"`
	Outcome   job.Outcome `json:"outcome"`
	Shards    []int       `json:"shards,omitempty"`
	Reason    string      `json:"reason,omitempty"`
	// Repair is the shardcron command line that reruns it, if one can.
	Repair string `json:"repair,omitempty"`
}

// TickResults holds what a job's shards and hooks gave to Run.SetResult at one tick.
type TickResults struct {
	Job       string       `json:"job"`
	Tick      string       `json:"tick"`
	Scheduled time.Time    `json:"scheduled"`
	Results   []job.Result `json:"results"`
}

// Pool is a limit on runs that jobs share.
type Pool struct {
	Name string `json:"name"`
	// Limit is the lowest of its jobs' limits.
	Limit int       `json:"limit"`
	Jobs  []PoolJob `json:"jobs"`
	// Holders and Waiters are in the order in which they asked.
	Holders []Permit `json:"holders"`
	Waiters []Permit `json:"waiters"`
}

// PoolJob is a job that names a pool, with the limit that it gives.
type PoolJob struct {
	Name  string `json:"name"`
	Limit int    `json:"limit"`
}

// Permit is a run that holds or waits for a permit of a pool.
type Permit struct {
	Job       string    `json:"job"`
	Shard     int       `json:"shard"`
	Key       string    `json:"key"`
	Node      string    `json:"node"`
	Requested time.Time `json:"requested"`
}
