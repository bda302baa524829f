package importer_test

import (
	"flag"
	"fmt"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/executor/jobsfile"
	"github.com/shardcron/shardcron/internal/cli/importer"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/shardcrontest"
)

var (
	update  = flag.Bool("update", false, "rewrite testdata/*.golden")
	samples = []string{
		"user.crontab", "system.crontab", "spring.yaml", "spring.properties", "profiles.yaml", "plain.yaml",
		"spring.xml", "quartz.xml", "cronjobs.yaml",
	}
)

func readTestdata(t testing.TB, name string) string {
	text, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return string(text)
}

func requireGolden(t *testing.T, name, actual string) {
	t.Helper()
	if *update {
		require.NoError(t, os.WriteFile(filepath.Join("testdata", name), []byte(actual), 0o600))
	}
	require.Equal(t, readTestdata(t, name), actual, name)
}

func TestImport_MatchesGoldenFiles(t *testing.T) {
	for _, name := range samples {
		original := readTestdata(t, name)
		for _, text := range []string{original, "\uFEFF" + strings.ReplaceAll(original, "\n", "\r\n"), strings.TrimSpace(original)} {
			result, err := importer.Import(name, []byte(text), importer.Options{})
			require.NoError(t, err)
			actual := fmt.Sprintf("%s\n%s: %d imported, %d skipped, %d omitted\n%v\n",
				result.YAML, result.Format, result.JobCount, result.SkippedCount, result.OmittedCount, jobsfile.Problems(result.Notes))
			requireGolden(t, name+".golden", actual)
		}
	}
}

// importJobs returns the definitions in the jobs file that source is converted to.
func importJobs(t *testing.T, source string, options importer.Options) ([]job.Job, *importer.Result) {
	t.Helper()
	result, err := importer.Import("f", []byte(source), options)
	require.NoError(t, err, source)
	report, err := jobsfile.CheckText("jobs.yaml", []byte(result.YAML))
	require.NoError(t, err, result.YAML)
	return report.Jobs, result
}

// runFirstJob imports source into directory, and calls the handler of its first job.
func runFirstJob(t *testing.T, directory, source string, run job.Run) (output string, err error) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("imported commands are for /bin/sh")
	}
	_, result := importJobs(t, source, importer.Options{})
	path := filepath.Join(directory, "jobs.yaml")
	require.NoError(t, os.WriteFile(path, []byte(result.YAML), 0o600))
	file, err := jobsfile.Load(path)
	require.NoError(t, err)
	require.NotEmpty(t, file.Jobs, result.YAML)
	var shard shardcrontest.Shard
	err = shard.Call(t.Context(), file.Jobs[0].Handler, run)
	return shard.Output(), err
}

func TestImport_RefusesOtherFormatInOneLine(t *testing.T) {
	sampleFormats := map[string]importer.Format{
		"user.crontab": importer.Crontab, "spring.yaml": importer.ElasticJob, "spring.properties": importer.ElasticJob,
		"spring.xml": importer.ElasticJob, "quartz.xml": importer.Quartz, "cronjobs.yaml": importer.Kubernetes,
	}
	requireFormatError := func(source string, format importer.Format) {
		_, err := importer.Import("f", []byte(source), importer.Options{Format: format})
		require.ErrorContains(t, err, "--format", "%.40q as %s", source, format)
		require.NotContains(t, err.Error(), "\n")
	}
	for name, expected := range sampleFormats {
		for _, format := range []importer.Format{importer.Crontab, importer.ElasticJob, importer.Quartz, importer.Kubernetes} {
			if format != expected {
				requireFormatError(readTestdata(t, name), format)
			}
		}
	}
	for _, source := range []string{
		"#!/bin/sh\nset -e\ncrontab - <<END\n0 3 * * * /srv/prune.sh\nEND\n",
		"/*\n * Runs the nightly work of the team\n */\n",
		"<project>\n0 3 * * * /srv/prune.sh\n</project>",
		"<beans><bean></beans>",
		"services:\n  web: {image: nginx}\n",
		"apiVersion: batch/v1\nkind: CronJob\nspec:\n  schedule: {{ .Values.schedule }}\n",
		"apiVersion: v1\nkind: ConfigMap\ndata:\n  a: |\n" + strings.Repeat("    0 3 * * * /srv/prune.sh\n", 9),
	} {
		requireFormatError(source, "")
	}
}

func TestImport_MisfireDefaultDependsOnSyntax(t *testing.T) {
	const yamlJob = "jobName: a\nprops: {script.command.line: x}\n"
	for source, expected := range map[string]job.Misfire{
		yamlJob: job.MisfireSkip, yamlJob + "misfire: true": job.MisfireCoalesce,
		`<beans><job:script id="a" script-command-line="x"/></beans>`:                 job.MisfireCoalesce,
		`<beans><job:script id="a" script-command-line="x" misfire="false"/></beans>`: job.MisfireSkip,
	} {
		jobs, _ := importJobs(t, source, importer.Options{})
		require.Equal(t, expected, jobs[0].Misfire, source)
	}
}

func TestImport_ConvertsShardParams(t *testing.T) {
	for text, expected := range map[string][]string{
		"0=a, 1=b,":                  {"a", "b"},
		"2=c,1=b,7=d":                {"", "b"},
		`1={"x":1,"y":"${z}"},0=a,b`: {"a,b", `{"x":1,"y":"${z}"}`},
		"0=a,1:b":                    nil,
		"a,b":                        nil,
	} {
		source := "jobName: a\nshardingTotalCount: 2\nprops: {script.command.line: x}\nshardingItemParameters: " + text
		jobs, result := importJobs(t, source, importer.Options{})
		if expected == nil {
			require.Equal(t, 1, result.SkippedCount, text)
		} else {
			require.Equal(t, expected, jobs[0].Params(), text)
		}
	}
}

func TestImport_SkipsAmbiguousElasticJob(t *testing.T) {
	for text, expected := range map[string]string{
		"cron: 0 0 1 * * ?\ncron: 0 0 2 * * ?": "cron is given twice",
		"jobType: SCRIPT.":                     "neither SCRIPT nor HTTP",
		"disabled: maybe":                      "must be true or false",
	} {
		result, err := importer.Import("f", []byte("jobName: a\nprops: {script.command.line: x}\n"+text), importer.Options{})
		require.NoError(t, err, text)
		require.Zero(t, result.JobCount, text)
		require.Contains(t, fmt.Sprint(result.Notes), expected)
	}
}

func TestImport_RejectsInvalidInput(t *testing.T) {
	var variables strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&variables, "V%d=1\n", i)
	}
	for text, expected := range map[string]string{
		"":                                     "found no jobs",
		"jobs:\n  - name: a\n":                 "f:1: not a crontab",
		"elasticjob.jobs.a.cron=\\u12\n":       "f:1: not a valid property",
		"jobName: a\n\tcron: b\n":              "f:2: not valid YAML",
		"\n* * * * * echo caf\xe9\n":           "f:2: this is not UTF-8",
		strings.Repeat("spring.a=\n", 250_001): "more lines than the limit",
		"jobName: [" + strings.Repeat("a,", 160_000) + "]":                                           "more values than the limit",
		"jobName:\n" + strings.Repeat("- a\n", 300_001):                                              "more keys, list items and comments than the limit",
		"jobName: a\n? " + strings.Repeat("k", 100_000) + "\n: [" + strings.Repeat("a,", 1000) + "]": "with their full keys are larger",
		"spring.a=" + strings.Repeat("a", 1<<20):                                                     "f:1: the line is longer than the limit",
		"spring.a=" + strings.Repeat("aaaaaaa\\\n", 100_000):                                         "f:1: the property is longer than the limit",
		"jobName: " + strings.Repeat("a", 1<<20):                                                     "f:1: the key and its value are longer than the limit",
		"@daily x\n" + strings.Repeat("TZ=x\n", 100_001):                                             "more notes than the limit",
		variables.String() + strings.Repeat("@daily x\n", 1000):                                      "more environment variables in total",
		"# a\n\x1b[32m0 1 * * *\x1b[0m /srv/a.sh\n":                                                  "f:2: has a terminal color code",
		`<!DOCTYPE beans [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><beans>&b;</beans>`:                  "f:1: declares an XML entity",
		`<!DOCTYPE beans SYSTEM "entities.dtd"><beans>&b;</beans>`:                                   "invalid character entity &b;",
		strings.Repeat("<beans>", 100):                                                               "nested deeper than the limit",
		"<beans" + strings.Repeat(` a=""`, 400_001) + "/>":                                           "more elements and attributes than the limit",
		"<quartz>" + strings.Repeat("a", 1<<18) + "</quartz>":                                        "a value is longer than the limit",
		"<quartz/><quartz/>": "exactly one root element",
		"<quartz>" + strings.Repeat("<job/>", 10_001) + "</quartz>": "more jobs than the limit",
		strings.Repeat("@daily x\n", 10_001):                        "more jobs than the limit",
	} {
		_, err := importer.Import("f", []byte(text), importer.Options{})
		require.ErrorContains(t, err, expected, "%.40q", text)
	}
}

func FuzzImport(f *testing.F) {
	for _, name := range samples {
		f.Add([]byte(readTestdata(f, name)))
	}
	for _, command := range backgroundCommands {
		f.Add([]byte("@daily " + command))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		result, err := importer.Import("f", text, importer.Options{})
		if err != nil {
			return
		}
		report, err := jobsfile.CheckText("jobs.yaml", []byte(result.YAML))
		require.NoError(t, err, "%s", result.YAML)
		require.Len(t, report.Jobs, result.JobCount, "%s", result.YAML)
		asGo, err := importer.Import("f", text, importer.Options{AsGo: true})
		require.NoError(t, err)
		_, err = parser.ParseFile(token.NewFileSet(), "jobs.go", asGo.Go, parser.SkipObjectResolution)
		require.NoError(t, err, "%s", asGo.Go)
		require.GreaterOrEqual(t, asGo.JobCount, result.JobCount)
	})
}
