package schedule_test

import (
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/schedule"
)

// storedTime is when the triggers of these tests were first stored, a Friday.
const storedTime = "2027-01-01T00:00:00Z"

func mustCompile(t testing.TB, spec schedule.Spec) *schedule.Timetable {
	t.Helper()
	table, err := schedule.Compile(spec, mustParseTime(storedTime), "settle")
	require.NoError(t, err)
	return table
}

func TestCompile_ReportsEveryFieldError(t *testing.T) {
	early, late := mustParseTime(storedTime), mustParseTime(storedTime).Add(time.Hour)
	for _, c := range []struct {
		spec   schedule.Spec
		fields string
	}{
		{schedule.Spec{}, "Cron"},
		{schedule.Spec{Cron: "@daily", Every: time.Second}, "Every"},
		{schedule.Spec{Cron: "@daily", At: early}, "At"},
		{schedule.Spec{Cron: "@daily", Count: 3}, "Count"},
		{schedule.Spec{At: early, Count: 3, Start: late}, "Count At"},
		{schedule.Spec{At: late, End: early}, "At"},
		{schedule.Spec{At: time.Unix(-1, 0), End: time.Unix(1e12, 0)}, "At End"},
		{schedule.Spec{Every: 9 * time.Millisecond, Count: -1, Spread: -1}, "Every Count Spread"},
		{schedule.Spec{Every: time.Second + 1, Start: late, End: early}, "Every End"},
		{schedule.Spec{Cron: "0 0 25 * * ?", TimeZone: "Local"}, "TimeZone Cron"},
		{schedule.Spec{Cron: "@daily", Exclude: schedule.Calendar{
			Dates: []string{"2027-02-29", "2027-02-28"}, Yearly: []string{"25-12"}, Weekdays: []string{"6"},
		}}, "Exclude.Dates Exclude.Yearly Exclude.Weekdays"},
		{schedule.Spec{Cron: "@daily", Exclude: schedule.Calendar{
			Windows: []string{"22:00", "09:00-09:00", "09:00-25:00", "24:00-01:00"},
		}}, strings.Repeat("Exclude.Windows ", 4)},
		{schedule.Spec{Cron: "@daily", Exclude: schedule.Calendar{
			Crons: []string{"@every 1h", "TZ=UTC @daily", "* *", strings.Repeat(" ", 5000)},
		}}, strings.Repeat("Exclude.Crons ", 4)},
		{schedule.Spec{Cron: "@daily", Exclude: schedule.Calendar{Dates: slices.Repeat([]string{"2027-01-01"}, 4001)}}, "Exclude.Dates"},
	} {
		_, err := schedule.Compile(c.spec, early, "")
		var joined interface{ Unwrap() []error }
		require.ErrorAs(t, err, &joined, c.fields)
		var fields []string
		for _, wrapped := range joined.Unwrap() {
			if fieldErr, ok := errors.AsType[*schedule.FieldError](wrapped); ok && fieldErr.Rule != "" {
				fields = append(fields, fieldErr.Field)
			}
		}
		require.Equal(t, strings.Fields(c.fields), fields, "%v", err)
	}
}

func TestCompile_TriggerKinds(t *testing.T) {
	const week = 7 * 24 * time.Hour
	start := mustParseTime("2027-01-04T09:00:00Z")
	for _, c := range []struct {
		name     string
		spec     schedule.Spec
		expected string
	}{
		{"an interval counts from the epoch", schedule.Spec{Every: week, Count: 2}, "2027-01-07T00:00:00Z 2027-01-14T00:00:00Z end"},
		{"a count starts after since", schedule.Spec{Every: time.Hour, Count: 1}, "2027-01-01T01:00:00Z end"},
		{"an interval counts from its start", schedule.Spec{Cron: "@every 168h", Start: start, Count: 2}, "2027-01-04T09:00:00Z 2027-01-11T09:00:00Z end"},
		{"the end comes before the count", schedule.Spec{Every: week, Start: start, End: start, Count: math.MaxInt}, "2027-01-04T09:00:00Z end"},
		{"the end comes before the first tick", schedule.Spec{Every: week, End: start, Count: 1}, "end"},
		{"the longest interval", schedule.Spec{Every: time.Duration(math.MaxInt64).Truncate(time.Millisecond), Start: start, Count: math.MaxInt}, "2027-01-04T09:00:00Z"},
		{"an excluded tick counts toward Count", schedule.Spec{Every: 24 * time.Hour, Count: 3,
			Exclude: schedule.Calendar{Weekdays: []string{"Sunday"}}}, "2027-01-02T00:00:00Z 2027-01-04T00:00:00Z end"},
		{"once", schedule.Spec{At: start.Add(1500 * time.Microsecond)}, "2027-01-04T09:00:00.001Z end"},
		{"once, but excluded", schedule.Spec{At: start, Exclude: schedule.Calendar{Yearly: []string{"1-4", "02-29"}}}, "end"},
		{"bounds are inclusive", schedule.Spec{Cron: "0 9 * * *", Start: start, End: start.AddDate(0, 0, 1)}, "2027-01-04T09:00:00Z 2027-01-05T09:00:00Z end"},
		{"a spread moves no tick", schedule.Spec{Cron: "0 9 * * *", Start: start, Spread: time.Hour}, "2027-01-04T09:00:00Z"},
		{"the calendar is read in the cron's zone", schedule.Spec{Cron: "CRON_TZ=Asia/Tokyo @daily", TimeZone: "UTC", Start: start,
			Exclude: schedule.Calendar{Dates: []string{"２０２７－０１－０５"}}}, "2027-01-06T00:00:00+09:00"},
		{"a window's end is not excluded", schedule.Spec{Every: time.Hour, Start: start,
			Exclude: schedule.Calendar{Windows: []string{"10：00 - 9:00"}}}, "2027-01-04T09:00:00Z 2027-01-05T09:00:00Z"},
		{"five fields exclude whole minutes", schedule.Spec{Every: time.Second, Start: start,
			Exclude: schedule.Calendar{Crons: []string{"* 9 * * *"}}}, "2027-01-04T10:00:00Z"},
		{"decades are excluded", schedule.Spec{Every: time.Second, Start: start,
			Exclude: schedule.Calendar{Crons: []string{"* * * * * ? 2027-2099"}}}, "2100-01-01T00:00:00Z"},
	} {
		t.Run(c.name, func(t *testing.T) { requireTicks(t, mustCompile(t, c.spec).Next, "2026-12-31T12:00:00Z", c.expected) })
	}
}

func TestCompile_RestartKeepsIntervalPhase(t *testing.T) {
	for day := range 6 {
		restart := mustParseTime(storedTime).AddDate(0, 0, day)
		table, err := schedule.Compile(schedule.Spec{Every: 7 * 24 * time.Hour}, restart, "")
		require.NoError(t, err)
		requireTicks(t, table.Next, restart.Format(time.RFC3339), "2027-01-07T00:00:00Z")
	}
}

func TestOffset_IsUniformAndStable(t *testing.T) {
	spec := schedule.Spec{Cron: "@daily", Spread: 10 * time.Minute}
	var perMinute [10]int
	for i := range 1000 {
		table, err := schedule.Compile(spec, time.Time{}, "job-"+strconv.Itoa(i))
		require.NoError(t, err)
		require.Zero(t, table.Offset()%time.Millisecond)
		perMinute[table.Offset()/time.Minute]++
	}
	for minute, jobCount := range perMinute {
		require.InDelta(t, 100, jobCount, 40, "jobs in minute %d", minute)
	}
	// The first 63 bits of SHA-256("settle"), modulo 600,000.
	require.Equal(t, 569006*time.Millisecond, mustCompile(t, spec).Offset())
}

func TestSpec_JSONRoundTrip(t *testing.T) {
	spec := schedule.Spec{Every: time.Second, TimeZone: "UTC", Start: mustParseTime(storedTime), Spread: time.Millisecond,
		Exclude: schedule.Calendar{Weekdays: []string{"sat"}}}
	const expected = `{"every_ns":1000000000,"time_zone":"UTC","start":"2027-01-01T00:00:00Z","exclude":{"weekdays":["sat"]},"spread_ns":1000000}`
	data, err := json.Marshal(spec)
	require.NoError(t, err)
	require.Equal(t, expected, string(data))
	var decoded schedule.Spec
	require.NoError(t, json.Unmarshal(data, &decoded))
	require.Equal(t, spec, decoded)
}
