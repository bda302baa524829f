package schedule

// daySegment spans from one tick of a source to the end of its wallDay. Daylight saving can move only that
// first tick, so tickSource.countTicks can count the rest without the zone.
type daySegment struct {
	day       wallDay
	tick, end int64 // end is exclusive
}

// dayScanner splits the time up to until into segments for one search, and caches their tick counts.
type dayScanner struct {
	timetable        *Timetable
	until            int64
	segmentCount     int
	tickCounts       map[segmentKey]int64
	hasAllowedSecond map[bitset]bool // by wallDay.matchingCrons
}

// segmentKey holds every value that a segment's tick count depends on.
type segmentKey struct {
	tick, end int64 // from midnight
	crons     bitset
}

func (sc *dayScanner) getSegment(tick int64) daySegment {
	day := findWallDay(tick, sc.timetable.zone, sc.timetable.calendar)
	if !sc.timetable.source.canFireOn(day.dayIndex) {
		// An offset change skipped the tick's wall time on the previous day, and moved it here.
		return daySegment{day, tick, tick + 1}
	}
	return daySegment{day, tick, min(day.end, sc.until+1)}
}

// countAfterFirst counts the allowed ticks of s after s.tick.
func (sc *dayScanner) countAfterFirst(s daySegment) int64 {
	if s.day.isExcluded {
		return 0
	}
	// Most searches end within a few days, so the caches are allocated lazily.
	const maxUncachedCount = 3
	sc.segmentCount++
	if sc.segmentCount <= maxUncachedCount {
		return sc.timetable.source.countTicks(s.day, s.tick+1, s.end)
	}
	if sc.tickCounts == nil {
		sc.tickCounts = map[segmentKey]int64{}
		sc.hasAllowedSecond = map[bitset]bool{}
	}
	hasAllowed, cached := sc.hasAllowedSecond[s.day.matchingCrons]
	if !cached {
		hasAllowed = s.day.hasAllowedSecond()
		sc.hasAllowedSecond[s.day.matchingCrons] = hasAllowed
	}
	if !hasAllowed {
		return 0
	}
	key := segmentKey{s.tick - s.day.midnight, s.end - s.day.midnight, s.day.matchingCrons}
	count, cached := sc.tickCounts[key]
	if !cached {
		count = sc.timetable.source.countTicks(s.day, s.tick+1, s.end)
		const maxCacheSize = 1 << 14 // an interval that does not divide a day has a new key each day
		if len(sc.tickCounts) < maxCacheSize {
			sc.tickCounts[key] = count
		}
	}
	return count
}

// findFirstTick returns the first allowed tick of s by binary search, or infinity.
func (sc *dayScanner) findFirstTick(s daySegment) int64 {
	switch {
	case s.day.isAllowed(s.tick):
		return s.tick
	case s.day.isExcluded:
		return infinity
	}
	// Count two minutes before the whole day: a calendar that excludes part of each minute reaches this line for most ticks.
	from, to := s.tick+1, min(s.tick+2*msPerMinute, s.end)
	if sc.timetable.source.countTicks(s.day, from, to) == 0 {
		if sc.countAfterFirst(s) == 0 {
			return infinity
		}
		from, to = to, s.end
	}
	for to-from > 1 {
		if middle := (from + to) / 2; sc.timetable.source.countTicks(s.day, from, middle) > 0 {
			to = middle
		} else {
			from = middle
		}
	}
	return from
}

// findLastTick returns the last allowed tick of s by binary search. s must have one.
func (sc *dayScanner) findLastTick(s daySegment) int64 {
	from, to := s.tick, s.end
	for to-from > 1 {
		if middle := (from + to) / 2; sc.timetable.source.countTicks(s.day, middle, to) > 0 {
			from = middle
		} else {
			to = middle
		}
	}
	return from
}
