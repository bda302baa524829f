package schedule

import (
	"math"
	"time"
)

// An instant is milliseconds since the Unix epoch. A wall time is a zone's local time, encoded as if it were UTC.
const (
	msPerSecond   = 1000
	msPerMinute   = 60 * msPerSecond
	msPerDay      = secondsPerDay * msPerSecond
	secondsPerDay = 24 * 60 * 60
	minutesPerDay = 24 * 60

	minYear = 1970
	maxYear = 9999
	// maxInstant is the end of the year 9999, the last time that JSON can encode.
	maxInstant = 253402300800*msPerSecond - 1
	// infinity is later than every instant, and small enough that adding offsets cannot overflow.
	infinity = math.MaxInt64 / 2
)

// toInstant rounds t down, and clamps it to just outside the range of ticks.
func toInstant(t time.Time) int64 {
	switch second := t.Unix(); {
	case second < 0:
		return -1
	case second > maxInstant/msPerSecond:
		return maxInstant
	}
	return t.UnixMilli()
}

// toTime returns the zero time if instant exceeds maxInstant.
func toTime(instant int64, zone *time.Location) time.Time {
	if instant > maxInstant {
		return time.Time{}
	}
	return time.UnixMilli(instant).In(zone)
}

// floorDiv divides by a positive b, rounding down.
func floorDiv(a, b int64) int64 {
	if a < 0 {
		a -= b - 1
	}
	return a / b
}

// date is a day on the wall calendar.
type date struct {
	dayIndex         int64 // days since 1970-01-01
	year, month, day int
}

func toDate(dayIndex int64) date {
	year, month, day := time.Unix(dayIndex*secondsPerDay, 0).UTC().Date()
	return date{dayIndex, year, int(month), day}
}

// weekday returns 0 for Sunday. The epoch was a Thursday.
func (d date) weekday() int { return int((d.dayIndex%7 + 11) % 7) }

func (d date) monthLength() int {
	switch {
	case d.month != 2:
		return 30 + (d.month+d.month/8)%2
	case d.year%4 == 0 && (d.year%100 != 0 || d.year%400 == 0):
		return 29
	}
	return 28
}

// nextMonth returns the first day of the following month.
func (d date) nextMonth() date {
	dayIndex := d.dayIndex + int64(d.monthLength()-d.day+1)
	if d.month == 12 {
		return date{dayIndex, d.year + 1, 1, 1}
	}
	return date{dayIndex, d.year, d.month + 1, 1}
}
