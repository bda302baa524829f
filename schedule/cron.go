package schedule

import "time"

// Cron is a parsed expression, made by [Parse]. It satisfies the Schedule
// interface of github.com/robfig/cron/v3.
type Cron struct {
	zone                            *time.Location
	seconds, minutes, hours, months bitset
	rule                            dayRule
	years                           yearSet
	dialect                         dialect
	// intervalMs is the period of @every. If it is set, the fields above are empty.
	intervalMs int64
	// isZoneIndependent caches canIgnoreZone, so that next skips the zone lookup.
	isZoneIndependent bool
}

// wholeMinuteOffsetsSince is 1973-01-01 in Unix seconds. Since then every IANA offset is a whole number of minutes.
const wholeMinuteOffsetsSince = 94694400

// canIgnoreZone reports whether only seconds are restricted and the zone's offset is whole minutes.
func (c *Cron) canIgnoreZone() bool {
	return c.minutes == allSixtyValues && c.hours == allHours && c.matchesEveryDay() &&
		c.zone != nil && findZonePeriod(c.zone, wholeMinuteOffsetsSince).offset%60 == 0
}

func (c *Cron) matchesEveryDay() bool {
	return c.rule.days == allDays && c.rule.weekdays == allWeekdays && c.months == allMonths && c.years.isUnrestricted()
}

// Next returns the first tick strictly after the given time, in that time's
// location, or the zero time when none is left.
func (c *Cron) Next(after time.Time) time.Time {
	if c.intervalMs != 0 {
		return toTime(intervalSource{intervalMs: c.intervalMs}.next(toInstant(after)), after.Location())
	}
	return toTime(c.next(toInstant(after)), after.Location())
}

// maxOffsetChangeSeconds exceeds every change of UTC offset. The largest, Samoa's, was one day.
const maxOffsetChangeSeconds = 2 * secondsPerDay

// next finds the next matching wall time and converts it to an instant. It repeats the search if the zone's
// offset changes before that instant.
func (c *Cron) next(after int64) int64 {
	second := floorDiv(after, msPerSecond) + 1
	if c.isZoneIndependent && second >= wholeMinuteOffsetsSince {
		minute := second - second%60
		if s := c.seconds.next(int(second % 60)); s != noMember {
			return (minute + int64(s)) * msPerSecond
		}
		return (minute + 60 + int64(c.seconds.next(0))) * msPerSecond
	}
	for {
		period, minWallTime := c.findSearchStart(second)
		wall := c.nextWallTime(minWallTime)
		// A wall time that was skipped at the start of period fires at that start.
		tick := max(wall-period.offset, second)
		// A backward offset change can repeat a match that precedes minWallTime.
		changesSoon := period.end-second <= maxOffsetChangeSeconds
		switch {
		case wall == infinity && !changesSoon:
			return infinity
		case wall != infinity && tick < period.end:
			return tick * msPerSecond
		case changesSoon:
			second = period.end
		default:
			second = max(period.end, tick-maxOffsetChangeSeconds)
		}
	}
}

// findSearchStart returns the zone period of second, and the earliest wall time that can fire at or after it.
// With restricted hours the search resumes at the wall time of the last offset change, which includes skipped
// wall times and excludes repeated ones.
func (c *Cron) findSearchStart(second int64) (period zonePeriod, minWallTime int64) {
	if c.hours == allHours {
		period = findZonePeriod(c.zone, second)
		return period, second + period.offset
	}
	minWallTime = -infinity
	for period = findZonePeriod(c.zone, second-maxOffsetChangeSeconds); period.end <= second; period = findZonePeriod(c.zone, period.end) {
		minWallTime = max(minWallTime, period.end+period.offset)
		if period.end == second {
			return findZonePeriod(c.zone, second), minWallTime
		}
	}
	return period, max(minWallTime, second+period.offset)
}

// nextWallTime returns the first matching wall time at or after from, in seconds, or infinity.
func (c *Cron) nextWallTime(from int64) int64 {
	from = max(from, 0)
	day := from / secondsPerDay
	secondOfDay := c.nextSecondOfDay(int(from % secondsPerDay))
	if secondOfDay == secondsPerDay {
		day++
	}
	match := c.nextDay(day)
	if match == infinity {
		return infinity
	}
	if match != day || secondOfDay == secondsPerDay {
		secondOfDay = c.nextSecondOfDay(0)
	}
	return match*secondsPerDay + int64(secondOfDay)
}

// nextSecondOfDay returns the first matching second of the day at or after from, or secondsPerDay.
func (c *Cron) nextSecondOfDay(from int) int {
	hour, minute, second := from/3600, from/60%60, from%60
	if c.hours.has(hour) {
		if s := c.seconds.next(second); s != noMember && c.minutes.has(minute) {
			return from - second + s
		}
		if m := c.minutes.next(minute + 1); m != noMember {
			return hour*3600 + m*60 + c.seconds.next(0)
		}
	}
	if h := c.hours.next(hour + 1); h != noMember {
		return h*3600 + c.minutes.next(0)*60 + c.seconds.next(0)
	}
	return secondsPerDay
}

// nextDay returns the first matching day index at or after from, or infinity.
func (c *Cron) nextDay(from int64) int64 {
	if c.matchesEveryDay() {
		return from
	}
	// A month of a given length and first weekday recurs within this many years.
	const recurrenceYears = 40
	d := toDate(from)
	endYear := maxFieldYear
	if c.years.isUnrestricted() {
		endYear = d.year + recurrenceYears
	}
	for ; d.year <= endYear; d = d.nextMonth() {
		if day := c.getMatchingDays(d).next(d.day); day != noMember {
			return d.dayIndex + int64(day-d.day)
		}
	}
	return infinity
}

func (c *Cron) getMatchingDays(d date) bitset {
	if !c.months.has(d.month) || !c.years.has(d.year) {
		return 0
	}
	return c.rule.getMatchingDays(d)
}

func (c *Cron) canFireOn(day int64) bool {
	d := toDate(day)
	return c.getMatchingDays(d).has(d.day)
}

func (c *Cron) countTicks(day wallDay, from, to int64) int64 {
	// Ticks are whole seconds, so both bounds round up.
	first := int((from - day.midnight + msPerSecond - 1) / msPerSecond)
	end := int((to - day.midnight + msPerSecond - 1) / msPerSecond)
	var total int64
	for second := c.nextSecondOfDay(first); second < end; {
		minute := second / 60
		total += int64((c.seconds & newBitRange(second%60, end-minute*60) &^ day.getExcludedSeconds(minute)).size())
		second = c.nextSecondOfDay((minute + 1) * 60)
	}
	return total
}
