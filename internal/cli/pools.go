package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/inputparse"
	"github.com/shardcron/shardcron/internal/util/nodeid"
	"github.com/shardcron/shardcron/sharding/status"
)

func (a *app) newPoolsCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "pools [POOL]",
		Short:             "List the pools, and the runs that hold their permits",
		Long:              "List the pools, and the runs that hold their permits. With POOL, also list the runs\nthat wait for one, in the order in which they will get it.",
		Example:           "  shardcron pools\n  shardcron pools database",
		ValidArgsFunction: a.completeFirstArg(listPoolNames),
		RunE: a.withClient(func(ctx context.Context, client *shardcron.Client, args []string) error {
			pools, err := client.ListPools(ctx)
			if err != nil {
				return err
			}
			if names := mapToStrings(pools, getPoolName); len(args) > 0 {
				if pools = slices.DeleteFunc(pools, func(pool shardcron.PoolStatus) bool { return pool.Name != args[0] }); len(pools) == 0 {
					return fmt.Errorf("no job names the pool %q%s", args[0], inputparse.FormatSuggestion(args[0], names))
				}
			}
			return a.printResult(pools, func() { a.printPools(pools, len(args) > 0) })
		}),
	}
}

func getPoolName(pool shardcron.PoolStatus) string { return pool.Name }

func listPoolNames(ctx context.Context, client *shardcron.Client) ([]string, error) {
	pools, err := client.ListPools(ctx)
	return mapToStrings(pools, getPoolName), err
}

func (a *app) printPools(pools []shardcron.PoolStatus, showsWaiters bool) {
	if len(pools) == 0 {
		a.printEmptyNotice("pools")
	}
	summary := newTable("POOL", "LIMIT", "HELD", "WAITING", "JOBS")
	holders, waiters := newTable("POOL", "NODE", "REQUESTED", "RUN"), newTable("POOL", "NODE", "REQUESTED", "RUN")
	now := time.Now()
	for _, pool := range pools {
		jobs := mapToStrings(pool.Jobs, func(j status.PoolJob) string {
			return j.Name + includeIf(j.Limit != pool.Limit, fmt.Sprintf(" (declares %d)", j.Limit))
		})
		summary.addRow(pool.Name, pool.Limit, len(pool.Holders), len(pool.Waiters), strings.Join(jobs, ", "))
		for t, permits := range map[*table][]status.Permit{holders: pool.Holders, waiters: pool.Waiters} {
			for _, permit := range permits {
				t.addRow(pool.Name, nodeid.Shorten(permit.Node), formatRelativeTime(permit.Requested, now), permit.Key)
			}
		}
	}
	a.stdout.printTable(summary)
	a.stdout.printSection("Holders", holders)
	if showsWaiters {
		a.stdout.printSection("Waiters", waiters)
	}
}
