package cli

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/history"
)

func TestFindNewOutput_ReturnsEachCharacterOnce(t *testing.T) {
	previous := &history.Record{Output: "结算 ab", OutputOffset: 10}
	for name, test := range map[string]struct {
		current          history.Record
		expectedText     string
		expectedCutCount int64
	}{
		"unchanged":      {*previous, "", 0},
		"appended":       {history.Record{Output: "结算 abab", OutputOffset: 10}, "ab", 0},
		"tail has moved": {history.Record{Output: "abab", OutputOffset: 13}, "ab", 0},
		"gap":            {history.Record{Output: "ab", OutputOffset: 20}, "ab", 5},
		"replaced":       {history.Record{Output: "other"}, "other", 0},
	} {
		text, cutCount := findNewOutput(previous, &test.current)
		require.Equal(t, test.expectedText, text, name)
		require.Equal(t, test.expectedCutCount, cutCount, name)
	}
}
