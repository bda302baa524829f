package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	robfig "github.com/robfig/cron/v3"

	"github.com/shardcron/shardcron/internal/util/textfmt"
)

// maxExpressionBytes is large enough to list every value of every field.
const maxExpressionBytes = 2048

// Parse parses a cron expression whose times are in zone; nil means UTC.
//
// Five fields are crontab. Six or seven are Quartz: seconds first, an optional year last. It also accepts
// descriptors such as @daily and "@every 90s", and a CRON_TZ= or TZ= prefix, which overrides zone. The error
// names the invalid field.
func Parse(expr string, zone *time.Location) (*Cron, error) {
	c, err := parse(expr, cmp.Or(zone, time.UTC))
	if err != nil {
		return nil, fmt.Errorf("cron expression %q: %w", textfmt.Abbreviate(expr), err)
	}
	return c, nil
}

// parse is Parse without the expression in its errors.
func parse(expr string, zone *time.Location) (*Cron, error) {
	if len(expr) > maxExpressionBytes {
		return nil, fmt.Errorf("is %d bytes long; the limit is %d", len(expr), maxExpressionBytes)
	}
	fields, zone, err := cutZone(strings.Fields(normalizeText(expr)), zone)
	if err != nil {
		return nil, err
	}
	c := &Cron{zone: zone}
	switch {
	case len(fields) == 0:
		err = errors.New("has no fields")
	case strings.HasPrefix(fields[0], "@"):
		err = c.parseDescriptor(strings.ToLower(fields[0]), fields[1:])
	default:
		if err = c.parseFields(fields); err != nil {
			err = cmp.Or(explainForeignSyntax(fields), err)
		}
	}
	if err != nil {
		return nil, err
	}
	c.isZoneIndependent = c.canIgnoreZone()
	return c, nil
}

// cutZone takes a leading CRON_TZ= or TZ= off the fields.
func cutZone(fields []string, zone *time.Location) ([]string, *time.Location, error) {
	if len(fields) == 0 {
		return fields, zone, nil
	}
	key, name, found := strings.Cut(fields[0], "=")
	if !found || !strings.EqualFold(key, "CRON_TZ") && !strings.EqualFold(key, "TZ") {
		return fields, zone, nil
	}
	if name == "" {
		return nil, nil, fmt.Errorf("%s= needs a zone straight after it, as in %[1]s=Asia/Shanghai", key)
	}
	zone, err := LoadZone(name)
	return fields[1:], zone, err
}

func (c *Cron) parseDescriptor(name string, rest []string) error {
	if name == "@every" {
		interval, err := time.ParseDuration(strings.ToLower(strings.Join(rest, " ")))
		if err != nil {
			return errors.New("@every takes one duration in h, m, s or ms, such as 90s, 1h30m or 168h")
		}
		if err := checkInterval(interval); err != nil {
			return fmt.Errorf("the interval %w", err)
		}
		c.intervalMs = interval.Milliseconds()
		return nil
	}
	parsed, _ := robfig.ParseStandard(name)
	spec, ok := parsed.(*robfig.SpecSchedule)
	if !ok {
		return fmt.Errorf("%q is none of @yearly, @annually, @monthly, @weekly, @daily, @midnight, @hourly and @every", textfmt.Abbreviate(name))
	}
	if len(rest) > 0 {
		return fmt.Errorf("nothing may follow %s", name)
	}
	c.dialect = crontab
	c.seconds = bitset(spec.Second) & allSixtyValues
	c.minutes = bitset(spec.Minute) & allSixtyValues
	c.hours = bitset(spec.Hour) & allHours
	c.months = bitset(spec.Month) & allMonths
	c.rule = dayRule{days: bitset(spec.Dom) & allDays, weekdays: bitset(spec.Dow) & allWeekdays}
	return nil
}

func (c *Cron) parseFields(fields []string) error {
	for i, text := range fields {
		fields[i] = strings.ToUpper(text)
	}
	if err := checkSpacing(fields); err != nil {
		return err
	}
	switch len(fields) {
	case 5:
		c.dialect = crontab
		return cmp.Or(c.parseTimeAndMonth("0", fields[0], fields[1], fields[3]), c.rule.parseCrontab(fields[2], fields[4]))
	case 6:
		return cmp.Or(c.parseTimeAndMonth(fields[0], fields[1], fields[2], fields[4]), c.rule.parseQuartz(fields[3], fields[5]))
	case 7:
		if fields[3] != "?" && fields[5] != "?" {
			return errors.New("seven fields are Quartz, which needs ? as either the day-of-month field or the day-of-week field")
		}
		return cmp.Or(c.parseFields(fields[:6]), c.parseYears(fields[6]))
	}
	return fmt.Errorf("needs 5 fields (minute hour day month weekday), or 6 or 7 (second first, year last), but has %d", len(fields))
}

// checkSpacing reports a missing or extra space, which would otherwise shift the fields and cause an error about a valid one.
func checkSpacing(fields []string) error {
	for _, text := range fields {
		switch {
		case strings.HasPrefix(text, ",") || strings.HasSuffix(text, ","):
			return fmt.Errorf("%q: a comma needs a value on each side, with no space between", textfmt.Abbreviate(text))
		case len(text) > 1 && strings.Contains(text, "?") && !strings.ContainsAny(text, ",/"),
			strings.Contains(text, "**"):
			separated := strings.NewReplacer("?", " ? ", "**", "* *").Replace(textfmt.Abbreviate(text))
			return fmt.Errorf("a space is missing in %q: write %q", textfmt.Abbreviate(text), strings.Join(strings.Fields(separated), " "))
		}
	}
	return nil
}

func (c *Cron) parseTimeAndMonth(second, minute, hour, month string) error {
	var errs [4]error
	c.seconds, errs[0] = c.dialect.newField("second", 0, 59).parse(second)
	c.minutes, errs[1] = c.dialect.newField("minute", 0, 59).parse(minute)
	c.hours, errs[2] = c.dialect.newField("hour", 0, 23).parse(hour)
	c.months, errs[3] = c.dialect.newMonthField().parse(month)
	return cmp.Or(errs[:]...)
}

func (c *Cron) parseYears(text string) error {
	if text == "*" {
		return nil
	}
	f := field{name: "year", min: minYear, max: maxFieldYear, rejectsWrap: true}
	return f.wrapError(text, f.parseList(text, c.years.add))
}

// normalizeText converts full-width characters to ASCII, and drops the invisible format characters of pasted text.
func normalizeText(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r <= unicode.MaxASCII:
			return r
		case r >= '！' && r <= '～':
			return r - '！' + '!'
		case unicode.Is(unicode.Cf, r):
			return -1
		}
		return r
	}, text)
}
