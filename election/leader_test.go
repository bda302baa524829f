package election

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/registry"
	"github.com/shardcron/shardcron/sharding"
)

// fakeTerm keeps the cluster in memory. The test changes it only while the leader's loop is blocked.
type fakeTerm struct {
	ctx      context.Context
	changed  chan struct{}
	cluster  *sharding.Cluster
	manifest *state.Manifest

	mu                    sync.Mutex
	result                registry.SyncResult
	remainingFailureCount int
	events                []job.Event
}

func (f *fakeTerm) Context() context.Context          { return f.ctx }
func (f *fakeTerm) Changed() <-chan struct{}          { return f.changed }
func (f *fakeTerm) CollectGarbage(func(string)) error { return nil }
func (f *fakeTerm) HasPendingGC() bool                { return false }

func (f *fakeTerm) LoadLegacyReplies() error             { return nil }
func (f *fakeTerm) EnqueueReruns(job.Millis) error       { return nil }
func (f *fakeTerm) FoldOutboxes() (time.Duration, error) { return time.Hour, nil }

func (f *fakeTerm) UpgradeFormat() error {
	f.cluster.Format = state.LatestFormat
	return nil
}

func (f *fakeTerm) EvictNode(id string) error {
	delete(f.cluster.Nodes, id)
	return nil
}

func (f *fakeTerm) Sync() (*sharding.Cluster, registry.SyncResult) {
	f.mu.Lock()
	defer f.mu.Unlock()
	result := f.result
	f.result = registry.SyncResult{}
	return f.cluster, result
}

func (f *fakeTerm) LoadFinalReports() error {
	for _, node := range f.cluster.ListMissingOwners() {
		f.cluster.DepartedNodes[node] = &state.FinalReports{}
	}
	return nil
}

func (f *fakeTerm) CommitPlans(changes []sharding.Change, onCommit func(*sharding.Change)) error {
	if f.remainingFailureCount > 0 {
		f.remainingFailureCount--
		f.cluster.MarkAllDirty()
		return assert.AnError
	}
	for _, change := range changes {
		f.cluster.SetPlan(change.Job, change.Plan)
		onCommit(&change)
	}
	return nil
}

// setNodes replaces the live nodes, and waits until the leader has reacted.
func (f *fakeTerm) setNodes(ids ...string) {
	f.mu.Lock()
	clear(f.cluster.Nodes)
	for _, id := range ids {
		f.cluster.Nodes[id] = &state.Node{ID: id, Weight: 1, State: state.NodeActive, Manifest: f.manifest}
	}
	f.cluster.MarkAllDirty()
	f.result.NeedsRebalance = true
	f.mu.Unlock()
	f.changed <- struct{}{}
	synctest.Wait()
}

// advanceClock lets the leader run for d. Sync takes mu too, which orders the test's reads before the leader's next writes.
func (f *fakeTerm) advanceClock(d time.Duration) {
	f.mu.Lock()
	deadline := time.Now().Add(d)
	f.mu.Unlock()
	synctest.Sleep(time.Until(deadline))
}

// countSlots returns the number of slots for which each node is the target owner.
func (f *fakeTerm) countSlots() map[string]int {
	counts := map[string]int{}
	for name := range f.manifest.Jobs {
		if plan := f.cluster.GetJob(name).Plan(); plan != nil {
			for _, slot := range plan.Slots {
				counts[slot.TargetOwner()]++
			}
		}
	}
	return counts
}

// runLeader runs the leader's loop over jobCount jobs of two shards while test runs.
func runLeader(t *testing.T, jobCount int, test func(t *testing.T, term *fakeTerm)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		term := &fakeTerm{
			ctx: t.Context(), changed: make(chan struct{}), cluster: sharding.NewCluster(),
			manifest: &state.Manifest{Jobs: map[string]*state.Definition{}},
		}
		for i := range jobCount {
			term.manifest.Jobs[fmt.Sprint(i)] = state.NewDefinition(job.Job{Name: fmt.Sprint(i), Shards: 2})
		}
		candidate := NewCandidate(Config{
			Now: time.Now, Logger: slog.New(slog.DiscardHandler), Emit: func(event job.Event) { term.events = append(term.events, event) },
		})
		go (&leader{Candidate: candidate, term: term}).run()
		test(t, term)
	})
}

func TestLeader_GrantsAtOnceAndDebouncesRebalance(t *testing.T) {
	runLeader(t, 1, func(t *testing.T, term *fakeTerm) {
		term.setNodes("a")
		require.Equal(t, map[string]int{"a": 2}, term.countSlots())
		term.setNodes("a", "b")
		term.advanceClock(debounceDelay - time.Millisecond)
		require.Equal(t, map[string]int{"a": 2}, term.countSlots())
		term.advanceClock(time.Millisecond)
		require.Equal(t, map[string]int{"a": 1, "b": 1}, term.countSlots())
	})
}

func TestLeader_TakesOverWithoutDebounce(t *testing.T) {
	runLeader(t, 1, func(t *testing.T, term *fakeTerm) {
		term.setNodes("a")
		term.setNodes("b")
		require.Equal(t, map[string]int{"b": 2}, term.countSlots())
		require.Len(t, term.events, 4)
		first, last := term.events[0], term.events[3]
		require.Equal(t, []string{string(job.ShardMoved), "a", "b"}, []string{string(last.Kind), last.From, last.To})
		require.Greater(t, last.Run.Fence, first.Run.Fence)
	})
}

func TestLeader_DebouncesLargeColdStart(t *testing.T) {
	runLeader(t, coldStartJobThreshold, func(t *testing.T, term *fakeTerm) {
		term.setNodes("a")
		require.Empty(t, term.countSlots())
		term.setNodes("a", "b")
		term.advanceClock(debounceDelay)
		require.Equal(t, map[string]int{"a": coldStartJobThreshold, "b": coldStartJobThreshold}, term.countSlots())
		require.Len(t, term.events, 2*coldStartJobThreshold, "each shard is granted once")
	})
}

func TestLeader_RetriesFailedCommitWithoutEvent(t *testing.T) {
	runLeader(t, 1, func(t *testing.T, term *fakeTerm) {
		term.remainingFailureCount = 3
		term.setNodes("a")
		require.Empty(t, term.events)
		term.advanceClock(time.Second)
		require.Equal(t, map[string]int{"a": 2}, term.countSlots())
	})
}

func TestLeader_EmitsCorruptRecord(t *testing.T) {
	runLeader(t, 0, func(t *testing.T, term *fakeTerm) {
		term.result.CorruptRecords = []registry.CorruptRecord{{Job: "j", Err: assert.AnError}}
		term.setNodes("a")
		require.Equal(t, []job.Event{{Kind: job.JobTroubled, Run: job.Run{Job: "j"}, Reason: assert.AnError.Error()}}, term.events)
	})
}

func TestRebalanceDebouncer_CapsDelayUnderConstantChange(t *testing.T) {
	for nodeCount, expected := range map[int]time.Duration{3: 3 * time.Second, 25: 6 * time.Second, 500: 30 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			var debouncer rebalanceDebouncer
			startTime := time.Now()
			for !debouncer.update(true, nodeCount) {
				time.Sleep(100 * time.Millisecond)
			}
			require.Equal(t, expected, time.Since(startTime))
			require.False(t, debouncer.update(false, nodeCount), "the rebalance is reported once")
		})
	}
}

func (f *fakeTerm) AdvanceJoins(time.Time, time.Duration, func(job.Event)) (time.Duration, error) {
	return time.Hour, nil
}

func (f *fakeTerm) ExpireResults(time.Time, time.Duration) (time.Duration, error) {
	return time.Hour, nil
}
func (f *fakeTerm) ReclaimPermits(job.Millis) (time.Duration, error) { return time.Hour, nil }

func (f *fakeTerm) ExpireJobs(job.Millis) (time.Duration, error) { return time.Hour, nil }
