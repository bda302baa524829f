package inspect

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/state"
)

func TestVerifyTicks_CountsNoSuccessUnderUnknownLayout(t *testing.T) {
	f := newFixture()
	f.Ledger = &state.Ledger{Layouts: []state.ShardLayout{{ThroughTime: noon - 2*hour}}}
	history := NewHistory(f.Snapshot, "settle")
	actual := history.VerifyTicks(history.Timelines, noon-4*hour, noon-hour, "")
	require.False(t, actual.Complete)
	require.EqualValues(t, 2, actual.Succeeded, "only the last tick ran under known shards")
}

func TestVerifyTicks_UsesCurrentLayoutForTriggerAddedLater(t *testing.T) {
	f := newFixture()
	f.Ledger = &state.Ledger{Layouts: []state.ShardLayout{{Shards: 4, ThroughTime: noon - hour}}}
	history := NewHistory(f.Snapshot, "settle")
	require.EqualValues(t, 2, history.VerifyTicks(history.Timelines, noon-hour, noon-hour, "").Succeeded)
}
