package state

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/shardcron/shardcron/internal/util/jsontext"
	"github.com/shardcron/shardcron/job"
)

// Request is a tick that no trigger produced. A job's requests form a queue, ordered by Revision.
type Request struct {
	Cause job.Cause `json:"cause"`
	// Tick is the middle part of each run's Key. A rerun has that of the tick it repeats.
	Tick string `json:"tick"`
	// Trigger names the trigger whose tick a rerun repeats.
	Trigger   string     `json:"trigger,omitempty"`
	Scheduled job.Millis `json:"scheduled"`
	Created   job.Millis `json:"created"`
	// Repeat marks the runs as Recovered.
	Repeat bool              `json:"repeat,omitempty"`
	Data   map[string]string `json:"data,omitempty"`
	// Shards limits the request to some shards. Dependents, and hooks that it does not list, then do not run.
	Shards []int `json:"shards,omitempty"`
	// SettingsRevision is the revision of the job's [Settings] that must be in force before the request runs.
	SettingsRevision int64 `json:"settings,omitempty"`
	// ShardEpoch, if set, is the only [EffectiveSpec.ShardEpoch] under which the request may run.
	ShardEpoch int64 `json:"split,omitempty"`
	// Withdrawn makes the shards that have not started the request skip it.
	Withdrawn bool `json:"withdrawn,omitempty"`
	// IsRepair means that the leader enqueued the request for runs with a RerunEpoch.
	IsRepair bool `json:"repair,omitempty"`
	// PriorResults gives the after hook the outcomes, other than success, of the shards that are not in Shards.
	PriorResults []PriorResult `json:"prior,omitempty"`
	// IsJoined means that a [Join] enqueued the request. MissedCount counts the ticks that it coalesced into it.
	IsJoined    bool  `json:"joined,omitempty"`
	MissedCount int64 `json:"missed,omitempty"`
	// IsInDoubt means that the tick may have run in a history that was lost.
	IsInDoubt bool `json:"doubt,omitempty"`
	// HasUpstreamSucceeded is set in an announcement if every shard of the upstream job succeeded.
	HasUpstreamSucceeded bool `json:"upstream_succeeded,omitempty"`

	// ID is the last part of the request's key.
	ID string `json:"-"`
	// Revision is the create revision of the request's key, and its position in the queue.
	Revision int64 `json:"-"`
}

// PriorResult is the outcome of some shards at the tick that a request repeats.
type PriorResult struct {
	Shards  ShardSet    `json:"shards"`
	Outcome job.Outcome `json:"outcome"`
	Reason  string      `json:"reason,omitempty"`
}

// NewRerunRequest returns a request, without an ID, that repeats the tick of series at scheduled.
func NewRerunRequest(series Series, scheduled job.Millis, data map[string]string) Request {
	request := Request{Cause: job.CauseRerun, Tick: series.FormatTickName(scheduled), Scheduled: scheduled, Repeat: true, Data: data}
	if series.Cause() == job.CauseSchedule {
		request.Trigger = series.Trigger
	}
	return request
}

// GetSeries returns the series of the request's tick.
func (r *Request) GetSeries() Series {
	if r.Trigger != "" {
		return Series{Trigger: r.Trigger}
	}
	trigger, _, _ := job.ParseTickName(strings.TrimPrefix(r.Tick, job.DependentPrefix))
	if series := (Series{Trigger: trigger, IsDependent: true}); series.FormatTickName(r.Scheduled) == r.Tick {
		return series
	}
	return Series{Tick: r.Tick}
}

// TargetsShard reports whether the request is for the given shard or hook.
func (r *Request) TargetsShard(shard int) bool {
	return len(r.Shards) == 0 || slices.Contains(r.Shards, shard)
}

// Validate rejects a request that JSON would alter or that exceeds [job.MaxRequestBytes].
func (r *Request) Validate() error {
	for key, value := range r.Data {
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return fmt.Errorf("data %.80q: must be valid UTF-8", key)
		}
	}
	if size := len(jsontext.Encode(r)); size > job.MaxRequestBytes {
		return fmt.Errorf("the request with its data takes %d bytes; the limit is %d", size, job.MaxRequestBytes)
	}
	return nil
}

// Reply holds the outcome of a request on each shard.
type Reply struct {
	Request Request      `json:"request"`
	Shards  []job.Result `json:"shards"`
}
