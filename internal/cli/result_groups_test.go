package cli

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/job"
)

func TestGroupByReason_KeepsEachShardWithItsReason(t *testing.T) {
	results := []job.Result{
		{Shard: 0, Outcome: job.Failed, Reason: "no funds"},
		{Shard: 1, Outcome: job.Succeeded},
		{Shard: 2, Outcome: job.Failed, Reason: "timeout"},
		{Shard: 3, Outcome: job.Failed, Reason: "no funds"},
	}
	require.Equal(t, "[{failed no funds [0 3]} {succeeded  [1]} {failed timeout [2]}]", fmt.Sprint(groupByReason(results)))
	for shard := 4; shard < 14; shard++ {
		results = append(results, job.Result{Shard: shard, Outcome: job.Failed, Reason: fmt.Sprint("order ", shard)})
	}
	groups := groupByReason(results)
	require.Equal(t, "{failed (other reasons; --json has each) [12 13]}", fmt.Sprint(groups[len(groups)-1]))
}
