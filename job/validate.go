package job

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/shardcron/shardcron/internal/util/jsontext"
	"github.com/shardcron/shardcron/schedule"
)

// FieldError describes one invalid field of a job.
type FieldError struct {
	Job string
	// Field is the Go name, such as "Cron" or "Triggers[1].Every".
	Field string
	Value string
	Rule  string
}

// Error implements error.
func (e *FieldError) Error() string {
	return fmt.Sprintf("job %.80q: %s %.120q: %s", e.Job, e.Field, e.Value, e.Rule)
}

// Validate returns every error in the job, as joined [*FieldError] values.
func (j *Job) Validate() error {
	if err := cmp.Or(j.CheckFields(), j.checkBroadcast()); err != nil {
		return err
	}
	return j.checkSize()
}

// CheckFields is [Job.Validate] without the limit on size and the rules of Broadcast, whose Shards the leader sets.
func (j *Job) CheckFields() error {
	v := validator{jobName: j.Name}
	v.checkName("Name", j.Name, MaxNameBytes)
	for _, f := range [][2]string{{"Group", j.Group}, {"DependsOn", j.DependsOn}, {"Strategy", j.Strategy}, {"Handler", j.Handler}} {
		if f[1] != "" {
			v.checkName(f[0], f[1], MaxNameBytes)
		}
	}
	v.checkDependencies(j)
	v.checkPool(j.Pool)
	v.checkSharding(j)
	v.checkPolicies(j)
	v.checkTriggers(j)
	return errors.Join(v.errs...)
}

func (j *Job) checkSize() error {
	if j.isBelowSizeLimit() {
		return nil
	}
	v, stored := validator{jobName: j.Name}, *j
	stored.Shards = j.ShardCount() // as in the stored form, which must not fail validation when it is read
	if size := len(jsontext.Encode(&stored)); size > MaxDefinitionBytes {
		v.addError("size", fmt.Sprint(size), fmt.Sprintf("a job with its ShardParams, Param, Data and Triggers may take %d bytes", MaxDefinitionBytes))
	}
	return errors.Join(v.errs...)
}

// isBelowSizeLimit is a cheap upper bound that avoids encoding most jobs. JSON escaping makes text at most six
// times as long.
func (j *Job) isBelowSizeLimit() bool {
	return len(j.Triggers)+len(j.WaitFor)+len(j.Data)+len(j.Selector) == 0 && j.Exclude.IsZero() &&
		len(j.Description)+len(j.Cron)+len(j.TimeZone)+len(j.Param)+len(j.ShardParams) < MaxDefinitionBytes/8
}

// CheckName returns the rule that a name of at most limit bytes breaks, or nil.
func CheckName(name string, limit int) error {
	switch {
	case name == "":
		return errors.New("is required")
	case len(name) > limit:
		return fmt.Errorf("is %d bytes long; the limit is %d", len(name), limit)
	case !utf8.ValidString(name):
		return errors.New("must be valid UTF-8")
	case strings.ContainsFunc(name, func(r rune) bool { return unicode.IsControl(r) || r == '\uFEFF' }):
		return errors.New("must not contain control characters")
	case strings.TrimSpace(name) != name:
		return errors.New("must not start or end with a space")
	case name == "." || name == "..":
		return errors.New("cannot be used in a URL")
	}
	return nil
}

type validator struct {
	jobName string
	errs    []error
}

func (v *validator) addError(field, value, rule string) {
	v.errs = append(v.errs, &FieldError{Job: v.jobName, Field: field, Value: value, Rule: rule})
}

func (v *validator) checkName(field, value string, limit int) {
	if err := CheckName(value, limit); err != nil {
		v.addError(field, value, err.Error())
	}
}

// checkUTF8 rejects text that JSON would silently alter.
func (v *validator) checkUTF8(field, value string) {
	if !utf8.ValidString(value) {
		v.addError(field, value, "must be valid UTF-8")
	}
}

func (v *validator) checkUTF8Map(field string, values map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		v.checkUTF8(field, key+"="+values[key])
	}
}

func checkNotNegative[T int | time.Duration](v *validator, field string, value T) {
	if value < 0 {
		v.addError(field, fmt.Sprint(value), "must not be negative")
	}
}

func (v *validator) checkSharding(j *Job) {
	v.checkUTF8("Description", j.Description)
	v.checkUTF8("Param", j.Param)
	v.checkUTF8("ShardParams", j.ShardParams)
	v.checkUTF8Map("Data", j.Data)
	v.checkUTF8Map("Selector", j.Selector)
	if j.Shards < 0 || j.Shards > MaxShards {
		v.addError("Shards", fmt.Sprint(j.Shards), fmt.Sprintf("must be from 1 to %d", MaxShards))
	} else if _, err := parseShardParams(j.ShardParams, j.ShardCount()); err != nil {
		v.addError("ShardParams", j.ShardParams, err.Error())
	}
}

func (v *validator) checkPolicies(j *Job) {
	if j.Misfire < MisfireCoalesce || j.Misfire > MisfireSkip {
		v.addError("Misfire", j.Misfire.String(), "must be MisfireCoalesce, MisfireAll or MisfireSkip")
	}
	if j.Delivery < AtLeastOnce || j.Delivery > AtMostOnce {
		v.addError("Delivery", j.Delivery.String(), "must be AtLeastOnce or AtMostOnce")
	}
	checkNotNegative(v, "Spread", j.Spread)
	checkNotNegative(v, "MisfireThreshold", j.MisfireThreshold)
	checkNotNegative(v, "MaxRecoveries", j.MaxRecoveries)
	checkNotNegative(v, "Timeout", j.Timeout)
	checkNotNegative(v, "Deadline", j.Deadline)
	if j.TakeoverDelay < NoTakeoverDelay || j.TakeoverDelay > MaxTakeoverDelay {
		v.addError("TakeoverDelay", j.TakeoverDelay.String(), fmt.Sprintf("must be NoTakeoverDelay, or from 0 to %s", MaxTakeoverDelay))
	}
	checkNotNegative(v, "TTLAfterFinished", j.TTLAfterFinished)
	if j.TTLAfterFinished > 0 && (j.DependsOn != "" || j.Broadcast) {
		v.addError("TTLAfterFinished", j.TTLAfterFinished.String(), "cannot be used with DependsOn or Broadcast, since such a job keeps its shards")
	}
	checkNotNegative(v, "MaxConcurrent", j.MaxConcurrent)
	checkNotNegative(v, "Retry.Max", j.Retry.Max)
	checkNotNegative(v, "Retry.Backoff", j.Retry.Backoff)
	checkNotNegative(v, "Retry.MaxBackoff", j.Retry.MaxBackoff)
	if slices.ContainsFunc(j.Middleware, func(m Middleware) bool { return m == nil }) {
		v.addError("Middleware", "nil", "must be a function")
	}
}

func (v *validator) checkTriggers(j *Job) {
	if _, err := schedule.LoadZone(j.TimeZone); err != nil {
		v.addError("TimeZone", j.TimeZone, err.Error())
		return // every trigger would repeat it
	}
	if j.Cron == "" && !j.Exclude.IsZero() {
		x := j.Exclude
		v.addError("Exclude", strings.Join(slices.Concat(x.Dates, x.Yearly, x.Weekdays, x.Windows, x.Crons), ", "),
			"applies to Cron, which is empty; each of Triggers has its own Exclude")
	}
	all := j.AllTriggers()
	if len(all) > MaxTriggers || len(all)*min(j.Shards, MaxShards) > MaxCursors {
		v.addError("Triggers", fmt.Sprint(len(all)), fmt.Sprintf("a job may have %d triggers, and Shards × triggers may be %d", MaxTriggers, MaxCursors))
		return
	}
	for i, t := range all {
		prefix := ""
		if index := i - (len(all) - len(j.Triggers)); index >= 0 {
			prefix = fmt.Sprintf("Triggers[%d].", index)
			v.checkName(prefix+"Name", t.Name, MaxTriggerNameBytes)
			v.checkUTF8Map(prefix+"Data", t.Data)
		}
		if slices.ContainsFunc(all[:i], func(previous Trigger) bool { return previous.Name == t.Name }) {
			v.addError(prefix+"Name", t.Name, fmt.Sprintf("is used twice (Cron is the trigger %q)", DefaultTrigger))
		}
		if _, err := schedule.Compile(t.Spec(), time.Unix(0, 0), j.Name); err != nil {
			v.addScheduleErrors(prefix, err)
		}
	}
}

func (v *validator) addScheduleErrors(prefix string, err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, one := range joined.Unwrap() {
			v.addScheduleErrors(prefix, one)
		}
	} else if field, ok := errors.AsType[*schedule.FieldError](err); ok {
		v.addError(prefix+field.Field, field.Value, field.Rule)
	} else {
		v.addError(prefix+"Cron", "", err.Error())
	}
}
