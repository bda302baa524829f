package state

import "github.com/shardcron/shardcron/job"

// Permit is one run's entry in a pool's queue. The first entries, up to the pool's limit, may run. An entry's index only
// falls, so a node whose watch is behind never starts a run too early.
type Permit struct {
	Job         string     `json:"job"`
	Shard       int        `json:"shard"`
	Key         string     `json:"key"`
	RequestedAt job.Millis `json:"requested"`
	// Limit is the pool's, as the node knew it.
	Limit int `json:"limit"`

	// Pool, Node and Sequence are the parts of the key. Revision is its create revision, which with the key orders the queue.
	Pool, Node, Sequence string `json:"-"`
	Revision             int64  `json:"-"`
}
