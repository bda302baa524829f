package schedule

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/shardcron/shardcron/internal/util/textfmt"
)

// Describe says in plain English when the expression fires, such as "At 09:30
// on Monday to Friday (Asia/Shanghai)". It is built from the values that Next
// uses, not from the text, so the two cannot read an expression differently.
func (c *Cron) Describe() string {
	if c.intervalMs != 0 {
		return capitalize(formatInterval(c.intervalMs))
	}
	return fmt.Sprintf("%s (%s)", capitalize(c.describeFields()), c.zone)
}

func (c *Cron) describeFields() string {
	text, days := c.describeFixedTimes(), c.rule.describe()
	if text == "" {
		text = c.describeRepeatingTimes()
	} else if days == "" {
		text += " every day"
	}
	if days != "" {
		text += " on " + days
	}
	if c.months != allMonths {
		months := formatValues((c.months >> 1).members(), formatMonth)
		switch head, hasMonthSuffix := strings.CutSuffix(text, "the month"); {
		case hasMonthSuffix:
			text = head + months
		case strings.Contains(days, eitherDaySeparator):
			text += ", all in " + months
		default:
			text += " in " + months
		}
	}
	if !c.years.isUnrestricted() {
		var years []int
		for year := minYear; year <= maxFieldYear; year++ {
			if c.years.has(year) {
				years = append(years, year)
			}
		}
		text += " in " + formatValues(years, strconv.Itoa)
	}
	return text
}

// describeFixedTimes lists the times of day, or returns "" if there are more than maxListedCount.
func (c *Cron) describeFixedTimes() string {
	const maxListedCount = 6
	if c.hours.size()*c.minutes.size()*c.seconds.size() > maxListedCount {
		return ""
	}
	var times []string
	for second := c.nextSecondOfDay(0); second < secondsPerDay; second = c.nextSecondOfDay(second + 1) {
		times = append(times, formatTimeOfDay(second))
	}
	return "at " + joinWithAnd(times)
}

// describeRepeatingTimes describes the second, minute and hour fields, in that order.
func (c *Cron) describeRepeatingTimes() string {
	seconds, secondsArePeriodic := describeTimeField(c.seconds, 60, "second")
	minutes, minutesArePeriodic := describeTimeField(c.minutes, 60, "minute")
	hours, hoursArePeriodic := describeTimeField(c.hours, 24, "hour")

	var text string
	isPeriodic := minutesArePeriodic // text states a period that holds for the whole hour
	switch {
	case c.seconds == 1 && c.minutes == 1 && hoursArePeriodic:
		return hours
	case c.seconds == 1:
		text = minutes
	case c.minutes == allSixtyValues && secondsArePeriodic:
		text = seconds
	case c.minutes == allSixtyValues:
		text = seconds + " of every minute"
	default:
		text = seconds + " of " + formatUnitValues(c.minutes, "minute")
		isPeriodic = false
	}

	first := c.hours.next(0)
	switch {
	case c.hours == allHours && isPeriodic:
		return text
	case c.hours == allHours:
		return text + " of every hour"
	case isPeriodic && c.hours == newBitRange(first, first+c.hours.size()):
		return fmt.Sprintf("%s from %02d:00 to %02d:59", text, first, first+c.hours.size()-1)
	}
	return text + " of " + formatUnitValues(c.hours, "hour")
}

// describeTimeField returns "every 5 minutes" only if the step also holds where the field wraps, unlike */7.
func describeTimeField(values bitset, size int, unit string) (text string, isPeriodic bool) {
	members := values.members()
	if step := findCommonStep(members); members[0] == 0 && step*len(members) == size {
		return "every " + strings.TrimPrefix(textfmt.FormatCount(step, unit), "1 "), true
	}
	return "at " + formatUnitValues(values, unit), false
}

// formatUnitValues returns "minute 5" or "minutes 5 to 10".
func formatUnitValues(values bitset, unit string) string {
	return textfmt.Pluralize(values.size(), unit) + " " + formatValues(values.members(), strconv.Itoa)
}

const eitherDaySeparator = " and also on "

// describe returns "" if every day matches.
func (r *dayRule) describe() string {
	anyDate, anyWeekday := r.days == allDays, r.weekdays == allWeekdays
	switch {
	case anyDate && anyWeekday, r.matchesEither && (anyDate || anyWeekday):
		return ""
	case anyDate:
		return r.describeWeekdays()
	case anyWeekday:
		return r.describeDates()
	}
	return r.describeDates() + eitherDaySeparator + r.describeWeekdays()
}

func (r *dayRule) describeDates() string {
	const nearest = "the weekday nearest "
	var parts []string
	if r.days != 0 {
		parts = append(parts, formatUnitValues(r.days, "day"))
	}
	for _, day := range r.nearestWorkdays.members() {
		parts = append(parts, nearest+"day "+strconv.Itoa(day))
	}
	for _, n := range r.daysFromEnd.members() {
		parts = append(parts, formatDayFromEnd(n))
	}
	for _, n := range r.nearestWorkdaysFromEnd.members() {
		if n == 0 {
			parts = append(parts, "the last weekday")
		} else {
			parts = append(parts, nearest+formatDayFromEnd(n))
		}
	}
	return joinWithAnd(parts) + " of the month"
}

func formatDayFromEnd(n int) string {
	if n == 0 {
		return "the last day"
	}
	return "the " + formatOrdinal(n+1) + "-to-last day"
}

func (r *dayRule) describeWeekdays() string {
	days := formatWeekdays(r.weekdays)
	switch {
	case r.weekOrdinal == lastWeek:
		return "the last " + days + " of the month"
	case r.weekOrdinal > 0:
		return "the " + formatOrdinal(r.weekOrdinal) + " " + days + " of the month"
	}
	return days
}

// formatWeekdays starts the week on Monday, so that Saturday and Sunday are adjacent.
func formatWeekdays(days bitset) string {
	fromMonday := (days | days<<7) & newBitRange(1, 8)
	return formatValues(fromMonday.members(), func(day int) string { return formatWeekday(day % 7) })
}
