package inspect

import (
	"maps"
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/sharding/status"
)

// BuildOverview summarizes every job, node and in-flight run of snapshot.
func BuildOverview(snapshot *state.Snapshot) status.Overview {
	overview := status.Overview{
		Time: snapshot.Now, Revision: snapshot.Revision, Format: snapshot.Format, Warnings: listWarnings(snapshot), Leader: snapshot.Leader,
		Jobs: make([]status.Job, 0, len(snapshot.Jobs)), Nodes: make([]status.Node, len(snapshot.Nodes)), Running: []status.Flight{},
		Pools: ListPools(snapshot),
	}
	nodesByID, samples := map[string]*status.Node{}, nodeSamples{}
	for i, node := range snapshot.ListNodes() {
		overview.Nodes[i], nodesByID[node.ID] = describeNode(snapshot, node), &overview.Nodes[i]
	}
	for _, name := range snapshot.ListJobNames() {
		v := newJobView(snapshot, name)
		overview.Jobs = append(overview.Jobs, v.summarize())
		samples.addJob(v)
		for _, shard := range v.shards {
			if isRunning(&shard) {
				overview.Running = append(overview.Running, *shard.Flight)
				nodesByID[shard.Node].Running++
			}
			if shard.HasLiveOwner() && shard.Shard >= 0 {
				addOwnedShard(nodesByID[shard.Node], name, shard.Shard)
			}
		}
	}
	for id, node := range nodesByID {
		node.Failing = samples.findFailures(id)
	}
	return overview
}

func describeNode(snapshot *state.Snapshot, node *state.Node) status.Node {
	result := status.Node{
		ID: node.ID, Name: node.Name, Labels: node.Labels, Weight: node.Weight, State: formatNodeState(node), Holds: []status.Holding{},
		Leader: node.ID == snapshot.Leader, Joined: toTime(node.JoinedAt), ClockAhead: snapshot.ClockOffsets[node.ID],
	}
	if node.Manifest != nil {
		result.Declares = len(node.Manifest.Jobs)
		result.Handlers = slices.Sorted(maps.Keys(node.Manifest.Handlers))
	}
	return result
}

func formatNodeState(node *state.Node) string {
	switch {
	case node.Drained && node.State != state.NodeDraining:
		return "drained"
	case node.Manifest == nil:
		return "joining"
	default:
		return string(node.State)
	}
}

func addOwnedShard(node *status.Node, jobName string, shard int) {
	if len(node.Holds) == 0 || node.Holds[len(node.Holds)-1].Job != jobName {
		node.Holds = append(node.Holds, status.Holding{Job: jobName})
	}
	holding := &node.Holds[len(node.Holds)-1]
	holding.Shards = append(holding.Shards, shard)
	node.Shards++
}
