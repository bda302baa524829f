package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/shardcron/shardcron/internal/util/textfmt"
)

// jobSpec is one item of the jobs file's jobs list.
type jobSpec struct {
	Name             literalString             `yaml:"name"`
	Description      literalString             `yaml:"description,omitempty"`
	Group            literalString             `yaml:"group,omitempty"`
	Cron             quotedString              `yaml:"cron,omitempty"`
	TimeZone         string                    `yaml:"time_zone,omitempty"`
	Triggers         []triggerSpec             `yaml:"triggers,omitempty"`
	Shards           unquotedScalar            `yaml:"shards,omitempty"`
	ShardParams      shardParamsSpec           `yaml:"shard_params,omitempty"`
	MaxConcurrent    int                       `yaml:"max_concurrent,omitempty"`
	Param            literalString             `yaml:"param,omitempty"`
	Data             map[string]literalString  `yaml:"data,omitempty"`
	Strategy         literalString             `yaml:"strategy,omitempty"`
	Misfire          string                    `yaml:"misfire,omitempty"`
	MisfireThreshold string                    `yaml:"misfire_threshold,omitempty"`
	Delivery         string                    `yaml:"delivery,omitempty"`
	Timeout          string                    `yaml:"timeout,omitempty"`
	Retry            *retrySpec                `yaml:"retry,omitempty,flow"`
	Dir              templateString            `yaml:"dir,omitempty"`
	Env              map[string]templateString `yaml:"env,omitempty"`
	Script           scriptSpec                `yaml:"script,omitempty"`
	Stdin            quotedString              `yaml:"stdin,omitempty"`
	HTTP             *httpSpec                 `yaml:"http,omitempty"`

	position sourcePosition
	comments []string
	// skipReason is why the job cannot be imported, if that is known before validateItem.
	skipReason string
	// externalCode is set if the job runs code that is neither a script nor a request.
	externalCode *externalCode
}

// externalCode is a Java class or a container. Go output has one unimplemented handler for each distinct value.
type externalCode struct {
	// description completes "it runs", and name is the basis of the handler's name.
	description, name string
}

func newClassCode(class string) *externalCode {
	const maxClassBytes = 300 // each job that refers to a bean repeats its class
	class = textfmt.Truncate(class, maxClassBytes, "…")
	return &externalCode{"the class " + class, class[strings.LastIndexAny(class, ".$")+1:]}
}

// skipf sets skipReason, unless an earlier problem has.
func (spec *jobSpec) skipf(format string, args ...any) {
	spec.skipReason = cmp.Or(spec.skipReason, fmt.Sprintf(format, args...))
}

func (spec jobSpec) needsZone() bool {
	isLocalCron := func(t triggerSpec) bool { return t.Cron != "" && t.TimeZone == "" }
	return spec.TimeZone == "" && (spec.Cron != "" || slices.ContainsFunc(spec.Triggers, isLocalCron))
}

// disableSchedule moves the cron expression of spec to a comment. state is the old scheduler's word for that.
func (c *converter) disableSchedule(spec *jobSpec, state string) {
	if spec.Cron != "" {
		c.addNote(spec.position, "job %q was %s, so its cron is commented out and it runs only on request", spec.Name, state)
		spec.comments = append(spec.comments, fmt.Sprintf("Disabled. cron: %q", spec.Cron))
		spec.Cron = ""
	}
}

// qualifyNames puts the group before each name that occurs in several groups, since a job's name is unique in a namespace.
func (c *converter) qualifyNames() {
	firstGroups, isShared := map[literalString]literalString{}, map[literalString]bool{}
	for _, spec := range c.jobs {
		if group, found := firstGroups[spec.Name]; !found {
			firstGroups[spec.Name] = spec.Group
		} else if group != spec.Group {
			isShared[spec.Name] = true
		}
	}
	for i, spec := range c.jobs {
		if isShared[spec.Name] && spec.Group != "" {
			c.jobs[i].Name = spec.Group + "." + spec.Name
			c.addNote(spec.position, "job %q is named %q, since another group has a job of that name", spec.Name, c.jobs[i].Name)
		}
	}
}

type triggerSpec struct {
	Name     literalString            `yaml:"name"`
	Cron     quotedString             `yaml:"cron,omitempty"`
	TimeZone literalString            `yaml:"time_zone,omitempty"`
	Every    string                   `yaml:"every,omitempty"`
	Count    int                      `yaml:"count,omitempty"`
	At       quotedString             `yaml:"at,omitempty"`
	Start    quotedString             `yaml:"start,omitempty"`
	End      quotedString             `yaml:"end,omitempty"`
	Data     map[string]literalString `yaml:"data,omitempty"`
}

type retrySpec struct {
	Max        int    `yaml:"max"`
	Backoff    string `yaml:"backoff"`
	MaxBackoff string `yaml:"max_backoff"`
}

type httpSpec struct {
	URL            quotedString             `yaml:"url"`
	Method         string                   `yaml:"method,omitempty"`
	Headers        map[string]literalString `yaml:"headers,omitempty"`
	Body           quotedString             `yaml:"body,omitempty"`
	Timeout        string                   `yaml:"timeout,omitempty"`
	ConnectTimeout string                   `yaml:"connect_timeout,omitempty"`
}
