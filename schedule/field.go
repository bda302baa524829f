package schedule

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/util/textfmt"
)

// field is the grammar of one position in an expression: a list of values,
// ranges and steps.
type field struct {
	name     string
	min, max int
	// formatName returns the English name of the value min+i. It is nil if the field has no names.
	formatName func(i int) string
	// sevenIsSunday lets a crontab weekday be one more than max.
	sevenIsSunday bool
	// allowsLargeStep allows a step above max, as crontab does.
	allowsLargeStep bool
	rejectsWrap     bool
}

func formatMonth(i int) string   { return time.Month(i + 1).String() }
func formatWeekday(i int) string { return time.Weekday(i).String() }

// dialect is an expression syntax, which determines the grammar of each field.
type dialect int

const (
	quartz dialect = iota
	crontab
)

func (d dialect) newField(name string, minValue, maxValue int) field {
	return field{name: name, min: minValue, max: maxValue, allowsLargeStep: d == crontab}
}

func (d dialect) newMonthField() field {
	f := d.newField("month", 1, 12)
	f.formatName = formatMonth
	return f
}

func (d dialect) newWeekdayField() field {
	f := d.newField("day-of-week", 1, 7)
	f.formatName = formatWeekday
	if d == crontab {
		f.min, f.max, f.sevenIsSunday = 0, 6, true
	}
	return f
}

func (f field) wrapError(text string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s field %q: %w", f.name, textfmt.Abbreviate(text), err)
}

func (f field) parse(text string) (bitset, error) {
	var values bitset
	err := f.parseList(text, func(n int) { values |= 1 << n })
	return values, f.wrapError(text, err)
}

// parseList calls add with every value in a comma-separated list.
func (f field) parseList(list string, add func(int)) error {
	for item := range strings.SplitSeq(list, ",") {
		if item == "" {
			return errors.New("a comma needs a value on each side")
		}
		rangeText, stepText, hasStep := strings.Cut(item, "/")
		from, to, err := f.parseRange(rangeText, hasStep)
		if err != nil {
			return err
		}
		step := 1
		if hasStep {
			if step, err = f.parseStep(stepText); err != nil {
				return err
			}
		}
		for n := from; n <= to; n += step {
			add(f.min + (n-f.min)%f.size()) // values above f.max wrap
		}
	}
	return nil
}

func (f field) size() int { return f.max - f.min + 1 }

// parseRange parses the text before a step. For a range that wraps, to exceeds f.max.
func (f field) parseRange(rangeText string, hasStep bool) (from, to int, err error) {
	if rangeText == "*" || rangeText == "" {
		return f.min, f.max, nil
	}
	fromText, toText, isRange := strings.Cut(rangeText, "-")
	if isRange && (fromText == "" || toText == "" || strings.Contains(toText, "-")) {
		return 0, 0, errors.New("a range is two values with one - between them")
	}
	if from, err = f.parseValue(fromText); err != nil {
		return 0, 0, err
	}
	switch {
	case !isRange && hasStep:
		return from, max(from, f.max), nil
	case !isRange:
		return from, from, nil
	}
	if to, err = f.parseValue(toText); err != nil || to >= from {
		return from, to, err
	}
	if f.rejectsWrap {
		return 0, 0, fmt.Errorf("the range runs backwards, from %d to %d", from, to)
	}
	return from, to + f.size(), nil
}

func (f field) parseStep(text string) (int, error) {
	step, ok := parseNumber(text)
	switch {
	case !ok || step == 0:
		return 0, errors.New("the step after / must be a number, at least 1")
	case step > f.max && !f.allowsLargeStep:
		return 0, fmt.Errorf("the step must be at most %d; for a longer period use the next field or an interval", f.max)
	}
	return step, nil
}

func (f field) parseValue(text string) (int, error) {
	maxValue := f.max
	if f.sevenIsSunday {
		maxValue++
	}
	if n, ok := parseNumber(text); ok {
		if n < f.min || n > maxValue {
			return 0, fmt.Errorf("%d is outside %d to %d", n, f.min, maxValue)
		}
		return n, nil
	}
	if text == "?" {
		return 0, errors.New("? stands alone, and only for the day of the month or of the week")
	}
	if f.formatName == nil {
		return 0, fmt.Errorf("%q is not a number from %d to %d", textfmt.Abbreviate(text), f.min, maxValue)
	}
	if i, ok := f.findName(text); ok {
		return f.min + i, nil
	}
	return 0, fmt.Errorf("%q is neither a number from %d to %d nor a name such as %s",
		textfmt.Abbreviate(text), f.min, maxValue, strings.ToUpper(f.formatName(1)[:3]))
}

// findName returns the index of the name that equals text, in full or by its first three letters.
func (f field) findName(text string) (int, bool) {
	for i := range f.size() {
		if name := f.formatName(i); strings.EqualFold(text, name[:3]) || strings.EqualFold(text, name) {
			return i, true
		}
	}
	return 0, false
}

// parseNumber accepts only digits, and at most 30 bits so that steps cannot overflow.
func parseNumber(text string) (int, bool) {
	n, err := strconv.ParseUint(text, 10, 30)
	return int(n), err == nil
}
