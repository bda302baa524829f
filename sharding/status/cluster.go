package status

import "time"

// Overview is a whole namespace at one revision.
type Overview struct {
	Time     time.Time `json:"time"`
	Revision int64     `json:"revision"`
	// Format is the namespace's stored format.
	Format int `json:"format"`
	// Warnings holds the faults of the cluster that belong to no job.
	Warnings []Finding `json:"warnings,omitempty"`
	// Leader is a node's id, or empty while there is no leader.
	Leader string `json:"leader,omitempty"`
	// Jobs is sorted by name, Nodes by id, and Running by job and shard.
	Jobs    []Job    `json:"jobs"`
	Nodes   []Node   `json:"nodes"`
	Running []Flight `json:"running"`
	// Pools is sorted by name.
	Pools []Pool `json:"pools,omitempty"`
}

// Node is a live scheduler.
type Node struct {
	ID     string            `json:"id"`
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
	Weight int               `json:"weight"`
	// State is active, standby, draining (it is shutting down), drained (by an operator) or joining.
	State  string    `json:"state"`
	Leader bool      `json:"leader"`
	Joined time.Time `json:"joined"`
	// ClockAhead is how far its clock was ahead of its peers' when it last compared them.
	ClockAhead time.Duration `json:"clock_ahead_ns"`
	// Declares counts the jobs in its code. Handlers are those that stored jobs can name.
	Declares int      `json:"declares"`
	Handlers []string `json:"handlers,omitempty"`
	// Shards counts the shards that it owns, and Running its runs in flight.
	Shards  int `json:"shards"`
	Running int `json:"running"`
	// Holds lists its shards by job.
	Holds []Holding `json:"holds"`
	// Failing is set if the node fails nearly every run, while other nodes succeed.
	Failing *NodeFailures `json:"failing,omitempty"`
}

// NodeFailures counts the recent runs of a node that is suspected of causing their failures.
type NodeFailures struct {
	// Failed totals its shards' consecutive failures. Runs adds the latest run of each shard that succeeds.
	Failed int64 `json:"failed"`
	Runs   int64 `json:"runs"`
	// Jobs are the jobs that fail on it, sorted by name.
	Jobs []string `json:"jobs"`
}

// Holding is the shards that one node owns of one job.
type Holding struct {
	Job    string `json:"job"`
	Shards []int  `json:"shards"`
}

// DumpSummary counts the contents of a dump.
type DumpSummary struct {
	// Namespace and Time say where and when the dump was taken.
	Namespace   string    `json:"namespace"`
	Time        time.Time `json:"time"`
	Jobs        int       `json:"jobs"`
	Requests    int       `json:"requests"`
	Checkpoints int       `json:"checkpoints"`
}

// Upgrade is the result of raising a namespace's stored format. Both are equal if it had the latest already.
type Upgrade struct {
	PreviousFormat int `json:"previous_format"`
	Format         int `json:"format"`
}
