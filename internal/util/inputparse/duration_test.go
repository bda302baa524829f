package inputparse

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestParseDuration_UnitsAndInvalidInput(t *testing.T) {
	for text, expected := range map[string]time.Duration{
		"0": 0, "250us": 250 * time.Microsecond, "1h30m": 90 * time.Minute, "1h 30m": 90 * time.Minute,
		"10 min": 10 * time.Minute, "1.5d": 36 * time.Hour, "1 day 2 hours": 26 * time.Hour, "2w1d": 15 * day,
	} {
		actual, err := ParseDuration(text)
		require.NoError(t, err, text)
		require.Equal(t, expected, actual, text)
	}
	for _, text := range []string{"", "30", "1M", "-5s", "1h30", "1 year", "99999999w"} {
		_, err := ParseDuration(text)
		require.Error(t, err, text)
	}
}
