package inputparse

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFormatSuggestion_PrefersEditDistanceToSubstring(t *testing.T) {
	names := []string{"nightly-corn-report", "cron", "time_zone"}
	for input, expected := range map[string]string{
		"corn":     `; did you mean "cron"?`,
		"timeZone": `; did you mean "time_zone"?`,
		"NIGHTLY":  `; did you mean "nightly-corn-report"?`,
		"selector": "",
		"":         "",
	} {
		require.Equal(t, expected, FormatSuggestion(input, names), input)
	}
}
