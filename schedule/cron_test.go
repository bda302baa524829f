package schedule_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	robfig "github.com/robfig/cron/v3"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/schedule"
)

func mustParse(t testing.TB, expr, zoneName string) *schedule.Cron {
	t.Helper()
	cron, err := schedule.Parse(expr, mustLoadZone(t, zoneName))
	require.NoError(t, err)
	return cron
}

func mustParseTime(text string) time.Time {
	parsed, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		panic(err)
	}
	return parsed
}

// requireSameInstant ignores the locations of expected and actual.
func requireSameInstant(t *testing.T, expected, actual time.Time, msgAndArgs ...any) {
	t.Helper()
	require.Equal(t, expected.UTC(), actual.UTC(), msgAndArgs...)
}

// requireTicks checks the successive results of next. In expectedTicks, "end" stands for the zero time.
func requireTicks(t *testing.T, next func(time.Time) time.Time, after, expectedTicks string) {
	t.Helper()
	previous := mustParseTime(after)
	for text := range strings.FieldsSeq(expectedTicks) {
		var expected time.Time
		if text != "end" {
			expected = mustParseTime(text)
		}
		requireSameInstant(t, expected, next(previous), "after %v", previous)
		previous = expected
	}
}

func TestNext_MatchesBruteForce(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	horizon := mustParseTime("2050-01-01T00:00:00Z")
	for range 500 {
		m := generateModel(r)
		cron := mustParse(t, m.expr, "")
		after := mustParseTime("2024-01-01T00:00:00Z").Add(time.Duration(r.Int64N(int64(10 * 365 * 24 * time.Hour))))
		expected := after.Truncate(time.Second)
		for range 4 {
			for expected = expected.Add(time.Second); expected.Before(horizon) && !m.matches(expected); {
				step := time.Second
				if !m.matchesDay(expected) {
					step = 24 * time.Hour
				} else if !m.hours[expected.Hour()] {
					step = time.Hour
				}
				expected = expected.Truncate(step).Add(step)
			}
			actual := cron.Next(after)
			if !expected.Before(horizon) && (actual.IsZero() || !actual.Before(horizon)) {
				break
			}
			requireSameInstant(t, expected, actual, "%q after %v", m.expr, after)
			after = actual
		}
	}
}

func TestNext_MatchesRobfigOnCrontab(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	comparedCount := 0
	for comparedCount < 200 {
		m := generateModel(r)
		reference, err := robfig.ParseStandard(m.expr)
		if err != nil {
			continue
		}
		after := time.Unix(1.8e9+r.Int64N(1e8), 0).UTC()
		if expected := reference.Next(after); !expected.IsZero() {
			comparedCount++
			requireSameInstant(t, expected, mustParse(t, m.expr, "").Next(after), "%q after %v", m.expr, after)
		}
	}
}

func TestNext_BoundaryCases(t *testing.T) {
	for _, c := range []struct{ expr, after, expected string }{
		{"0 0 0 29 2 ?", "2096-03-01T00:00:00Z", "2104-02-29T00:00:00Z"},
		{"0 0 0 ? 2 MON#5", "2072-03-01T00:00:00Z", "2112-02-29T00:00:00Z"},
		{"0 0 0 30 2 ?", "2027-01-01T00:00:00Z", "end"},
		{"0 0 0 1 1 ? 2199", "2027-01-01T00:00:00Z", "2199-01-01T00:00:00Z end"},
		{"* * * * * ?", "9999-12-31T23:59:58.5Z", "9999-12-31T23:59:59Z end"},
		{"10,50 * * * * ?", "2027-01-01T00:00:10Z", "2027-01-01T00:00:50Z 2027-01-01T00:01:10Z"},
		{"TZ=Africa/Monrovia * * * * *", "1971-01-01T00:00:00Z", "1971-01-01T00:00:30Z"},
		{"@daily", "0001-01-01T00:00:00Z", "1970-01-01T00:00:00Z"},
		{"@every 1h30m", "1970-01-02T00:10:00Z", "1970-01-02T01:30:00Z 1970-01-02T03:00:00Z"},
		{"@every 250ms", "2027-01-01T00:00:00.2499Z", "2027-01-01T00:00:00.25Z 2027-01-01T00:00:00.5Z"},
		{"TZ=GMT-03:30 @daily", "2027-01-01T00:00:00Z", "2027-01-01T03:30:00Z"},
	} {
		t.Run(c.expr, func(t *testing.T) { requireTicks(t, mustParse(t, c.expr, "").Next, c.after, c.expected) })
	}
	require.Zero(t, mustParse(t, "@hourly", "Europe/Berlin").Next(time.Unix(math.MaxInt64/2, 0)), "after the year 9999")
}

func TestNext_ReturnsCallerLocation(t *testing.T) {
	tokyo := mustLoadZone(t, "Asia/Tokyo")
	require.Same(t, tokyo, mustParse(t, "@daily", "Europe/Berlin").Next(time.Unix(1.8e9, 0).In(tokyo)).Location())
}

func TestNext_DoesNotAllocate(t *testing.T) {
	after := mustParseTime("2047-03-09T12:00:00Z")
	for _, expr := range []string{"* * * * * ?", "0 30 2 * * ?", "0 0 0 LW * ?", "0 0 0 ? * FRI#5", "@every 1s"} {
		cron := mustParse(t, expr, "America/New_York")
		table := mustCompile(t, schedule.Spec{Cron: expr, Exclude: schedule.Calendar{Weekdays: []string{"sun"}}})
		allocationCount := testing.AllocsPerRun(20, func() {
			cron.Next(after)
			table.Between(after, table.Next(after))
		})
		require.Zero(t, allocationCount, expr)
	}
}
