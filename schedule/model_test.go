package schedule_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
)

// cronModel is a random expression and its matching values, computed independently of the parser.
type cronModel struct {
	expr                    string
	seconds, minutes, hours map[int]bool
	matchesDay              func(wall time.Time) bool
}

func (m cronModel) matches(wall time.Time) bool {
	hour, minute, second := wall.Clock()
	return m.seconds[second] && m.minutes[minute] && m.hours[hour] && m.matchesDay(wall)
}

func pickRandom[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// generateList returns a list of values, ranges and steps that never starts with *.
func generateList(r *rand.Rand, minValue, maxValue int) (string, map[int]bool) {
	var items []string
	values := map[int]bool{}
	for range 1 + r.IntN(3) {
		from, to, step := minValue+r.IntN(maxValue-minValue+1), minValue+r.IntN(maxValue-minValue+1), 1+r.IntN(maxValue)
		switch r.IntN(4) {
		case 0:
			items = append(items, strconv.Itoa(from))
			to = from
		case 1:
			items = append(items, fmt.Sprintf("%d-%d", from, to))
			step = 1
		case 2:
			items = append(items, fmt.Sprintf("%d-%d/%d", from, to, step))
		default:
			items = append(items, fmt.Sprintf("%d/%d", from, step))
			to = maxValue
		}
		for i, n := 0, from; ; i++ {
			if i%step == 0 {
				values[n] = true
			}
			if n == to {
				break
			}
			n++
			if n > maxValue {
				n = minValue
			}
		}
	}
	return strings.Join(items, ","), values
}

func generateField(r *rand.Rand, minValue, maxValue int) (string, map[int]bool) {
	if r.IntN(3) > 0 {
		return generateList(r, minValue, maxValue)
	}
	values := map[int]bool{}
	for n := minValue; n <= maxValue; n++ {
		values[n] = true
	}
	return "*", values
}

func generateModel(r *rand.Rand) cronModel {
	var m cronModel
	var second, minute, hour string
	second, m.seconds = generateField(r, 0, 59)
	minute, m.minutes = generateField(r, 0, 59)
	hour, m.hours = generateField(r, 0, 23)
	month, months := generateField(r, 1, 12)
	if r.IntN(4) == 0 {
		day, days := generateField(r, 1, 31)
		weekday, weekdays := generateField(r, 0, 6)
		m.expr = strings.Join([]string{minute, hour, day, month, weekday}, " ")
		m.seconds = map[int]bool{0: true}
		m.matchesDay = func(t time.Time) bool {
			if day != "*" && weekday != "*" {
				return months[int(t.Month())] && (days[t.Day()] || weekdays[int(t.Weekday())])
			}
			return months[int(t.Month())] && days[t.Day()] && weekdays[int(t.Weekday())]
		}
		return m
	}
	day, weekday, matchesDay := generateQuartzDays(r)
	year, from, step := "", 1970, 1
	if r.IntN(4) == 0 {
		from, step = 2020+r.IntN(20), 1+r.IntN(5)
		year = fmt.Sprintf("%d/%d", from, step)
	}
	m.expr = strings.Join([]string{second, minute, hour, day, month, weekday, year}, " ")
	m.matchesDay = func(t time.Time) bool {
		return t.Year() >= from && (t.Year()-from)%step == 0 && months[int(t.Month())] && matchesDay(t)
	}
	return m
}

func generateQuartzDays(r *rand.Rand) (day, weekday string, matchesDay func(time.Time) bool) {
	n, weekdayNumber, weekOrdinal := 1+r.IntN(30), 1+r.IntN(7), 1+r.IntN(5)
	isWeekday := func(t time.Time) bool { return int(t.Weekday())+1 == weekdayNumber }
	switch r.IntN(8) {
	case 0:
		return fmt.Sprintf("L-%d,%d", n, weekdayNumber), "?", func(t time.Time) bool { return t.Day() == getLastDay(t)-n || t.Day() == weekdayNumber }
	case 1:
		return fmt.Sprintf("%dW", n+1), "?", func(t time.Time) bool { return isNearestWorkday(t, n+1) }
	case 2:
		return fmt.Sprintf("L-%dW,1W", n-1), "?", func(t time.Time) bool {
			return isNearestWorkday(t, getLastDay(t)-n+1) || isNearestWorkday(t, 1)
		}
	case 3:
		return "?", fmt.Sprintf("%dL", weekdayNumber), func(t time.Time) bool { return isWeekday(t) && t.Day()+7 > getLastDay(t) }
	case 4:
		return "?", fmt.Sprintf("%d#%d", weekdayNumber, weekOrdinal), func(t time.Time) bool { return isWeekday(t) && (t.Day()+6)/7 == weekOrdinal }
	case 5:
		text, weekdays := generateField(r, 1, 7)
		return "?", text, func(t time.Time) bool { return weekdays[int(t.Weekday())+1] }
	}
	text, days := generateField(r, 1, 31)
	return text, "?", func(t time.Time) bool { return days[t.Day()] }
}

func getLastDay(t time.Time) int {
	return time.Date(t.Year(), t.Month()+1, 0, 0, 0, 0, 0, time.UTC).Day()
}

// isNearestWorkday tries the days of t's month outwards from target.
func isNearestWorkday(t time.Time, target int) bool {
	if target < 1 || target > getLastDay(t) {
		return false
	}
	for _, day := range []int{target, target - 1, target + 1, target - 2, target + 2} {
		other := t.AddDate(0, 0, day-t.Day())
		if other.Month() == t.Month() && other.Weekday() != time.Saturday && other.Weekday() != time.Sunday {
			return day == t.Day()
		}
	}
	return false
}

// toWallTime returns t's local time, encoded as UTC.
func toWallTime(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}
