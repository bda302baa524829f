package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/inputparse"
	"github.com/shardcron/shardcron/internal/util/nodeid"
	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/sharding/status"
)

func (a *app) newNodesCommand() *cobra.Command {
	var listShards bool
	cmd := &cobra.Command{
		Use:     "nodes",
		Short:   "List the live nodes",
		Example: "  shardcron nodes\n  shardcron nodes --shards",
		RunE: a.withQuery((*shardcron.Client).Nodes, func(nodes []shardcron.NodeStatus) error {
			return a.printResult(emptyIfNil(nodes), func() {
				switch {
				case len(nodes) == 0:
					a.printEmptyNotice("live nodes")
				case listShards:
					a.stdout.printTable(newNodeShardsTable(nodes))
				default:
					a.stdout.printTable(newNodesTable(nodes, time.Now()))
				}
			})
		}),
	}
	cmd.Flags().BoolVar(&listShards, "shards", false, "list each node's shards, job by job")
	return cmd
}

func newNodesTable(nodes []shardcron.NodeStatus, now time.Time) *table {
	t := newTable("NODE", "STATE", "ROLE", "SHARDS", "RUNNING", "JOINED", "WEIGHT", "LABELS", "HANDLERS", "NOTE")
	for _, n := range nodes {
		t.addRow(n.ID, n.State+includeIf(n.Failing != nil, ",failing"), includeIf(n.Leader, "leader"), n.Shards, n.Running, formatRelativeTime(n.Joined, now),
			includeIf(n.Weight != 1, fmt.Sprint(n.Weight)), formatKeyValues(n.Labels), strings.Join(n.Handlers, ", "), formatNodeFailures(n.Failing))
	}
	return t
}

func formatNodeFailures(failures *status.NodeFailures) string {
	if failures == nil {
		return ""
	}
	return fmt.Sprintf("failed %d of %s of jobs that succeed elsewhere: %s",
		failures.Failed, textfmt.FormatCount(failures.Runs, "run"), textfmt.Abbreviate(strings.Join(failures.Jobs, ", ")))
}

func newNodeShardsTable(nodes []shardcron.NodeStatus) *table {
	t := newTable("NODE", "JOB", "SHARDS")
	for _, n := range nodes {
		for _, owned := range n.Holds {
			t.addRow(n.ID, owned.Job, formatShards(owned.Shards))
		}
		if len(n.Holds) == 0 {
			t.addRow(n.ID, "", "")
		}
	}
	return t
}

func (a *app) newDrainCommand() *cobra.Command {
	var wait waitFlags
	cmd := &cobra.Command{
		Use:   "drain NODE",
		Short: "Move a node's shards to other nodes, and assign it no new ones",
		Long: `Move a node's shards as their runs end, and assign it no new ones until it is
undrained or restarts. NODE is an id, in full or as tables show it, or a name that
only one node has.`,
		Example: "  shardcron drain worker-2 --wait",
		RunE: a.withClient(func(ctx context.Context, client *shardcron.Client, args []string) error {
			id, err := client.Drain(ctx, args[0])
			if err != nil {
				return suggestNode(ctx, client, err, args[0])
			}
			if !wait.isEnabled() {
				return a.printChange(map[string]string{"node": id}, "Draining %s. Its shards move as their runs end.", id)
			}
			ctx, cancel := wait.withTimeout(ctx)
			defer cancel()
			if err := a.waitUntilDrained(ctx, client, id); err != nil {
				return explainCanceledWait(ctx, err, "The node continues to drain.")
			}
			return a.printChange(map[string]string{"node": id}, "Drained %s. It owns no shards.", id)
		}),
	}
	wait.addFlags(cmd, "wait until it owns no shards")
	return cmd
}

func (a *app) waitUntilDrained(ctx context.Context, client *shardcron.Client, id string) error {
	for shardCount := 0; retryutil.Sleep(ctx, progressInterval/2); {
		nodes, err := client.Nodes(ctx)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(nodes, func(n shardcron.NodeStatus) bool { return n.ID == id })
		if i < 0 || nodes[i].Shards == 0 {
			return nil
		}
		if nodes[i].Shards != shardCount {
			shardCount = nodes[i].Shards
			a.stderr.printLinef("It still owns %s.", textfmt.FormatCount(shardCount, "shard"))
		}
	}
	return context.Cause(ctx)
}

func (a *app) newUndrainCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "undrain NODE",
		Short:   "Let a drained node accept shards again",
		Example: "  shardcron undrain worker-2",
		RunE: a.withClient(func(ctx context.Context, client *shardcron.Client, args []string) error {
			id, err := client.Undrain(ctx, args[0])
			if err != nil {
				return suggestNode(ctx, client, err, args[0])
			}
			return a.printChange(map[string]string{"node": id}, "%s is no longer drained.", id)
		}),
	}
}

func listNodeIDs(ctx context.Context, client *shardcron.Client) ([]string, error) {
	nodes, err := client.Nodes(ctx)
	return mapToStrings(nodes, func(n shardcron.NodeStatus) string { return n.ID }), err
}

func suggestNode(ctx context.Context, client *shardcron.Client, err error, input string) error {
	if !errors.Is(err, shardcron.ErrNotFound) {
		return err
	}
	nodes, _ := client.Nodes(ctx) // an error only suppresses the suggestion
	var names []string
	for _, n := range nodes {
		names = append(names, n.Name, nodeid.Shorten(n.ID), n.ID)
	}
	return fmt.Errorf("%w%s", err, inputparse.FormatSuggestion(input, names))
}
