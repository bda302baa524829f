package handlers

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/shardcron/shardcron/job"
)

// shardingContext is the JSON that describes a run to a script or HTTP job. The first six fields are ElasticJob's.
type shardingContext struct {
	JobName            string `json:"jobName"`
	TaskID             string `json:"taskId"`
	ShardingTotalCount int    `json:"shardingTotalCount"`
	JobParameter       string `json:"jobParameter"`
	ShardingItem       int    `json:"shardingItem"`
	ShardingParameter  string `json:"shardingParameter,omitempty"`

	Key       string            `json:"key"`
	Scheduled string            `json:"scheduled"`
	Trigger   string            `json:"trigger,omitempty"`
	Cause     job.Cause         `json:"cause"`
	Attempt   int               `json:"attempt"`
	Missed    int               `json:"missed"`
	Recovered bool              `json:"recovered"`
	Fence     int64             `json:"fence"`
	Data      map[string]string `json:"data,omitempty"`
	// QueueTaskID is Run.TaskID. ElasticJob's taskId means a run.
	QueueTaskID string `json:"queueTaskId,omitempty"`
}

// encodeShardingContext returns run as JSON, with a \u escape for each rune of a string that isSafe rejects. This prevents
// shell injection: anyone with write access to etcd controls those strings, and programs such as ssh and .bat files pass
// their arguments to a shell.
func encodeShardingContext(run job.Run, isSafe func(rune) bool) string {
	encoded, _ := json.Marshal(shardingContext{ // strings and numbers always encode
		JobName: run.Job, TaskID: run.Key, ShardingTotalCount: run.Shards, JobParameter: run.Param,
		ShardingItem: run.Shard, ShardingParameter: run.ShardParam,
		Key: run.Key, Scheduled: run.Scheduled.Format(time.RFC3339Nano), Trigger: run.Trigger, Cause: run.Cause,
		Attempt: run.Attempt, Missed: run.Missed, Recovered: run.Recovered, Fence: run.Fence, Data: run.Data, QueueTaskID: run.TaskID,
	})
	var text strings.Builder
	inString, escaped := false, false
	for _, r := range string(encoded) {
		switch {
		case escaped && r != '"' && r != '\\':
			text.WriteString(`\` + string(r))
		case !escaped && r == '\\':
			escaped = true
			continue
		case !escaped && r == '"':
			inString = !inString
			text.WriteRune(r)
		case !inString || isSafe(r):
			text.WriteRune(r)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&text, `\u%04x`, unit)
			}
		}
		escaped = false
	}
	return text.String()
}

// isSafeInArgument reports whether r has no special meaning to a shell.
func isSafeInArgument(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" -_.,:/=@+", r)
}

// isSafeInHeader also rejects non-ASCII runes, since many servers decode headers as Latin-1.
func isSafeInHeader(r rune) bool { return r < unicode.MaxASCII && isSafeInArgument(r) }
