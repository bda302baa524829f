package registry

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/shardcron/shardcron/internal/state"
)

// The executor keeps reading a queue that it was assigned while the watcher applies later events.
func TestApplyRequestEvent_LeavesEarlierQueuesUnchanged(t *testing.T) {
	var queue []state.Request
	var heldQueues, expectedQueues [][]state.Request
	for _, step := range []struct {
		id                      string
		createRevision, version int64 // zero in a deletion
		expectedIDs             string
	}{
		{"a", 1, 1, "a"}, {"c", 3, 1, "ac"}, {"d", 4, 1, "acd"}, {"b", 2, 1, "abcd"}, {"c", 3, 2, "abcd"},
		{"d", 0, 0, "abc"}, {"e", 5, 1, "abce"}, {"a", 0, 0, "bce"}, {"a", 0, 0, "bce"}, {"e", 5, 2, "bce"}, {"c", 0, 0, "be"},
	} {
		kv := &mvccpb.KeyValue{CreateRevision: step.createRevision, Version: step.version, Value: []byte(encode(state.Request{Withdrawn: step.version > 1}))}
		queue, _ = applyRequestEvent(queue, keyEvent{KeyValue: kv, deleted: step.version == 0}, step.id) // an invalid request is queued too
		actualIDs := ""
		for _, request := range queue {
			actualIDs += request.ID
		}
		require.Equal(t, step.expectedIDs, actualIDs)
		heldQueues, expectedQueues = append(heldQueues, queue), append(expectedQueues, slices.Clone(queue))
	}
	require.Equal(t, expectedQueues, heldQueues)
}
