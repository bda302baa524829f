package sharding_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding"
)

// plannerFixture fakes etcd and the nodes for the planner. Its nodes release revoked shards at once and run
// nothing.
type plannerFixture struct {
	*testing.T
	*sharding.Cluster
	options  sharding.ReplanOptions
	manifest *state.Manifest
	jobNames []string
	// movedCount counts the shards that changed node since the last requireAllocation.
	movedCount int
}

const startTime = 1_800_000_000_000 // a whole second

func newFixture(t *testing.T, jobs ...job.Job) *plannerFixture {
	f := &plannerFixture{T: t, Cluster: sharding.NewCluster(), options: sharding.ReplanOptions{Now: startTime, MaxClockSkew: 2000, Rebalance: true}}
	f.Revision = 1
	f.manifest = f.newManifest(jobs...)
	return f
}

func (f *plannerFixture) newManifest(jobs ...job.Job) *state.Manifest {
	f.Revision++
	manifest := &state.Manifest{Jobs: map[string]*state.Definition{}, Revision: f.Revision}
	for _, j := range jobs {
		require.NoError(f, j.Validate())
		manifest.Jobs[j.Name] = state.NewDefinition(j)
		if !slices.Contains(f.jobNames, j.Name) {
			f.jobNames = append(f.jobNames, j.Name)
		}
	}
	return manifest
}

func (f *plannerFixture) addNodes(manifest *state.Manifest, ids ...string) {
	for _, id := range ids {
		f.Nodes[id] = &state.Node{ID: id, Name: id, Weight: 1, State: state.NodeActive, Manifest: manifest}
	}
	f.MarkAllDirty()
}

func (f *plannerFixture) joinAndConverge(ids ...string) {
	f.addNodes(f.manifest, ids...)
	f.runUntilConverged()
}

func (f *plannerFixture) expireNode(id string, reports map[string]*state.Report) {
	delete(f.Nodes, id)
	f.DepartedNodes[id] = &state.FinalReports{Reports: reports}
	f.MarkAllDirty()
}

// replanOnce stores the plans of one replan, through JSON as etcd would, and reports whether there were any.
func (f *plannerFixture) replanOnce() bool {
	changes := f.Replan(f.options)
	for _, change := range changes {
		for _, move := range change.Moves {
			if move.From != "" && move.To != "" && move.From != move.To {
				f.movedCount++
			}
		}
		if change.Plan == nil {
			continue
		}
		data, err := json.Marshal(change.Plan)
		plan := &state.Plan{}
		require.NoError(f, err)
		require.NoError(f, json.Unmarshal(data, plan))
		require.NoError(f, plan.Validate(), "%s", data)
		f.Revision++
		plan.Revision = f.Revision
		f.SetPlan(change.Job, plan)
	}
	return len(changes) > 0
}

func (f *plannerFixture) getPlan(name string) *state.Plan { return f.GetJob(name).Plan() }

// reportState adds shardState to the report of the shard's owner.
func (f *plannerFixture) reportState(name string, shard int, released bool, shardState state.ShardState) {
	slot, records := f.getPlan(name).Slots[shard], f.MarkDirty(name)
	if records.Reports == nil {
		records.Reports = map[string]*state.Report{}
	}
	if records.Reports[slot.Owner] == nil {
		records.Reports[slot.Owner] = &state.Report{}
	}
	records.Reports[slot.Owner].AddEntry(slot.Shard, slot.Fence, released, &shardState)
}

// runUntilConverged replans until nothing changes, with owners releasing every revoked shard.
func (f *plannerFixture) runUntilConverged() {
	for replanCount := 0; f.replanOnce(); replanCount++ {
		require.LessOrEqual(f, replanCount, 10, "the plans do not converge")
		f.MarkAllDirty()
		for _, name := range f.jobNames {
			for i, slot := range f.getPlan(name).Slots {
				if slot.Revoked {
					f.reportState(name, i, true, slot.State)
				}
			}
		}
	}
}

// formatOwners returns a job's placement, as in "a=0,1 b=2".
func (f *plannerFixture) formatOwners(name string) string {
	shardsByOwner := map[string][]string{}
	for _, slot := range f.getPlan(name).Slots {
		shardsByOwner[slot.Owner] = append(shardsByOwner[slot.Owner], job.FormatShard(slot.Shard))
	}
	var parts []string
	for _, owner := range slices.Sorted(maps.Keys(shardsByOwner)) {
		parts = append(parts, owner+"="+strings.Join(shardsByOwner[owner], ","))
	}
	return strings.Join(parts, " ")
}

// countShards returns the sorted number of shards on each node, of some jobs or of all.
func (f *plannerFixture) countShards(jobNames ...string) []int {
	if jobNames == nil {
		jobNames = f.jobNames
	}
	load := map[string]int{}
	for id := range f.Nodes {
		load[id] = 0
	}
	for _, name := range jobNames {
		for _, slot := range f.getPlan(name).Slots {
			load[slot.Owner]++
		}
	}
	return slices.Sorted(maps.Values(load))
}

func (f *plannerFixture) requireAllocation(expectedMoveCount int, expectedShardCounts ...int) {
	f.Helper()
	require.Equal(f, expectedMoveCount, f.movedCount, "moved shards")
	require.Equal(f, expectedShardCounts, f.countShards())
	f.movedCount = 0
}

func newJobs(count, shards int) []job.Job {
	all := make([]job.Job, count)
	for i := range all {
		all[i] = job.Job{Name: fmt.Sprint("job-", i), Cron: "@every 1s", Shards: shards}
	}
	return all
}

func tickAt(seconds int64) job.Millis { return startTime + seconds*1000 }

func newStateAt(seconds int64) state.ShardState {
	return state.ShardState{Progress: []state.TriggerProgress{{Trigger: job.DefaultTrigger, TriggerVersion: startTime, Cursor: tickAt(seconds)}}}
}
