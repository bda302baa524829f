package registry

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/jsontext"
	"github.com/shardcron/shardcron/job"
)

// nodeRecord is a node as it is stored.
type nodeRecord struct {
	state.Node
	// Manifest is the hash of a fully uploaded manifest. Uploading protects one whose upload is in progress
	// from garbage collection.
	Manifest  string `json:"manifest,omitempty"`
	Uploading string `json:"uploading,omitempty"`
}

// interruptRecord asks the owners of a job's shards to cancel the runs with these keys.
type interruptRecord struct {
	Keys []string `json:"keys"`
}

func encode[T any](record T) string {
	data, _ := jsontext.Marshal(record) // every record type is encodable
	return string(data)
}

var formatFieldPattern = regexp.MustCompile(`^\{"format":\s*(\d*)`)

// decode decodes a record. A record that older releases must not use begins with a "format" field.
func decode[T any](kv *mvccpb.KeyValue) (*T, error) {
	if bytes.HasPrefix(kv.Value, []byte(`{"format":`)) {
		if format, err := strconv.Atoi(string(formatFieldPattern.FindSubmatch(kv.Value)[1])); err != nil || format > Format {
			return nil, newCorruptRecordError(kv, ErrNewerFormat)
		}
	}
	record := new(T)
	if err := json.Unmarshal(kv.Value, record); err != nil {
		return nil, newCorruptRecordError(kv, err)
	}
	return record, nil
}

func newCorruptRecordError(kv *mvccpb.KeyValue, cause error) error {
	return fmt.Errorf("cannot use the record %s: %w", kv.Key, cause)
}

// decodeValid decodes a record and validates it.
func decodeValid[T any, P interface {
	*T
	Validate() error
}](kv *mvccpb.KeyValue) (*T, error) {
	record, err := decode[T](kv)
	if err != nil {
		return nil, err
	}
	if err := P(record).Validate(); err != nil {
		return nil, newCorruptRecordError(kv, err)
	}
	return record, nil
}

func decodePlan(kv *mvccpb.KeyValue) (*state.Plan, error) {
	plan, err := decodeValid[state.Plan](kv)
	if err == nil {
		plan.Revision = kv.ModRevision
	}
	return plan, err
}

func decodeSettings(kv *mvccpb.KeyValue) (*state.Settings, error) {
	settings, err := decode[state.Settings](kv)
	if err != nil {
		return nil, err
	}
	if settings.Stored != nil {
		if err := settings.Stored.Validate(); err != nil {
			return nil, newCorruptRecordError(kv, err)
		}
	}
	settings.Revision = kv.ModRevision
	return settings, nil
}

func decodeNode(kv *mvccpb.KeyValue, id string) (*nodeRecord, error) {
	record, err := decode[nodeRecord](kv)
	if err != nil {
		return nil, err
	}
	record.ID = id
	record.Weight = max(1, record.Weight)
	return record, nil
}

// decodeRequest returns a request even with an error: an unreadable one is returned as withdrawn, so that it
// does not block the queue.
func decodeRequest(kv *mvccpb.KeyValue, id string) (state.Request, error) {
	request, err := decode[state.Request](kv)
	if err != nil {
		request = &state.Request{Cause: job.CauseManual, Tick: "unreadable-" + id, Withdrawn: true}
	}
	request.ID, request.Revision = id, kv.CreateRevision
	return *request, err
}

// applyRequestEvent returns a job's queue after one request was put or deleted. It copies queue, which other
// goroutines may be reading. The error is that of [decodeRequest].
func applyRequestEvent(queue []state.Request, event keyEvent, id string) ([]state.Request, error) {
	hasID := func(r state.Request) bool { return r.ID == id }
	// Removing the first request and appending a new one change no element that a reader holds, so they need no copy.
	if event.Version != 1 {
		if index := slices.IndexFunc(queue, hasID); index == 0 && event.deleted {
			queue = queue[1:]
		} else if index >= 0 {
			queue = slices.Concat(queue[:index], queue[index+1:])
		}
	}
	if event.deleted {
		return queue, nil
	}
	index, _ := slices.BinarySearchFunc(queue, event.CreateRevision, func(r state.Request, revision int64) int {
		return int(r.Revision - revision)
	})
	request, err := decodeRequest(event.KeyValue, id)
	if index == len(queue) {
		return append(queue, request), err
	}
	return slices.Concat(queue[:index], []state.Request{request}, queue[index:]), err
}
