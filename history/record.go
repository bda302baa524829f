package history

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/shardcron/shardcron/job"
)

// The outcomes of an attempt whose end is not recorded.
const (
	// Running means that its node is alive.
	Running job.Outcome = "running"
	// Lost means that its node has left, died or stopped writing history.
	Lost job.Outcome = "lost"

	// outcomeStarted is the stored value of both.
	outcomeStarted job.Outcome = "started"
)

// Outcomes returns every outcome that a [Record] can have. [job.Unknown] marks an attempt whose RunFinished event was dropped.
func Outcomes() []job.Outcome {
	return []job.Outcome{
		Running, job.Succeeded, job.Failed, job.Retrying, job.Interrupted, job.Abandoned, job.Cancelled,
		job.Yielded, job.Coalesced, job.Skipped, job.Blocked, Lost, job.Unknown,
	}
}

var (
	// ErrNotFound means that no record has the given ID.
	ErrNotFound = errors.New("no such run in the history")
	// ErrBadQuery is wrapped by the errors for invalid query arguments.
	ErrBadQuery = errors.New("bad history query")
)

// Record is one attempt of a run or, if Passed is not zero, a span of one shard's ticks that were finalized without calling the
// handler. Times are in UTC.
type Record struct {
	// ID identifies the record. Key does not: retries, recoveries and reruns repeat it.
	ID  string `json:"id"`
	Key string `json:"key"`
	Job string `json:"job"`
	// Tick is the middle part of Key. A span has that of its last tick.
	Tick    string    `json:"tick"`
	Trigger string    `json:"trigger,omitempty"`
	Cause   job.Cause `json:"cause"`
	// TaskID is set for the run of a task, whose queue is Job.
	TaskID string `json:"task_id,omitempty"`
	// Shard is negative for a hook; see [job.FormatShard].
	Shard      int    `json:"shard"`
	Shards     int    `json:"shards"`
	ShardParam string `json:"shard_param,omitempty"`
	Node       string `json:"node"`
	Attempt    int    `json:"attempt"`
	Fence      int64  `json:"fence"`
	Missed     int    `json:"missed,omitempty"`
	Recovered  bool   `json:"recovered,omitempty"`

	// Scheduled is the tick's time. A span has Passed ticks, from Scheduled to Through.
	Scheduled time.Time `json:"scheduled"`
	Through   time.Time `json:"through,omitzero"`
	Passed    int64     `json:"passed,omitempty"`
	// Due is when the attempt should have started.
	Due time.Time `json:"due,omitzero"`
	// Started is when the attempt began, or when the span was finalized.
	Started time.Time `json:"started"`
	// Finished is zero for a span, and for an attempt whose end is not known.
	Finished time.Time `json:"finished,omitzero"`

	Outcome job.Outcome `json:"outcome"`
	// Repaired marks a failed, abandoned, interrupted, blocked or lost run whose Key has succeeded since, and a span of blocked
	// ticks that all have.
	Repaired bool `json:"repaired,omitempty"`
	// Overran marks a succeeded attempt that returned after its timeout.
	Overran bool `json:"overran,omitempty"`
	// Reason is the error, or why the ticks were not run.
	Reason string `json:"reason,omitempty"`
	// Output is the tail of the output, and OutputOffset the number of characters that were cut before it. Both are set by
	// [Reader.Run] only, and are updated about once a second while the attempt is running.
	Output       string `json:"output,omitempty"`
	OutputOffset int64  `json:"output_offset,omitempty"`
}

// Duration returns the attempt's duration, or zero if it has no Finished time.
func (r Record) Duration() time.Duration {
	if r.Finished.IsZero() {
		return 0
	}
	return r.Finished.Sub(r.Started)
}

// rowKey is a row's primary key within its namespace, and the sort key of every listing.
type rowKey struct{ at, id int64 }

func (k rowKey) String() string {
	return strconv.FormatInt(k.at, 36) + "." + strconv.FormatInt(k.id, 36)
}

func parseRowKey(text string) (rowKey, error) {
	timeText, idText, _ := strings.Cut(text, ".")
	at, errAt := strconv.ParseInt(timeText, 36, 64)
	id, errID := strconv.ParseInt(idText, 36, 64)
	if errAt != nil || errID != nil {
		return rowKey{}, fmt.Errorf("%w: %.80q is not an ID from the history", ErrBadQuery, text)
	}
	return rowKey{at, id}, nil
}

// toMicros returns the stored form of t: Unix microseconds, or 0 for the zero time.
func toMicros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

func fromMicros(stored int64) time.Time {
	if stored == 0 {
		return time.Time{}
	}
	return time.UnixMicro(stored).UTC()
}
