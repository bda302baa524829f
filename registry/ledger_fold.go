package registry

import (
	"maps"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// FoldOutboxes folds about one transaction's worth of due outboxes into their ledgers, so that a backlog delays no
// takeover. It returns the delay until the next is due.
func (t *Term) FoldOutboxes() (time.Duration, error) {
	const maxFoldCount = 60
	cache := &t.cache.ledgers
	var parts []txnPart
	var folded []*cachedLedger
	for len(cache.foldQueue) > 0 && len(folded) < maxFoldCount && !cache.foldQueue[0].time.After(time.Now()) {
		item := cache.foldQueue[0]
		cache.foldQueue = cache.foldQueue[1:]
		ledger := cache.ledgers[item.name]
		if ledger == nil || !ledger.foldTime.Equal(item.time) {
			continue
		}
		// The next fold is for batches that arrive meanwhile, or the retry of this one. It lapses if the outbox empties.
		cache.scheduleFold(item.name, ledger.computeFoldDelay())
		if ledger.writeRevision <= t.cache.cluster.Revision {
			parts, folded = append(parts, t.buildFold(item.name, ledger)...), append(folded, ledger)
		}
	}
	if err := t.commitParts(parts, func(_ int, revision int64) {
		for _, ledger := range folded {
			ledger.writeRevision = revision
		}
	}); err != nil {
		return 0, err
	}
	if len(cache.foldQueue) == 0 {
		return time.Hour, nil
	}
	return time.Until(cache.foldQueue[0].time), nil
}

// buildFold returns the put of a job's ledger, and then the deletions of its folded batches. Ledger.Sequences makes it safe
// to commit them separately.
func (t *Term) buildFold(name string, cached *cachedLedger) (parts []txnPart) {
	keys, records := t.session.registry.keys, t.cache.cluster.GetJob(name)
	if len(records.CorruptRecords) > 0 || records.Settings != nil && records.Settings.Deleted {
		return nil
	}
	lastSequences := map[string]int64{}
	for _, kv := range cached.outbox {
		source, sequence := parseOutboxKey(kv.Key)
		lastSequences[source] = max(lastSequences[source], sequence)
	}
	if plan := records.Plan(); plan != nil { // without one, the batches are late writes for a deleted job
		ledger, err := cached.fold(plan)
		if err != nil {
			t.session.log.Error("the job's failures cannot be recorded until the record is repaired or deleted", "job", name, "error", err)
			return nil
		}
		// Only a live node can resend a batch.
		maps.DeleteFunc(ledger.Sequences, func(source string, _ int64) bool {
			return t.cache.nodes[source] == nil && lastSequences[source] == 0
		})
		ledger.Compact()
		parts = append(parts, txnPart{
			conditions: []clientv3.Cmp{keyUnchanged(keys.key(ledgersDir, name), cached.stored.GetModRevision())},
			ops:        []clientv3.Op{clientv3.OpPut(keys.key(ledgersDir, name), encode(ledger))},
		})
	} else {
		t.cache.cluster.MarkDirty(name) // so that the planner drops its empty records
	}
	for _, source := range slices.Sorted(maps.Keys(lastSequences)) {
		end := keys.key(outboxDir, name, source, formatSortable(lastSequences[source]+1))
		parts = append(parts, txnPart{ops: []clientv3.Op{clientv3.OpDelete(keys.key(outboxDir, name, source, ""), clientv3.WithRange(end))}})
	}
	return parts
}

// EnqueueReruns tops up the queue of each job that has runs with a RerunEpoch. It keeps at most maxQueuedCount requests
// there, which leaves the rest of the queue to operators and upstream jobs.
func (t *Term) EnqueueReruns(now job.Millis) error {
	const maxQueuedCount = 100
	keys, cache := t.session.registry.keys, &t.cache.ledgers
	for name, hasChanged := range cache.rerunning {
		cached, records := cache.ledgers[name], t.cache.cluster.GetJob(name)
		plan := records.Plan()
		if cached == nil || plan == nil {
			delete(cache.rerunning, name)
			continue
		}
		isDeleted := records.Settings != nil && records.Settings.Deleted
		// The replan that vacates a broadcast slot cancels its reruns, in an entry that the watch has yet to deliver.
		isStale := plan.Definition.Broadcast && records.WriteRevision > t.cache.cluster.Revision
		if !hasChanged || isDeleted || isStale || cached.writeRevision > t.cache.cluster.Revision || len(records.Requests) > maxQueuedCount/2 {
			continue
		}
		ledger, err := cached.fold(plan)
		if err != nil || !slices.ContainsFunc(ledger.Runs, func(r state.RunRange) bool { return r.RerunEpoch == plan.ShardEpoch }) {
			delete(cache.rerunning, name) // buildFold logs the error
			continue
		}
		// Each request takes a transaction, since its revision is its position in the queue.
		for _, request := range ledger.BuildRerunRequests(plan, records.Requests, maxQueuedCount-len(records.Requests), now) {
			key := keys.key(requestsDir, name, request.ID)
			revision, err := t.commit([]clientv3.Cmp{keyAbsent(key)}, []clientv3.Op{clientv3.OpPut(key, encode(request))})
			if err != nil {
				return err
			}
			cached.writeRevision = revision
		}
		cache.rerunning[name] = false
	}
	return nil
}
