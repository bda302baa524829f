package importer_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	robfig "github.com/robfig/cron/v3"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/cli/importer"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/schedule"
)

// formatCronJob returns a manifest with further fields for the CronJob's spec, the Job's spec and the container.
func formatCronJob(cronJobFields, jobFields, containerFields string) string {
	return fmt.Sprintf("apiVersion: batch/v1\nkind: CronJob\nmetadata: {name: a}\n"+
		"spec: {jobTemplate: {spec: {template: {spec: {containers: [{image: x, %s}]}}, %s}}, %s}\n", containerFields, jobFields, cronJobFields)
}

const dailySchedule, trueCommand = `schedule: "@daily"`, `command: ["true"]`

func TestImport_ContainerGetsItsArgumentsAndIndex(t *testing.T) {
	t.Setenv("KEY", "k y")
	manifest := formatCronJob(dailySchedule, "completionMode: Indexed, completions: 4", `
    command: [printf, "[%s]"],
    args: ["it's", "", "*", "a\nb", "$(PART)/$(JOB_COMPLETION_INDEX)", "$(B)", "$$(B)", "$(UNKNOWN)", "$HOME"],
    env: [
      {name: KEY, valueFrom: {secretKeyRef: {name: s, key: k}}},
      {name: A, value: "${x} $(B)"}, {name: B, value: "$(A) $(KEY)"},
      {name: PART, valueFrom: {fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}}}
    ]`)
	output, err := runFirstJob(t, t.TempDir(), manifest, job.Run{Shard: 2, Shards: 4})
	require.NoError(t, err)
	require.Equal(t, "[it's][][*][a\nb][2/2][${x} $(B) k y][$(B)][$(UNKNOWN)][$HOME]", output)
}

func TestImport_ScheduleFiresAsInKubernetes(t *testing.T) {
	for _, expression := range []string{"0 3 ? * 1", "0 3 */5 * FRI", "0 3 13 * */3", "0 3 */2 * *", "0 3 */1 * 2", "5/20 * 1,15 * ?", "@weekly"} {
		jobs, _ := importJobs(t, formatCronJob(fmt.Sprintf("schedule: %q", expression), "", trueCommand), importer.Options{})
		require.Len(t, jobs, 1, expression)
		expected, err := robfig.ParseStandard(expression)
		require.NoError(t, err)
		actual, err := schedule.Parse(jobs[0].Cron, time.UTC)
		require.NoError(t, err)
		for tick := time.Date(2031, 1, 1, 0, 0, 0, 0, time.UTC); tick.Month() < time.April; tick = expected.Next(tick) {
			require.Equal(t, expected.Next(tick), actual.Next(tick), expression)
		}
	}
}

func TestImport_ReadsCronJobListAsJSON(t *testing.T) {
	const item = `{"metadata":{"name":"a","namespace":%q},"spec":{"schedule":"@daily","jobTemplate":{"spec":{"template":{"spec":` +
		`{"containers":[{"image":"x","command":["true"]}]}}}}}}`
	source := fmt.Sprintf(`{"kind":"CronJobList","apiVersion":"batch/v1","items":[`+item+","+item+"]}", "eu", "us")
	jobs, _ := importJobs(t, source, importer.Options{})
	require.Len(t, jobs, 2)
	require.Equal(t, []string{"eu.a", "us.a"}, []string{jobs[0].Name, jobs[1].Name})
}

func TestImport_CountsLinesAcrossBatchesOfDocuments(t *testing.T) {
	padding := strings.Repeat("apiVersion: v1\nkind: Secret\ndata: "+strings.Repeat("a", 600_000)+"\n---\n", 3)
	_, result := importJobs(t, padding+formatCronJob(dailySchedule, "", "command: a"), importer.Options{})
	require.Contains(t, fmt.Sprint(result.Notes), `f:13: job "a" is commented out: command on line 16 must be a list`)
}

func TestImport_SkipsInvalidCronJob(t *testing.T) {
	doubling := `{name: V0, value: xxxxxxxx}`
	for i := range 40 {
		doubling += fmt.Sprintf(`, {name: V%d, value: "$(V%d)$(V%[2]d)"}`, i+1, i)
	}
	for manifest, expected := range map[string]string{
		formatCronJob("", "", trueCommand):                                                               "must have five fields",
		formatCronJob(`schedule: "0 0 1 * * ?"`, "", trueCommand):                                        "must have five fields",
		formatCronJob(dailySchedule+", "+dailySchedule, "", trueCommand):                                 "schedule is given twice",
		formatCronJob(dailySchedule+", suspend: maybe", "", trueCommand):                                 "must be true or false",
		formatCronJob(dailySchedule+", concurrencyPolicy: forbid", "", trueCommand):                      "must be Allow, Forbid or Replace",
		formatCronJob(dailySchedule, "backoffLimit: -1", trueCommand):                                    "must be an integer",
		formatCronJob(dailySchedule, "completions: 5000", trueCommand):                                   "from 1 to 1024",
		formatCronJob(dailySchedule, "", "command: a b"):                                                 "must be a list",
		formatCronJob(dailySchedule, "", trueCommand+"}, {image: sidecar"):                               "2 containers (x, sidecar)",
		formatCronJob(dailySchedule, "", trueCommand+", env: ["+doubling+"]"):                            "expands beyond the limit",
		strings.Replace(formatCronJob(dailySchedule, "", trueCommand), "name: a", `name: "a-${ENV}"`, 1): "template's placeholder",
		strings.Replace(formatCronJob(dailySchedule, "", trueCommand), "containers", "other", 1):         "it has no jobTemplate",
	} {
		jobs, result := importJobs(t, manifest, importer.Options{})
		require.Empty(t, jobs, manifest)
		require.Contains(t, fmt.Sprint(result.Notes), expected)
	}
}
