package registry

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// taskDirs holds the directories of a queue's keys. No node watches any of them whole.
var taskDirs = []string{taskIndexDir, tasksDir, failedTasksDir, completionsDir, claimsDir, taskCountersDir}

// queueKeys builds the keys of one queue. A task's ID ends its keys, so it is not escaped.
type queueKeys struct {
	keyspace
	name string
}

func (k queueKeys) prefix(dir string) string { return k.key(dir, k.name, "") }

func (k queueKeys) shardPrefix(dir string, shard int) string {
	return fmt.Sprintf("%s%d/", k.prefix(dir), shard)
}

// taskRecord finds a pending task by its ID. It is written together with the task's entry in the index.
type taskRecord struct {
	Due job.Millis `json:"due"`
	// Scheduled is zero if it equals Due.
	Scheduled   job.Millis `json:"at,omitempty"`
	IsRecurring bool       `json:"recurring,omitempty"`
	HasStarted  bool       `json:"started,omitempty"`
}

// shardKeys builds the keys and operations of the tasks of one shard.
type shardKeys struct {
	records, failures, index, claim string
}

func (k queueKeys) forShard(shard int) shardKeys {
	return shardKeys{k.prefix(tasksDir), k.prefix(failedTasksDir), k.shardPrefix(taskIndexDir, shard), k.shardPrefix(claimsDir, shard)}
}

// buildTaskWrite returns the operations that store task in place of the entry at previousPosition, which may be empty.
func (k shardKeys) buildTaskWrite(task *state.Task, previousPosition string) []clientv3.Op {
	record, position := taskRecord{Due: task.Due, IsRecurring: task.Cron != "", HasStarted: task.HasStarted()}, task.Position()
	if task.Scheduled != task.Due {
		record.Scheduled = task.Scheduled
	}
	ops := []clientv3.Op{clientv3.OpPut(k.records+task.ID, encode(record)), clientv3.OpPut(k.index+position, encode(task))}
	if previousPosition != "" && previousPosition != position {
		ops = append(ops, clientv3.OpDelete(k.index+previousPosition))
	}
	return ops
}

func (k shardKeys) buildTaskDeletion(position string) []clientv3.Op {
	_, id := state.ParseTaskPosition(position)
	return []clientv3.Op{clientv3.OpDelete(k.records + id), clientv3.OpDelete(k.index + position)}
}

// newClaimBranch runs one of two lists of operations, by whether a node has claimed the task at position. The claim's value
// begins with its end, and a comparison with a missing key fails.
func (k shardKeys) newClaimBranch(position string, ifClaimed, otherwise []clientv3.Op) clientv3.Op {
	return clientv3.OpTxn([]clientv3.Cmp{clientv3.Compare(clientv3.Value(k.claim), ">", position)}, ifClaimed, otherwise)
}

func encodeClaim(claim state.TaskClaim) string { return claim.End + "\x00" + encode(claim) }

// decodeClaim reads an unreadable claim as that of a lost owner.
func decodeClaim(value []byte) (claim state.TaskClaim) {
	end, rest, _ := strings.CutLast(string(value), "\x00")
	if json.Unmarshal([]byte(rest), &claim) != nil {
		claim = state.TaskClaim{Owner: "unknown"}
	}
	claim.End = end
	return claim
}

// decodeTask returns the task of an entry in the index, with DecodeErr if it is unreadable. A key without a value has only a position.
func (k shardKeys) decodeTask(kv *mvccpb.KeyValue) *state.Task {
	task := &state.Task{}
	if len(kv.Value) > 0 {
		decoded, err := decode[state.Task](kv)
		task = cmp.Or(decoded, &state.Task{DecodeErr: err})
	}
	task.Due, task.ID = state.ParseTaskPosition(string(kv.Key[len(k.index):]))
	task.Scheduled, task.Revision = cmp.Or(task.Scheduled, task.Due), kv.ModRevision
	return task
}
