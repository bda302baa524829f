package jobsfile_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/executor/jobsfile"
)

// repeatIndexed concatenates format, applied to each index below count.
func repeatIndexed(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestCheckText_RejectsExpensiveInputWithBoundedAllocation(t *testing.T) { //nolint:paralleltest // TotalAlloc is the process's
	anchor := "x-a: &a {" + repeatIndexed("k%d: 1,", 1000) + "}\n"
	for text, expected := range map[string]string{
		anchor + "jobs: [" + strings.Repeat("*a,", 1700) + "]":                                              "aliases expand",
		anchor + "jobs: [" + strings.Repeat("*a,", 500) + "]":                                               "stopped after 200 problems",
		"jobs: [" + strings.Repeat("{},", 20_000) + "]":                                                     "stopped after 200 problems",
		"jobs:\n" + strings.Repeat("- a\n", 15<<20/4):                                                       "more lines than the limit of 500000",
		"jobs: [" + strings.Repeat("a,", 15<<20/2) + "]":                                                    "than the limit of 200000",
		"jobs:\n" + strings.Repeat("-\u0085", 15<<20/3):                                                     "than the limit of 200000",
		"jobs: [" + strings.Repeat("a,", 20_001) + "]":                                                      "20001 items, more than the limit of 20000",
		"jobs: [" + strings.Repeat("&a a,", 100_001) + "]":                                                  "than the limit of 200000",
		"jobs: [" + strings.Repeat(strings.Repeat("a", 40)+",", 190_000) + "]":                              "larger than the limit of 16 MiB",
		"%TAG !e! x\n---\njobs: []":                                                                         "f:1: %TAG directives",
		"# a\n%TAG !e! x\n---\njobs: []":                                                                    "f:2: %TAG directives",
		anchor + "x-b: " + strings.Repeat("{<<: ", 1001) + "*a" + strings.Repeat("}", 1001):                 "merges more keys",
		"handlers:\n" + repeatIndexed("- {name: h%d, script: x}\n", 1000) + "jobs: [{name: a, handler: b}]": `unknown handler "b"`,
	} {
		var before, after runtime.MemStats
		data := []byte(text)
		runtime.ReadMemStats(&before)
		_, err := jobsfile.CheckText("f", data)
		runtime.ReadMemStats(&after)
		require.ErrorContains(t, err, expected, "%.40q", text)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(100<<20), "bytes allocated for %.40q", text)
	}
}

func TestCheckText_LimitsMissingList(t *testing.T) {
	report, err := jobsfile.CheckText("f", []byte("jobs:\n"+repeatIndexed("- {name: j%d, http: '${UNSET_IN_TESTS}'}\n", 250)))
	require.NoError(t, err)
	require.Len(t, report.Missing, 201)
	require.Contains(t, report.Missing[200].Message, "and 50 more missing")
}

func TestCheckText_Accepts10000Jobs(t *testing.T) {
	const defaults = "x-defaults: &defaults\n  time_zone: Europe/Paris\n  timeout: 10m\n  retry: {max: 3, backoff: 10s}\njobs:\n"
	report, err := jobsfile.CheckText("f", []byte(defaults+repeatIndexed(`  # Settles one tenant.
  - <<: *defaults
    name: settle-%[1]d
    description: Settle the accounts of tenant %[1]d
    cron: "0 0,30 2 * * ?"
    shards: 3
    data: {tenant: t%[1]d}
    http:
      url: http://localhost:8080/settle/%[1]d
      method: POST
`, 10_000)))
	require.NoError(t, err)
	require.Len(t, report.Jobs, 10_000)
}

func TestCheckText_LimitsAliasedTriggers(t *testing.T) {
	triggers := "x-a: &a [" + repeatIndexed("{name: t%d, every: 1h},", 32) + "]\n"
	_, err := jobsfile.CheckText("f", []byte(triggers+"jobs:\n"+repeatIndexed("- {name: j%d, script: x, triggers: *a}\n", 1251)))
	require.EqualError(t, err, "f:1253: the file has more triggers and excluded crons than the limit of 40000")
}
