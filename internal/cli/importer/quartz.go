package importer

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/shardcron/shardcron/internal/util/textfmt"
)

const (
	quartzDefaultGroup = "DEFAULT"
	nativeJobClass     = "org.quartz.jobs.NativeJob"
)

var (
	secretKeyPattern = regexp.MustCompile(`(?i)(passw(or)?d|pwd|secret|token|credentials?|(api|access|secret|private)[-_.]?key)$`)
	// nativeJobKeys are the data of NativeJob, which describe its command.
	nativeJobKeys = []string{"command", "parameters", "waitForProcess", "consumeStreams"}
	// ignoredQuartzElements have no effect on when or how a job runs.
	ignoredQuartzElements = []string{"durability", "durable", "volatility", "processing-directives"}
)

// quartzKey identifies a job in Quartz.
type quartzKey struct{ name, group string }

// takeKey reads the key from the children of e named prefix+"name" and prefix+"group".
func takeKey(e *xmlElement, prefix string) quartzKey {
	return quartzKey{e.takeChild(prefix + "name").text, cmp.Or(e.takeChild(prefix+"group").text, quartzDefaultGroup)}
}

// convertQuartz converts the jobs and triggers of quartz_jobs.xml, in the layouts of Quartz 1.5 to 2.x and Quartz.NET.
func (c *converter) convertQuartz(root *xmlElement) {
	jobs, triggers := c.listQuartzElements(root)
	triggersByJob := map[quartzKey][]*xmlElement{}
	for _, trigger := range triggers {
		key := takeKey(trigger, "job-")
		triggersByJob[key] = append(triggersByJob[key], trigger)
	}
	for _, e := range jobs[:min(len(jobs), maxJobs+1)] { // Import fails beyond maxJobs
		key := takeKey(e, "")
		c.convertQuartzJob(e, key, triggersByJob[key])
		delete(triggersByJob, key)
	}
	for _, trigger := range triggers {
		if key := takeKey(trigger, "job-"); triggersByJob[key] != nil {
			c.addOmission(sourcePosition{c.path, trigger.line}, "the trigger is omitted: the file has no job %q in the group %q",
				textfmt.Abbreviate(key.name), textfmt.Abbreviate(key.group))
		}
	}
	c.qualifyNames()
	if len(c.jobs) > 0 {
		c.addLineNote(0, "a job now never overlaps itself, as if its class had @DisallowConcurrentExecution")
	}
}

// listQuartzElements returns the elements below parent that define a job, and those that define a trigger.
func (c *converter) listQuartzElements(parent *xmlElement) (jobs, triggers []*xmlElement) {
	for _, e := range parent.children {
		isJobDetail := func(child *xmlElement) bool { return child.name.Local == "job-detail" }
		switch name := e.name.Local; {
		// Before Quartz 1.8, <job> contains <job-detail> and the job's triggers.
		case name == "schedule" || name == "job" && slices.ContainsFunc(e.children, isJobDetail):
			innerJobs, innerTriggers := c.listQuartzElements(e)
			jobs, triggers = append(jobs, innerJobs...), append(triggers, innerTriggers...)
		case name == "job" || name == "job-detail":
			jobs = append(jobs, e)
		case name == "trigger":
			triggers = append(triggers, e.children...)
		case name == "pre-processing-commands":
			c.addLineNote(e.line, "<%s> is omitted: a job that a node no longer declares stops running", name)
		case name == "calendar":
			c.addLineNote(e.line, "<calendar> is omitted: write it as exclude on the triggers that use it")
		case name == "job-listener":
			c.addLineNote(e.line, "<job-listener> is omitted: listeners and hooks are written in Go")
		case !slices.Contains(ignoredQuartzElements, name):
			c.addOmission(sourcePosition{c.path, e.line}, "<%s> is omitted: it is not in Quartz's schema", textfmt.Abbreviate(name))
		}
	}
	return jobs, triggers
}

func (c *converter) convertQuartzJob(e *xmlElement, key quartzKey, triggers []*xmlElement) {
	spec := jobSpec{
		Name: literalString(key.name), Description: literalString(e.takeChild("description").text), Data: c.takeDataMap(e),
		position: sourcePosition{c.path, e.line},
	}
	if key.group != quartzDefaultGroup {
		spec.Group = literalString(key.group)
	}
	if e.takeChild("recover").text != "true" { // Quartz reads any other text as false
		spec.Delivery = "at-most-once"
	}
	c.convertTriggers(&spec, triggers)
	// Quartz.NET has a type, with its assembly after a comma.
	class, _, _ := strings.Cut(cmp.Or(e.takeChild("job-class").text, e.takeChild("job-type").text), ",")
	switch class {
	case "":
		spec.skipf("it has no <job-class>")
	case nativeJobClass:
		c.convertNativeJob(&spec)
	default:
		spec.externalCode = newClassCode(class)
	}
	c.addUntakenNotes(e)
	c.jobs = append(c.jobs, spec)
}

// convertNativeJob moves the command from the job's data, which is stored in etcd, to its script.
func (c *converter) convertNativeJob(spec *jobSpec) {
	command := strings.TrimSpace(string(spec.Data["command"] + " " + spec.Data["parameters"]))
	for _, key := range nativeJobKeys {
		delete(spec.Data, key)
		if slices.ContainsFunc(spec.Triggers, func(t triggerSpec) bool { _, found := t.Data[key]; return found }) {
			spec.skipf("a trigger sets NativeJob's %s; write one job for each command", key)
		}
	}
	spec.Script.Line = c.awaitBackgroundWork(spec, command, c.parseShellLine(spec.position, command), "")
}

// takeDataMap returns the entries of the <job-data-map> of e.
func (c *converter) takeDataMap(e *xmlElement) map[string]literalString {
	data := map[string]literalString{}
	for _, entry := range e.takeChild("job-data-map").children {
		if key := entry.takeChild("key").text; secretKeyPattern.MatchString(key) {
			c.addLineNote(entry.line, "the entry %q is omitted: it may be a secret, and data is stored in etcd; read it from the node's environment",
				textfmt.Abbreviate(key))
		} else {
			data[key] = literalString(entry.takeChild("value").text)
		}
	}
	return data
}

// addUntakenNotes reports the children of e that the conversion has not read.
func (c *converter) addUntakenNotes(e *xmlElement) {
	for _, child := range e.children {
		if !child.isTaken && !slices.Contains(ignoredQuartzElements, child.name.Local) {
			c.addLineNote(child.line, "<%s> is omitted: %s", textfmt.Abbreviate(child.name.Local), noEquivalent)
		}
	}
}
