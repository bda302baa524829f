package importer

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/util/inputparse"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
)

// misfirePolicies has the policy for each misfire instruction, whose name is normalized and has no prefix.
var misfirePolicies = map[string]job.Misfire{
	"fireoncenow": job.MisfireCoalesce, "firenow": job.MisfireCoalesce,
	"reschedulenowwithexistingrepeatcount": job.MisfireCoalesce, "reschedulenowwithremainingrepeatcount": job.MisfireCoalesce,
	"donothing": job.MisfireSkip, "reschedulenextwithexistingcount": job.MisfireSkip, "reschedulenextwithremainingcount": job.MisfireSkip,
	"ignoremisfirepolicy": job.MisfireAll,
}

// intervalUnits are the units of a calendar-interval trigger that have a fixed length, apart from daylight saving.
var intervalUnits = map[string]time.Duration{
	"SECOND": time.Second, "MINUTE": time.Minute, "HOUR": time.Hour, "DAY": 24 * time.Hour, "WEEK": 7 * 24 * time.Hour,
}

// convertTriggers sets the triggers and the misfire policy of spec. It omits a trigger that would fire at other times here.
func (c *converter) convertTriggers(spec *jobSpec, elements []*xmlElement) {
	if len(elements) > job.MaxTriggers {
		spec.skipf("it has %d triggers; the limit is %d", len(elements), job.MaxTriggers)
		return
	}
	var policies []job.Misfire
	for i, e := range elements {
		p := triggerParser{converter: c, element: e}
		name := takeKey(e, "").name
		if err := p.parseTrigger(); err != nil {
			c.addOmission(sourcePosition{c.path, e.line}, "trigger %q of job %q is omitted: %v", textfmt.Abbreviate(name), spec.Name, err)
			spec.comments = append(spec.comments, fmt.Sprintf("Trigger %q is not imported: %v", textfmt.Abbreviate(name), err))
			continue
		}
		p.Name = literalString(name)
		hasSameName := func(other triggerSpec) bool { return other.Name == p.Name }
		if len(name) > job.MaxTriggerNameBytes || slices.ContainsFunc(spec.Triggers, hasSameName) {
			suffix := fmt.Sprint("-", i+1)
			p.Name = literalString(textfmt.Truncate(name, job.MaxTriggerNameBytes-len(suffix), "") + suffix)
			c.addLineNote(e.line, "the trigger is named %q, since a name is unique in its job and has at most %d bytes", p.Name, job.MaxTriggerNameBytes)
		}
		if description := e.takeChild("description").text; description != "" {
			spec.comments = append(spec.comments, string(p.Name)+": "+description)
		}
		c.addUntakenNotes(e)
		spec.Triggers, policies = append(spec.Triggers, p.triggerSpec), append(policies, p.misfire)
	}
	switch policies = slices.Compact(policies); {
	case len(policies) > 1:
		c.addNote(spec.position, "job %q: its triggers differ in their misfire instructions, and now all run once when late", spec.Name)
	case len(policies) == 0 || policies[0] == job.MisfireCoalesce:
	case policies[0] == job.MisfireSkip:
		spec.Misfire, spec.MisfireThreshold = "skip", "1m" // the default of org.quartz.jobStore.misfireThreshold
	default:
		spec.Misfire = policies[0].String()
	}
}

// triggerParser converts one child of <trigger>.
type triggerParser struct {
	*converter
	triggerSpec
	element *xmlElement
	misfire job.Misfire
}

func (p *triggerParser) takeText(name string) string { return p.element.takeChild(name).text }

func (p *triggerParser) parseTrigger() (err error) {
	if calendar := p.takeText("calendar-name"); calendar != "" {
		return fmt.Errorf("it uses the calendar %q; add the trigger with that calendar as exclude", textfmt.Abbreviate(calendar))
	}
	if p.Start, err = p.takeTime("start-time"); err != nil {
		return err
	}
	if p.End, err = p.takeTime("end-time"); err != nil {
		return err
	}
	switch kind := p.element.name.Local; kind {
	case "cron":
		p.Cron, p.TimeZone = quotedString(p.takeText("cron-expression")), literalString(p.takeText("time-zone"))
	case "simple":
		err = p.parseSimple()
	case "calendar-interval", "date-interval":
		err = p.parseCalendarInterval()
	default:
		err = fmt.Errorf("<%s> is not <cron>, <simple> or <calendar-interval>", textfmt.Abbreviate(kind))
	}
	if err != nil {
		return err
	}
	if p.Every != "" && p.Start == "" {
		p.addLineNote(p.element.line, "the interval counted from each start of the scheduler; it now counts from 1970, unless start is set")
	}
	p.Data = p.takeDataMap(p.element)
	return p.parseMisfire()
}

func (p *triggerParser) parseSimple() error {
	repeatCount, err := p.takeInteger("repeat-count", -1, math.MaxInt32-1)
	if err != nil {
		return err
	}
	interval, err := p.takeInteger("repeat-interval", 0, math.MaxInt64/int64(time.Millisecond))
	switch {
	case err != nil:
		return err
	case repeatCount == 0 && p.Start == "":
		return errors.New("it fires once at each start of the scheduler, which is not a schedule; use shardcron trigger")
	case repeatCount == 0:
		p.At, p.Start = p.Start, ""
		return nil
	case repeatCount < 0:
		p.misfire = job.MisfireSkip // what the smart policy does for an endless simple trigger
	}
	p.Every, p.Count = formatDuration(time.Duration(interval)*time.Millisecond), int(repeatCount)+1
	return nil
}

func (p *triggerParser) parseCalendarInterval() error {
	unitName := strings.ToUpper(p.takeText("repeat-interval-unit"))
	unit, isFixed := intervalUnits[unitName]
	if !isFixed {
		return fmt.Errorf("the unit %q has no fixed length; write a cron expression", textfmt.Abbreviate(unitName))
	}
	count, err := p.takeInteger("repeat-interval", 1, math.MaxInt64/int64(unit))
	if unit > time.Hour {
		p.addLineNote(p.element.line, "a day is now 24 hours, so the local time of a tick moves with daylight saving")
	}
	p.Every = formatDuration(time.Duration(count) * unit)
	return err
}

// parseMisfire keeps p.misfire for the smart policy.
func (p *triggerParser) parseMisfire() error {
	text := p.takeText("misfire-instruction")
	instruction := strings.TrimPrefix(inputparse.NormalizeName(text), "misfireinstruction")
	if policy, found := misfirePolicies[instruction]; found {
		p.misfire = policy
	} else if instruction != "" && instruction != "smartpolicy" {
		return fmt.Errorf("<misfire-instruction> %q is not one of Quartz's", textfmt.Abbreviate(text))
	}
	if p.element.name.Local == "simple" && p.Every != "" && p.misfire == job.MisfireCoalesce {
		p.addLineNote(p.element.line, "after a misfire, Quartz shifted the later ticks; they now keep their times")
	}
	return nil
}

// takeInteger returns 0 if the element is absent and minimum allows that.
func (p *triggerParser) takeInteger(name string, minimum, maximum int64) (int64, error) {
	text := p.takeText(name)
	n, err := strconv.ParseInt(cmp.Or(text, "0"), 10, 64)
	if err != nil || n < minimum || n > maximum {
		return 0, fmt.Errorf("<%s> %q must be an integer from %d to %d", name, textfmt.Abbreviate(text), minimum, maximum)
	}
	return n, nil
}

// takeTime returns the time with an offset. Quartz reads one that has none in the JVM's zone, not in the trigger's.
func (p *triggerParser) takeTime(name string) (quotedString, error) {
	text := p.takeText(name)
	if text == "" {
		return "", nil
	}
	if wallTime, err := time.Parse("2006-1-2 3:04:05 PM", text); err == nil { // Quartz 1.5's other form
		text = wallTime.Format(time.DateTime)
	}
	instant, err := inputparse.ParseFixedTime(text, p.zone, false)
	if err != nil {
		return "", fmt.Errorf("<%s> %q %w", name, textfmt.Abbreviate(text), err)
	}
	if _, offsetErr := time.Parse(time.RFC3339, text); offsetErr != nil && p.options.TimeZone == "" {
		p.addLineNote(p.element.takeChild(name).line, "<%s> has no offset and is read as UTC; --time-zone gives the old host's zone", name)
	}
	return quotedString(instant.Format(time.RFC3339Nano)), nil
}
