package schedule

import (
	"fmt"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/util/textfmt"
)

// Describe says in plain English when the trigger fires, with its bounds, its
// calendar and its offset.
func (t *Timetable) Describe() string {
	var parts []string
	cron, isCron := t.source.(*Cron)
	interval, _ := t.source.(intervalSource)
	isOneShot := !isCron && t.first == t.last
	switch {
	case isCron:
		parts = append(parts, cron.describeFields())
	case isOneShot:
		parts = append(parts, "once at "+t.formatInstant(t.first))
	default:
		parts = append(parts, formatInterval(interval.intervalMs))
	}
	if !isOneShot && t.first != 0 {
		parts = append(parts, "from "+t.formatInstant(t.first))
	}
	if !isOneShot && t.last != maxInstant {
		parts = append(parts, "until "+t.formatInstant(t.last))
	}
	if t.calendar != nil {
		parts = append(parts, "except "+strings.Join(t.calendar.describe(), "; "))
	}
	text := capitalize(strings.Join(parts, ", "))
	// An interval without bounds or calendar does not depend on the zone.
	if isCron || isOneShot || len(parts) > 1 {
		text += fmt.Sprintf(" (%s)", t.zone)
	}
	if t.offset != 0 {
		text += ", starting " + formatDuration(t.offset.Milliseconds()) + " later"
	}
	return text
}

func (t *Timetable) formatInstant(instant int64) string {
	return time.UnixMilli(instant).In(t.zone).Format("2006-01-02 15:04:05.999")
}

func (x *exclusions) describe() []string {
	var dates, yearly, parts []string
	for _, dayIndex := range x.dates {
		dates = append(dates, time.Unix(int64(dayIndex)*secondsPerDay, 0).UTC().Format(time.DateOnly))
	}
	for month, days := range x.yearly {
		for _, day := range days.members() {
			yearly = append(yearly, fmt.Sprintf("%d %s", day, formatMonth(month)))
		}
	}
	if x.weekdays != 0 {
		parts = append(parts, "on "+formatWeekdays(x.weekdays))
	}
	if len(dates) > 0 {
		parts = append(parts, "on "+formatDates(dates))
	}
	if len(yearly) > 0 {
		parts = append(parts, "on "+formatDates(yearly)+" each year")
	}
	for _, w := range x.windows {
		parts = append(parts, "from "+formatTimeOfDay(w.from)+" to "+formatTimeOfDay(w.to))
	}
	for _, c := range x.crons {
		parts = append(parts, c.describeFields())
	}
	return parts
}

// formatDates truncates a long list, to keep the description on one line.
func formatDates(dates []string) string {
	const maxListedCount = 4
	if len(dates) <= maxListedCount+1 {
		return joinWithAnd(dates)
	}
	return fmt.Sprintf("%s and %d more dates", strings.Join(dates[:maxListedCount], ", "), len(dates)-maxListedCount)
}

// joinWithAnd returns "a, b and c".
func joinWithAnd(parts []string) string {
	last := len(parts) - 1
	if last < 1 {
		return strings.Join(parts, "")
	}
	return strings.Join(parts[:last], ", ") + " and " + parts[last]
}

// formatRanges formats sorted values, with three or more consecutive ones as one range.
func formatRanges(values []int, separator string, format func(int) string) []string {
	var parts []string
	for i := 0; i < len(values); i++ {
		last := i
		for last+1 < len(values) && values[last+1] == values[last]+1 {
			last++
		}
		part := format(values[i])
		if last-i >= 2 {
			part, i = part+separator+format(values[last]), last
		}
		parts = append(parts, part)
	}
	return parts
}

// findCommonStep returns the constant difference between two or more sorted values, or 0.
func findCommonStep(values []int) int {
	if len(values) < 2 {
		return 0
	}
	step := values[1] - values[0]
	for i, value := range values {
		if value != values[0]+i*step {
			return 0
		}
	}
	return step
}

// formatValues lists all sorted values, using ranges and steps where they are shorter.
func formatValues(values []int, format func(int) string) string {
	const minSteppedCount = 7
	if step := findCommonStep(values); step > 1 && len(values) >= minSteppedCount {
		return fmt.Sprintf("%s to %s in steps of %d", format(values[0]), format(values[len(values)-1]), step)
	}
	return joinWithAnd(formatRanges(values, " to ", format))
}

// formatOrdinal formats n from 1 to 31, as a part up to 5.
func formatOrdinal(n int) string {
	switch {
	case n <= 5:
		return [...]string{"first", "second", "third", "fourth", "fifth"}[n-1]
	case n > 20 && n%10 >= 1 && n%10 <= 3:
		return fmt.Sprint(n, [...]string{"st", "nd", "rd"}[n%10-1])
	}
	return fmt.Sprint(n, "th")
}

// formatTimeOfDay returns HH:MM, followed by :SS unless that is zero.
func formatTimeOfDay(second int) string {
	return strings.TrimSuffix(fmt.Sprintf("%02d:%02d:%02d", second/3600, second/60%60, second%60), ":00")
}

// formatDuration returns text such as "1 hour and 30 minutes".
func formatDuration(ms int64) string {
	var parts []string
	for _, unit := range []struct {
		name string
		ms   int64
	}{{"day", msPerDay}, {"hour", 60 * msPerMinute}, {"minute", msPerMinute}, {"second", msPerSecond}, {"millisecond", 1}} {
		if ms >= unit.ms {
			parts = append(parts, textfmt.FormatCount(ms/unit.ms, unit.name))
			ms %= unit.ms
		}
	}
	return joinWithAnd(parts)
}

func formatInterval(ms int64) string {
	text := formatDuration(ms)
	if !strings.Contains(text, " and ") {
		text = strings.TrimPrefix(text, "1 ")
	}
	return "every " + text
}

// capitalize requires text to start with an ASCII letter.
func capitalize(text string) string { return strings.ToUpper(text[:1]) + text[1:] }
