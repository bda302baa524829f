package job

import (
	"errors"
	"fmt"
)

// checkBroadcast rejects the settings that cannot apply to a job with one shard for each node.
func (j *Job) checkBroadcast() error {
	if !j.Broadcast {
		return nil
	}
	v := validator{jobName: j.Name}
	rejectIf := func(isSet bool, field, value, reason string) {
		if isSet {
			v.addError(field, value, "cannot be used with Broadcast, "+reason)
		}
	}
	const oneShardPerNode, noFailover = "under which each node has one shard", "under which no run moves to another node"
	rejectIf(j.Shards > 1, "Shards", fmt.Sprint(j.Shards), oneShardPerNode)
	rejectIf(j.Params() != nil, "ShardParams", fmt.Sprint(j.Params()), oneShardPerNode)
	rejectIf(j.Strategy != "", "Strategy", j.Strategy, oneShardPerNode)
	rejectIf(j.MaxConcurrent != 0, "MaxConcurrent", fmt.Sprint(j.MaxConcurrent), oneShardPerNode)
	rejectIf(j.MaxRecoveries != 0, "MaxRecoveries", fmt.Sprint(j.MaxRecoveries), noFailover)
	rejectIf(j.Before != nil, "Before", "func", noFailover)
	rejectIf(j.After != nil, "After", "func", noFailover)
	return errors.Join(v.errs...)
}
