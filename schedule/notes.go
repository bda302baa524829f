package schedule

import (
	"fmt"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/util/textfmt"
)

// ListNotes describes the parts of a valid expression that another common scheduler accepts with a different meaning.
// It returns nil for an invalid expression.
func ListNotes(expr string) []string {
	cron, err := parse(expr, time.UTC)
	if err != nil || cron.intervalMs != 0 {
		return nil
	}
	fields, _, _ := cutZone(strings.Fields(normalizeText(expr)), time.UTC) // parse has checked the zone
	switch len(fields) {
	case 1:
		return nil
	case 5:
		return listReversedRangeNotes(fields)
	}
	return listWeekdayNumberNotes(strings.ToUpper(fields[5]))
}

// listWeekdayNumberNotes compares Quartz's numbering, in which 1 is Sunday, with Spring's, in which it is Monday.
func listWeekdayNumberNotes(weekdays string) []string {
	var inQuartz, inSpring dayRule
	if !numericWeekdayPattern.MatchString(weekdays) || inQuartz.parseWeekdays(quartz.newWeekdayField(), weekdays) != nil ||
		inSpring.parseWeekdays(crontab.newWeekdayField(), weekdays) != nil || inQuartz == inSpring {
		return nil
	}
	return []string{fmt.Sprintf("day-of-week field %q is %s, as in Quartz; Spring reads these numbers as %s",
		textfmt.Abbreviate(weekdays), inQuartz.describeWithSpelling(), inSpring.describeWithSpelling())}
}

// listReversedRangeNotes reports the ranges in the five fields of a crontab expression that wrap around.
func listReversedRangeNotes(texts []string) (notes []string) {
	fields := []field{
		crontab.newField("minute", 0, 59), crontab.newField("hour", 0, 23), crontab.newField("day-of-month", 1, 31),
		crontab.newMonthField(), crontab.newWeekdayField(),
	}
	for i, f := range fields {
		for item := range strings.SplitSeq(texts[i], ",") {
			rangeText, _, _ := strings.Cut(item, "/")
			from, to, _ := f.parseRange(rangeText, false)
			// cronie reads a final Sunday as 7, so FRI-SUN is not reversed.
			if endsOnSunday := f.sevenIsSunday && to == f.size(); to > max(from, f.max) && !endsOnSunday {
				notes = append(notes, fmt.Sprintf("%s range %q wraps around here, but cronie never fires a reversed range",
					f.name, textfmt.Abbreviate(item)))
				break
			}
		}
	}
	return notes
}
