package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/shardcron/shardcron/internal/util/textfmt"
)

// parseCrontab reads the day fields of a five-field expression.
func (r *dayRule) parseCrontab(monthDays, weekdays string) error {
	if monthDays == "?" || weekdays == "?" {
		return errors.New("five fields with a ? may be Quartz with a field missing; add that field, or write * for crontab")
	}
	var errs [2]error
	r.days, errs[0] = crontab.newField("day-of-month", 1, 31).parse(monthDays)
	r.weekdays, errs[1] = crontab.newWeekdayField().parse(weekdays)
	if err := cmp.Or(errs[:]...); err != nil {
		if strings.ContainsAny(monthDays, "LW") || strings.ContainsAny(weekdays, "L#") {
			return fmt.Errorf("%w (L, W and # need Quartz's six fields, seconds first)", err)
		}
		return err
	}
	// Debian takes a field that starts with * as unrestricted; robfig, one that lists *.
	r.matchesEither = monthDays[0] != '*' && weekdays[0] != '*'
	eitherInRobfig := !containsWildcard(monthDays) && !containsWildcard(weekdays)
	if r.matchesEither != eitherInRobfig && (r.days != allDays || r.weekdays != allWeekdays) {
		return fmt.Errorf("day-of-month field %q with day-of-week field %q means both in one cron and either in another; "+
			"for either, write a range in place of *, as in 1-31/2; for both, exclude the other days with a calendar",
			textfmt.Abbreviate(monthDays), textfmt.Abbreviate(weekdays))
	}
	return nil
}

func containsWildcard(list string) bool {
	items := strings.Split(list, ",")
	return slices.Contains(items, "*") || slices.Contains(items, "*/1")
}

// parseQuartz parses the day fields of a six- or seven-field expression. Without a ? the expression may be
// written for robfig/cron, so it is rejected unless both dialects agree.
func (r *dayRule) parseQuartz(monthDays, weekdays string) error {
	if monthDays == "?" && weekdays == "?" {
		return errors.New("the day-of-month and day-of-week fields are both ?; write * in one of them")
	}
	hasQuestionMark := monthDays == "?" || weekdays == "?"
	if monthDays == "?" {
		monthDays = "*"
	} else if weekdays == "?" {
		weekdays = "*"
	}
	dayField, weekdayField := quartz.newField("day-of-month", 1, 31), quartz.newWeekdayField()
	if err := r.parseMonthDays(dayField, monthDays); err != nil {
		return dayField.wrapError(monthDays, err)
	}
	if !hasQuestionMark && numericWeekdayPattern.MatchString(weekdays) {
		if err := checkWeekdayNumbers(weekdays); err != nil {
			return weekdayField.wrapError(weekdays, err)
		}
	}
	if err := r.parseWeekdays(weekdayField, weekdays); err != nil {
		return weekdayField.wrapError(weekdays, err)
	}
	if monthDays != "*" && weekdays != "*" {
		return fmt.Errorf("day-of-month field %q with day-of-week field %q means either in robfig and is an error in Quartz; "+
			"write ? in one of them, or use two triggers", textfmt.Abbreviate(monthDays), textfmt.Abbreviate(weekdays))
	}
	return nil
}

// numericWeekdayPattern matches a digit in a list item, unless it is part of a step or of #n.
var numericWeekdayPattern = regexp.MustCompile(`(^|,)[^,/#]*\d`)

// checkWeekdayNumbers returns an error with the meaning of numeric weekdays in each dialect, unless both are the same.
func checkWeekdayNumbers(text string) error {
	var inQuartz, inRobfig dayRule
	quartzErr := inQuartz.parseWeekdays(quartz.newWeekdayField(), text)
	robfigErr := inRobfig.parseWeekdays(crontab.newWeekdayField(), text)
	if quartzErr != nil && robfigErr != nil {
		return quartzErr
	}
	if quartzErr == nil && robfigErr == nil && inQuartz == inRobfig {
		return nil
	}
	describeResult := func(r dayRule, err error) string {
		if err != nil {
			return "an error"
		}
		return r.describeWithSpelling()
	}
	return fmt.Errorf("with six fields and no ?, this is %s in Quartz but %s in robfig and crontab",
		describeResult(inQuartz, quartzErr), describeResult(inRobfig, robfigErr))
}

func (r *dayRule) describeWithSpelling() string {
	return fmt.Sprintf("%s (write %s)", r.describeWeekdays(), r.formatWeekdayField())
}

func (r *dayRule) formatWeekdayField() string {
	abbreviate := func(day int) string { return strings.ToUpper(formatWeekday(day)[:3]) }
	text := strings.Join(formatRanges(r.weekdays.members(), "-", abbreviate), ",")
	switch {
	case r.weekOrdinal == lastWeek:
		return text + "L"
	case r.weekOrdinal > 0:
		return fmt.Sprintf("%s#%d", text, r.weekOrdinal)
	}
	return text
}
