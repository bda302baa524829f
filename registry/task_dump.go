package registry

import (
	"context"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// prepareTaskEntries returns kvs without the tasks that a completion log holds, and with each failure's count in its value.
// Neither revisions nor versions survive a restore.
func (s *AdminStore) prepareTaskEntries(ctx context.Context, revision int64, kvs []*mvccpb.KeyValue) ([]*mvccpb.KeyValue, error) {
	logs, err := s.listDir(ctx, completionsDir, revision)
	if err != nil {
		return nil, err
	}
	completedRevisions, isCompleted := map[string]int64{}, map[string]bool{}
	for _, kv := range logs {
		log, err := decode[state.CompletionLog](kv)
		if err != nil {
			return nil, err
		}
		_, name, rest := s.keys.parseKey(string(kv.Key))
		shard, _, _ := strings.Cut(rest, "/")
		for i, position := range log.Positions[:min(len(log.Positions), len(log.Revisions))] {
			completedRevisions[s.keys.key(taskIndexDir, name, shard, "")+position] = log.Revisions[i]
		}
	}
	for _, kv := range kvs {
		switch dir, name, _ := s.keys.parseKey(string(kv.Key)); {
		case dir == taskIndexDir && completedRevisions[string(kv.Key)] == kv.ModRevision:
			keys := queueKeys{s.keys, name}
			_, position, _ := strings.Cut(string(kv.Key[len(keys.prefix(dir)):]), "/")
			_, id := state.ParseTaskPosition(position)
			isCompleted[string(kv.Key)], isCompleted[keys.prefix(tasksDir)+id] = true, true
		case dir == failedTasksDir && kv.Version > 1:
			failed, err := decode[state.FailedTask](kv)
			if err != nil {
				return nil, err
			}
			failed.PriorCount += kv.Version - 1
			kv.Value = []byte(encode(failed))
		}
	}
	return slices.DeleteFunc(kvs, func(kv *mvccpb.KeyValue) bool { return isCompleted[string(kv.Key)] }), nil
}

// buildRestoredClaims returns, by key, the claims of a queue's shards that had an owner. It may have run tasks up to inDoubtUntil.
func buildRestoredClaims(keys queueKeys, plan *state.Plan, inDoubtUntil job.Millis) map[string]string {
	claims, end := map[string]string{}, state.FormatTaskBound(inDoubtUntil+1)
	for _, slot := range plan.Slots {
		if slot.Owner != "" {
			claims[keys.shardPrefix(claimsDir, slot.Shard)] = encodeClaim(state.TaskClaim{End: end, DoubtEnd: end})
		}
	}
	return claims
}
