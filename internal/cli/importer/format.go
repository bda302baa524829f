package importer

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Format is a kind of file that can be imported.
type Format string

// The supported formats.
const (
	Crontab       Format = "crontab"        // as crontab -l prints it
	SystemCrontab Format = "system-crontab" // /etc/crontab and /etc/cron.d, which name a user
	ElasticJob    Format = "elasticjob"     // plain YAML, Spring Boot's YAML or properties, or Spring's XML
	Quartz        Format = "quartz"         // quartz_jobs.xml
	Kubernetes    Format = "kubernetes"     // CronJob manifests, in YAML or JSON
)

// ListFormats returns the names of the supported formats.
func ListFormats() []string {
	return []string{string(Crontab), string(SystemCrontab), string(ElasticJob), string(Quartz), string(Kubernetes)}
}

// maxDetectionBytes is the size of the prefix from which a file's format is detected.
const maxDetectionBytes = 1 << 20

var (
	elasticJobKeyPattern = regexp.MustCompile(`(?mi)^[\s\[{"'-]*(elastic-?job[\w.-]*|job-?name|sharding-?total-?count)["']?:`)
	// apiVersionPattern matches the key at the start of a line of YAML, or anywhere in a JSON object.
	apiVersionPattern = regexp.MustCompile(`(?m)^[ \t{-]*["']?apiVersion["']?\s*:|\A\s*\{(?s:.*?)"apiVersion"`)
)

func getDetectionPrefix(text string) string { return text[:min(len(text), maxDetectionBytes)] }

func isXML(text string) bool { return strings.HasPrefix(strings.TrimSpace(text), "<") }

func isManifest(text string) bool {
	if !strings.Contains(text, "apiVersion") || !strings.Contains(text, "kind") {
		return false
	}
	prefix := getDetectionPrefix(text)
	return apiVersionPattern.MatchString(prefix) && (strings.Contains(text, "CronJob") || !elasticJobKeyPattern.MatchString(prefix))
}

// detectTextFormat returns the format of a file that is not XML.
func detectTextFormat(path, text string) Format {
	prefix := getDetectionPrefix(text)
	switch {
	case isManifest(text):
		return Kubernetes
	case slices.Contains(springExtensions, getExtension(path)),
		elasticJobKeyPattern.MatchString(prefix), springPropertyPattern.MatchString(prefix):
		return ElasticJob
	case filepath.ToSlash(path) == "/etc/crontab", filepath.Base(filepath.Dir(path)) == "cron.d", hasUserColumn(prefix):
		return SystemCrontab
	}
	return Crontab
}

// xmlFormats has the format for each root element. Quartz's was <quartz> before version 1.8.
var xmlFormats = map[string]Format{"beans": ElasticJob, "job-scheduling-data": Quartz, "quartz": Quartz}

// wrapFormatError adds the format to err, which suggests that the file has another one.
func (c *converter) wrapFormatError(err error) error {
	if c.format == "" {
		return fmt.Errorf("%w (--format is one of %s)", err, strings.Join(ListFormats(), ", "))
	}
	return fmt.Errorf("%w (read as %s; --format chooses another format)", err, c.format)
}

// newFormatError is wrapFormatError for a new error about a line of the imported file.
func (c *converter) newFormatError(line int, format string, args ...any) error {
	return c.wrapFormatError(sourcePosition{c.path, line}.errorf(format, args...))
}
