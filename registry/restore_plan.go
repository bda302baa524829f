package registry

import (
	"cmp"
	"maps"
	"slices"

	"github.com/google/uuid"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// buildRounds returns the writes of a restore: the jobs' records, each job's first request, each job's second, and so on, and last
// the deletion of restoringKey. Rounds never share a transaction, because a request's revision is its position in the queue.
func (d *dumpFile) buildRounds(keys keyspace, inDoubtUntil job.Millis) [][]txnPart {
	rounds := [][]txnPart{nil}
	addPut := func(roundIndex int, key, value string) {
		if roundIndex == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[roundIndex] = append(rounds[roundIndex], txnPart{ops: []clientv3.Op{clientv3.OpPut(key, value)}})
	}
	claims := map[string]string{}
	for _, j := range d.Jobs {
		if j.Plan != nil && j.Plan.Definition.Queue != nil {
			maps.Copy(claims, buildRestoredClaims(queueKeys{keys, j.Name}, j.Plan, inDoubtUntil))
		}
		requestCount := 0
		for _, dumped := range j.Requests {
			if request, isPending := j.restoreRequest(dumped); isPending {
				requestCount++
				addPut(requestCount, keys.key(requestsDir, j.Name, uuid.NewString()), encode(request))
			}
		}
		if j.Settings != nil {
			addPut(0, keys.key(settingsDir, j.Name), encode(j.Settings))
		}
		if j.Ledger != nil {
			addPut(0, keys.key(ledgersDir, j.Name), encode(j.Ledger))
		}
		if j.Announced != "" {
			addPut(0, keys.key(announcedDir, j.Name), j.Announced)
		}
		for _, shard := range slices.Sorted(maps.Keys(j.Checkpoints)) {
			addPut(0, keys.checkpointKey(j.Name, j.Plan.ShardEpoch, shard), string(j.Checkpoints[shard]))
		}
		if j.Plan != nil && j.Plan.JoinedAfter != 0 {
			join := cmp.Or(j.Join, &state.Join{})
			if slices.ContainsFunc(j.Plan.Slots, func(slot state.Slot) bool { return slot.Owner != "" }) {
				join.InDoubtUntil = max(join.InDoubtUntil, inDoubtUntil)
			}
			addPut(0, keys.key(joinsDir, j.Name), encode(join))
		}
		if j.Plan != nil {
			clearOwners(j.Plan, inDoubtUntil)
			addPut(0, keys.key(plansDir, j.Name), encode(j.Plan))
		}
	}
	for _, entry := range d.Entries {
		if key := string(keys) + entry.Key; claims[key] == "" {
			addPut(0, key, entry.Value)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(claims)) {
		addPut(0, key, claims[key])
	}
	return append(rounds, []txnPart{{ops: []clientv3.Op{clientv3.OpDelete(keys.key(restoringKey))}}})
}

// restoreRequest returns the request to enqueue for dumped, and whether any targeted shard or hook has not finalized it.
func (j *dumpedJob) restoreRequest(dumped dumpedRequest) (request state.Request, isPending bool) {
	request = dumped.Request
	request.SettingsRevision = min(request.SettingsRevision, 1) // any revision of the restored settings satisfies it
	if j.Plan == nil {
		return request, true
	}
	var pendingShards []int
	isAtMostOnce, targetCount := j.Plan.Definition.Delivery == job.AtMostOnce, 0
	for _, slot := range j.Plan.Slots {
		if !request.TargetsShard(slot.Shard) || j.Plan.Definition.Broadcast && slot.Owner == "" {
			continue
		}
		// An owner may have started the request after the dump was taken.
		mayHaveStarted := slot.Owner != "" || slot.State.MaxStartedPosition(state.RequestQueue) >= dumped.Position
		isFinalized := slot.State.GetProgress(state.RequestQueue).Cursor >= dumped.Position
		request.Repeat = request.Repeat || mayHaveStarted
		isPending = isPending || !isFinalized
		if slot.Shard < 0 {
			continue
		}
		targetCount++
		if !isFinalized {
			pendingShards = append(pendingShards, slot.Shard)
			request.Withdrawn = request.Withdrawn || isAtMostOnce && mayHaveStarted // it then counts as skipped
		}
	}
	// Hooks and dependents do not run for a request with Shards set, so a job that has them repeats the whole request.
	if len(pendingShards) < targetCount && (isAtMostOnce || !j.Plan.HasHookSlots() && len(j.Plan.Downstream) == 0) {
		request.Shards, isPending = pendingShards, len(pendingShards) > 0
	}
	return request, isPending || targetCount == 0
}

// clearOwners removes the owners and the source etcd's revisions from plan. Ticks of owned shards become in doubt up to inDoubtUntil.
func clearOwners(plan *state.Plan, inDoubtUntil job.Millis) {
	timelines, _ := plan.CompileTimelines() // the plan has passed Validate
	plan.SettingsRevision = 0
	if plan.CutoverPositions != nil {
		plan.CutoverPositions[state.RequestQueue] = 0
	}
	for i, slot := range plan.Slots {
		shardState := slot.State.Clone()
		shardState.Progress = slices.DeleteFunc(shardState.Progress, func(p state.TriggerProgress) bool { return p.Trigger == state.RequestQueue })
		if shardState.InFlight.Trigger == state.RequestQueue {
			shardState.InFlight = state.InFlightTick{}
		}
		if slot.Owner != "" {
			shardState.WriteAhead = false // starts after the dump were written to the source etcd only
			shardState.MarkInDoubt(timelines, inDoubtUntil)
		}
		plan.Slots[i] = state.Slot{Shard: slot.Shard, State: shardState}
	}
}
