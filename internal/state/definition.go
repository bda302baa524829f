package state

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/shardcron/shardcron/internal/util/jsontext"
	"github.com/shardcron/shardcron/job"
)

// Definition is the stored form of a job: its functions are replaced by flags for the hooks.
type Definition struct {
	job.Job
	HasBefore bool `json:"has_before,omitempty"`
	HasAfter  bool `json:"has_after,omitempty"`
	// Queue is set if the job is a task queue.
	Queue *QueueSettings `json:"queue,omitempty"`
}

// NewDefinition returns the stored form of a valid job. It shares no memory with j.
func NewDefinition(j job.Job) *Definition {
	d := &Definition{}
	_ = json.Unmarshal(EncodeDefinition(j).JSON, d) // what was just encoded decodes
	return d
}

// EncodedDefinition is a definition as a manifest stores it.
type EncodedDefinition struct {
	JSON           json.RawMessage
	RequiredFormat int
}

// EncodeDefinition returns the stored form of a valid job.
func EncodeDefinition(j job.Job) EncodedDefinition {
	j.Shards, j.Triggers = j.ShardCount(), convertToUTC(j.Triggers)
	definition := &Definition{Job: j, HasBefore: j.Before != nil, HasAfter: j.After != nil}
	return EncodedDefinition{jsontext.Encode(definition), definition.RequiredFormat()}
}

// convertToUTC returns a copy of triggers that encodes to the same bytes in every local time zone.
func convertToUTC(triggers []job.Trigger) []job.Trigger {
	triggers = slices.Clone(triggers)
	for i := range triggers {
		t := &triggers[i]
		t.At, t.Start, t.End = t.At.UTC(), t.Start.UTC(), t.End.UTC()
	}
	return triggers
}

// Digest identifies the definition's content.
func (d *Definition) Digest() string { return computeDigest(d) }

func computeDigest[T any](value T) string {
	hash := fnv.New64a()
	hash.Write(jsontext.Encode(value))
	return strconv.FormatUint(hash.Sum64(), 36)
}

// HasSameShards reports whether shard numbers mean the same under both definitions.
func (d *Definition) HasSameShards(other *Definition) bool {
	return d.Shards == other.Shards &&
		(d.ShardParams == other.ShardParams || slices.Equal(d.Params(), other.Params()))
}

// HasSameSplit reports whether shards of one tick may run under different ones of the two definitions: their
// handlers would see the same shard count, parameters and data.
func (d *Definition) HasSameSplit(other *Definition) bool {
	if d.Broadcast || other.Broadcast { // its runs do not divide one piece of work, and a cutover would drop ticks
		return d.Broadcast == other.Broadcast
	}
	for _, t := range d.AllTriggers() {
		if counterpart, found := job.FindTrigger(other.AllTriggers(), t.Name); found && !maps.Equal(t.Data, counterpart.Data) {
			return false
		}
	}
	return d.HasSameShards(other) && d.Param == other.Param && maps.Equal(d.Data, other.Data) &&
		d.HasBefore == other.HasBefore && d.HasAfter == other.HasAfter
}

// EffectiveMisfireThreshold returns MisfireThreshold or its default.
func (d *Definition) EffectiveMisfireThreshold() time.Duration {
	return cmp.Or(d.MisfireThreshold, 5*time.Second)
}

// EffectiveMaxRecoveries returns MaxRecoveries or its default.
func (d *Definition) EffectiveMaxRecoveries() int { return cmp.Or(d.MaxRecoveries, 3) }

// Equal reports whether both definitions encode to the same bytes.
func (d *Definition) Equal(other *Definition) bool {
	return d == other || bytes.Equal(jsontext.Encode(d), jsontext.Encode(other))
}

// ApplyOverride returns the desired definition: d with the override's values. If that is not a valid
// job it returns d itself, which then stays in force, and the reason.
func (d *Definition) ApplyOverride(override *job.Override) (*Definition, error) {
	if override == nil {
		return d, nil
	}
	overridden := override.Apply(d.Job)
	if err := overridden.Validate(); err != nil {
		return d, err
	}
	desired := NewDefinition(overridden)
	desired.HasBefore, desired.HasAfter, desired.Queue = d.HasBefore, d.HasAfter, d.Queue
	if d.Queue != nil && (!desired.HasSameSplit(d) || len(desired.AllTriggers()) > 0 || desired.MaxConcurrent == 0) {
		return d, fmt.Errorf("queue %q: only Misfire, Timeout, Retry, Strategy and a MaxConcurrent above 0 can be overridden", d.Name)
	}
	return desired, nil
}

// SelectSource returns a job's definition before any override: the one declared in code, else the one
// stored through the Client, else the plan's. declared and plan may be nil, and so may the result.
func SelectSource(declared *Definition, settings *Settings, plan *Plan) *Definition {
	switch {
	case declared != nil:
		return declared
	case settings.Stored != nil:
		stored := &Definition{Job: *settings.Stored}
		stored.Shards = stored.ShardCount()
		stored.Triggers = convertToUTC(stored.Triggers)
		return stored
	case plan != nil:
		return plan.SourceDefinition()
	}
	return nil
}

// WithShardCount returns the definition with another Shards, which the leader chooses for a broadcast job.
func (d *Definition) WithShardCount(shardCount int) *Definition {
	if d.Shards == shardCount {
		return d
	}
	resized := *d
	resized.Shards = shardCount
	return &resized
}
