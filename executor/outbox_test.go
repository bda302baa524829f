package executor

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

func failWithKey(_ context.Context, run job.Run) error { return errors.New(run.Key) }

func (f *fixture) assignWithLedger(definition job.Job) {
	assignment := f.newAssignment(definition)
	assignment.Spec.Format = state.Format2
	f.Assign("j", assignment)
}

func countUnresolved(batches ...*state.OutboxBatch) int64 {
	count, _ := new(state.Ledger).Fold(0, batches).CountUnresolved()
	return count
}

func TestOutbox_StaysEmptyWhileRunsSucceed(t *testing.T) {
	runFixture(t, 0, nil, func(t *testing.T, f *fixture) {
		f.assignWithLedger(job.Job{Shards: 2})
		f.sleepUntil(35)
		require.Len(t, f.formatRuns(), 6)
		require.Nil(t, f.BuildReport("j").Outbox)
	})
}

func TestOutbox_ResendsEntriesUntilAcknowledged(t *testing.T) {
	runFixture(t, 0, failWithKey, func(t *testing.T, f *fixture) {
		f.assignWithLedger(job.Job{})
		f.sleepUntil(15)
		first := f.BuildReport("j").Outbox
		f.sleepUntil(25)
		second := f.BuildReport("j").Outbox
		require.Len(t, second.Entries, 2)
		require.EqualValues(t, 2, countUnresolved(first, second))

		f.sleepUntil(35)
		f.AcknowledgeOutbox("j", second.Sequence)
		third := f.BuildReport("j").Outbox
		require.Len(t, third.Entries, 1, "the entry that followed the acknowledged batch")
		require.EqualValues(t, 3, countUnresolved(second, third))
		f.AcknowledgeOutbox("j", third.Sequence)
		require.Nil(t, f.BuildReport("j").Outbox)
	})
}

func TestOutbox_DelaysTicksWhileFull(t *testing.T) {
	runFixture(t, 0, failWithKey, func(t *testing.T, f *fixture) {
		f.assignWithLedger(job.Job{Misfire: job.MisfireAll})
		f.sleepUntil(10*(maxOutboxEntries+20) + 5)
		require.Len(t, f.formatRuns(), maxOutboxEntries)
		first := f.BuildReport("j").Outbox
		f.AcknowledgeOutbox("j", first.Sequence)
		f.sleepUntil(10*(maxOutboxEntries+20) + 6)
		require.Len(t, f.formatRuns(), maxOutboxEntries+20)
		require.EqualValues(t, maxOutboxEntries+20, countUnresolved(first, f.BuildReport("j").Outbox))
	})
}
