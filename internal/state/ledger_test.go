package state

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/util/jsontext"
	"github.com/shardcron/shardcron/job"
)

var testSeries = Series{Trigger: job.DefaultTrigger}

func newAttempt(tick job.Millis, outcome job.Outcome, reason string, shards ...int) OutboxEntry {
	return OutboxEntry{Operation: RecordAttempt, Runs: &RunRange{
		Series: testSeries, Outcome: outcome, Reason: reason, From: tick, To: tick, Shards: NewShardSet(shards...),
	}}
}

// foldEntries applies entries as the leader does, through the stored form.
func foldEntries(t *testing.T, ledger *Ledger, entries ...OutboxEntry) *Ledger {
	t.Helper()
	batch := &OutboxBatch{Entries: entries, Sequence: int64(len(entries))}
	require.NoError(t, batch.Validate())
	ledger = ledger.Fold(0, []*OutboxBatch{batch})
	ledger.Sequences = nil
	ledger.Compact()
	stored := &Ledger{}
	require.NoError(t, json.Unmarshal(jsontext.Encode(ledger), stored))
	require.NoError(t, stored.Validate())
	return stored
}

func TestLedger_MatchesPerRunModel(t *testing.T) {
	type run struct {
		tick  job.Millis
		shard int
	}
	for seed := range uint64(300) {
		random, model, ledger := rand.New(rand.NewPCG(seed, 0)), map[run]RunAttributes{}, &Ledger{}
		for range 30 {
			var entries []OutboxEntry
			for range 1 + random.IntN(8) {
				shards := random.Perm(4)[:1+random.IntN(4)]
				entry := newAttempt(10*(1+random.Int64N(40)), []job.Outcome{job.Failed, job.Failed, job.Succeeded}[random.IntN(3)], "", shards...)
				runs := entry.Runs
				if count := random.Int64N(8); count > 0 && random.IntN(2) == 0 {
					runs.Step = 10 * (1 + random.Int64N(3))
					runs.To += count * runs.Step
				}
				operation := []Operation{RecordAttempt, RecordAttempt, RecordIfAbsent, Resolve, RequestRerun, CancelRerun}[random.IntN(6)]
				if entry.Operation = operation; operation != RecordAttempt && operation != RecordIfAbsent {
					runs.Step = 10
					entry = OutboxEntry{
						Operation: operation, Resolution: job.Acknowledged, RerunEpoch: 7,
						Selection: &Selection{From: runs.From, To: runs.To, Shards: runs.Shards},
					}
				}
				entries = append(entries, entry)
				for tick := runs.From; tick <= runs.To; tick += max(1, runs.Step) {
					for _, shard := range shards {
						attributes, exists := model[run{tick, shard}]
						switch {
						case operation == RecordAttempt, operation == RecordIfAbsent && !exists:
							attributes = runs.RunAttributes
						case !exists:
							continue
						case operation == Resolve && attributes.IsUnresolved():
							attributes.Resolution, attributes.RerunEpoch = job.Acknowledged, 0
						case operation == RequestRerun && attributes.IsUnresolved():
							attributes.RerunEpoch = 7
						case operation == CancelRerun:
							attributes.RerunEpoch = 0
						}
						model[run{tick, shard}] = attributes
					}
				}
			}
			ledger = foldEntries(t, ledger, entries...)
		}
		actual := map[run]RunAttributes{}
		for _, r := range ledger.Runs {
			for tick := r.From; tick <= r.To; tick += max(1, r.Step) {
				for _, shard := range r.Shards.List() {
					require.NotContains(t, actual, run{tick, shard}, "seed %d: a run is in two ranges", seed)
					actual[run{tick, shard}] = r.RunAttributes
				}
			}
		}
		require.Equal(t, model, actual, "seed %d", seed)
	}
}

func TestLedger_JoinsEvenlySpacedFailuresOfSeveralOwners(t *testing.T) {
	ledger := &Ledger{}
	for tick := job.Millis(2000); tick <= 2_000_000; tick += 2000 {
		ledger = foldEntries(t, ledger, newAttempt(tick, job.Failed, "no funds", 0, 2))
		ledger = foldEntries(t, ledger, newAttempt(tick, job.Failed, "no funds", 1))
	}
	require.JSONEq(t, `{"runs":[{"trigger":"default","outcome":"failed","from":2000,"to":2000000,"step":2000,"shards":"0-2","reason":"no funds"}]}`,
		string(jsontext.Encode(ledger)))
}

func TestCompact_EvictsSkipsFirstAndKeepsUnresolvedCount(t *testing.T) {
	random, ledger := rand.New(rand.NewPCG(1, 0)), &Ledger{}
	var expectedCount, tick int64
	for round := range 12 {
		var entries []OutboxEntry
		for i := range 300 {
			tick += 1000 * (1 + random.Int64N(50))
			entry := newAttempt(tick, job.Failed, fmt.Sprintf("order %0500d", tick), random.Perm(job.MaxShards)[:1+random.IntN(300)]...)
			if i%3 == 0 {
				entry.Operation, entry.Runs.Outcome = RecordSkip, job.Coalesced
			} else {
				expectedCount += entry.Runs.RunCount()
			}
			entries = append(entries, entry)
		}
		ledger = foldEntries(t, ledger, entries...)
		actualCount, _ := ledger.CountUnresolved()
		require.Equal(t, expectedCount, actualCount, "round %d", round)
		require.LessOrEqual(t, len(ledger.Runs)+len(ledger.Skips), MaxLedgerRanges)
		require.LessOrEqual(t, len(jsontext.Encode(ledger)), maxLedgerBytes)
		require.True(t, ledger.Runs[0].MergedCount == 0 || ledger.CompleteAfter > 0, "ranges were merged before any was evicted")
	}
	require.NotZero(t, ledger.Runs[0].MergedCount)
	require.Empty(t, ledger.Skips)
	require.Contains(t, ledger.Runs[len(ledger.Runs)-1].Reason, fmt.Sprint(tick))
}

func TestLedger_ResolvesMergedRangeOnlyWhole(t *testing.T) {
	merged := newAttempt(10, job.Failed, "", 0).Runs
	merged.merge(newAttempt(20, job.Failed, "", 0).Runs)
	merged.merge(newAttempt(40, job.Failed, "", 0).Runs)
	countAfter := func(entries ...OutboxEntry) int64 {
		count, _ := foldEntries(t, &Ledger{Runs: []RunRange{*merged}}, entries...).CountUnresolved()
		return count
	}
	succeed := func(tick job.Millis) OutboxEntry { return newAttempt(tick, job.Succeeded, "", 0) }
	require.EqualValues(t, 3, countAfter(OutboxEntry{Operation: Resolve, Resolution: job.Acknowledged, Selection: &Selection{To: 30}}))
	require.Zero(t, countAfter(OutboxEntry{Operation: Resolve, Resolution: job.Acknowledged, Selection: &Selection{To: 40}}))
	require.EqualValues(t, 3, countAfter(succeed(10), succeed(20), succeed(40)))
	require.Zero(t, countAfter(succeed(10), succeed(20), succeed(30), succeed(40)))
}

func TestFold_IgnoresResentBatchAndDeletedJob(t *testing.T) {
	failure := &OutboxBatch{JobCreatedAt: 5, Source: "node", Sequence: 1, Entries: []OutboxEntry{newAttempt(10, job.Failed, "", 0)}}
	acknowledgement := &OutboxBatch{JobCreatedAt: 5, Source: "operator", Sequence: 1, Entries: []OutboxEntry{
		{Operation: Resolve, Resolution: job.Acknowledged, Selection: &Selection{}},
	}}
	resent := &OutboxBatch{JobCreatedAt: 5, Source: "node", Sequence: 2, Entries: append(failure.Entries, newAttempt(20, job.Failed, "", 0))}
	count, oldest := (&Ledger{}).Fold(5, []*OutboxBatch{failure, acknowledgement}).Fold(5, []*OutboxBatch{failure, resent}).CountUnresolved()
	require.Equal(t, []int64{1, 20}, []int64{count, oldest})
	require.Empty(t, (&Ledger{}).Fold(6, []*OutboxBatch{failure}).Runs)
}

func TestShardSet_RoundTripsThroughText(t *testing.T) {
	set := NewShardSet(job.BeforeHook, job.AfterHook, 0, 1, 2, 7, 1022, 1023)
	require.Equal(t, `"after,before,0-2,7,1022-1023"`, string(jsontext.Encode(set)))
	var decoded ShardSet
	require.NoError(t, json.Unmarshal(jsontext.Encode(set), &decoded))
	require.Equal(t, set, decoded)
	require.Equal(t, NewShardSet(7), set.Subtract(NewShardSet(1022, 1023)).Intersect(NewShardSet(3, 7, 1023)))
	for _, text := range []string{"1024", "3-1", "x", "-3"} {
		require.Error(t, decoded.UnmarshalText([]byte(text)), text)
	}
}
