package schedule

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Calendar excludes times, in the wall time of the trigger's zone. An excluded tick does not exist: it
// is not moved, run later or counted as missed.
type Calendar struct {
	// Dates are whole days, such as "2027-10-01". At most 4,000.
	Dates []string `json:"dates,omitempty"`
	// Yearly are whole days of every year, month first, such as "12-25". At most 1,000.
	Yearly []string `json:"yearly,omitempty"`
	// Weekdays are names, such as "sat" or "Saturday". At most 64.
	Weekdays []string `json:"weekdays,omitempty"`
	// Windows are parts of every day, such as "22:00-06:00", with optional
	// seconds. The start is excluded and the end is not. At most 48.
	Windows []string `json:"windows,omitempty"`
	// Crons exclude each second they match or, with five fields, each whole
	// minute. At most 16.
	Crons []string `json:"crons,omitempty"`
}

const (
	maxDateCount    = 4000
	maxYearlyCount  = 1000
	maxWeekdayCount = 64
	maxWindowCount  = 48
	maxCronCount    = 16
)

// IsZero reports whether the calendar excludes nothing.
func (c Calendar) IsZero() bool {
	return len(c.Dates)+len(c.Yearly)+len(c.Weekdays)+len(c.Windows)+len(c.Crons) == 0
}

// compile returns nil for an empty calendar, and appends invalid entries to errs.
func (c Calendar) compile(errs *fieldErrors) *exclusions {
	if c.IsZero() {
		return nil
	}
	x := new(exclusions)
	errs.parseEntries("Exclude.Dates", c.Dates, maxDateCount, x.addDate)
	errs.parseEntries("Exclude.Yearly", c.Yearly, maxYearlyCount, x.addYearly)
	errs.parseEntries("Exclude.Weekdays", c.Weekdays, maxWeekdayCount, x.addWeekday)
	errs.parseEntries("Exclude.Windows", c.Windows, maxWindowCount, x.addWindow)
	errs.parseEntries("Exclude.Crons", c.Crons, maxCronCount, x.addCron)
	slices.Sort(x.dates)
	x.dates = slices.Compact(x.dates)
	return x
}

func (errs *fieldErrors) parseEntries(name string, entries []string, limit int, add func(string) error) {
	if len(entries) > limit {
		errs.add(name, fmt.Sprintf("%d entries", len(entries)), fmt.Errorf("the limit is %d", limit))
		return
	}
	for _, entry := range entries {
		if len(entry) > maxExpressionBytes {
			errs.add(name, entry, fmt.Errorf("is longer than %d bytes", maxExpressionBytes))
		} else {
			errs.add(name, entry, add(strings.TrimSpace(normalizeText(entry))))
		}
	}
}

func (x *exclusions) addDate(text string) error {
	day, err := time.Parse("2006-1-2", text)
	if err != nil {
		return errors.New("must be a real date written year-month-day, such as 2027-10-01")
	}
	x.dates = append(x.dates, int32(day.Unix()/secondsPerDay))
	return nil
}

func (x *exclusions) addYearly(text string) error {
	day, err := time.Parse("1-2", text)
	if err != nil {
		return errors.New("must be a real date written month-day, such as 12-25")
	}
	x.yearly[day.Month()-1] |= 1 << day.Day()
	return nil
}

func (x *exclusions) addWeekday(text string) error {
	day, ok := crontab.newWeekdayField().findName(text)
	if !ok {
		return errors.New("must be the name of one weekday, such as sat or Saturday")
	}
	x.weekdays |= 1 << day
	return nil
}

func (x *exclusions) addWindow(text string) error {
	fromText, toText, _ := strings.Cut(text, "-")
	from, fromOK := parseSecondOfDay(fromText)
	to, toOK := parseSecondOfDay(toText)
	switch {
	case !fromOK || !toOK || from == secondsPerDay:
		return errors.New("must be two times on the 24-hour clock, such as 22:00-06:00")
	case from == to:
		return errors.New("starts when it ends; the whole day is 00:00-24:00")
	}
	x.windows = append(x.windows, window{from, to})
	return nil
}

func parseSecondOfDay(text string) (int, bool) {
	text = strings.TrimSpace(text)
	if strings.Count(text, ":") == 1 {
		text += ":00"
	}
	if text == "24:00:00" {
		return secondsPerDay, true
	}
	parsed, err := time.Parse(time.TimeOnly, text)
	return parsed.Hour()*3600 + parsed.Minute()*60 + parsed.Second(), err == nil && parsed.Nanosecond() == 0
}

func (x *exclusions) addCron(text string) error {
	c, err := parse(text, nil)
	switch {
	case err != nil:
		return err
	case c.zone != nil:
		return errors.New("is read in the trigger's zone and cannot name its own")
	case c.intervalMs != 0:
		return errors.New("@every names no times of day to exclude")
	case c.dialect == crontab:
		c.seconds = allSixtyValues
	}
	x.crons = append(x.crons, c)
	return nil
}
