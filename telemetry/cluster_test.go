package telemetry

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
)

func TestClusterSnapshot_IncludesStatesWithoutJobs(t *testing.T) {
	jobCounts := newClusterSnapshot(&shardcron.Overview{}, 1).jobCounts
	for _, state := range []shardcron.JobState{shardcron.StateOK, shardcron.StateCutover, shardcron.StatePlacing} {
		require.Contains(t, jobCounts, state)
		require.Zero(t, jobCounts[state], state)
	}
}
