package sharding

import (
	"fmt"
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

const maxDefinitionDigests = 16

// resolveDefinition sets source and desired, and reports whether the job has records to plan for.
func (b *planBuilder) resolveDefinition(manifests []*state.Manifest) bool {
	settings := b.getSettings()
	if b.records.plan != nil {
		b.next = *b.records.plan
		b.next.Slots = slices.Clone(b.next.Slots)
	}
	declared := b.selectDeclaration(manifests)
	if declared != nil && settings.Stored != nil {
		b.problems = append(b.problems, "the job is stored and also declared in code; the declaration is used")
	}
	source := state.SelectSource(declared, settings, b.records.plan)
	if defined := source != nil && !settings.Deleted; defined != b.records.defined {
		b.records.defined = defined
		b.cluster.dependencies.markStale(b.Job)
	}
	if !b.records.defined {
		b.cluster.dependencies.setUpstreams(b.Job, nil)
		b.cluster.pools.setPool(b.Job, job.Pool{})
		// A parent's after hook can enqueue a request after the job is deleted; that request must be removed
		// too.
		return settings.Deleted || len(b.records.Requests) > 0
	}
	source = b.protectTasks(source)
	desired, err := source.ApplyOverride(settings.Override)
	if err != nil {
		b.problems = append(b.problems, fmt.Sprintf("the override does not fit the definition and is ignored: %v", err))
	}
	b.source, b.desired = source, desired
	b.cluster.dependencies.setUpstreams(b.Job, desired.ListUpstreams())
	b.cluster.pools.setPool(b.Job, desired.Pool)
	if desired.Broadcast {
		b.sizeBroadcast()
	}
	return true
}

func (b *planBuilder) getSettings() *state.Settings {
	if b.records.Settings == nil {
		return &state.Settings{}
	}
	return b.records.Settings
}

// selectDeclaration returns the live declaration that is latest in DefinitionDigests. So an old replica that
// restarts changes nothing, and a rollback wins once the last newer node has left.
func (b *planBuilder) selectDeclaration(manifests []*state.Manifest) *state.Definition {
	var winner *state.Definition
	var winnerDigest string
	for _, manifest := range manifests {
		definition := manifest.Jobs[b.Job]
		if definition == nil {
			continue
		}
		b.isDeclared = true
		if format := definition.RequiredFormat(); format > b.cluster.Format {
			if problem := state.DescribeFormatWait(b.cluster.Nodes, format); !slices.Contains(b.problems, problem) {
				b.problems = append(b.problems, problem)
			}
			continue
		}
		digest := manifest.GetDigest(definition)
		if !slices.Contains(b.next.DefinitionDigests, digest) {
			b.next.DefinitionDigests = append(slices.Clip(b.next.DefinitionDigests), digest)
			b.changed = true
		}
		if slices.Index(b.next.DefinitionDigests, digest) > slices.Index(b.next.DefinitionDigests, winnerDigest) {
			winner, winnerDigest = definition, digest
		}
	}
	// Evict only digests that no node declares: a live one would be appended again as the newest.
	for i := 0; len(b.next.DefinitionDigests) > maxDefinitionDigests && i < len(b.next.DefinitionDigests); {
		if slices.ContainsFunc(manifests, func(m *state.Manifest) bool {
			return m.Jobs[b.Job] != nil && m.GetDigest(m.Jobs[b.Job]) == b.next.DefinitionDigests[i]
		}) {
			i++
			continue
		}
		b.next.DefinitionDigests = slices.Delete(slices.Clone(b.next.DefinitionDigests), i, i+1)
		b.changed = true
	}
	return winner
}

// protectTasks returns source without the changes that would leave a queue's tasks where no shard reads them.
func (b *planBuilder) protectTasks(source *state.Definition) *state.Definition {
	switch plan := b.records.plan; {
	case plan == nil:
	case (source.Queue == nil) != (plan.Definition.Queue == nil):
		b.problems = append(b.problems, "a job and a queue cannot replace each other; use another name, or delete this one first")
		return plan.SourceDefinition()
	case source.Queue != nil && source.Shards != plan.Definition.Shards:
		b.problems = append(b.problems, fmt.Sprintf("the queue keeps its %d shards, since Shards (%d) is fixed once it exists", plan.Definition.Shards, source.Shards))
		return source.WithShardCount(plan.Definition.Shards)
	}
	return source
}
