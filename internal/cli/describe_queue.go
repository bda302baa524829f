package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/nodeid"
	"github.com/shardcron/shardcron/internal/util/textfmt"
)

// addQueueFields adds the task counts of the named queue to t.
func addQueueFields(ctx context.Context, client *shardcron.Client, name string, t *table) error {
	queues, err := client.ListQueues(ctx)
	if index := slices.IndexFunc(queues, func(q shardcron.QueueStatus) bool { return q.Name == name }); index >= 0 {
		q := &queues[index]
		t.addField("Max tasks", fmt.Sprint(q.MaxTasks))
		t.addField("Pending", textfmt.FormatCount(q.Depth, "task"))
		t.addField("Backlog", includeIf(q.Backlog > 0, textfmt.FormatCount(q.Backlog, "task")+", the oldest due for "+formatDuration(q.Lateness)))
		t.addField("Failed", includeIf(q.Failed > 0, textfmt.FormatCount(q.Failed, "task")+"; see: "+formatFailedTasksCommand(name)))
	}
	return err
}

func formatFailedTasksCommand(name string) string {
	return "shardcron tasks list " + textfmt.QuoteShellArg(name) + " --state failed"
}

// newQueueShardsTable has a row for each owner and state, since a queue has many shards that differ in nothing else.
func newQueueShardsTable(d *shardcron.JobDetail) *table {
	type group struct{ node, state, note string }
	var groups []group
	shardsByGroup := map[group][]int{}
	for _, s := range d.ShardStates {
		key := group{s.Node, string(s.State), joinNonEmpty(includeIf(s.NodeGone, "its node has left"), includeIf(s.Moving, "moving"))}
		if shardsByGroup[key] == nil {
			groups = append(groups, key)
		}
		shardsByGroup[key] = append(shardsByGroup[key], s.Shard)
	}
	t := newTable("NODE", "STATE", "NOTE", "SHARDS")
	for _, key := range groups {
		t.addRow(nodeid.Shorten(key.node), key.state, key.note, formatShardRanges(shardsByGroup[key]))
	}
	return t
}
