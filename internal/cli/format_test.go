package cli

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/job"
)

func TestFormatShardRanges_IsAcceptedByShardFlag(t *testing.T) {
	for expected, shards := range map[string][]int{
		"7": {7}, "0,1,2": {0, 1, 2}, "after,0-3,5,7-11": {job.AfterHook, 0, 1, 2, 3, 5, 7, 8, 9, 10, 11},
	} {
		require.Equal(t, expected, formatShardRanges(shards))
		var actual shardListValue
		require.NoError(t, actual.Set(expected))
		require.Equal(t, shards, []int(actual))
	}
}

func TestShardListValue_RejectsInvalidItems(t *testing.T) {
	for _, text := range []string{"", "-1", "1,", "3-1", "1-", "0-9223372036854775807", "before"} {
		require.Error(t, new(shardListValue).Set(text), "text %q", text)
	}
}
