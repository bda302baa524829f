package state

import (
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/shardcron/shardcron/job"
)

// Join is a dependent job's position in the ticks of its upstream. The leader advances it in the transaction that queues a run
// or records why there is none, so each tick leaves one trace. The ticks after a cursor are pending, and take no space.
type Join struct {
	// Cursors is keyed by the name of the upstream trigger.
	Cursors map[string]JoinCursor `json:"cursors,omitempty"`
	// IsAbsent means that no node could run the job when the leader last checked.
	IsAbsent bool `json:"absent,omitempty"`
	// MisfireThrough is when the last absence ended. The job's misfire policy applies to the ticks up to it, and MissedCount
	// counts those that have been coalesced into the next run.
	MisfireThrough job.Millis `json:"misfire_through,omitempty"`
	MissedCount    int64      `json:"missed,omitempty"`
	// InDoubtUntil is the time up to which ticks may have run in a history that this record lacks.
	InDoubtUntil job.Millis `json:"doubt,omitempty"`

	// Revision is the record's revision in etcd.
	Revision int64 `json:"-"`
}

// JoinCursor is the position up to which every tick has left a trace, and the [Timeline.Version] under which it got there.
type JoinCursor struct {
	Through job.Millis `json:"through"`
	Version job.Millis `json:"version"`
}

// GetConfirmedCursor returns the time up to which every tick of an inherited timeline has left a trace. j may be nil.
func (j *Join) GetConfirmedCursor(timeline *Timeline) job.Millis {
	var cursor JoinCursor
	if j != nil {
		cursor = j.Cursors[timeline.Trigger.Name]
	}
	if cursor.Version != timeline.Version() {
		cursor.Through = min(cursor.Through, timeline.getVersionEnd(cursor.Version))
	}
	return max(cursor.Through, timeline.StartTime())
}

// ManualTick is a manual run of all of a job's shards.
type ManualTick struct {
	Tick      string     `json:"tick"`
	Scheduled job.Millis `json:"scheduled"`
}

// FormatManualTickName returns the name of a manual run of the named job, from a random UUID. Its last digits identify the job,
// so that a job downstream can tell which of its other upstreams inherit the same tick.
func FormatManualTickName(name, uuid string) string {
	suffix := hashJobName(name)
	return "request-" + uuid[:len(uuid)-len(suffix)] + suffix
}

// IsManualTickOf reports whether tick is a manual run of the named job, or follows from one.
func IsManualTickOf(name, tick string) bool { return strings.HasSuffix(tick, hashJobName(name)) }

func hashJobName(name string) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(name))) }
