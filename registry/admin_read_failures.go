package registry

import (
	"cmp"
	"context"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/shardcron/shardcron/internal/state"
)

// ReadAllFailures returns at least the jobs that have failures or skipped ticks. Under format 2 it decodes only those with a
// ledger, an outbox or a state of format 1, and leaves Records.Declared and Node.Manifest unset.
func (s *AdminStore) ReadAllFailures(ctx context.Context) (*state.Snapshot, error) {
	return s.readSnapshot(ctx, 0, nil, func(b *snapshotBuilder) error {
		if b.Format < state.Format2 {
			return b.loadDirs(ctx, nil, settingsDir, plansDir, requestsDir, reportsDir, progressDir, ledgersDir)
		}
		return b.loadJobsWithFailures(ctx)
	})
}

func (b *snapshotBuilder) loadJobsWithFailures(ctx context.Context) error {
	s := b.store
	kvs, err := s.listDirs(ctx, b.Revision, ledgersDir, outboxDir, plansDir, settingsDir, requestsDir, reportsDir, progressDir, joinsDir)
	if err != nil {
		return err
	}
	isSelected := map[string]bool{}
	for _, kv := range kvs {
		dir, name, _ := s.keys.parseKey(string(kv.Key))
		if dir == ledgersDir || dir == outboxDir || dir == plansDir && !isSelected[name] && (mayBeQueue(kv) || !isMigratedPlan(kv)) {
			isSelected[name] = true
		}
	}
	b.decodeRecords(slices.DeleteFunc(kvs, func(kv *mvccpb.KeyValue) bool {
		dir, name, second := s.keys.parseKey(string(kv.Key))
		if dir == reportsDir || dir == progressDir {
			name = second
		}
		return !isSelected[name]
	}))
	if err := cmp.Or(b.loadLegacyReplies(ctx), b.loadQueueUsage(ctx)); err != nil {
		return err
	}
	b.removeUndefinedJobs()
	if _, err := b.loadUpstreams(ctx, b.ListJobNames()); err != nil { // their triggers give a dependent's ticks
		return err
	}
	return nil
}

// isMigratedPlan reports whether a plan and the states of all its slots have format 2, so that all the job's outcomes are in its
// ledger or outbox. It decodes no other field, and is false for a record that it cannot decode.
func isMigratedPlan(kv *mvccpb.KeyValue) bool {
	type slotGroup struct {
		State struct {
			Format int `json:"v"`
		} `json:"state"`
	}
	plan, err := decode[struct {
		Format int         `json:"format"`
		Slots  []slotGroup `json:"slots"`
	}](kv)
	return err == nil && plan.Format >= state.Format2 && len(plan.Slots) > 0 &&
		!slices.ContainsFunc(plan.Slots, func(group slotGroup) bool { return group.State.Format < state.Format2 })
}
