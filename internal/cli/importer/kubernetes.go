package importer

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/internal/util/yamltext"
)

var helmActionPattern = regexp.MustCompile(`(?m)^[^#\n]*\{\{[^\n]*\.(Values|Release|Chart)\b`)

// ignoredManifestKeys concern only Kubernetes' own bookkeeping, or are defaults that its API server fills in.
var ignoredManifestKeys = []string{
	"metadata", "name", "successfulJobsHistoryLimit", "failedJobsHistoryLimit", "ttlSecondsAfterFinished", "restartPolicy",
	"dnsPolicy", "schedulerName", "terminationGracePeriodSeconds", "imagePullPolicy", "imagePullSecrets",
	"terminationMessagePath", "terminationMessagePolicy",
}

// convertManifests converts the CronJobs among the objects of a YAML or JSON file.
func (c *converter) convertManifests(source string) error {
	if strings.Contains(source, "{{") {
		if match := helmActionPattern.FindStringIndex(getDetectionPrefix(source)); match != nil {
			return c.newFormatError(1+strings.Count(source[:match[0]], "\n"), "is a Helm template; import the output of helm template")
		}
	}
	for lineOffset := 0; source != "" && len(c.jobs) <= maxJobs; {
		var batch string
		batch, source = cutDocuments(source)
		documents, problem := yamltext.Parse(batch)
		if problem != nil && problem.Line > 0 {
			return c.newFormatError(lineOffset+problem.Line, "%s", problem.Message)
		} else if problem != nil {
			return c.newFormatError(0, "%s", problem.Message)
		}
		for _, node := range documents {
			c.convertObject(node, "", lineOffset)
		}
		lineOffset += strings.Count(batch, "\n")
	}
	c.qualifyNames()
	return nil
}

// cutDocuments splits source at the first document marker after 1 MiB. Each batch is parsed and released by itself, because
// maxJobs manifests have more keys than yamltext accepts at once.
func cutDocuments(source string) (batch, rest string) {
	const minBatchBytes = 1 << 20
	if len(source) > minBatchBytes {
		if i := strings.Index(source[minBatchBytes:], "\n---\n"); i >= 0 {
			return source[:minBatchBytes+i+1], source[minBatchBytes+i+1:]
		}
	}
	return source, ""
}

// convertObject converts a CronJob or the CronJobs of a list. The items of a CronJobList have no kind but defaultKind.
func (c *converter) convertObject(node *yaml.Node, defaultKind string, lineOffset int) {
	if len(c.jobs) > maxJobs { // Import fails
		return
	}
	spec := jobSpec{position: sourcePosition{c.path, lineOffset + node.Line}}
	object := manifestField{&manifestReader{&spec, lineOffset, map[*yaml.Node]bool{}}, "the object", node}
	switch kind := cmp.Or(object.takeField("kind").getText(), defaultKind); {
	case kind == "CronJob":
		c.convertCronJob(object)
		c.jobs = append(c.jobs, spec)
	case strings.HasSuffix(kind, "List"):
		for _, item := range object.takeField("items").listItems() {
			c.convertObject(item.node, strings.TrimSuffix(kind, "List"), lineOffset)
		}
	case strings.Contains(strings.ToLower(kind), "cron"), kind == "" && object.takeField("spec").takeField("schedule").isSet():
		c.addOmission(spec.position, "omitted: the kind %q is not CronJob", textfmt.Abbreviate(kind))
	}
}

func (c *converter) convertCronJob(object manifestField) {
	spec, metadata, cronJob := object.spec, object.takeField("metadata"), object.takeField("spec")
	spec.Name, spec.Group = literalString(metadata.takeField("name").getText()), literalString(metadata.takeField("namespace").getText())
	if strings.Contains(string(spec.Name+spec.Group), "{") {
		spec.skipf("its name or namespace has a template's placeholder; import the rendered manifest")
	}
	spec.TimeZone = cronJob.takeField("timeZone").getText()
	convertKubernetesSchedule(spec, cronJob.takeField("schedule").getText())
	if deadline := cronJob.takeField("startingDeadlineSeconds"); deadline.isSet() {
		spec.Misfire, spec.MisfireThreshold = "skip", formatSeconds(max(1, deadline.getInteger(0)))
	}
	switch policy := cronJob.takeField("concurrencyPolicy").getText(); policy {
	case "Forbid":
	case "", "Allow":
		c.addNote(spec.position, "job %q allowed concurrent runs; a tick now waits for the previous run", spec.Name)
	case "Replace":
		c.addNote(spec.position, "job %q replaced a run at the next tick; the tick now waits, so set a timeout below the period", spec.Name)
	default:
		spec.skipf("concurrencyPolicy %q must be Allow, Forbid or Replace", textfmt.Abbreviate(policy))
	}
	template := cronJob.takeField("jobTemplate").takeField("spec")
	pod := template.takeField("template").takeField("spec")
	isIndexed := c.convertCompletions(template)
	c.convertRetries(template, pod)
	container := c.convertPod(pod, isIndexed)
	// Kubernetes starts no pod in any of these cases.
	isSuspended := []bool{
		cronJob.takeField("suspend").getBool(), template.takeField("suspend").getBool(),
		template.takeField("parallelism").getInteger(1) == 0, template.takeField("completions").getInteger(1) == 0,
	}
	if slices.Contains(isSuspended, true) {
		c.disableSchedule(spec, "suspended")
	}
	var omittedKeys []string
	for _, field := range []manifestField{cronJob, template, pod, container} {
		omittedKeys = append(omittedKeys, field.listUntakenKeys(ignoredManifestKeys)...)
	}
	if len(omittedKeys) > 0 {
		c.addNote(spec.position, "job %q: these settings are omitted: %s", spec.Name, strings.Join(omittedKeys, ", "))
	}
}

func formatSeconds(seconds int) string { return formatDuration(time.Duration(seconds) * time.Second) }

// convertKubernetesSchedule rewrites the forms whose meaning in robfig/cron, which Kubernetes uses, differs from crontab's.
func convertKubernetesSchedule(spec *jobSpec, expression string) {
	fields := strings.Fields(strings.ReplaceAll(expression, "?", "*"))
	if len(fields) > 0 {
		if zone, found := strings.CutPrefix(strings.TrimPrefix(fields[0], "CRON_"), "TZ="); found && spec.TimeZone == "" {
			spec.TimeZone, fields = zone, fields[1:]
		}
	}
	isWildcard := func(field string) bool { return field == "*" || field == "*/1" }
	switch {
	case len(fields) > 0 && strings.HasPrefix(fields[0], "@"):
	case len(fields) != 5:
		spec.skipf("schedule %q must have five fields", textfmt.Abbreviate(expression))
	case !isWildcard(fields[2]) && !isWildcard(fields[4]): // a day matches either field, also one with a step
		fields[2], fields[4] = strings.ReplaceAll(fields[2], "*/", "1-31/"), strings.ReplaceAll(fields[4], "*/", "0-6/")
	}
	spec.Cron = quotedString(strings.Join(fields, " "))
}

// convertCompletions sets one shard for each pod that a Job has to complete, and reports whether the pods have an index.
func (c *converter) convertCompletions(template manifestField) (isIndexed bool) {
	spec, mode := template.spec, template.takeField("completionMode").getText()
	if mode != "" && mode != "Indexed" && mode != "NonIndexed" {
		spec.skipf("completionMode %q must be Indexed or NonIndexed", textfmt.Abbreviate(mode))
	}
	parallelism := template.takeField("parallelism").getInteger(1)
	completions := template.takeField("completions").getInteger(parallelism)
	if completions > 1 {
		spec.Shards = unquotedScalar(strconv.Itoa(completions))
	}
	if completions > 1 && mode != "Indexed" {
		c.addNote(spec.position, "job %q ran %d identical pods, which are now shards that must all succeed", spec.Name, completions)
	}
	if parallelism > 0 && parallelism < completions {
		spec.MaxConcurrent = parallelism
		c.addNote(spec.position, "job %q: parallelism is now max_concurrent, which is a limit for each node", spec.Name)
	}
	return mode == "Indexed"
}

// convertRetries sets the retries, with the Job controller's backoff, and the timeout.
func (c *converter) convertRetries(template, pod manifestField) {
	const defaultBackoffLimit = 6
	spec := template.spec
	retryCount := template.takeField("backoffLimitPerIndex").getInteger(template.takeField("backoffLimit").getInteger(defaultBackoffLimit))
	if retryCount > 0 {
		spec.Retry = &retrySpec{Max: retryCount, Backoff: "10s", MaxBackoff: "6m"}
	} else {
		spec.Delivery = "at-most-once" // the loss of a pod counts as a failure
	}
	jobDeadline, podDeadline := template.takeField("activeDeadlineSeconds").getInteger(0), pod.takeField("activeDeadlineSeconds").getInteger(0)
	if timeout := min(cmp.Or(jobDeadline, podDeadline), cmp.Or(podDeadline, jobDeadline)); timeout > 0 {
		spec.Timeout = formatSeconds(timeout)
	}
	if jobDeadline > 0 && retryCount > 0 {
		c.addNote(spec.position, "job %q: activeDeadlineSeconds covered all attempts, whereas timeout applies to each", spec.Name)
	}
}
