// Package taskjson holds the JSON forms of tasks that the HTTP API and the command share. A payload is text in "payload", or
// any bytes in "payload_base64", so that no text is ever mistaken for base64.
package taskjson

import (
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

// Input is a task to enqueue.
type Input struct {
	ID            string    `json:"id"`
	RunAt         time.Time `json:"run_at,omitzero" jsonschema:"With neither run_at nor cron, the task is due now."`
	Cron          string    `json:"cron,omitempty"`
	TimeZone      string    `json:"time_zone,omitempty"`
	Payload       string    `json:"payload,omitempty" jsonschema:"The payload as text."`
	PayloadBase64 []byte    `json:"payload_base64,omitempty" jsonschema:"Replaces payload for bytes that are not UTF-8."`
	Replace       bool      `json:"replace,omitempty" jsonschema:"Overwrite a pending or failed task of the same id."`
}

// ToTask fails if both payload fields are set.
func (in *Input) ToTask() (job.Task, error) {
	if in.Payload != "" && len(in.PayloadBase64) > 0 {
		return job.Task{}, errors.New("payload and payload_base64 are both set")
	}
	payload := append([]byte(in.Payload), in.PayloadBase64...)
	return job.Task{ID: in.ID, RunAt: in.RunAt, Cron: in.Cron, TimeZone: in.TimeZone, Payload: payload, Replace: in.Replace}, nil
}

// Detail is a pending or failed task. Its Payload hides that of the embedded Task.
type Detail struct {
	status.Task
	Payload       string `json:"payload,omitempty" jsonschema:"The payload, if it is UTF-8."`
	PayloadBase64 []byte `json:"payload_base64,omitempty" jsonschema:"The payload, if it is not UTF-8."`
}

// NewDetail converts task.
func NewDetail(task status.Task) Detail {
	if utf8.Valid(task.Payload) {
		return Detail{Task: task, Payload: string(task.Payload)}
	}
	return Detail{Task: task, PayloadBase64: task.Payload}
}

// Page is one page of tasks, ordered by ID.
type Page struct {
	Tasks []Detail `json:"tasks"`
	Next  string   `json:"next,omitempty" jsonschema:"The cursor of the next page. It is absent on the last."`
}

// NewPage converts page.
func NewPage(page status.TaskPage) Page {
	converted := Page{Tasks: make([]Detail, len(page.Tasks)), Next: page.Next}
	for i, task := range page.Tasks {
		converted.Tasks[i] = NewDetail(task)
	}
	return converted
}

// Result is the result of a call for one task.
type Result struct {
	job.TaskResult
	Error string `json:"error,omitempty" jsonschema:"Set if status is rejected or unknown."`
}

// NewResult converts result, and truncates its error, which may quote the input.
func NewResult(result job.TaskResult) Result {
	if result.Err == nil {
		return Result{TaskResult: result}
	}
	return Result{result, fmt.Sprintf("%.1000s", result.Err)}
}
