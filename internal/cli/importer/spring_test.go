package importer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/shardcron/shardcron/internal/cli/importer"
)

// serviceFiles lists a directory's files as pairs of name and content. The first file is imported.
type serviceFiles []string

func (s serviceFiles) importFirst(profiles string) (*importer.Result, error) {
	dir := fstest.MapFS{}
	for file := range slices.Chunk(s, 2) {
		dir[file[0]] = &fstest.MapFile{Data: []byte(file[1])}
	}
	return importer.Import(s[0], []byte(s[1]), importer.Options{Profiles: strings.Split(profiles, ","), Dir: dir})
}

// importParam imports a service with one job, and returns that job's param and the notes.
func importParam(t *testing.T, s serviceFiles, profiles string) (param, notes string) {
	t.Helper()
	result, err := s.importFirst(profiles)
	require.NoError(t, err)
	var file struct{ Jobs []struct{ Param string } }
	require.NoError(t, yaml.Unmarshal([]byte(result.YAML), &file))
	require.Len(t, file.Jobs, 1, "%s", result.YAML)
	require.Zero(t, result.SkippedCount, "%s", result.YAML)
	return file.Jobs[0].Param, fmt.Sprint(result.Notes)
}

// These lines are both YAML and properties.
const (
	paramPrefix     = "elasticjob.jobs.a.job-parameter: "
	commandLine     = "elasticjob.jobs.a.props.script.command.line: x\n"
	baseConfig      = commandLine + paramPrefix + "base\n"
	activePrefix    = "spring.profiles.active: "
	onProfilePrefix = "spring.config.activate.on-profile: "
)

func formatDocument(profiles, value string) string {
	return "---\n" + onProfilePrefix + profiles + "\n" + paramPrefix + value + "\n"
}

func TestImport_PropertiesMatchYAML(t *testing.T) {
	for yamlText, propertiesText := range map[string]string{
		readTestdata(t, "spring.yaml"):                                         readTestdata(t, "spring.properties"),
		`elasticjob: {jobs: {"[a.b]": {props: {"[script.command.line]": x}}}}`: "elasticjob.jobs[a.b].props.script.command.line=x",
		`elasticjob.jobs[a.b].props[script.command.line]: x`:                   "elasticjob.jobs.[a.b].props.script.command.line=x",
		commandLine + paramPrefix + "[p, q]":                                   commandLine + "elasticjob.jobs.a.jobParameter[1]=q\nelasticjob.jobs.a.jobParameter[0]=p",
		"my: [{jobName: a, props: {script.command.line: x}}]":                  "my[0].job-name=a\nmy[0].props.script.command.line=x",
	} {
		expected, err := serviceFiles{"application.yml", yamlText}.importFirst("")
		require.NoError(t, err, yamlText)
		require.NotZero(t, expected.JobCount, yamlText)
		actual, err := serviceFiles{"application.properties", propertiesText}.importFirst("")
		require.NoError(t, err)
		require.Equal(t, expected.YAML, actual.YAML)
		require.Len(t, actual.Notes, len(expected.Notes))
	}
}

func TestImport_ParsesPropertyEscapes(t *testing.T) {
	for source, expected := range map[string]string{
		`\uD83D\uDE00 \u00e9`:              "😀 é",
		`C:\\uD83D\\uDE00\\`:               `C:\uD83D\uDE00\`,
		"one \\\n  # two":                  "one # two",
		"a # b \t":                         "a # b",
		`a\ `:                              "a ",
		"a\\":                              "a",
		"first\n" + paramPrefix + "second": "second",
		"a\n# not continued \\\n" + paramPrefix + "b": "b",
	} {
		t.Run(source, func(t *testing.T) {
			actual, _ := importParam(t, serviceFiles{"application.properties", commandLine + paramPrefix + source}, "")
			require.Equal(t, expected, actual)
		})
	}
}

func TestImport_ExpandsPlaceholders(t *testing.T) {
	t.Setenv("REGION", "not the service's")
	const values = "app.baseName: eu\napp.full: ${app.base-name}-1\nregion: ${REGION:west}\n"
	for source, expected := range map[string]string{
		"${app.full:unused}":    "eu-1",
		"${none:${app.full}}/x": "eu-1/x",
		"${none:${other:{}}}":   "{}",
		"${region}":             "west",
		"a${none:}":             "a",
		"${open":                "$${open",
	} {
		for _, name := range []string{"application.yml", "application.properties"} {
			actual, _ := importParam(t, serviceFiles{name, values + commandLine + paramPrefix + source}, "")
			require.Equal(t, expected, actual, "%s in %s", source, name)
		}
	}
}

func TestImport_SkipsJobWithUnresolvedPlaceholder(t *testing.T) {
	var exponential strings.Builder
	for i := range 12 {
		fmt.Fprintf(&exponential, "v%d=%s\n", i, strings.Repeat(fmt.Sprintf("${v%d}", i+1), 10))
	}
	for values, expected := range map[string]string{
		"":         "needs the value of ${v0}",
		"v0=${v0}": "are recursive",
		exponential.String() + "v12=" + strings.Repeat("x", 1000): "exceed the size limit",
	} {
		result, err := serviceFiles{"application.properties", commandLine + paramPrefix + "${v0}\n" + values}.importFirst("")
		require.NoError(t, err)
		require.Zero(t, result.JobCount, "%.20q", values)
		require.Contains(t, fmt.Sprint(result.Notes), expected)
	}
}
