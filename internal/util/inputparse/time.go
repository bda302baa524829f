package inputparse

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

const day = 24 * time.Hour

const timeExamples = `2027-03-01, "2027-03-01 09:30", 2027-03-01T09:30:00+08:00, "yesterday 22:00", "2h ago" or "in 10m"`

var (
	// dateTimePattern matches a lowercase date, optional time of day and optional UTC offset.
	dateTimePattern = regexp.MustCompile(`^(?:(\d{4})[-/](\d\d?)[-/](\d\d?)|(today|yesterday|tomorrow))` +
		`(?:[ t](\d\d?:\d\d)(:\d\d(?:\.\d+)?)?)? ?(z|utc|[+-]\d\d:?\d\d)?$`)
	ambiguousDatePattern = regexp.MustCompile(`^\d\d?[-/.]\d\d?([-/.]\d+)?( |$)`)
	timeOfDayPattern     = regexp.MustCompile(`^\d\d?:\d\d(:\d\d)?$`)
)

// ParseFixedTime parses a date with an optional time of day, in zone unless text has an offset. A date alone is the first
// instant of that day or, if isEndOfDay is set, its last millisecond.
func ParseFixedTime(text string, zone *time.Location, isEndOfDay bool) (time.Time, error) {
	match := dateTimePattern.FindStringSubmatch(strings.ToLower(strings.Join(strings.Fields(text), " ")))
	if match == nil || match[1] == "" {
		return time.Time{}, errors.New("must be a time such as 2027-10-01 09:30 or 2027-10-01T09:30:00+08:00")
	}
	return resolveDateTime(match, time.Time{}.In(zone), isEndOfDay)
}

// ParseTime is like [ParseFixedTime] in the zone of now, and also parses times relative to now, such as "yesterday 22:00"
// and "2h ago".
func ParseTime(text string, now time.Time, isEndOfDay bool) (time.Time, error) {
	text = strings.Join(strings.Fields(text), " ")
	lower := strings.ToLower(text)
	if match := dateTimePattern.FindStringSubmatch(lower); match != nil {
		return resolveDateTime(match, now, isEndOfDay)
	}
	withoutPrefix, isFuture := strings.CutPrefix(text, "in ")
	durationText, isPast := strings.CutSuffix(withoutPrefix, " ago")
	duration, err := ParseDuration(durationText)
	switch {
	case lower == "now":
		return now, nil
	case err == nil && isPast && !isFuture:
		return now.Add(-duration), nil
	case err == nil && isFuture && !isPast:
		return now.Add(duration), nil
	case err == nil && !isFuture:
		return time.Time{}, fmt.Errorf(`could be past or future; write "%s ago" or "in %[1]s"`, text)
	case timeOfDayPattern.MatchString(text):
		return time.Time{}, fmt.Errorf(`could be on any day; write "today %s" or "yesterday %[1]s"`, text)
	case ambiguousDatePattern.MatchString(text):
		return time.Time{}, errors.New("could have the day or the month first; write year-month-day, as in 2027-03-01")
	}
	return time.Time{}, errors.New("is not a time such as " + timeExamples)
}

// resolveDateTime converts a match of dateTimePattern to a time.
func resolveDateTime(match []string, now time.Time, isEndOfDay bool) (time.Time, error) {
	date, relativeDay, timeOfDay, seconds, offset := strings.Join(match[1:4], "-"), match[4], match[5], match[6], match[7]
	zone := now.Location()
	if offset == "z" || offset == "utc" {
		zone = time.UTC
	} else if offset != "" {
		parsedOffset, err := time.Parse("-0700", strings.ReplaceAll(offset, ":", ""))
		if err != nil {
			return time.Time{}, errors.New("has an invalid UTC offset")
		}
		_, offsetSeconds := parsedOffset.Zone()
		zone = time.FixedZone("", offsetSeconds)
	}
	if relativeDay != "" {
		year, month, today := now.In(zone).Date()
		dayOffset := map[string]int{"yesterday": -1, "tomorrow": 1}[relativeDay]
		date = time.Date(year, month, today+dayOffset, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	}
	layout := "2006-1-2"
	if timeOfDay != "" {
		layout, date = layout+" 15:04", date+" "+timeOfDay
	}
	if seconds != "" {
		layout, date = layout+":05", date+seconds
	}
	wallTime, err := time.Parse(layout, date)
	switch {
	case err != nil:
		return time.Time{}, errors.New("is not a valid date or time of day")
	case timeOfDay == "" && isEndOfDay:
		return findStartOfDay(wallTime.Add(day), zone).Add(-time.Millisecond), nil
	case timeOfDay == "":
		return findStartOfDay(wallTime, zone), nil
	}
	switch instants := findInstants(wallTime, zone); len(instants) {
	case 0:
		return time.Time{}, fmt.Errorf("does not exist in %s, because a clock change skips it", zone)
	case 1:
		return instants[0], nil
	default:
		return time.Time{}, fmt.Errorf("happens twice in %s; write %q or %q", zone, FormatTime(instants[0]), FormatTime(instants[1]))
	}
}

// findInstants returns, in order, the instants whose local time in zone equals the UTC fields of wallTime: none if a zone
// transition skips that time, and two if one repeats it.
func findInstants(wallTime time.Time, zone *time.Location) (instants []time.Time) {
	for _, probe := range []time.Time{wallTime.Add(-day), wallTime.Add(day)} {
		_, offset := probe.In(zone).Zone()
		t := wallTime.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, actual := t.Zone(); actual == offset && (instants == nil || !t.Equal(instants[0])) {
			instants = append(instants, t)
		}
	}
	return instants
}

func findStartOfDay(midnight time.Time, zone *time.Location) time.Time {
	if instants := findInstants(midnight, zone); instants != nil {
		return instants[0]
	}
	_, start := midnight.Add(-day).In(zone).ZoneBounds() // a zone transition skips this midnight
	return start
}

// FormatTime formats t in its own zone, in a layout that [ParseTime] parses to the same millisecond.
func FormatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	if _, offset := t.Zone(); offset == 0 {
		return t.Format("2006-01-02 15:04:05.999 UTC")
	}
	return t.Format("2006-01-02 15:04:05.999 -07:00")
}
