//go:build unix

package jobsfile_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/executor/jobsfile"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/shardcrontest"
)

const specialTaskID = `a "b" $(exit 9)+é/`

func TestLoad_PassesTaskToScriptAsData(t *testing.T) {
	entry := loadFile(t, `queues: [{name: q, max_tasks: 9, timeout: 1m, retry: 2, script: 'echo "$SHARDCRON_TASK_ID"; cat'}]`).Queues[0]
	require.Equal(t, job.Queue{Name: "q", MaxTasks: 9, Timeout: time.Minute, Retry: job.Retry{Max: 2}}, entry.Queue)
	var shard shardcrontest.Shard
	require.NoError(t, shard.Call(t.Context(), entry.Handler, job.Run{TaskID: specialTaskID, Payload: []byte("'; exit 9\n`x`")}))
	require.Equal(t, specialTaskID+"\n'; exit 9\n`x`", shard.Output())
}

func TestLoad_PassesTaskToRequestAsData(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = io.WriteString(w, r.Header.Get("Shardcron-Task-Id")+" "+r.Header.Get("Content-Type")+" "+string(body))
	}))
	defer server.Close()
	handler := loadFile(t, `queues: [{name: q, http: "`+server.URL+`"}]`).Queues[0].Handler
	for payload, contentType := range map[string]string{`{"a": 1}`: "application/json", "a=${B}": "application/octet-stream"} {
		var shard shardcrontest.Shard
		require.NoError(t, shard.Call(t.Context(), handler, job.Run{TaskID: specialTaskID, Payload: []byte(payload)}))
		require.Equal(t, "a%20%22b%22%20%24%28exit%209%29%2B%C3%A9%2F "+contentType+" "+payload, shard.Output())
	}
}

func TestCheckText_RejectsInvalidQueues(t *testing.T) {
	for text, expected := range map[string]string{
		`queues: [{name: q, script: x, cron: "@daily"}]`:                              "cron: a queue has no schedule",
		`queues: [{name: q, script: x, stdin: a}]`:                                    "stdin: cannot be set in a queue",
		`queues: [{name: q, http: {url: "http://127.0.0.1", body: a}}]`:               "body: cannot be set in a queue",
		`queues: [{name: q, http: {url: "http://127.0.0.1", result: true}}]`:          "result: cannot be set in a queue",
		`queues: [{name: q, script: x, shards: 5000}]`:                                `shards "5000"`,
		`queues: [{name: q, script: x, max_task: 5}]`:                                 `did you mean "max_tasks"`,
		`queues: [{name: q}]`:                                                         "script or http is required",
		"queues: [{name: q, script: x}]\njobs: [{name: q, script: x}]":                `already a job or queue named "q", on line 2`,
		"queues: [{name: q, script: x}]\njobs: [{name: a, script: x, depends_on: q}]": `cannot depend on the queue "q"`,
	} {
		_, err := jobsfile.CheckText("jobs.yaml", []byte(text))
		require.ErrorContains(t, err, expected, text)
	}
}
