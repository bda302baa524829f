package registry

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/shardcron/shardcron/internal/state"
)

func TestIsMigratedPlan_RequiresFormat2InEverySlot(t *testing.T) {
	isMigrated := func(planFormat, secondSlotFormat int) bool {
		plan := &state.Plan{Format: planFormat, Slots: state.Slots{
			{Shard: 0, State: state.ShardState{Format: state.Format2}}, {Shard: 1, State: state.ShardState{Format: secondSlotFormat}},
		}}
		return isMigratedPlan(&mvccpb.KeyValue{Value: []byte(encode(plan))})
	}
	require.True(t, isMigrated(state.Format2, state.Format2))
	require.False(t, isMigrated(state.Format2, 0))
	require.False(t, isMigrated(0, state.Format2))
	require.False(t, isMigratedPlan(&mvccpb.KeyValue{Value: []byte(`{"format":2,`)}))
}
