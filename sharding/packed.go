package sharding

import (
	"cmp"
	"encoding/json"
	"slices"
	"unique"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/jsontext"
)

const (
	// replanBatchSize is the number of packed jobs that one replan decodes. It bounds the leader's memory, and the delay of
	// the first grants after a crash.
	replanBatchSize = 2000
	// maxPackedSlotCount keeps a job with many shards decoded, since each of its events would decode them all.
	maxPackedSlotCount = 32
)

// packedJob holds the records of an idle job as JSON, which takes a quarter of their decoded size. It is immutable.
type packedJob struct {
	encoded                        string
	planRevision, settingsRevision int64
	writeRevision                  int64
	// declared is the definition of a declared job's plan, which a manifest usually shares. It is nil for a stored job.
	declared *state.Definition
	// owner is the node that has all of the job's slots, or "".
	owner unique.Handle[string]
}

// packedRecords is the content of packedJob.encoded. It omits a stored job's Settings.Stored if that equals the plan's
// definition, and a declared job's Plan.Definition.
type packedRecords struct {
	Plan     *state.Plan     `json:"p,omitempty"`
	Settings *state.Settings `json:"s,omitempty"`
}

// PackIdleJobs packs the idle jobs that were decoded or replanned since the last call. It invalidates their [JobRecords].
func (c *Cluster) PackIdleJobs() {
	for _, name := range c.packCandidates {
		if !c.dirty[name] {
			c.packJob(name)
		}
	}
	c.packCandidates = nil
}

// DeferIfBusy moves an idle stored job from the dirty set to the backlog, if the next replan has a full batch already.
func (c *Cluster) DeferIfBusy(name string) {
	if j := c.jobs[name]; len(c.dirty) > replanBatchSize && j != nil && j.isStored() && c.packJob(name) {
		delete(c.dirty, name)
		c.backlog = append(c.backlog, name)
	}
}

// HasBacklog reports whether jobs await a later [Cluster.Replan].
func (c *Cluster) HasBacklog() bool { return len(c.backlog) > 0 }

// IsPacked reports whether [Cluster.FindJob] would decode the job. A packed job has no join and no dependents in its plan.
func (c *Cluster) IsPacked(name string) bool { return c.packed[name] != nil }

func (j *JobRecords) isStored() bool { return j.Settings != nil && j.Settings.Stored != nil }

func (j *JobRecords) isPackable() bool {
	plan := j.plan
	switch {
	case len(j.Requests)+len(j.Reports)+len(j.CorruptRecords)+len(j.LegacyReplies) > 0 || j.HoldRevision != 0 || j.Join != nil,
		j.Settings != nil && j.Settings.Deleted,
		plan != nil && (plan.Format < state.Format2 || plan.Definition.DependsOn != "" || len(plan.Downstream) > 0):
		return false
	case j.isStored():
		return j.Settings.Stored.DependsOn == "" && (plan == nil || plan.Definition.Handler != "" && len(plan.Slots) <= maxPackedSlotCount)
	}
	return j.defined && plan != nil && plan.Source == nil && len(plan.Slots) == 1 && isDeferrable(plan.Definition)
}

// isDeferrable reports whether a declared job may wait in the backlog: no other job's plan needs its definition, its expiry does
// not depend on its declaration, and its one shard has no base share that a partial rebalance would miss.
func isDeferrable(d *state.Definition) bool {
	return d.Shards == 1 && d.DependsOn == "" && d.Pool.Name == "" && d.TTLAfterFinished == 0 && !d.Broadcast && d.Queue == nil
}

func (c *Cluster) packJob(name string) bool {
	j := c.jobs[name]
	if j == nil || !j.isPackable() {
		return false
	}
	if !j.defined { // no replan has seen it yet
		c.dependencies.markStale(name)
		c.pools.setPool(name, j.Settings.Stored.Pool)
	}
	plan, settings := cmp.Or(j.plan, &state.Plan{}), cmp.Or(j.Settings, &state.Settings{})
	packed := &packedJob{planRevision: plan.Revision, settingsRevision: settings.Revision, writeRevision: j.WriteRevision}
	if !j.isStored() {
		packed.declared = plan.Definition
	}
	if last := j.lastPacked; last != nil && last.planRevision == packed.planRevision && last.settingsRevision == packed.settingsRevision {
		packed.encoded = last.encoded
	} else {
		records := packedRecords{j.plan, j.Settings}
		if packed.declared != nil {
			records.Plan = new(*plan)
			records.Plan.Definition = nil
		} else if j.plan != nil && state.SelectSource(nil, settings, nil).Equal(plan.Definition) {
			records.Settings = new(*settings)
			records.Settings.Stored = nil
		}
		packed.encoded = string(jsontext.Encode(&records))
	}
	packed.owner = unique.Make("")
	if len(plan.Slots) > 0 && !slices.ContainsFunc(plan.Slots, func(s state.Slot) bool { return s.Owner != plan.Slots[0].Owner }) {
		packed.owner = unique.Make(plan.Slots[0].Owner)
	}
	delete(c.jobs, name)
	c.packed[name] = packed
	return true
}

// unpackJob moves a job from packed to jobs. It returns nil if the job is not packed.
func (c *Cluster) unpackJob(name string) *JobRecords {
	packed := c.packed[name]
	if packed == nil {
		return nil
	}
	var records packedRecords
	_ = json.Unmarshal([]byte(packed.encoded), &records) // packJob encoded it
	if packed.declared != nil {
		records.Plan.Definition = packed.declared
	} else if records.Settings.Stored == nil {
		records.Settings.Stored = &records.Plan.Definition.Job
	}
	if records.Settings != nil {
		records.Settings.Revision = packed.settingsRevision
	}
	if records.Plan != nil {
		records.Plan.Revision = packed.planRevision
	}
	j := &JobRecords{Settings: records.Settings, WriteRevision: packed.writeRevision, plan: records.Plan, defined: true, lastPacked: packed}
	delete(c.packed, name)
	c.jobs[name], c.packCandidates = j, append(c.packCandidates, name)
	return j
}

// resetBacklog queues the declared jobs in unplanned and every packed job, first those that may lack a live owner.
func (c *Cluster) resetBacklog(unplanned []string) {
	unowned := unplanned
	var owned []string
	for name, packed := range c.packed {
		if c.Nodes[packed.owner.Value()] == nil {
			unowned = append(unowned, name)
		} else {
			owned = append(owned, name)
		}
	}
	slices.Sort(unowned)
	slices.Sort(owned)
	c.backlog = append(slices.Compact(unowned), owned...)
}

// takeBacklogBatch marks the first replanBatchSize jobs of the backlog dirty.
func (c *Cluster) takeBacklogBatch() {
	count := min(len(c.backlog), replanBatchSize)
	for _, name := range c.backlog[:count] {
		c.dirty[name] = true
	}
	if c.backlog = c.backlog[count:]; len(c.backlog) == 0 {
		c.backlog = nil
	}
}
