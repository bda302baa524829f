//go:build unix

package jobsfile_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/shardcron/shardcron/executor/jobsfile"
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/schedule"
	"github.com/shardcron/shardcron/shardcrontest"
)

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "jobs.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func loadFile(t *testing.T, text string) *jobsfile.File {
	t.Helper()
	file, err := jobsfile.Load(writeFile(t, text))
	require.NoError(t, err)
	return file
}

func readSample(t testing.TB) string {
	text, err := os.ReadFile("testdata/jobs.yaml")
	require.NoError(t, err)
	return string(text)
}

func TestLoad_ParsesEveryFieldInEveryEncoding(t *testing.T) {
	expected := job.Job{
		Name: "结算", Description: "Settles yesterday's orders", Group: "billing", Cron: "0 5 * * * ?", TimeZone: "Asia/Shanghai",
		Exclude: schedule.Calendar{
			Dates: []string{"2027-10-01"}, Yearly: []string{"12-25"}, Weekdays: []string{"sun"},
			Windows: []string{"22:00-06:00"}, Crons: []string{"* * * L * ?"},
		},
		Triggers: []job.Trigger{
			{
				Name: "trial", Every: 168 * time.Hour, Count: 4, Start: time.Date(2027, 3, 1, 1, 30, 0, 0, time.UTC),
				End:     time.Date(2027, 12, 31, 15, 59, 59, 999e6, time.UTC),
				Exclude: schedule.Calendar{Weekdays: []string{"sat"}}, Data: map[string]string{"plan": "007"},
			},
			{Name: "tokyo", Cron: "0 9 * * MON", TimeZone: "Asia/Tokyo"},
			{Name: "once", At: time.Date(2027, 6, 1, 0, 0, 0, 0, time.UTC)},
		},
		Spread: 90 * time.Second, DependsOn: "notify", Shards: 3, ShardParams: "0=北京,1=Shanghai,2=São Paulo", Param: "1.10",
		Data: map[string]string{"dry": "no", "template": "${name}"}, Misfire: job.MisfireSkip, MisfireThreshold: 30 * time.Second,
		Delivery: job.AtMostOnce, MaxRecoveries: 5, Timeout: 10 * time.Minute, MaxConcurrent: 2, Strategy: "ROUND_ROBIN",
		Retry: job.Retry{Max: 2, Backoff: 500 * time.Millisecond, MaxBackoff: 24 * time.Hour}, Selector: map[string]string{"zone": "east"},
		Deadline: 2 * time.Hour, TakeoverDelay: job.NoTakeoverDelay, ResolveOnSuccess: true,
		WaitFor: []string{"usage", "007"}, Pool: job.Pool{Name: "database", Limit: 5},
	}
	for field, value := range reflect.ValueOf(expected).Fields() {
		if field.Tag.Get("json") != "-" && !slices.Contains([]string{"Handler", "Broadcast", "TTLAfterFinished"}, field.Name) { // other jobs have those
			require.False(t, value.IsZero(), "no key sets Job.%s", field.Name)
		}
	}
	text := readSample(t)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for name, text := range map[string]string{
		"plain": text, "Notepad": "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"), "UTF-16": utf16, "document markers": "---\n" + text + "---\n",
	} {
		file := loadFile(t, text)
		require.Equal(t, state.NewDefinition(expected), state.NewDefinition(file.Jobs[0].Job), name)
		second := file.Jobs[1]
		require.Equal(t, 3, second.Job.Retry.Max, name)
		require.True(t, second.Job.Broadcast, name)
		require.Empty(t, second.Job.Handler, name)
		require.NotNil(t, second.Handler, name)
		require.Len(t, file.Handlers, 1, name)
	}
}

func TestLoad_ParsesTTLAfterFinished(t *testing.T) {
	file := loadFile(t, "jobs: [{name: once, cron: '0 0 0 1 1 ? 2099', ttl_after_finished: 2d, script: [date]}]")
	require.Equal(t, 48*time.Hour, file.Jobs[0].Job.TTLAfterFinished)
}

func TestLoad_KeepsSecretsOutOfOutputAndStoredJob(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, r.Method, " ", r.Header.Get("X-Token") == "secret-42", " ", string(body))
	}))
	defer server.Close()
	t.Setenv("TEST_TOKEN", "secret-42")
	t.Setenv("TEST_SERVER", server.URL)
	file := loadFile(t, `
jobs:
  - name: script
    env: {TOKEN: "${TEST_TOKEN}", MODE: "${TEST_UNSET:-fast}"}
    stdin: input
    script: echo "${TOKEN} ${#TOKEN} $MODE $(cat) $(ls)"
  - name: request
    http: {url: "${TEST_SERVER}/x", headers: {X-Token: "${TEST_TOKEN}"}, body: "${TEST_TOKEN} $${kept}"}
`)
	for i, expected := range []string{"*** 9 fast input jobs.yaml\n", "POST true *** ${kept}"} {
		var shard shardcrontest.Shard
		require.NoError(t, shard.Call(t.Context(), file.Jobs[i].Handler, job.Run{}))
		require.Equal(t, expected, shard.Output())
		stored, err := json.Marshal(file.Jobs[i].Job)
		require.NoError(t, err)
		require.Equal(t, `{"name":"`+file.Jobs[i].Job.Name+`"}`, string(stored))
	}
}

func TestCheck_ReportsMissingProgramsAndVariables(t *testing.T) {
	path := writeFile(t, "jobs:\n- name: a\n  script: [./settle.sh]\n- name: b\n  http: ${TEST_UNSET}/x\n")
	report, err := jobsfile.Check(path)
	require.NoError(t, err)
	require.Len(t, report.Jobs, 2)
	require.Len(t, report.Missing, 2)
	require.Equal(t, 3, report.Missing[0].Line)
	require.Equal(t, 5, report.Missing[1].Line)
	_, err = jobsfile.Load(path)
	problems, _ := errors.AsType[jobsfile.Problems](err)
	require.Equal(t, report.Missing, problems)
}

func TestLoad_RejectsOversizedFile(t *testing.T) {
	_, err := jobsfile.Load("/dev/zero")
	require.ErrorContains(t, err, "16 MiB")
}

func FuzzCheckText(f *testing.F) {
	f.Add([]byte(readSample(f)))
	f.Add([]byte("jobs: [&a {name: a, <<: [*a], script: x}]"))
	f.Fuzz(func(t *testing.T, text []byte) {
		report, err := jobsfile.CheckText("jobs.yaml", text)
		if err != nil {
			problems, _ := errors.AsType[jobsfile.Problems](err)
			require.NotEmpty(t, problems, "%v", err)
			return
		}
		for _, j := range report.Jobs {
			require.NoError(t, j.Validate())
		}
	})
}
