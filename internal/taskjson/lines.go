package taskjson

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/shardcron/shardcron/internal/util/inputparse"
	"github.com/shardcron/shardcron/job"
)

// maxLineBytes admits the largest payload with every byte escaped.
const maxLineBytes = 1 << 20

// ErrUnreadable is wrapped by the error of a line after which the input cannot be read.
var ErrUnreadable = errors.New("the input cannot be read")

// Line is one line of a file of tasks: a valid task, or an error. Number counts from 1.
type Line struct {
	Number int
	Task   job.Task
	Err    error
}

// ReadLines parses JSON lines as they arrive, and skips blank ones. zone, which may be nil, applies to times and crons that name none.
func ReadLines(source io.Reader, zone *time.Location) iter.Seq[Line] {
	return func(yield func(Line) bool) {
		scanner, number := bufio.NewScanner(inputparse.NewTextReader(source)), 1
		scanner.Buffer(nil, maxLineBytes)
		for ; scanner.Scan(); number++ {
			if text := bytes.TrimSpace(bytes.TrimPrefix(scanner.Bytes(), []byte("\ufeff"))); len(text) > 0 { // each of concatenated files may have a mark
				task, err := parseLine(text, zone)
				if !yield(Line{number, task, err}) {
					return
				}
			}
		}
		if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(Line{Number: number, Err: fmt.Errorf("%w: a line is longer than the limit of %d bytes", ErrUnreadable, maxLineBytes)})
		} else if err != nil {
			yield(Line{Number: number, Err: fmt.Errorf("%w: %w", ErrUnreadable, err)})
		}
	}
}

// lineFields is an [Input] that also accepts the forms in which databases and jq write its first three fields.
type lineFields struct {
	Input
	ID      jsontext.Value `json:"id"`
	RunAt   *string        `json:"run_at"`
	Payload jsontext.Value `json:"payload"`
}

var expectedValueByField = map[string]string{
	"run_at": `a time in quotes, such as "2027-03-01T09:30:00Z"`, "replace": "true or false", "payload_base64": "base64 in quotes",
}

func parseLine(text []byte, zone *time.Location) (task job.Task, err error) {
	if text[0] != '{' {
		return task, errors.New(`each line must be one JSON object, such as {"id": "a"}; jq -c '.[]' converts an array`)
	}
	var fields lineFields
	if err := json.Unmarshal(text, &fields, json.RejectUnknownMembers(true)); err != nil {
		return task, describeJSONError(err)
	}
	// An exporter that writes 125 as 125.0 would otherwise create a task that "125" cannot cancel.
	if len(fields.ID) > 0 && fields.ID.Kind() != '"' && len(bytes.TrimLeft(fields.ID, "-0123456789")) > 0 {
		return task, fmt.Errorf("id %.80s must be text, or an integer in digits", []byte(fields.ID))
	}
	input := fields.Input
	input.ID, input.Payload = convertToText(fields.ID), convertToText(fields.Payload)
	if input.Cron != "" && input.TimeZone == "" && zone != nil {
		input.TimeZone = zone.String()
	}
	// Without a cron, an empty run_at is an error: it would run the task now.
	if fields.RunAt != nil && (*fields.RunAt != "" || input.Cron == "") {
		if input.RunAt, err = parseRunAt(*fields.RunAt, zone); err != nil {
			return task, fmt.Errorf("run_at %.80q %w", *fields.RunAt, err)
		}
	}
	if task, err = input.ToTask(); err == nil {
		_, err = task.FindFirstRun(time.Now())
	}
	if err != nil {
		return job.Task{ID: fmt.Sprintf("%.*s", job.MaxNameBytes, input.ID)}, err // without the fields that may be oversized
	}
	return task, nil
}

// convertToText returns the content of a string, nothing for null, and any other value as it is written. value must be valid.
func convertToText(value jsontext.Value) string {
	switch value.Kind() {
	case 'n':
		return ""
	case '"':
		text, _ := jsontext.AppendUnquote(nil, value)
		return string(text)
	default:
		return string(value)
	}
}

func parseRunAt(text string, zone *time.Location) (time.Time, error) {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at, nil
	}
	at, err := inputparse.ParseFixedTime(text, cmp.Or(zone, time.UTC), false)
	if err == nil && zone == nil {
		if shifted, _ := inputparse.ParseFixedTime(text, time.FixedZone("", 3600), false); !shifted.Equal(at) {
			return at, errors.New("has no UTC offset; add one, or --time-zone")
		}
	}
	return at, err
}

func describeJSONError(err error) error {
	if semanticErr, ok := errors.AsType[*json.SemanticError](err); ok {
		field := semanticErr.JSONPointer.LastToken()
		if errors.Is(err, json.ErrUnknownName) {
			names := []string{"id", "run_at", "cron", "time_zone", "payload", "payload_base64", "replace"}
			return fmt.Errorf("unknown field %.80q%s", field, cmp.Or(inputparse.FormatSuggestion(field, names), fmt.Sprintf("; expected one of %q", names)))
		}
		return fmt.Errorf("%.80s must be %s", field, cmp.Or(expectedValueByField[field], "text in quotes"))
	}
	if syntaxErr, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("the line is not one JSON object: at byte %d: %w", syntaxErr.ByteOffset+1, syntaxErr.Err)
	}
	return err
}
