package status

// CompactionFlags are the etcd flags that enable automatic compaction.
const CompactionFlags = "--auto-compaction-mode=periodic --auto-compaction-retention=5m"

// Severity ranks a [Finding].
type Severity string

// The severities, from least to most severe.
const (
	Fine    Severity = "ok"
	Warning Severity = "warning"
	Fault   Severity = "fault"
)

// Finding is one diagnostic message, with the recommended action.
type Finding struct {
	Severity Severity `json:"severity"`
	// Topic is a word such as "space" or "clocks".
	Topic  string `json:"topic"`
	Text   string `json:"text"`
	Advice string `json:"advice,omitempty"`
}

// Explanation says why a job is or is not running.
type Explanation struct {
	Job     string `json:"job"`
	State   State  `json:"state"`
	Summary string `json:"summary"`
	// Findings has at least one entry, the most severe first.
	Findings []Finding `json:"findings"`
}

// Checkup is the health of etcd and of a namespace.
type Checkup struct {
	// Healthy means that no finding is a fault.
	Healthy bool `json:"healthy"`
	// Findings has the most severe first.
	Findings []Finding `json:"findings"`
	Members  []Member  `json:"members"`
}

// Member is the status of one etcd endpoint.
type Member struct {
	Endpoint string `json:"endpoint"`
	Version  string `json:"version,omitempty"`
	Space    Space  `json:"space,omitzero"`
	// Alarms holds the cluster's alarms and the member's own errors.
	Alarms []string `json:"alarms,omitempty"`
	// Error says why the status request failed. Forbidden means that the user lacks permission for it.
	Error     string `json:"error,omitempty"`
	Forbidden bool   `json:"forbidden,omitempty"`
}

// DefaultQuota is the quota of an etcd that was started without --quota-backend-bytes.
const DefaultQuota = 2 << 30

// Space is the storage usage of an etcd member, in bytes.
type Space struct {
	// Size is the size of the database file, which Quota limits. InUse excludes the pages that compaction has freed.
	Size  int64 `json:"size"`
	InUse int64 `json:"in_use"`
	// Quota is 0 if etcd reports none: before 3.6, or when it is disabled.
	Quota int64 `json:"quota"`
	// Revision is etcd's current revision.
	Revision int64 `json:"revision"`
}
