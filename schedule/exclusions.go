package schedule

import (
	"slices"
	"time"
)

// exclusions is a compiled Calendar.
type exclusions struct {
	dates    []int32 // day indexes, sorted
	yearly   [12]bitset
	weekdays bitset
	windows  []window
	crons    []*Cron
}

// window is the seconds of the day in [from, to). It wraps at midnight if to < from.
type window struct{ from, to int }

// wallDay is the part of a zone's day that has one UTC offset, with the calendar's exclusions for it.
type wallDay struct {
	// dayIndex counts days since 1970-01-01.
	dayIndex int64
	// midnight is the instant of 00:00 at this offset.
	midnight int64
	// end is the next midnight or change of offset.
	end int64

	calendar      *exclusions // nil excludes nothing
	isExcluded    bool        // the whole date is excluded
	matchingCrons bitset      // indexes of the calendar.crons that match the date
}

func findWallDay(instant int64, zone *time.Location, calendar *exclusions) wallDay {
	second := instant / msPerSecond
	period := findZonePeriod(zone, second)
	dayIndex := floorDiv(second+period.offset, secondsPerDay)
	midnight := dayIndex*secondsPerDay - period.offset
	day := wallDay{
		dayIndex: dayIndex,
		midnight: midnight * msPerSecond,
		end:      min(midnight+secondsPerDay, period.end) * msPerSecond,
		calendar: calendar,
	}
	if calendar == nil {
		return day
	}
	d := toDate(dayIndex)
	_, isListed := slices.BinarySearch(calendar.dates, int32(dayIndex))
	day.isExcluded = isListed || calendar.weekdays.has(d.weekday()) || calendar.yearly[d.month-1].has(d.day)
	for i, c := range calendar.crons {
		if c.getMatchingDays(d).has(d.day) {
			day.matchingCrons |= 1 << i
		}
	}
	return day
}

func (d *wallDay) isAllowed(instant int64) bool {
	second := int((instant - d.midnight) / msPerSecond)
	return !d.isExcluded && !d.getExcludedSeconds(second/60).has(second%60)
}

// getExcludedSeconds returns the seconds that windows and crons exclude in one minute of the day.
func (d *wallDay) getExcludedSeconds(minute int) bitset {
	if d.calendar == nil {
		return 0
	}
	var excluded bitset
	for _, w := range d.calendar.windows {
		if from, to := w.from-minute*60, w.to-minute*60; from < to {
			excluded |= newBitRange(from, to)
		} else {
			excluded |= ^newBitRange(to, from)
		}
	}
	for i := d.matchingCrons.next(0); i != noMember; i = d.matchingCrons.next(i + 1) {
		if c := d.calendar.crons[i]; c.hours.has(minute/60) && c.minutes.has(minute%60) {
			excluded |= c.seconds
		}
	}
	return excluded & allSixtyValues
}

// hasAllowedSecond reports whether any second of the day is outside all windows and crons.
func (d *wallDay) hasAllowedSecond() bool {
	for minute := range minutesPerDay {
		if d.getExcludedSeconds(minute) != allSixtyValues {
			return true
		}
	}
	return false
}
