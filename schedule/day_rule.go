package schedule

import (
	"errors"
	"math/bits"
	"strings"
)

// dayRule is the two day fields of an expression.
type dayRule struct {
	days                   bitset // 1 to 31
	daysFromEnd            bitset // L-n, by n
	nearestWorkdays        bitset // nW
	nearestWorkdaysFromEnd bitset // L-nW, by n
	weekdays               bitset // Sunday is 0
	// weekOrdinal restricts weekdays to their nth occurrence in the month, or to lastWeek.
	weekOrdinal int
	// matchesEither selects crontab's OR of two restricted fields. Otherwise both must match.
	matchesEither bool
}

const lastWeek = -1

// parseMonthDays reads Quartz's day-of-month field, given in upper case.
func (r *dayRule) parseMonthDays(f field, list string) error {
	for item := range strings.SplitSeq(list, ",") {
		day, hasW := strings.CutSuffix(item, "W")
		fromStart, fromEnd := &r.days, &r.daysFromEnd
		if hasW {
			fromStart, fromEnd = &r.nearestWorkdays, &r.nearestWorkdaysFromEnd
		}
		switch {
		case day == "L":
			*fromEnd |= 1
		case strings.Contains(day, "L"):
			text, prefixed := strings.CutPrefix(day, "L-")
			n, ok := parseNumber(text)
			if !prefixed || !ok || n > 30 {
				return errors.New("L is written L, LW, L-n or L-nW, with n at most 30")
			}
			*fromEnd |= 1 << n
		case hasW && (day == "" || strings.ContainsAny(day, "*-/")):
			return errors.New("W follows a single day, as in 15W; list several as 1W,15W")
		default:
			if err := f.parseList(day, func(n int) { *fromStart |= 1 << n }); err != nil {
				return err
			}
		}
	}
	return nil
}

// parseWeekdays reads the day-of-week field, given in upper case, with Quartz's
// L and # and the numbering of f.
func (r *dayRule) parseWeekdays(f field, text string) error {
	if text == "L" {
		text = "SAT"
	}
	day, ordinalText, hasOrdinal := strings.Cut(text, "#")
	if hasOrdinal {
		var ok bool
		r.weekOrdinal, ok = parseNumber(ordinalText)
		if !ok || r.weekOrdinal < 1 || r.weekOrdinal > 5 {
			return errors.New("# takes one number from 1 to 5, as in FRI#3; for more days add a trigger")
		}
	} else if rest, hasL := strings.CutSuffix(text, "L"); hasL {
		day, r.weekOrdinal = rest, lastWeek
	}
	if r.weekOrdinal != 0 && (day == "" || strings.ContainsAny(day, "*,-/")) || strings.Contains(day, "L,") {
		return errors.New("L and # follow a single weekday, as in FRIL or FRI#3; for more days add a trigger")
	}
	return f.parseList(day, func(n int) { r.weekdays |= 1 << (n - f.min) })
}

// getMatchingDays returns the days of d's month that match the rule.
func (r *dayRule) getMatchingDays(d date) bitset {
	length := d.monthLength()
	month := newBitRange(1, length+1)
	if r.weekdays == allWeekdays && !r.matchesEither && r.daysFromEnd|r.nearestWorkdays|r.nearestWorkdaysFromEnd == 0 {
		return r.days & month
	}
	firstWeekday := (d.weekday() - (d.day - 1) + 35) % 7

	byDate := r.days | convertOffsetsToDays(r.daysFromEnd, length)
	nearestTargets := (r.nearestWorkdays | convertOffsetsToDays(r.nearestWorkdaysFromEnd, length)) & month
	for day := nearestTargets.next(1); day != noMember; day = nearestTargets.next(day + 1) {
		byDate |= 1 << findNearestWorkday(day, (firstWeekday+day-1)%7, length)
	}

	week := (r.weekdays | r.weekdays<<7) >> firstWeekday & allWeekdays
	byWeekday := (week | week<<7 | week<<14 | week<<21 | week<<28) << 1
	if r.weekOrdinal == lastWeek {
		byWeekday &= newBitRange(length-6, length+1)
	} else if r.weekOrdinal > 0 {
		byWeekday &= newBitRange(7*r.weekOrdinal-6, 7*r.weekOrdinal+1)
	}

	if r.matchesEither {
		return (byDate | byWeekday) & month
	}
	return byDate & byWeekday & month
}

// convertOffsetsToDays converts offsets from the last day of a month into days of the month.
func convertOffsetsToDays(offsets bitset, length int) bitset {
	return bitset(bits.Reverse64(uint64(offsets))) >> (63 - length) &^ 1 // bit n moves to length-n; there is no day 0
}

// findNearestWorkday returns the Monday to Friday nearest to day within the same month.
func findNearestWorkday(day, weekday, length int) int {
	const sunday, saturday = 0, 6
	switch {
	case weekday == saturday && day == 1:
		return 3
	case weekday == saturday:
		return day - 1
	case weekday == sunday && day == length:
		return day - 2
	case weekday == sunday:
		return day + 1
	}
	return day
}
