package format

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/state"
)

// A renamed or removed field fails the round trip. An added field must be set in the sample of the latest format.
func TestSample_SetsAndRoundTripsEveryField(t *testing.T) {
	t.Parallel()
	isFieldSet := map[string]bool{}
	for _, record := range newRecordsByPrefix() {
		recordSetFields(reflect.ValueOf(record), isFieldSet)
	}
	for _, path := range []string{format1Path, format2Path, format2RecordsPath, format2TasksPath} {
		entries, _ := readSample(t, path)
		for _, e := range entries {
			if record := decodeRecord(t, e); record != nil {
				encoded, err := json.Marshal(record)
				require.NoError(t, err)
				require.JSONEq(t, string(e.Record), string(encoded), "%s in %s", e.Key, path)
				recordSetFields(reflect.ValueOf(record), isFieldSet)
			}
		}
	}
	maps.DeleteFunc(isFieldSet, func(_ string, set bool) bool { return set })
	require.Empty(t, isFieldSet, "fields that no sample sets; extend and run TestSample_Regenerate")
}

func newRecordsByPrefix() map[string]any {
	return map[string]any{
		"cluster/feed/plans/": &state.Plan{}, "cluster/jobs/": &state.Settings{}, "cluster/feed/requests/": &state.Request{},
		"progress/": &state.Report{}, "cluster/feed/reports/": &state.Report{}, "replies/": &state.Reply{},
		"cluster/ledgers/": &state.Ledger{}, "cluster/outbox/": &state.OutboxBatch{},
		"cluster/joins/": &state.Join{}, "cluster/announcements/": &state.Request{}, "cluster/feed/permits/": &state.Permit{}, "results/": &state.StoredResult{},
	}
}

// decodeRecord returns nil if e is not a record of newRecordsByPrefix.
func decodeRecord(t *testing.T, e sampleEntry) any {
	t.Helper()
	for prefix, record := range newRecordsByPrefix() {
		if strings.HasPrefix(e.Key, prefix) && e.Record != nil {
			require.NoError(t, json.Unmarshal(e.Record, record), e.Key)
			return record
		}
	}
	return nil
}

// recordSetFields updates isFieldSet with each stored field in v: true if any instance is not zero. It reports whether it
// changed an entry to true.
func recordSetFields(v reflect.Value, isFieldSet map[string]bool) (hasNewField bool) {
	switch v = reflect.Indirect(v); {
	case v.Kind() == reflect.Slice, v.Kind() == reflect.Map:
		for _, element := range v.Seq2() {
			hasNewField = recordSetFields(element, isFieldSet) || hasNewField
		}
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if name := v.Type().Name() + "." + field.Name; field.IsExported() && field.Tag.Get("json") != "-" {
				hasNewField = hasNewField || !isFieldSet[name] && !value.IsZero()
				isFieldSet[name] = isFieldSet[name] || !value.IsZero()
				hasNewField = recordSetFields(value, isFieldSet) || hasNewField
			}
		}
	}
	return hasNewField
}
