package state

// Report holds the states of the shards that one node owns of one job.
type Report struct {
	Entries []ReportEntry `json:"entries"`
	// Watched means that the leader or other nodes wait for the report, so it is stored under the watched
	// prefix.
	Watched bool `json:"-"`
	// Outbox is nil, or must be stored in the same transaction.
	Outbox *OutboxBatch `json:"-"`
	// Results must be stored in the same transaction too.
	Results []StoredResult `json:"-"`
}

// ReportEntry holds one state for all shards that share it, which in a healthy job is most of them.
type ReportEntry struct {
	Shards []int `json:"shards"`
	Fence  int64 `json:"fence"`
	// Released means that State is final: the node no longer runs the shards.
	Released bool       `json:"released,omitempty"`
	State    ShardState `json:"state"`
}

// AddEntry records a copy of a shard's state.
func (r *Report) AddEntry(shard int, fence int64, released bool, state *ShardState) {
	const searchWindow = 8 // keeps a report of all-different states linear
	for i := len(r.Entries) - 1; i >= max(0, len(r.Entries)-searchWindow); i-- {
		if e := &r.Entries[i]; e.Fence == fence && e.Released == released && e.State.Equal(state) {
			e.Shards = append(e.Shards, shard)
			return
		}
	}
	r.Entries = append(r.Entries, ReportEntry{Shards: []int{shard}, Fence: fence, Released: released, State: state.Clone()})
}

// FinalReports holds the last reports of a node whose key is deleted. The write guard keeps them from changing.
type FinalReports struct {
	// CleanExit means that the node released every shard that it had started before it left.
	CleanExit bool
	// Reports is keyed by job.
	Reports map[string]*Report
}
