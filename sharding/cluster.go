package sharding

import (
	"maps"
	"slices"

	"github.com/shardcron/shardcron/internal/state"
)

// Cluster is the leader's cached view of a namespace. The cache updates the exported fields, sets plans through
// [Cluster.SetPlan], and calls [Cluster.MarkDirty] for each affected job.
type Cluster struct {
	Nodes map[string]*state.Node
	// DepartedNodes holds the final reports of nodes that have left and that plans still name.
	DepartedNodes map[string]*state.FinalReports
	// Revision is the etcd revision that the view has reached, and ListedRevision that of its initial listing.
	Revision, ListedRevision int64
	// Format is the namespace's.
	Format int
	// Survivors holds the [state.HashNodeID] of nodes whose process outlived their lease.
	Survivors []string
	// DeletedFence is the highest fence of any deleted job.
	DeletedFence int64

	// A job is in jobs or in packed, never in both. dirty holds the jobs for the next replan, and backlog those for later ones.
	jobs                    map[string]*JobRecords
	packed                  map[string]*packedJob
	dirty                   map[string]bool
	backlog, packCandidates []string
	// displacedShardCount counts the shards whose removal, or move in a partial rebalance, may have left the loads uneven.
	displacedShardCount int

	shardCounts     map[string]int // by target owner, without hooks
	ownedSlotCounts map[string]int // by current owner
	dependencies    dependencyGraph
	hasReplanned    bool
	pools           poolIndex
	startTimes      state.StartTimesInterner
}

// JobRecords holds the records of one job. Each field must either be kept by packJob or make isPackable false.
type JobRecords struct {
	Settings *state.Settings
	// Requests are in queue order.
	Requests []state.Request
	// Reports holds the watched reports, by node.
	Reports map[string]*state.Report
	// CorruptRecords holds the decode error of each unreadable record, by key. The job is not replanned while
	// it has any.
	CorruptRecords map[string]error
	// HoldRevision is that of the key that stops the job's starts until its plan reflects Settings, or zero.
	HoldRevision int64
	// WriteRevision is that of the leader's last write of the job's plan, replies or join.
	WriteRevision int64
	// Join is nil unless the job has one.
	Join *state.Join
	// LegacyReplies holds the replies of format 1 until the plan is migrated.
	LegacyReplies []state.Reply

	plan *state.Plan
	// defined means that the job had a definition in the last replan.
	defined bool
	// lastPacked is what the records were decoded from, or nil.
	lastPacked *packedJob
}

// Plan returns the job's plan, or nil.
func (j *JobRecords) Plan() *state.Plan { return j.plan }

// NewCluster returns an empty view.
func NewCluster() *Cluster {
	return &Cluster{
		Format: state.Format1,
		Nodes:  map[string]*state.Node{}, DepartedNodes: map[string]*state.FinalReports{},
		jobs: map[string]*JobRecords{}, packed: map[string]*packedJob{}, dirty: map[string]bool{},
		shardCounts: map[string]int{}, ownedSlotCounts: map[string]int{},
		dependencies: newDependencyGraph(), pools: newPoolIndex(),
	}
}

// MarkDirty returns a job's records, and includes the job in the next [Cluster.Replan].
func (c *Cluster) MarkDirty(name string) *JobRecords {
	c.dirty[name] = true
	return c.GetJob(name)
}

// GetJob returns a job's records.
func (c *Cluster) GetJob(name string) *JobRecords {
	j := c.FindJob(name)
	if j == nil {
		j = &JobRecords{}
		c.jobs[name] = j
	}
	return j
}

// FindJob returns a job's records, or nil if it has none.
func (c *Cluster) FindJob(name string) *JobRecords {
	if j := c.jobs[name]; j != nil {
		return j
	}
	return c.unpackJob(name)
}

// hasJob reports whether a job exists, so that others can depend on it.
func (c *Cluster) hasJob(name string) bool {
	j := c.jobs[name]
	return j != nil && (j.defined || len(j.CorruptRecords) > 0) || c.IsPacked(name)
}

// MarkAllDirty includes every job, stored or declared, in the next [Cluster.Replan] or in the backlog.
func (c *Cluster) MarkAllDirty() {
	for name := range c.jobs {
		c.dirty[name] = true
	}
	var unplanned []string
	for _, manifest := range c.listManifests() {
		for name, definition := range manifest.Jobs {
			switch packed := c.packed[name]; {
			case !isDeferrable(definition) || packed != nil && packed.declared == nil:
				c.dirty[name] = true
			case packed == nil && c.jobs[name] == nil:
				unplanned = append(unplanned, name)
			}
		}
	}
	c.resetBacklog(unplanned)
}

// IsDirty reports whether the next [Cluster.Replan] includes the job, other than through the backlog.
func (c *Cluster) IsDirty(name string) bool { return c.dirty[name] }

// DirtyCount returns the number of jobs that await [Cluster.Replan].
func (c *Cluster) DirtyCount() int { return len(c.dirty) + len(c.backlog) }

// HasReplanned reports whether [Cluster.Replan] has been called.
func (c *Cluster) HasReplanned() bool { return c.hasReplanned }

// IsColdStart reports whether no shard has an owner.
func (c *Cluster) IsColdStart() bool { return len(c.ownedSlotCounts) == 0 }

// SetPlan records a job's stored plan, or with nil that it has none.
func (c *Cluster) SetPlan(name string, plan *state.Plan) {
	j := c.GetJob(name)
	if plan == nil && j.plan != nil {
		c.displacedShardCount += j.plan.Definition.Shards
	}
	c.countSlots(j.plan, -1)
	c.countSlots(plan, +1)
	j.plan = plan
}

func (c *Cluster) countSlots(plan *state.Plan, sign int) {
	if plan == nil {
		return
	}
	for i := range plan.Slots {
		s := &plan.Slots[i]
		addCount(c.ownedSlotCounts, s.Owner, sign)
		if s.Shard >= 0 {
			addCount(c.shardCounts, s.TargetOwner(), sign)
		}
	}
}

func addCount(counts map[string]int, node string, delta int) {
	if node == "" {
		return
	}
	counts[node] += delta
	if counts[node] == 0 {
		delete(counts, node)
	}
}

// ListMissingOwners returns the nodes that own shards and are no longer live.
func (c *Cluster) ListMissingOwners() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.ownedSlotCounts)), func(id string) bool { return c.Nodes[id] != nil })
}

// IsOwner reports whether any plan names the node as an owner.
func (c *Cluster) IsOwner(node string) bool { return c.ownedSlotCounts[node] > 0 }

// ListCorruptJobs returns the jobs that have a record that cannot be read.
func (c *Cluster) ListCorruptJobs() []string {
	var names []string
	for name, j := range c.jobs {
		if len(j.CorruptRecords) > 0 {
			names = append(names, name)
		}
	}
	return names
}

// listManifests returns the manifests of the live nodes, oldest first.
func (c *Cluster) listManifests() []*state.Manifest {
	var all []*state.Manifest
	for _, node := range c.Nodes {
		if node.Manifest != nil && !slices.Contains(all, node.Manifest) {
			all = append(all, node.Manifest)
		}
	}
	slices.SortFunc(all, func(a, b *state.Manifest) int { return int(a.Revision - b.Revision) })
	return all
}

// HasLegacyPlan reports whether any plan has format 1.
func (c *Cluster) HasLegacyPlan() bool {
	for _, j := range c.jobs {
		if j.plan != nil && j.plan.Format < state.Format2 {
			return true
		}
	}
	return false
}

// ComputeRequiredFormat returns the highest format that a declared job requires.
func (c *Cluster) ComputeRequiredFormat() (format int) {
	for _, manifest := range c.listManifests() {
		format = max(format, manifest.RequiredFormat)
	}
	return format
}
