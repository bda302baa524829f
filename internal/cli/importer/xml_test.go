package importer_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/cli/importer"
	"github.com/shardcron/shardcron/job"
)

func TestImport_ReadsPropertiesOfSpringXML(t *testing.T) {
	resources := filepath.Join(t.TempDir(), "resources")
	for name, text := range map[string]string{
		"conf/a.properties": "job.id=settle\njobParam=first", "conf/b.properties": "jobParam=second\njobparam=other key",
		"late.properties": "jobParam=late", "spring/jobs.xml": "",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(resources, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(resources, name), []byte(text), 0o600))
	}
	const placeholder = `<context:property-placeholder location="classpath*:conf/*.properties"/>`
	const configurer = `<bean class="a.PropertyPlaceholderConfigurer"><property name="locations">` +
		`<list><value>classpath:conf/a.properties</value><value>classpath:/late.properties</value></list></property></bean>`
	for _, c := range []struct {
		elements      string
		propertyFiles []string
		expected      string
	}{
		{placeholder, nil, "param: second"},
		{configurer, nil, "param: late"},
		{placeholder + configurer, nil, "param: second"},
		{placeholder, []string{filepath.Join(resources, "late.properties")}, "param: late"},
		{`<context:property-placeholder location="file:/etc/a.properties"/>`, nil, "needs the value of ${job.id}; give its file with --properties"},
	} {
		source := `<beans>` + c.elements + `<job:script id="${job.id}" job-parameter="${jobParam}" script-command-line="x"/></beans>`
		options := importer.Options{Dir: os.DirFS(filepath.Join(resources, "spring")), PropertyFiles: c.propertyFiles}
		result, err := importer.Import(filepath.Join(resources, "spring/jobs.xml"), []byte(source), options)
		require.NoError(t, err)
		require.Contains(t, result.YAML, c.expected, source)
	}
}

func TestImport_AppliesProfilesOfSpringXML(t *testing.T) {
	const source = `<beans><beans profile="prod, eu"><job:script id="live" script-command-line="x"/></beans>` +
		`<beans profile="!prod"><job:script id="trial" script-command-line="x"/></beans></beans>`
	for profile, expected := range map[string]string{"": "trial", "prod": "live"} {
		jobs, result := importJobs(t, source, importer.Options{Profiles: []string{profile}})
		require.Len(t, jobs, 1)
		require.Equal(t, expected, jobs[0].Name)
		require.Contains(t, fmt.Sprint(result.Notes), "are not applied")
	}
	_, err := importer.Import("f", []byte(source), importer.Options{Profiles: []string{"prd"}})
	require.ErrorContains(t, err, "the profiles are eu, prod")
}

func TestImport_DecodesDeclaredXMLEncoding(t *testing.T) {
	for encoding, name := range map[string][2]string{"GBK": {"\xb6\xd4\xd5\xcb", "对账"}, "ISO-8859-1": {"caf\xe9", "café"}} {
		source := fmt.Sprintf(`<?xml version="1.0" encoding=%q?><beans><job:script id="%s" script-command-line="x"/></beans>`, encoding, name[0])
		jobs, _ := importJobs(t, source, importer.Options{})
		require.Equal(t, name[1], jobs[0].Name)
	}
}

// formatQuartzJob returns a file in the layout of Quartz 1.5, with a trigger for each pair of kind and content.
func formatQuartzJob(triggers ...[2]string) string {
	source := `<quartz><job><job-detail><name>a</name><job-class>org.quartz.jobs.NativeJob</job-class>` +
		`<job-data-map><entry><key>command</key><value>true</value></entry></job-data-map></job-detail>`
	for _, trigger := range triggers {
		source += fmt.Sprintf("<trigger><%[1]s><name>%[3]s</name><job-name>a</job-name>%[2]s</%[1]s></trigger>",
			trigger[0], trigger[1], strings.Repeat("é", 30))
	}
	return source + "</job></quartz>"
}

func TestImport_ConvertsMisfireInstructions(t *testing.T) {
	cron := func(instruction string) [2]string {
		return [2]string{"cron", "<cron-expression>0 0 1 * * ?</cron-expression><misfire-instruction>" + instruction + "</misfire-instruction>"}
	}
	simple := func(rest string) [2]string {
		return [2]string{"simple", "<repeat-interval>1000</repeat-interval>" + rest}
	}
	const endless, fireNow = "<repeat-count>-1</repeat-count>", "<misfire-instruction>MISFIRE_INSTRUCTION_FIRE_NOW</misfire-instruction>"
	for source, expected := range map[string]job.Misfire{
		formatQuartzJob(cron("MISFIRE_INSTRUCTION_SMART_POLICY")): job.MisfireCoalesce,
		formatQuartzJob(cron("MISFIRE_INSTRUCTION_DO_NOTHING")):   job.MisfireSkip,
		formatQuartzJob(cron("IgnoreMisfirePolicy")):              job.MisfireAll,
		formatQuartzJob(simple(endless)):                          job.MisfireSkip,
		formatQuartzJob(simple(endless + fireNow)):                job.MisfireCoalesce,
		formatQuartzJob(simple("<repeat-count>2</repeat-count>")): job.MisfireCoalesce,
		formatQuartzJob(cron("DoNothing"), cron("FireOnceNow")):   job.MisfireCoalesce,
		formatQuartzJob(cron("DoNothing"), simple(endless)):       job.MisfireSkip,
	} {
		jobs, result := importJobs(t, source, importer.Options{})
		require.Zero(t, result.OmittedCount+result.SkippedCount, result.YAML)
		require.Equal(t, expected, jobs[0].Misfire, source)
	}
}

func TestImport_ReadsStartTimeInHostZone(t *testing.T) {
	for _, text := range []string{"2031-05-01T20:30:00", "2031-05-01 8:30:00 PM", "2031-05-01T12:30:00Z"} {
		trigger := "<start-time>" + text + "</start-time><cron-expression>0 0 1 * * ?</cron-expression><time-zone>Europe/Paris</time-zone>"
		jobs, _ := importJobs(t, formatQuartzJob([2]string{"cron", trigger}), importer.Options{TimeZone: "Asia/Shanghai"})
		require.Equal(t, time.Date(2031, 5, 1, 12, 30, 0, 0, time.UTC), jobs[0].Triggers[0].Start.UTC(), text)
	}
}

func TestImport_OmitsTriggerWithoutEquivalent(t *testing.T) {
	for trigger, expected := range map[[2]string]string{
		{"simple", ""}: "once at each start",
		{"simple", "<repeat-count>1.5</repeat-count>"}:                              "must be an integer",
		{"cron", "<start-time>01/02/2031</start-time>"}:                             "must be a time",
		{"cron", "<misfire-instruction>LATER</misfire-instruction>"}:                "is not one of Quartz's",
		{"calendar-interval", "<repeat-interval-unit>MONTH</repeat-interval-unit>"}: "no fixed length",
	} {
		jobs, result := importJobs(t, formatQuartzJob(trigger), importer.Options{})
		require.Empty(t, jobs[0].Triggers)
		require.Equal(t, 1, result.OmittedCount)
		require.Contains(t, fmt.Sprint(result.Notes), expected)
	}
}
