package registry

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/sharding"
)

// retainedReplyCount is the minimum number of a job's latest replies that are kept.
const retainedReplyCount = 20

// ErrPlanRejected means that etcd refused the writes of some jobs, and that those of all others are committed.
var ErrPlanRejected = errors.New("etcd rejects the plan")

// CommitPlans stores changes, many to a transaction, and calls onCommit for each once it is durable. A change that etcd
// rejects does not hold up the others. After an error, the jobs of the uncommitted changes are marked dirty again.
func (t *Term) CommitPlans(changes []sharding.Change, onCommit func(*sharding.Change)) error {
	changes, err := t.purgeQueues(changes)
	if err == nil {
		err = t.storeDeletedFence(changes)
	}
	if err != nil {
		t.markDirty(changes)
		return err
	}
	var rejections []error
	var parts []txnPart
	var partCounts []int // of changes, as far as they are encoded
	// isolatedCount is the number of parts to send one at a time, to find the one that etcd rejects.
	for isolatedCount := 0; len(changes) > 0; {
		// Plans are encoded just ahead of their transaction, so that the first grants do not wait for the last.
		for len(partCounts) < len(changes) && len(parts) < t.limits.maxOps {
			next := t.buildTxnParts(&changes[len(partCounts)])
			parts, partCounts = append(parts, next...), append(partCounts, len(next))
		}
		txn, partCount := t.limits.pack(slices.Values(parts))
		if isolatedCount > 0 {
			txn, partCount = parts[0], 1
		}
		revision, err := t.commit(txn.conditions, txn.ops)
		switch isRejected := isTxnTooLarge(err) || errors.Is(err, rpctypes.ErrPermissionDenied); {
		case isRejected && partCount > 1:
			if !t.limits.halveIfExceeded(err) {
				isolatedCount = partCount
			}
			continue
		case isRejected:
			rejections = append(rejections, fmt.Errorf("%w of job %q: %w", ErrPlanRejected, changes[0].Job, err))
			t.cache.cluster.MarkDirty(changes[0].Job)
			parts, isolatedCount, partCounts, changes = parts[partCounts[0]:], isolatedCount-partCounts[0], partCounts[1:], changes[1:]
			continue
		case err != nil:
			t.markDirty(changes)
			return err
		}
		parts, isolatedCount = parts[partCount:], isolatedCount-partCount
		for range partCount {
			if partCounts[0]--; partCounts[0] == 0 {
				t.applyCommittedChange(&changes[0], revision)
				onCommit(&changes[0])
				partCounts, changes = partCounts[1:], changes[1:]
			}
		}
	}
	return errors.Join(rejections[:min(len(rejections), 10)]...)
}

func (t *Term) markDirty(changes []sharding.Change) {
	for i := range changes {
		t.cache.cluster.MarkDirty(changes[i].Job)
	}
}

// storeDeletedFence stores the highest fence of the jobs that changes remove. A leader whose clock is behind would otherwise
// give a lower one to a new job of the same name.
func (t *Term) storeDeletedFence(changes []sharding.Change) error {
	cluster := t.cache.cluster
	fence := cluster.DeletedFence
	for i := range changes {
		if changes[i].Remove {
			fence = max(fence, cmp.Or(t.cache.findPlan(changes[i].Job), &state.Plan{}).Fence)
		}
	}
	if fence == cluster.DeletedFence {
		return nil
	}
	_, err := t.commit(nil, []clientv3.Op{clientv3.OpPut(t.session.registry.keys.key(deletedFenceKey), strconv.FormatInt(fence, 10))})
	if err == nil {
		cluster.DeletedFence = fence
	}
	return err
}

// buildTxnParts returns one part for each reply, then one for the plan or its deletion.
func (t *Term) buildTxnParts(change *sharding.Change) []txnPart {
	keys, name := t.session.registry.keys, change.Job
	records := t.cache.cluster.GetJob(name)
	previous := records.Plan()
	if previous == nil {
		previous = &state.Plan{}
	}
	planUnchanged := keys.buildPlanConditions(name, previous.Revision)

	var parts []txnPart
	isMarked := map[string]bool{} // etcd rejects two puts of one key
	for _, reply := range change.Replies {
		request := &reply.Request
		part := txnPart{conditions: planUnchanged, ops: []clientv3.Op{
			clientv3.OpPut(keys.key(repliesDir, name, formatSortable(request.Revision)), encode(reply)),
			clientv3.OpDelete(keys.key(requestsDir, name, request.ID)),
		}}
		if announcement, found := change.Announcements[request.Revision]; found {
			// The ID is a function of the request, so that a reply that is sent twice announces it once.
			part.ops = append(part.ops, t.buildAnnouncementPuts(name, formatSortable(request.Revision)+"-"+name, &announcement)...)
			if request.Repeat && announcement.HasUpstreamSucceeded && !isMarked[announcement.Tick] {
				part.ops = append(part.ops, keys.newIntactMarkerPut(name, state.ResultTick{Scheduled: request.Scheduled, Name: announcement.Tick}))
				part.nestedOpCount, isMarked[announcement.Tick] = 1, true
			}
		}
		parts = append(parts, part)
	}
	switch {
	case change.Remove:
		settings := cmp.Or(records.Settings, &state.Settings{})
		conditions := append(slices.Clip(planUnchanged), keyUnchanged(keys.key(settingsDir, name), settings.Revision))
		parts = append(parts, txnPart{conditions: conditions, ops: keys.buildPipelineDeletion(name)}, txnPart{conditions: conditions, ops: keys.buildJobDeletion(name)})
	case change.Plan != nil:
		ops := []clientv3.Op{clientv3.OpPut(keys.key(plansDir, name), encode(change.Plan))}
		if previous.ShardEpoch != 0 && previous.ShardEpoch != change.Plan.ShardEpoch {
			ops = append(ops, deletePrefix(keys.key(checkpointsDir, name, "")))
		}
		parts = append(parts, txnPart{conditions: planUnchanged, ops: ops})
	}
	if holdKey := keys.key(holdsDir, name); change.ReleaseHold != 0 {
		if change.Plan == nil {
			parts = append(parts, txnPart{conditions: planUnchanged})
		}
		last := &parts[len(parts)-1]
		release := clientv3.OpTxn([]clientv3.Cmp{keyUnchanged(holdKey, change.ReleaseHold)}, []clientv3.Op{clientv3.OpDelete(holdKey)}, nil)
		last.ops, last.nestedOpCount = append(last.ops, release), 1
	}
	// The last batch shares the first part. Any before it hold exports of format 1, which may be applied twice.
	puts := keys.buildOutboxPuts(name, cmp.Or(change.Plan, previous).CreatedAt, change.Outbox)
	for i, put := range slices.Backward(puts) {
		if i < len(puts)-1 {
			parts = slices.Insert(parts, 0, txnPart{conditions: planUnchanged})
		}
		parts[0].ops = append(parts[0].ops, put)
	}
	return parts
}

// buildPlanConditions keeps a leader from overwriting a plan other than the one that it read at revision.
func (k keyspace) buildPlanConditions(name string, revision int64) []clientv3.Cmp {
	return []clientv3.Cmp{keyUnchanged(k.key(plansDir, name), revision)}
}

// buildPipelineDeletion returns the operations that delete a job's results, join and announcements.
func (k keyspace) buildPipelineDeletion(name string) []clientv3.Op {
	return []clientv3.Op{
		deletePrefix(k.key(resultsDir, name, "")), deletePrefix(k.key(resultIndexDir, name, "")),
		clientv3.OpDelete(k.key(joinsDir, name)), deletePrefix(k.key(announcementsDir, name, "")),
	}
}

// buildJobDeletion returns the operations that delete every other key of a job except the reports, which belong to
// the nodes.
func (k keyspace) buildJobDeletion(name string) []clientv3.Op {
	var ops []clientv3.Op
	for _, dir := range []string{plansDir, settingsDir, interruptsDir, announcedDir, ledgersDir, holdsDir} {
		ops = append(ops, clientv3.OpDelete(k.key(dir, name)))
	}
	for _, dir := range []string{requestsDir, repliesDir, checkpointsDir, outboxDir} {
		ops = append(ops, deletePrefix(k.key(dir, name, "")))
	}
	return ops
}

// applyCommittedChange applies a change to the cache without waiting for its watch event.
func (t *Term) applyCommittedChange(change *sharding.Change, revision int64) {
	m := t.cache
	m.cluster.GetJob(change.Job).WriteRevision = revision
	for i := range change.Replies {
		m.joins.markChanged(change.Job, change.Replies[i].Request.Scheduled)
	}
	if change.Plan != nil && !change.Remove {
		change.Plan.Revision, m.planRevisions[change.Job] = revision, revision
		m.storePlan(change.Job, change.Plan)
	}
	if len(change.Replies) > 0 {
		stored := m.cluster.MarkDirty(change.Job) // a cutover may be waiting for these replies
		stored.Requests = stored.Requests[len(change.Replies):]
		count, known := m.replyCounts[change.Job]
		count += len(change.Replies)
		if !known || count >= retainedReplyCount {
			m.repliesToTrim[change.Job], count = true, 0
		}
		m.replyCounts[change.Job] = count
	}
	if change.ReleaseHold != 0 {
		t.cache.cluster.GetJob(change.Job).HoldRevision = 0
	}
	if change.Remove {
		delete(m.replyCounts, change.Job)
	}
}
