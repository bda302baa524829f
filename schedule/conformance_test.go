package schedule_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	robfig "github.com/robfig/cron/v3"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/schedule"
)

var _ robfig.Schedule = (*schedule.Cron)(nil)

type conformanceCase struct {
	Expr, Zone string
	After      time.Time
	Next       []time.Time
	Invalid    bool
}

func loadConformanceCases(t testing.TB) []conformanceCase {
	t.Helper()
	var cases []conformanceCase
	for _, name := range []string{"quartz-public.jsonl", "unix-public.jsonl", "nearest-weekday.jsonl"} {
		data, err := os.ReadFile(filepath.Join("testdata", name))
		require.NoError(t, err)
		for line := range bytes.Lines(data) {
			var c conformanceCase
			require.NoError(t, json.Unmarshal(line, &c), name)
			cases = append(cases, c)
		}
	}
	return cases
}

func TestNext_MatchesConformanceData(t *testing.T) {
	cases := loadConformanceCases(t)
	t.Logf("%d cases", len(cases))
	for _, c := range cases {
		cron, err := schedule.Parse(c.Expr, mustLoadZone(t, c.Zone))
		if c.Invalid {
			require.Error(t, err, c.Expr)
			continue
		}
		require.NoError(t, err, c.Expr)
		expectedTicks := c.Next
		if len(expectedTicks) < 5 {
			expectedTicks = append(expectedTicks, time.Time{})
		}
		actual := c.After
		for _, expected := range expectedTicks {
			actual = cron.Next(actual)
			requireSameInstant(t, expected, actual, "%q in %s after %v", c.Expr, c.Zone, c.After)
		}
	}
}

func mustLoadZone(t testing.TB, name string) *time.Location {
	t.Helper()
	loaded, err := schedule.LoadZone(name)
	require.NoError(t, err)
	return loaded
}
