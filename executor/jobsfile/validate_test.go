package jobsfile_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/executor/jobsfile"
)

func TestCheckText_ReportsAllProblems(t *testing.T) {
	_, err := jobsfile.CheckText("jobs.yaml", []byte(`jobs:
  - name: settle
    corn: "0 5 * * * ?"
    shards: 3
    shard_params: "0=a,3=b"
    timeout: 30
    misfire: never
    param: ${TOKEN}
    triggers:
      - name: a
        every: 1M
      - name: b
        at: 2027-03-14 02:30
        time_zone: America/New_York
      - cron: "0 9 * * *"
        exclude:
          dates: [01/02/2027]
    script: [./settle.sh, "--token=${TOKEN}"]
  - name: settle
    timeZone: UTC
    command: ./settle.sh
  - name: a
    depends_on: b
    http:
      url: billing/secret
      method: PSOT
  - name: b
    name: c
    depends_on: a
    handler: webhok
handlers:
  - {name: webhook, http: "https://billing.example", env: {A: b}}
`))
	expected := `jobs.yaml:3: unknown key "corn"; did you mean "cron"?
jobs.yaml:5: shard_params "0=a,3=b": shard 3 does not exist (shards is 3, so 0 to 2)
jobs.yaml:6: timeout "30": must be a duration with a unit, such as 500ms, 90s, 1h30m or 7d
jobs.yaml:7: misfire: "never" is not one of coalesce, all, skip
jobs.yaml:8: param: is stored in etcd, so ${TOKEN} is not substituted; use env or http, or write $${ for a literal ${
jobs.yaml:11: every "1M": must be a duration with a unit, such as 500ms, 90s, 1h30m or 7d
jobs.yaml:13: at "2027-03-14 02:30": does not exist in America/New_York, because a clock change skips it
jobs.yaml:15: name: is required
jobs.yaml:17: dates "01/02/2027": must be a real date written year-month-day, such as 2027-10-01
jobs.yaml:18: script: ${TOKEN} is not substituted in a list; write the script as one shell line
jobs.yaml:19: script or http is required
jobs.yaml:19: there is already a job named "settle", on line 2
jobs.yaml:20: unknown key "timeZone"; did you mean "time_zone"?
jobs.yaml:21: unknown key "command"; did you mean "script"?
jobs.yaml:22: depends_on: forms a cycle: a → b → a
jobs.yaml:25: url: must be a URL such as https://billing.example/settle, with special characters %-encoded
jobs.yaml:26: method: must be one of GET, HEAD, POST, PUT, PATCH, DELETE, OPTIONS
jobs.yaml:28: name: is given twice, first on line 27
jobs.yaml:30: unknown handler "webhok"; did you mean "webhook"?
jobs.yaml:32: env: cannot be combined with http; a job is either a script or a request`
	require.EqualError(t, err, expected)
}

func TestCheckText_RejectsInvalidDeadlineAndBoolean(t *testing.T) {
	_, err := jobsfile.CheckText("jobs.yaml", []byte(`jobs:
  - {name: a, script: "true", deadline: "06:00"}
  - {name: b, script: "true", resolve_on_success: yes}
  - {name: c, script: "true", resolve_on_success: False}
`))
	require.EqualError(t, err, `jobs.yaml:2: deadline "06:00": must be a duration with a unit, such as 500ms, 90s, 1h30m or 7d
jobs.yaml:3: resolve_on_success "yes": must be true or false`)
}

func TestCheckText_ReportsEachDependencyCycleOnce(t *testing.T) {
	_, err := jobsfile.CheckText("f", []byte(`jobs:
  - {name: outside, depends_on: b, script: x}
  - {name: a, depends_on: b, script: x}
  - {name: b, depends_on: c, script: x}
  - {name: c, depends_on: a, script: x}
  - {name: d, depends_on: e, script: x}
  - {name: e, depends_on: d, script: x}
`))
	require.EqualError(t, err, "f:4: depends_on: forms a cycle: b → c → a → b\nf:6: depends_on: forms a cycle: d → e → d")
}

func TestCheckText_ExplainsCommonMistakes(t *testing.T) {
	const jobPrefix = "jobs:\n  - name: a\n"
	aliasBomb := "x-0: &a0 [x]\n"
	for i := 1; i < 40; i++ {
		aliasBomb += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	for text, expected := range map[string]struct{ prefix, message string }{
		"":                                             {"f: ", "the file is empty"},
		"jobs:\n":                                      {"f:1: ", "lists no jobs"},
		"- name: a\n":                                  {"f:1: ", `starts with "jobs:"`},
		"job: []\n":                                    {"f:1: ", `did you mean "jobs"?`},
		"jobs:\n  name: a\n":                           {"f:1: ", "needs a list"},
		"jobs:\n  - name:a\n":                          {"f:2: ", "a space after each colon"},
		"jobs: []\n---\njobs: []\n":                    {"f:3: ", "a second document"},
		"jobs: &a [*a]\n":                              {"f:1: ", "a value that contains it"},
		aliasBomb:                                      {"f:", "aliases expand"},
		jobPrefix + "    cron: */5 * * * *\n":          {"f:3: ", "put the value in quotes"},
		jobPrefix + "    cron: * * * * *\n":            {"f:3: ", "put the value in quotes"},
		jobPrefix + "    cron: @daily\n":               {"f:3: ", "put the value in quotes"},
		jobPrefix + "    script: echo a: b\n":          {"f:3: ", "put the value in quotes"},
		jobPrefix + "    env: {A: ${B}}\n":             {"f:3: ", "put the value in quotes"},
		"```yaml\njobs: []\n```\n":                     {"f:1: ", "remove the ```"},
		jobPrefix + "    <<: *absent\n":                {"f:3: ", "unknown anchor"},
		jobPrefix + "    cron：x\n    script: x\n":      {"f:3: ", "a plain colon"},
		jobPrefix + "    retry:\u00a0\n      max: 1\n": {"f:3: ", "a plain space"},
		jobPrefix + "    param: \x1b[0m\n":             {"f:3: ", "invisible"},
		jobPrefix + "    strategy: round-robin\n":      {"f:3: ", `did you mean "ROUND_ROBIN"?`},
		jobPrefix + "\tscript: x\n":                    {"f:3: ", "not tabs"},
		jobPrefix + "    script: caf\xe9\n":            {"f:3: ", "save the file as UTF-8"},
		jobPrefix + "    script: !cmd x\n":             {"f:3: ", "starts with ! in quotes"},
		jobPrefix + "    script: ! grep x y\n":         {"f:3: ", "starts with ! in quotes"},
		jobPrefix + "    script: {a: b}\n":             {"f:3: ", "needs a program"},
		jobPrefix + "    shards: 1,000\n":              {"f:3: ", "must be an integer"},
		jobPrefix + "    shards: 0\n":                  {"f:3: ", "at least 1"},
		jobPrefix + "    max_recoveries: 0\n":          {"f:3: ", "at least 1"},
		jobPrefix + "    timeout: 99999999w\n":         {"f:3: ", "must be a duration"},
		jobPrefix + "    param: {\"a\": 1}\n":          {"f:3: ", "in quotes"},
		jobPrefix + "    retry: {backoff: 1s}\n":       {"f:3: ", "needs max"},
	} {
		_, err := jobsfile.CheckText("f", []byte(text))
		pattern := "(?m)^" + regexp.QuoteMeta(expected.prefix) + ".*" + regexp.QuoteMeta(expected.message)
		require.Regexp(t, pattern, fmt.Sprint(err), "%.60q", text)
	}
}

func TestCheckText_ParsesShardParamList(t *testing.T) {
	report, err := jobsfile.CheckText("f", []byte(`jobs:
  - name: a
    script: "true"
    shards: 4
    shard_params:
      - '{"a":1,"b":2}'
      - 007
      - ""
      - " north, $${south} "
`))
	require.NoError(t, err)
	require.Equal(t, []string{`{"a":1,"b":2}`, "007", "", " north, ${south} "}, report.Jobs[0].Params())

	_, err = jobsfile.CheckText("f", []byte(`jobs:
  - {name: a, script: "true", shard_params: [x, y]}
  - {name: b, script: "true", shard_params: [{"a": 1}]}
  - {name: c, script: "true", shard_params: {0: x}}
`))
	require.EqualError(t, err, `f:2: shard_params "[\"x\",\"y\"]": the list needs one parameter for each shard (it has 2, and shards is 1)
f:3: shard_params: needs one value; put text that starts with [ or { in quotes
f:4: shard_params: needs a list, each item of which starts with "- "`)
}

func TestCheckText_ReportsPipelineProblems(t *testing.T) {
	for keys, expected := range map[string]string{
		"wait_for: [b, c]":                  `wait_for "b, c": requires depends_on, which supplies the ticks`,
		"depends_on: b\n    wait_for: c, d": `wait_for "c, d": write a list, such as [orders, usage]`,
		"depends_on: b\n    wait_for: b":    `wait_for "b": is named twice, in depends_on or wait_for`,
		"depends_on: b\n    wait_for: a":    `wait_for "a": a job cannot wait for itself`,
		"pool: database":                    `pool: needs a name and a limit, such as {name: database, limit: 5}`,
		"pool: {name: database}":            `pool: needs a name and a limit, such as {name: database, limit: 5}`,
		"pool: {name: database, limit: 0}":  `pool.limit "0": must be an integer of at least 1`,
		"pool: {name: .., limit: 1}":        `pool.name "..": cannot be used in a URL`,
		"broadcast: yes":                    `broadcast "yes": must be true or false`,
		"broadcast: true\n    shards: 4":    `shards "4": cannot be used with broadcast, under which each node has one shard`,
	} {
		_, err := jobsfile.CheckText("jobs.yaml", []byte("jobs:\n  - name: a\n    script: run\n    "+keys))
		require.EqualError(t, err, fmt.Sprintf("jobs.yaml:%d: %s", 4+strings.Count(keys, "\n"), expected))
	}
}
