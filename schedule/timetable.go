package schedule

import (
	"errors"
	"fmt"
	"time"
)

// Timetable is the ticks of one trigger, made by [Compile]. The times it returns
// are in the trigger's zone.
type Timetable struct {
	source      tickSource
	zone        *time.Location
	first, last int64       // inclusive bounds on ticks
	calendar    *exclusions // nil excludes nothing
	offset      time.Duration
}

// tickSource generates ticks before bounds and calendars apply: a *Cron or an intervalSource.
type tickSource interface {
	// next returns the first tick strictly after the given instant, or infinity.
	next(after int64) int64
	// canFireOn reports whether a day index can have ticks that daylight saving did not move.
	canFireOn(day int64) bool
	// countTicks counts the ticks in [from, to) that the day's windows and crons allow. The range lies within one daySegment.
	countTicks(day wallDay, from, to int64) int64
}

// maxExcludedDays bounds the search if a calendar excludes every tick. It is over a century for a daily trigger.
const maxExcludedDays = 50_000

// Offset is how long after each tick its run should start: a whole number of
// milliseconds below the spec's Spread, the same on every node.
func (t *Timetable) Offset() time.Duration { return t.offset }

// Next returns the first tick strictly after the given time, or the zero time
// when none is left.
func (t *Timetable) Next(after time.Time) time.Time {
	return toTime(t.next(max(toInstant(after), t.first-1), t.last), t.zone)
}

// next returns the first tick in (after, until], or infinity.
func (t *Timetable) next(after, until int64) int64 {
	scanner := dayScanner{timetable: t, until: until}
	for range maxExcludedDays {
		tick := t.source.next(after)
		if tick > until {
			break
		}
		if t.calendar == nil {
			return tick
		}
		segment := scanner.getSegment(tick)
		if allowed := scanner.findFirstTick(segment); allowed != infinity {
			return allowed
		}
		after = segment.end - 1
	}
	return infinity
}

// Between counts the ticks in (after, until] and returns the last of them, or
// the zero time if there is none. Its cost grows with the days in the range,
// not with the ticks.
func (t *Timetable) Between(after, until time.Time) (count int64, last time.Time) {
	from, to := max(toInstant(after), t.first-1), min(toInstant(until), t.last)
	first := t.next(from, to)
	if first == infinity {
		return 0, time.Time{}
	}
	if first == to || t.source.next(first) > to {
		return 1, toTime(first, t.zone)
	}
	if interval, ok := t.source.(intervalSource); ok && t.calendar == nil {
		count = interval.countInRange(first, to+1)
		return count, toTime(first+(count-1)*interval.intervalMs, t.zone)
	}

	scanner := dayScanner{timetable: t, until: to}
	var lastSegment daySegment
	for tick := first; tick <= to; {
		segment := scanner.getSegment(tick)
		n := scanner.countAfterFirst(segment)
		if segment.day.isAllowed(tick) {
			n++
		}
		if n > 0 {
			count, lastSegment = count+n, segment
		}
		tick = t.source.next(segment.end - 1)
	}
	return count, toTime(scanner.findLastTick(lastSegment), t.zone)
}

// Zone returns the zone in which the trigger is read.
func (t *Timetable) Zone() *time.Location { return t.zone }

const minInterval = 10 * time.Millisecond

func checkInterval(interval time.Duration) error {
	switch {
	case interval < minInterval:
		return fmt.Errorf("must be at least %v", minInterval)
	case interval%time.Millisecond != 0:
		return errors.New("must be a whole number of milliseconds")
	}
	return nil
}

// intervalSource ticks at anchor + n*intervalMs, for every integer n.
type intervalSource struct{ anchor, intervalMs int64 }

// getTickIndex returns the n of the last tick at or before instant.
func (s intervalSource) getTickIndex(instant int64) int64 {
	return floorDiv(instant-s.anchor, s.intervalMs)
}

func (s intervalSource) next(after int64) int64 {
	return s.anchor + (s.getTickIndex(after)+1)*s.intervalMs
}

// countInRange counts the ticks in [from, to).
func (s intervalSource) countInRange(from, to int64) int64 {
	return max(s.getTickIndex(to-1)-s.getTickIndex(from-1), 0)
}

func (intervalSource) canFireOn(int64) bool { return true }

func (s intervalSource) countTicks(day wallDay, from, to int64) int64 {
	var total int64
	for tick := s.next(from - 1); tick < to; {
		minute := (tick - day.midnight) / msPerMinute
		start := day.midnight + minute*msPerMinute
		allowed := allSixtyValues &^ day.getExcludedSeconds(int(minute))
		for first := allowed.next(int(tick-start) / msPerSecond); first != noMember; {
			end := (^allowed).next(first)
			total += s.countInRange(max(start+int64(first)*msPerSecond, from), min(start+int64(end)*msPerSecond, to))
			first = allowed.next(end)
		}
		tick = s.next(start + msPerMinute - 1)
	}
	return total
}
