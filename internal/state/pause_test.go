package state_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

func TestDropPassedPauses_KeepsPausesThatAShardIsBehind(t *testing.T) {
	settings := state.Settings{Pauses: []state.Pause{{Trigger: "other", From: 1}}}
	for from := job.Millis(10); from <= 1000; from += 10 {
		require.True(t, settings.StartPause(state.Pause{From: from}))
		require.True(t, settings.StartPause(state.Pause{From: from + 1}))
		require.True(t, settings.EndPause(state.Pause{}, from+5))
	}
	settings.DropPassedPauses(32)
	require.Len(t, settings.Pauses, 99)
	require.Equal(t, []state.Pause{{Trigger: "other", From: 1}, {From: 30, Until: 35}}, settings.Pauses[:2])
}

func TestStartPause_RejectsPauseOverLimit(t *testing.T) {
	var settings state.Settings
	for shard := range job.MaxPauses {
		require.True(t, settings.StartPause(state.Pause{Shard: &shard, From: 1}), "shard %d", shard)
	}
	require.False(t, settings.StartPause(state.Pause{From: 2}))
	settings.EndPause(state.Pause{Shard: new(7)}, 3)
	settings.DropPassedPauses(3)
	require.True(t, settings.StartPause(state.Pause{From: 4}))
}
