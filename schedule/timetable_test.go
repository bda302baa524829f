package schedule_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/schedule"
)

// generateCalendar returns a calendar for the week after start, and an independent predicate for it.
func generateCalendar(r *rand.Rand, start time.Time) (schedule.Calendar, func(wall time.Time) bool) {
	var calendar schedule.Calendar
	var rules []func(time.Time) bool
	for range r.IntN(4) {
		day := toWallTime(start).AddDate(0, 0, r.IntN(7)).Truncate(24 * time.Hour)
		switch r.IntN(6) {
		case 0:
			calendar.Dates = append(calendar.Dates, day.Format(time.DateOnly))
			rules = append(rules, func(t time.Time) bool { return t.Truncate(24 * time.Hour).Equal(day) })
		case 1:
			calendar.Yearly = append(calendar.Yearly, day.Format("01-02"))
			rules = append(rules, func(t time.Time) bool { return t.Month() == day.Month() && t.Day() == day.Day() })
		case 2:
			calendar.Weekdays = append(calendar.Weekdays, day.Format("Mon"))
			rules = append(rules, func(t time.Time) bool { return t.Weekday() == day.Weekday() })
		case 3:
			from, length := r.Int64N(86400), 1+r.Int64N(86399)
			formatSecond := func(second int64) string { return time.Unix(second, 0).UTC().Format(time.TimeOnly) }
			calendar.Windows = append(calendar.Windows, formatSecond(from)+"-"+formatSecond(from+length))
			rules = append(rules, func(t time.Time) bool { return (t.Unix()-from)%86400 < length })
		default:
			second, seconds := generateField(r, 0, 59)
			minute, minutes := generateField(r, 0, 59)
			hour, hours := generateField(r, 0, 23)
			weekday, weekdays := generateField(r, 1, 7)
			calendar.Crons = append(calendar.Crons, fmt.Sprintf("%s %s %s ? * %s", second, minute, hour, weekday))
			matchesDay := func(t time.Time) bool { return weekdays[int(t.Weekday())+1] }
			rules = append(rules, cronModel{"", seconds, minutes, hours, matchesDay}.matches)
		}
	}
	return calendar, func(wall time.Time) bool {
		return slices.ContainsFunc(rules, func(rule func(time.Time) bool) bool { return rule(wall) })
	}
}

func TestTimetable_MatchesBruteForce(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	for range 300 {
		name := pickRandom(r, "America/New_York", "Australia/Lord_Howe", "America/Santiago", "America/Nuuk", "America/Havana")
		zone := mustLoadZone(t, name)
		start := pickRandom(r, findOffsetChanges(zone, 2027)...).Add(-time.Duration(r.Int64N(6*86400e3)) * time.Millisecond)
		spec := schedule.Spec{TimeZone: name, Start: start, End: start.Add(8 * 24 * time.Hour)}
		var next func(time.Time) time.Time
		first := start
		if r.IntN(2) == 0 {
			spec.Every = time.Duration(pickRandom(r, 330, 1000, 7001, 45_000, 3600_000, 90_000_123)) * time.Millisecond
			if spec.Every < 10*time.Second {
				spec.End = start.Add(20_000 * spec.Every)
			}
			next = func(at time.Time) time.Time { return at.Add(spec.Every) }
		} else {
			minute, _ := generateField(r, 0, 59)
			hour, _ := generateField(r, 0, 23)
			weekday, _ := generateField(r, 1, 7)
			spec.Cron = fmt.Sprintf("%s %s %s ? * %s", pickRandom(r, "0", "59", "0/20"), minute, hour, weekday)
			next = mustParse(t, spec.Cron, name).Next
			first = next(start.Add(-1))
		}
		var isExcluded func(time.Time) bool
		spec.Exclude, isExcluded = generateCalendar(r, start)
		var ticks []time.Time
		for at := first; !at.After(spec.End); at = next(at) {
			if !isExcluded(toWallTime(at)) {
				ticks = append(ticks, at)
			}
		}
		checkTimetable(t, r, spec, ticks)
	}
}

func checkTimetable(t *testing.T, r *rand.Rand, spec schedule.Spec, ticks []time.Time) {
	t.Helper()
	table := mustCompile(t, spec)
	generateTime := func() time.Time {
		if len(ticks) > 0 && r.IntN(2) == 0 {
			return pickRandom(r, ticks...).Add(pickRandom(r, -1, 0, time.Millisecond))
		}
		span := spec.End.Sub(spec.Start)
		return spec.Start.Add(time.Duration(r.Int64N(int64(span)*2)) - span/2)
	}
	countThrough := func(at time.Time) int {
		n, _ := slices.BinarySearchFunc(ticks, at.Add(1), time.Time.Compare)
		return n
	}
	for range 30 {
		after, until := generateTime(), generateTime()
		var expectedNext, expectedLast time.Time
		if n := countThrough(after); n < len(ticks) {
			expectedNext = ticks[n]
		}
		expectedCount := max(countThrough(until)-countThrough(after), 0)
		if expectedCount > 0 {
			expectedLast = ticks[countThrough(until)-1]
		}
		requireSameInstant(t, expectedNext, table.Next(after), "%+v after %v", spec, after)
		actualCount, actualLast := table.Between(after, until)
		require.Equal(t, int64(expectedCount), actualCount, "%+v in (%v, %v]", spec, after, until)
		requireSameInstant(t, expectedLast, actualLast, "%+v in (%v, %v]", spec, after, until)
	}
}

// The test would time out if Between iterated over the ticks.
func TestBetween_CountsCentury(t *testing.T) {
	const days, leapDays = 36524, 24
	after, until := mustParseTime("2027-01-01T00:00:00-05:00").Add(-1), mustParseTime("2127-01-01T00:00:00-05:00").Add(-1)
	for _, c := range []struct {
		spec          schedule.Spec
		expectedCount int64
	}{
		{schedule.Spec{Cron: "* * * * * ?"}, days * 86400},
		{schedule.Spec{Cron: "0 30 1,2 * * ?"}, days * 2},
		{schedule.Spec{Every: 10 * time.Millisecond}, days * 86400 * 100},
		{schedule.Spec{Cron: "* * * * * ?", Exclude: schedule.Calendar{Yearly: []string{"02-29"}, Windows: []string{"22:00-06:00"}}},
			(days - leapDays) * 16 * 3600},
		{schedule.Spec{Every: 100 * time.Millisecond, Exclude: schedule.Calendar{Crons: []string{"*/2 * * * * ?"}}}, days * 43200 * 10},
	} {
		c.spec.TimeZone = "America/New_York"
		table := mustCompile(t, c.spec)
		actualCount, last := table.Between(after, until)
		require.Equal(t, c.expectedCount, actualCount, table.Describe())
		require.False(t, last.After(until), table.Describe())
		require.True(t, table.Next(last).After(until), table.Describe())
	}
}

func newAllExcludedSpecs() []schedule.Spec {
	return []schedule.Spec{
		{Cron: "* * * * * ?", Exclude: schedule.Calendar{Weekdays: []string{"mon", "tue", "wed", "thu", "fri", "sat", "sun"}}},
		{Cron: "*/2 * * * * ?", Exclude: schedule.Calendar{Crons: []string{"*/2 * * * * ?"}}},
		{Cron: "0 0 0 29 2 ?", Exclude: schedule.Calendar{Yearly: []string{"02-29"}}},
		{Every: 100_003 * time.Millisecond, Exclude: schedule.Calendar{Windows: []string{"00:00-24:00"}}},
		{Every: 14 * time.Second, TimeZone: "Europe/Berlin", Exclude: schedule.Calendar{Crons: []string{"*/2 * * * * ?"}}},
	}
}

func TestTimetable_AllTicksExcluded(t *testing.T) {
	for _, spec := range newAllExcludedSpecs() {
		table := mustCompile(t, spec)
		requireTicks(t, table.Next, storedTime, "end")
		count, last := table.Between(mustParseTime(storedTime), mustParseTime(storedTime).AddDate(1, 0, 0))
		require.Zero(t, count, table.Describe())
		require.Zero(t, last, table.Describe())
	}
}

func FuzzCompile(f *testing.F) {
	f.Add("* * * * * ?", int64(0), 0, int64(0), "Europe/Berlin", "2027-01-02", "22:00-06:00", "* 0-7 * * *")
	f.Add("", int64(1001), 5, int64(1.8e12), "GMT+8", "2027-1-1", "0:00:01-24:00", "*/2 * * L * ?")
	f.Fuzz(func(t *testing.T, expr string, everyMs int64, count int, startMs int64, zoneName, date, window, excluded string) {
		table, err := schedule.Compile(schedule.Spec{
			Cron: expr, Every: time.Duration(everyMs) * time.Millisecond, Count: count, TimeZone: zoneName,
			Start: time.UnixMilli(startMs), End: mustParseTime(storedTime).AddDate(1, 0, 0),
			Exclude: schedule.Calendar{Dates: []string{date}, Windows: []string{window}, Crons: []string{excluded}},
		}, mustParseTime(storedTime), "")
		if err != nil {
			return
		}
		first := table.Next(mustParseTime(storedTime))
		if first.IsZero() {
			return
		}
		tickCount, last := table.Between(mustParseTime(storedTime), first)
		require.Equal(t, int64(1), tickCount, table.Describe())
		requireSameInstant(t, first, last, table.Describe())
	})
}
