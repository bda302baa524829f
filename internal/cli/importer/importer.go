package importer

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/internal/util/yamltext"
	"github.com/shardcron/shardcron/schedule"
)

// Options supply the information that the file does not contain.
type Options struct {
	// Format is detected from the file's name and content if it is empty.
	Format Format
	// TimeZone is the time zone of the host that the file comes from.
	TimeZone string
	// Profiles override the file's spring.profiles.active.
	Profiles []string
	// PropertyFiles are the paths of files with values for the placeholders of Spring's XML. Later ones win.
	PropertyFiles []string
	// Dir is the file's directory, which is searched for profile-specific files. If it is nil, only PropertyFiles are read.
	Dir fs.FS
	// AsGo selects Go source instead of a jobs file.
	AsGo bool
}

// Result is an imported file.
type Result struct {
	Format Format `json:"format"`
	// Profiles are the Spring profiles that were active.
	Profiles []string `json:"profiles"`
	// JobCount is the number of jobs imported, and SkippedCount the number commented out.
	JobCount     int `json:"jobs"`
	SkippedCount int `json:"skipped"`
	// OmittedCount is the number of other entries that may have scheduled work and were left out, such as lines and triggers.
	OmittedCount int `json:"omitted"`
	// Notes are sorted by line, with the imported file's before those of other files.
	Notes []Note `json:"notes"`
	// YAML is the jobs file, and Go the source file. Options.AsGo selects which one is set.
	YAML string `json:"yaml,omitempty"`
	Go   string `json:"go,omitempty"`
}

// These limits bound the time and memory that an import takes.
const (
	maxJobs = 10_000
	// maxEntries is the number of lines of a crontab or a properties file, and of values of ElasticJob's YAML.
	maxEntries = 150_000
	maxNotes   = 100_000
	// maxValueBytes is the size of such a line, or of a value with its key.
	maxValueBytes = 128 << 10
)

// converter holds the state of one import.
type converter struct {
	path    string
	options Options
	format  Format
	// zone is options.TimeZone.
	zone         *time.Location
	jobs         []jobSpec
	notes        []Note
	omittedCount int
	profiles     []string
	// expandedBytes is the total size of the placeholder values substituted so far.
	expandedBytes int
}

// Import converts data, the content of path. It fails if data is not in the format or has no jobs.
func Import(path string, data []byte, options Options) (*Result, error) {
	zone, err := schedule.LoadZone(options.TimeZone)
	if err != nil {
		return nil, err
	}
	c := &converter{path: path, options: options, format: options.Format, zone: zone}
	text, err := decodeFile(path, transcodeXML(data))
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(text) == "" {
		return nil, fmt.Errorf("%s: found no jobs: the file is empty", path)
	}
	convert := c.convertText
	if isXML(text) {
		convert = c.convertXML
	}
	switch err := convert(text); {
	case err != nil:
		return nil, err
	case len(options.Profiles) > 0 && c.format != ElasticJob:
		return nil, c.newFormatError(0, "has no profiles; --profile applies only to Spring's files")
	case len(options.PropertyFiles) > 0 && (c.format != ElasticJob || !isXML(text)):
		return nil, c.newFormatError(0, "--properties applies only to Spring's XML")
	case len(c.jobs) > maxJobs:
		return nil, fmt.Errorf("%s: has more jobs than the limit of %d", path, maxJobs)
	case len(c.notes) > maxNotes:
		return nil, fmt.Errorf("%s: has more notes than the limit of %d; the first is %s", path, maxNotes, c.notes[0])
	case len(c.jobs) == 0:
		return nil, c.newNoJobsError()
	}
	c.applyDefaultZone()
	return c.renderOutput()
}

func (c *converter) convertText(text string) error {
	if c.format == "" {
		c.format = detectTextFormat(c.path, text)
	} else if c.format != Kubernetes && c.format != ElasticJob && isManifest(text) {
		return c.newFormatError(0, "is a Kubernetes manifest")
	}
	switch c.format {
	case Crontab, SystemCrontab:
		return c.convertCrontab(text)
	case ElasticJob:
		return c.convertElasticJob(text)
	case Kubernetes:
		return c.convertManifests(text)
	case Quartz:
		return c.newFormatError(0, "is not XML")
	}
	return fmt.Errorf("format %q: must be one of %s", c.format, strings.Join(ListFormats(), ", "))
}

func (c *converter) convertXML(text string) error {
	root, err := c.parseXML(text)
	if err != nil {
		return err
	}
	rootFormat, isKnown := xmlFormats[root.name.Local]
	c.format = cmp.Or(c.format, rootFormat)
	switch {
	case !isKnown || rootFormat != c.format:
		return c.newFormatError(root.line, "is XML with the root element <%s>; expected <beans> for %s or <job-scheduling-data> for %s",
			textfmt.Abbreviate(root.name.Local), ElasticJob, Quartz)
	case c.format == Quartz:
		c.convertQuartz(root)
		return nil
	}
	return c.convertSpringXML(root)
}

func decodeFile(file string, data []byte) (string, error) {
	text, parseErr := yamltext.Decode(data)
	if parseErr != nil {
		return "", sourcePosition{file, parseErr.Line}.errorf("%s", parseErr.Message)
	}
	// A color code can turn an entry into an invalid line, or become part of a name or a command.
	if before, _, found := strings.Cut(text, "\x1b"); found {
		return "", sourcePosition{file, 1 + strings.Count(before, "\n")}.errorf(
			"has a terminal color code or another escape sequence (ESC); save the file as plain text, without color")
	}
	return text, nil
}

// splitLines returns the lines of a crontab or a properties file.
func splitLines(file, source string) ([]string, error) {
	lines := strings.Split(source, "\n")
	if len(lines)-1 > maxEntries {
		return nil, sourcePosition{file: file}.errorf("has more lines than the limit of %d", maxEntries)
	}
	if i := slices.IndexFunc(lines, func(line string) bool { return len(line) > maxValueBytes }); i >= 0 {
		return nil, sourcePosition{file, i + 1}.errorf("the line is longer than the limit of %d KiB", maxValueBytes>>10)
	}
	return lines, nil
}

func (c *converter) applyDefaultZone() {
	if c.options.TimeZone == "" && slices.ContainsFunc(c.jobs, jobSpec.needsZone) {
		c.addLineNote(0, "schedules used the old host's time zone and now use UTC; if that differs, set time_zone or import with --time-zone")
	}
	for i, spec := range c.jobs {
		if spec.needsZone() {
			c.jobs[i].TimeZone = c.options.TimeZone
		}
	}
}
