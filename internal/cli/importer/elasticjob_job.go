package importer

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shardcron/shardcron/job"
)

// jobParser converts the settings of one ElasticJob job to a jobSpec.
type jobParser struct {
	*converter
	jobSpec
	// config resolves placeholders. It is nil for a plain job, which has none.
	config      *springConfig
	kind, class string
	disabled    bool
	props       map[string]setting
}

// convertJob converts settings, whose first depth path segments lead to the job. They override the defaults in spec.
func (c *converter) convertJob(spec jobSpec, settings []setting, depth int, config *springConfig) {
	if len(c.jobs) > maxJobs { // Import fails
		return
	}
	// Unless failover is set, ElasticJob does not repeat a run whose instance has died.
	spec.Delivery, spec.position = "at-most-once", settings[0].position
	p := jobParser{converter: c, jobSpec: spec, config: config, props: map[string]setting{}}
	values := map[string]string{}
	for _, s := range settings {
		s = s.trimPath(depth)
		key := s.getSegment(0) + "." + s.trimPath(1).key()
		if previous, isDuplicate := values[key]; isDuplicate && previous != s.value {
			p.skipf("%s is given twice, with different values", s.key())
		}
		values[key] = s.value
		if s.getSegment(0) == "props" && len(s.path) > 1 && s.value != "" {
			p.props[s.trimPath(1).key()] = s.trimPath(1)
			continue
		}
		if _, isOmitted := jobSettingAdvice[s.getSegment(0)]; !isOmitted { // else an undefined placeholder does not matter
			s.value = p.resolveValue(s, false)
		}
		if s.value != "" {
			p.applySetting(s)
		}
	}
	if p.disabled {
		c.disableSchedule(&p.jobSpec, "disabled")
	}
	p.convertShardParams()
	p.parseHandler()
	c.jobs = append(c.jobs, p.jobSpec)
}

func (p *jobParser) applySetting(s setting) {
	addOmittedNote := func(advice string) { p.addNote(s.position, "%s is omitted: %s", s.key(), advice) }
	switch key := s.getSegment(0); key {
	case "jobname":
		p.Name = literalString(s.value)
	case "description":
		p.Description = literalString(s.value)
	case "label":
		p.Group = literalString(s.value)
	case "cron":
		p.Cron = quotedString(s.value)
	case "timezone":
		p.TimeZone = s.value
	case "shardingtotalcount":
		p.Shards = unquotedScalar(replaceNonPrintable(s.value))
	case "shardingitemparameters":
		p.ShardParams.Pairs = s.value
	case "jobparameter":
		p.Param = literalString(s.value)
	case "elasticjobtype", "jobtype":
		p.kind = strings.ToUpper(s.value)
	case "elasticjobclass", "jobclass":
		p.class = s.value
	case "failover":
		if p.parseBool(s) {
			p.Delivery = ""
		}
	case "misfire":
		if p.Misfire = "skip"; p.parseBool(s) {
			p.Misfire = ""
		}
	case "disabled":
		p.disabled = p.parseBool(s)
	case "jobshardingstrategytype", "jobshardingstrategyclass":
		name := cmp.Or(strategiesByClass[s.value[strings.LastIndex(s.value, ".")+1:]], strings.ToUpper(s.value))
		if slices.Contains([]string{job.AvgAllocation, job.Odevity, job.RoundRobin}, name) {
			p.Strategy = literalString(name)
		} else {
			addOmittedNote("a custom strategy is written in Go; the default one is used")
		}
	default:
		addOmittedNote(cmp.Or(jobSettingAdvice[key], noEquivalent))
	}
}

// strategiesByClass has the strategy for each class name of ElasticJob 2.
var strategiesByClass = map[string]string{
	"AverageAllocationJobShardingStrategy":  job.AvgAllocation,
	"OdevitySortByNameJobShardingStrategy":  job.Odevity,
	"RotateServerByNameJobShardingStrategy": job.RoundRobin,
}

var jobSettingAdvice = map[string]string{
	"overwrite":                             "the newest file always applies, subject to operator overrides",
	"monitorexecution":                      "runs are always tracked",
	"maxtimediffseconds":                    "the node's MaxClockSkew replaces it",
	"reconcileintervalminutes":              "the leader reconciles at each change",
	"staticsharding":                        "shards move when nodes join or leave; selector keeps a job on chosen nodes",
	"joberrorhandlertype":                   "a failed run is recorded and sent to listeners; retry repeats it",
	"joblistenertypes":                      "listeners and hooks are written in Go",
	"jobexecutorthreadpoolsizeprovidertype": "max_concurrent limits a job's shards on each node",
	"jobexecutorservicehandlertype":         "max_concurrent limits a job's shards on each node",
	"executorservicehandler":                "max_concurrent limits a job's shards on each node",
	"jobexceptionhandler":                   "a failed run is recorded and sent to listeners; retry repeats it",
	"listener":                              "listeners and hooks are written in Go",
	"distributedlistener":                   "in Go it is the hooks Before and After",
	"tracingref":                            "the history package records runs",
	"eventtracerdbdatasource":               "the history package records runs",
	"monitorport":                           "shardcron describe shows a job's state",
	"jobbootstrapbeanname":                  "shardcron trigger runs a job on request",
}

func (p *jobParser) parseBool(s setting) bool {
	switch strings.ToLower(s.value) {
	case "true", "yes", "on", "1":
		return true
	case "false", "no", "off", "0":
	default:
		p.skipf("%s must be true or false", s.key())
	}
	return false
}

// resolveValue returns the value of s with its Spring placeholders expanded.
func (p *jobParser) resolveValue(s setting, inRequest bool) string {
	switch {
	case p.config == nil && inRequest:
		return escapeVariables(s.value)
	case p.config == nil:
		return s.value
	}
	value, err := p.expandPlaceholders(p.config, s, inRequest)
	if err != nil {
		p.skipf("%v", err)
	} else if p.config.isForXML && strings.Contains(value, "#{") {
		p.skipf("%s is a Spring expression, #{...}, which is not evaluated; write its value", s.key())
	}
	return value
}

// takeMilliseconds removes prop and returns its value, or defaultValue if it is not set.
func (p *jobParser) takeMilliseconds(prop string, defaultValue int) time.Duration {
	n, err := strconv.Atoi(cmp.Or(p.takeProp(prop, false), strconv.Itoa(defaultValue)))
	if err != nil || n < 0 {
		p.skipf("%s must be a number of milliseconds", prop)
	}
	return time.Duration(n) * time.Millisecond
}
