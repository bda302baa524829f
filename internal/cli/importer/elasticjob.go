package importer

import (
	"cmp"
	"slices"
	"strings"
)

// convertElasticJob reads Spring Boot's elasticjob.jobs, and plain job configurations: one to a document, in a list, or
// under any key.
func (c *converter) convertElasticJob(source string) error {
	documents, err := c.readDocuments(c.path, source)
	if err != nil {
		return c.wrapFormatError(err)
	}
	isSpring := strings.HasPrefix(getStem(c.path), springBaseName) || slices.ContainsFunc(documents, document.hasSpringKeys)
	// Plain documents are independent, whereas Spring's are merged.
	var springDocuments []document
	for _, d := range documents {
		if isSpring && (d.isConditional() || !d.isPlainJobs()) {
			springDocuments = append(springDocuments, d)
		} else {
			c.convertPlainJobs(d.settings)
		}
	}
	requestedProfiles := splitList(strings.Join(c.options.Profiles, ","))
	if isSpring && c.options.Dir != nil {
		if springDocuments, err = c.addSiblingFiles(springDocuments, c.options.Dir); err != nil {
			return err
		}
		// Importing a profile-specific file activates that profile.
		if fileProfile := parseFileProfile(c.path, springBaseName); fileProfile != "" && !slices.Contains(requestedProfiles, fileProfile) {
			requestedProfiles = append(requestedProfiles, fileProfile)
		}
	}
	return c.convertSpringBoot(springDocuments, requestedProfiles)
}

func (d document) hasSpringKeys() bool {
	return slices.ContainsFunc(d.settings, func(s setting) bool { return s.getSegment(0) == "spring" || s.isSpringJobSetting() })
}

// isPlainJobs reports whether the document is itself a plain job, or a list of them.
func (d document) isPlainJobs() bool {
	isTopLevelJob := func(s setting) bool { return s.id() == "jobname" || isIndex(s.getSegment(0)) }
	return !d.hasSpringKeys() && slices.ContainsFunc(d.settings, isTopLevelJob)
}

func (c *converter) convertSpringJobs(config *springConfig) {
	var jobSettings []setting
	reportedSections := map[string]bool{}
	for _, s := range config.settings {
		switch {
		case s.isSpringJobSetting():
			jobSettings = append(jobSettings, s)
		case s.getSegment(0) == "elasticjob" && len(s.path) > 1 && s.value != "" && !reportedSections[s.getSegment(1)]:
			reportedSections[s.getSegment(1)] = true
			c.addNote(s.position, "elasticjob.%s is omitted: %s", s.path[1], cmp.Or(clusterSettingAdvice[s.getSegment(1)], noEquivalent))
		}
	}
	for _, job := range groupBy(jobSettings, func(s setting) string { return s.path[2] }) {
		c.convertJob(newYAMLJobSpec(job[0].path[2]), job, 3, config)
	}
	if len(jobSettings) == 0 {
		for _, s := range c.convertPlainJobs(config.settings) {
			config.referencedIDs[s.id()] = true
		}
	}
}

// newYAMLJobSpec has the defaults of YAML and properties, where an absent misfire is false. In XML it is true.
func newYAMLJobSpec(name string) jobSpec { return jobSpec{Name: literalString(name), Misfire: "skip"} }

const noEquivalent = "it has no equivalent"

var clusterSettingAdvice = map[string]string{
	"regcenter": "give the agent etcd's endpoints and a namespace instead",
	"tracing":   "the history package records runs",
}

func isPlainJobName(s setting) bool {
	return s.getLastSegment() == "jobname" && s.getSegment(0) != "spring"
}

// convertPlainJobs converts each outermost map that has a jobName, and returns the settings in them.
func (c *converter) convertPlainJobs(settings []setting) (jobSettings []setting) {
	getPrefix := func(s setting, depth int) string { return strings.Join(s.path[:depth], "\x00") }
	isJob := map[string]bool{}
	for _, s := range settings {
		if isPlainJobName(s) {
			isJob[getPrefix(s, len(s.path)-1)] = true
		}
	}
	findJobDepth := func(s setting) int {
		for depth := range s.path {
			if isJob[getPrefix(s, depth)] {
				return depth
			}
		}
		return -1
	}
	jobSettings = slices.DeleteFunc(slices.Clone(settings), func(s setting) bool { return findJobDepth(s) < 0 })
	for _, job := range groupBy(jobSettings, func(s setting) string { return getPrefix(s, findJobDepth(s)) }) {
		c.convertJob(newYAMLJobSpec(""), job, findJobDepth(job[0]), nil)
	}
	return jobSettings
}
