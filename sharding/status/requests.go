package status

import (
	"slices"
	"time"

	"github.com/shardcron/shardcron/job"
)

// Ticket is a request in a job's queue. Job and ID are enough to wait for it.
type Ticket struct {
	Job string `json:"job"`
	// ID increases with the request's position in the queue.
	ID    int64     `json:"id"`
	Cause job.Cause `json:"cause"`
	// Tick is the middle part of each run's Key.
	Tick      string            `json:"tick"`
	Trigger   string            `json:"trigger,omitempty"`
	Scheduled time.Time         `json:"scheduled"`
	Created   time.Time         `json:"created"`
	Data      map[string]string `json:"data,omitempty"`
	// Shards is empty if the request is for all of them.
	Shards    []int `json:"shards,omitempty"`
	Withdrawn bool  `json:"withdrawn,omitempty"`
}

// Reply is the result of a request.
type Reply struct {
	Ticket Ticket `json:"ticket"`
	// Results has one entry for each targeted shard, and one for each hook that failed.
	Results []job.Result `json:"results"`
}

// Succeeded reports whether every targeted shard succeeded.
func (r Reply) Succeeded() bool {
	return len(r.Results) > 0 && !slices.ContainsFunc(r.Results, func(s job.Result) bool { return s.Outcome != job.Succeeded })
}

// Interruption is a run whose cancellation was requested.
type Interruption struct {
	Flight
	// Stopped is false if the run was still in flight a few seconds later, as when its handler ignores its context.
	Stopped bool `json:"stopped"`
}

// InFlight is the outcome that a [Tick] reports for a shard that is running it.
const InFlight job.Outcome = "running"

// Tick is a due time or a request, with each shard's outcome for it.
type Tick struct {
	// Tick is the middle part of each run's Key. A rerun is a separate entry with the same Tick.
	Tick      string    `json:"tick"`
	Trigger   string    `json:"trigger,omitempty"`
	Cause     job.Cause `json:"cause"`
	Scheduled time.Time `json:"scheduled"`
	// Request is the [Ticket.ID] of a tick that a request created, and Requested is the request's creation time.
	Request   int64     `json:"request,omitempty"`
	Requested time.Time `json:"requested,omitzero"`
	// Shards is the job's shard count at the tick, and Data is that of its request. Only Client.ListTicks sets them.
	Shards int               `json:"shards,omitempty"`
	Data   map[string]string `json:"data,omitempty"`
	// Results has an entry for each targeted shard. Its outcome is final, or pending, running, retrying or, after compaction, unknown.
	Results []job.Result `json:"results"`
}
