package schedule_test

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/schedule"
)

func TestDaylightSaving_Scenarios(t *testing.T) {
	for _, c := range []struct{ name, zone, expr, after, expected string }{
		{"a skipped time fires at the offset change", "America/New_York", "30 2 * * *", "2027-03-13T12:00:00Z",
			"2027-03-14T03:00:00-04:00 2027-03-15T02:30:00-04:00"},
		{"several skipped times fire once", "America/New_York", "0,30 2,3 * * *", "2027-03-13T12:00:00Z",
			"2027-03-14T03:00:00-04:00 2027-03-14T03:30:00-04:00"},
		{"a repeated time fires on its first occurrence", "America/New_York", "30 1 * * *", "2027-11-06T12:00:00Z",
			"2027-11-07T01:30:00-04:00 2027-11-08T01:30:00-05:00"},
		{"after is in the second occurrence", "America/New_York", "30 1 * * *", "2027-11-07T01:10:00-05:00",
			"2027-11-08T01:30:00-05:00"},
		{"hourly repeats after a backward change", "America/New_York", "30 * * * *", "2027-11-07T01:00:00-04:00",
			"2027-11-07T01:30:00-04:00 2027-11-07T01:30:00-05:00 2027-11-07T02:30:00-05:00"},
		{"hourly skips after a forward change", "America/New_York", "30 0-23 * * *", "2027-03-14T01:00:00-05:00",
			"2027-03-14T01:30:00-05:00 2027-03-14T03:30:00-04:00"},
		{"a half-hour offset change", "Australia/Lord_Howe", "15 2,9 * * *", "2027-10-02T12:00:00+10:30",
			"2027-10-03T02:30:00+11:00 2027-10-03T09:15:00+11:00"},
		{"a day without a midnight", "America/Havana", "@daily", "2027-03-13T12:00:00-05:00",
			"2027-03-14T01:00:00-04:00 2027-03-15T00:00:00-04:00"},
		{"a skipped day", "Pacific/Apia", "0 12 * * *", "2011-12-29T13:00:00-10:00",
			"2011-12-31T00:00:00+14:00 2011-12-31T12:00:00+14:00"},
		{"the last tick is a second occurrence", "America/Sao_Paulo", "0 30 * 17 2 ? 2018", "2018-02-17T23:00:00-02:00",
			"2018-02-17T23:30:00-02:00 2018-02-17T23:30:00-03:00 end"},
		{"a skipped time decades ahead", "Europe/Berlin", "0 30 2 ? 3 SUNL 2060", "2027-01-01T00:00:00Z",
			"2060-03-28T03:00:00+02:00 end"},
		{"the last day of a distant leap year", "Europe/Berlin", "0 12 * * *", "2040-12-30T13:00:00+01:00",
			"2040-12-31T12:00:00+01:00 2041-01-01T12:00:00+01:00"},
	} {
		t.Run(c.name, func(t *testing.T) { requireTicks(t, mustParse(t, c.expr, c.zone).Next, c.after, c.expected) })
	}
}

// findOffsetChanges finds, to the day, when a zone changes its offset in a year.
func findOffsetChanges(zone *time.Location, year int) []time.Time {
	var changes []time.Time
	for day := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() == year; day = day.Add(24 * time.Hour) {
		_, before := day.In(zone).Zone()
		if _, after := day.Add(24 * time.Hour).In(zone).Zone(); after != before {
			changes = append(changes, day.In(zone))
		}
	}
	return changes
}

// simulateCronDaemon checks m each minute against the current wall time or, with restricted hours, against
// every wall time newly passed.
func simulateCronDaemon(m cronModel, from, to time.Time) []time.Time {
	var ticks []time.Time
	maxWallTime := toWallTime(from)
	for now := from.Add(time.Minute); now.Before(to); now = now.Add(time.Minute) {
		wall, due := toWallTime(now), false
		for maxWallTime.Before(wall) {
			maxWallTime = maxWallTime.Add(time.Minute)
			due = due || m.matches(maxWallTime)
		}
		if len(m.hours) == 24 {
			due = m.matches(wall)
		}
		if due {
			ticks = append(ticks, now)
		}
	}
	return ticks
}

// System zone files list offset changes for decades ahead. Go's copy, used in minimal containers, has rules
// instead, which take another code path in package time.
func TestDaylightSaving_GoZoneData(t *testing.T) {
	root, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	if err != nil {
		t.Skip("no Go installation to take zone data from:", err)
	}
	rerun := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestDaylightSaving_(Scenarios|EveryZone)$")
	rerun.Env = append(os.Environ(), "ZONEINFO="+filepath.Join(strings.TrimSpace(string(root)), "lib", "time", "zoneinfo.zip"))
	output, err := rerun.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestDaylightSaving_EveryZone(t *testing.T) {
	names, err := os.ReadFile("testdata/zones.txt")
	require.NoError(t, err)
	r := rand.New(rand.NewPCG(3, 3))
	checkCount := 0
	for name := range strings.FieldsSeq(string(names)) {
		for _, year := range []int{2011, 2022, 2023, 2027, 2044} {
			for _, change := range findOffsetChanges(mustLoadZone(t, name), year) {
				for range 2 {
					checkTicksAroundChange(t, r, name, change)
					checkCount++
				}
			}
		}
	}
	require.GreaterOrEqual(t, checkCount, 2000)
}

func checkTicksAroundChange(t *testing.T, r *rand.Rand, zoneName string, change time.Time) {
	t.Helper()
	m := cronModel{seconds: map[int]bool{0: true}, minutes: map[int]bool{15: true}}
	minute := "15"
	if r.IntN(2) == 0 {
		minute = "0,30,45"
		m.minutes = map[int]bool{0: true, 30: true, 45: true}
	}
	hour, hours := generateField(r, 0, 23)
	weekday, weekdays := generateField(r, 0, 6)
	m.hours = hours
	m.matchesDay = func(wall time.Time) bool { return weekdays[int(wall.Weekday())] }
	m.expr = minute + " " + hour + " * * " + weekday

	from, to := change.Add(-12*time.Hour), change.Add(36*time.Hour)
	ticks := simulateCronDaemon(m, from, to)
	table := mustCompile(t, schedule.Spec{Cron: m.expr, TimeZone: zoneName})
	actualCount, _ := table.Between(from, to.Add(-time.Second))
	require.Equal(t, int64(len(ticks)), actualCount, "%q in %s from %v", m.expr, zoneName, from)
	const quarterHour = 15 * time.Minute
	for after := from; len(ticks) > 0; after = after.Add(quarterHour) {
		requireSameInstant(t, ticks[0], table.Next(after), "%q in %s after %v", m.expr, zoneName, after)
		for len(ticks) > 0 && !ticks[0].After(after.Add(quarterHour)) {
			ticks = ticks[1:]
		}
	}
}
