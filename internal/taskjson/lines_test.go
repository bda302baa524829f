package taskjson

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/job"
)

func TestReadLines_AcceptsExportedForms(t *testing.T) {
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	require.NoError(t, err)
	const text = "\ufeff" + `{"id": 9007199254740993, "payload": {"cents": 1.10}, "run_at": "2027-03-01 09:30"}` + "\r\n\r\n" +
		`{"id": "b", "payload": "a\nb", "run_at": null, "cron": "@daily"}` + "\n" + `{"id": "c", "payload_base64": "/w==", "replace": true}`
	expected := []Line{
		{Number: 1, Task: job.Task{ID: "9007199254740993", Payload: []byte(`{"cents": 1.10}`), RunAt: time.Date(2027, 3, 1, 0, 30, 0, 0, time.UTC)}},
		{Number: 3, Task: job.Task{ID: "b", Payload: []byte("a\nb"), Cron: "@daily", TimeZone: "Asia/Tokyo"}},
		{Number: 4, Task: job.Task{ID: "c", Payload: []byte{0xff}, Replace: true}},
	}
	actual := slices.Collect(ReadLines(strings.NewReader(text), tokyo))
	actual[0].Task.RunAt = actual[0].Task.RunAt.UTC()
	require.Equal(t, expected, actual)
}

func TestReadLines_NamesCauseOfInvalidLine(t *testing.T) {
	for text, expected := range map[string]string{
		`[{"id": "a"}]`:                             "must be one JSON object",
		`{"id": "a"} {"id": "b"}`:                   "not one JSON object",
		`{"id": "a", "id": "b"}`:                    "duplicate",
		`{"id": 125.0}`:                             "id 125.0 must be text, or an integer",
		`{}`:                                        "ID is required",
		`{"id": "a", "runAt": "2027-03-01"}`:        `did you mean "run_at"`,
		`{"id": "a", "run_at": 1803893400}`:         "run_at must be a time in quotes",
		`{"id": "a", "run_at": ""}`:                 `run_at "" must be a time`,
		`{"id": "a", "run_at": "2027-03-01 09:30"}`: "has no UTC offset",
		"{" + strings.Repeat(" ", maxLineBytes):     "longer than the limit",
	} {
		lines := slices.Collect(ReadLines(strings.NewReader(text), nil))
		require.Len(t, lines, 1)
		require.ErrorContains(t, lines[0].Err, expected, "%.80s", text)
	}
}
