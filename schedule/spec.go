package schedule

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/shardcron/shardcron/internal/util/textfmt"
)

// Spec says when a trigger fires. It needs exactly one of Cron, Every and At.
type Spec struct {
	// Cron is an expression that [Parse] accepts.
	Cron string `json:"cron,omitempty"`
	// Every is a fixed interval: whole milliseconds, at least 10. Its ticks are
	// counted from Start or, without one, from the Unix epoch.
	Every time.Duration `json:"every_ns,omitempty"`
	// Count ends an interval after this many ticks, excluded ones included.
	// Zero means no end.
	Count int `json:"count,omitempty"`
	// At is the time of a single tick.
	At time.Time `json:"at,omitzero"`
	// TimeZone is a name that [LoadZone] accepts. A CRON_TZ= in Cron overrides it.
	TimeZone string `json:"time_zone,omitempty"`
	// Start is the earliest time of a tick, if set.
	Start time.Time `json:"start,omitzero"`
	// End is the latest time of a tick, if set.
	End time.Time `json:"end,omitzero"`
	// Exclude removes ticks.
	Exclude Calendar `json:"exclude,omitzero"`
	// Spread bounds [Timetable.Offset]. It moves no tick.
	Spread time.Duration `json:"spread_ns,omitempty"`
}

// FieldError is one invalid field of a [Spec].
type FieldError struct {
	// Field is the Go name, such as "Every" or "Exclude.Dates".
	Field string
	// Value is what was given, shortened if long.
	Value string
	// Rule says what is wrong with it.
	Rule string
}

// Error returns the field, the value and the rule.
func (e *FieldError) Error() string { return fmt.Sprintf("%s %q: %s", e.Field, e.Value, e.Rule) }

type fieldErrors []error

// add appends a FieldError unless rule is nil.
func (errs *fieldErrors) add(field, value string, rule error) {
	if rule != nil {
		*errs = append(*errs, &FieldError{field, textfmt.Abbreviate(value), rule.Error()})
	}
}

// Compile validates spec and returns its timetable, or an [errors.Join] of a [*FieldError] for each invalid field.
//
// since is when the trigger was first stored: a Count without a Start counts the ticks after it. seed, the
// job's name, determines the offset within Spread.
func Compile(spec Spec, since time.Time, seed string) (*Timetable, error) {
	var errs fieldErrors
	zone, err := LoadZone(spec.TimeZone)
	errs.add("TimeZone", spec.TimeZone, err)
	t := &Timetable{zone: zone, last: maxInstant}
	intervalMs := spec.Every.Milliseconds()
	var cron *Cron
	if spec.Cron != "" {
		if cron, err = parse(spec.Cron, zone); err == nil {
			t.zone, intervalMs = cron.zone, cron.intervalMs
		}
		errs.add("Cron", spec.Cron, err)
	}
	spec.checkKind(&errs, cron)
	spec.checkTimes(&errs)
	t.calendar = spec.Exclude.compile(&errs)
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}

	if !spec.Start.IsZero() {
		t.first = toInstant(spec.Start)
	}
	if !spec.End.IsZero() {
		t.last = toInstant(spec.End)
	}
	switch {
	case !spec.At.IsZero():
		t.first = toInstant(spec.At)
		t.last = t.first
		t.source = intervalSource{anchor: t.first, intervalMs: maxInstant + 1}
	case intervalMs != 0:
		t.setIntervalSource(intervalMs, spec, since)
	default:
		t.source = cron
	}
	t.offset = computeSpreadOffset(spec.Spread, seed)
	return t, nil
}

func (t *Timetable) setIntervalSource(intervalMs int64, spec Spec, since time.Time) {
	interval := intervalSource{anchor: t.first, intervalMs: intervalMs}
	t.source = interval
	if spec.Count == 0 {
		return
	}
	if spec.Start.IsZero() {
		t.first = interval.next(toInstant(since))
	}
	if steps := int64(spec.Count) - 1; steps <= (t.last-t.first)/intervalMs {
		t.last = min(t.last, t.first+steps*intervalMs)
	}
}

// checkKind validates the choice of Cron, Every and At. cron is nil if s.Cron is empty or invalid.
func (s Spec) checkKind(errs *fieldErrors, cron *Cron) {
	const multipleKindsRule = "set only one of Cron, Every and At"
	switch hasAt := !s.At.IsZero(); {
	case s.Cron == "" && s.Every == 0 && !hasAt:
		errs.add("Cron", "", errors.New("set one of Cron, Every and At"))
	case s.Cron != "" && s.Every != 0:
		errs.add("Every", s.Every.String(), errors.New(multipleKindsRule))
	case hasAt && (s.Cron != "" || s.Every != 0):
		errs.add("At", formatTimestamp(s.At), errors.New(multipleKindsRule))
	}
	if s.Every != 0 {
		errs.add("Every", s.Every.String(), checkInterval(s.Every))
	}
	switch {
	case s.Count < 0:
		errs.add("Count", strconv.Itoa(s.Count), errors.New("must not be negative"))
	case s.Count > 0 && s.Every == 0 && (s.Cron == "" || cron != nil && cron.intervalMs == 0):
		errs.add("Count", strconv.Itoa(s.Count), errors.New("needs an interval (Every); end a cron with End"))
	}
	if s.Spread < 0 {
		errs.add("Spread", s.Spread.String(), errors.New("must not be negative"))
	}
}

func (s Spec) checkTimes(errs *fieldErrors) {
	checkYear := func(name string, t time.Time) {
		if year := t.UTC().Year(); !t.IsZero() && (year < minYear || max(year, t.Year()) > maxYear) {
			errs.add(name, formatTimestamp(t), fmt.Errorf("must be in the years %d to %d", minYear, maxYear))
		}
	}
	checkYear("At", s.At)
	checkYear("Start", s.Start)
	checkYear("End", s.End)
	isOrdered := func(earlier, later time.Time) bool {
		return earlier.IsZero() || later.IsZero() || toInstant(earlier) <= toInstant(later)
	}
	if !isOrdered(s.Start, s.End) {
		errs.add("End", formatTimestamp(s.End), fmt.Errorf("is before Start, %s", formatTimestamp(s.Start)))
	} else if !isOrdered(s.Start, s.At) || !isOrdered(s.At, s.End) {
		errs.add("At", formatTimestamp(s.At), errors.New("is outside Start to End, so it would never fire"))
	}
}

func formatTimestamp(t time.Time) string { return t.Format(time.RFC3339Nano) }

// computeSpreadOffset must return the same value in every release, or nodes would disagree during an upgrade.
func computeSpreadOffset(spread time.Duration, seed string) time.Duration {
	spreadMs := spread.Milliseconds()
	if spreadMs == 0 {
		return 0
	}
	sum := sha256.Sum256([]byte(seed))
	return time.Duration(int64(binary.BigEndian.Uint64(sum[:])>>1)%spreadMs) * time.Millisecond
}
