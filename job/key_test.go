package job_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/job"
)

func TestFormatTickName_DiffersFromDependentTick(t *testing.T) {
	const tick = 1_800_000_000_000
	own := job.FormatTickName("after-close", tick)
	require.NotEqual(t, job.FormatDependentTickName(job.FormatTickName("close", tick)), own)
	require.NotEqual(t, job.FormatDependentTickName(job.FormatTickName("close", tick)), job.FormatDependentTickName(own))
	trigger, _, ok := job.ParseTickName(own)
	require.True(t, ok)
	require.Equal(t, "after-close", trigger)
}
