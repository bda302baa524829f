package election

import (
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/state"
)

// The MaxFormat of a node of the first release, and of this one.
const (
	oldRelease = 0
	newRelease = state.LatestFormat
)

// setNodeFormats replaces the live nodes by those of maxFormats, and waits until the leader has reacted.
func (f *fakeTerm) setNodeFormats(maxFormats map[string]int) {
	f.mu.Lock()
	clear(f.cluster.Nodes)
	for id, maxFormat := range maxFormats {
		f.cluster.Nodes[id] = &state.Node{ID: id, Name: id, Weight: 1, State: state.NodeActive, Manifest: f.manifest, MaxFormat: maxFormat}
	}
	f.cluster.MarkAllDirty()
	f.mu.Unlock()
	f.changed <- struct{}{}
	synctest.Wait()
}

func TestLeader_RaisesFormatOneHourAfterLastOldNodeLeft(t *testing.T) {
	runLeader(t, 1, func(t *testing.T, term *fakeTerm) {
		term.setNodeFormats(map[string]int{"a": newRelease, "old": oldRelease})
		term.advanceClock(3*time.Hour + 30*time.Minute)
		require.Equal(t, state.Format1, term.cluster.Format)

		term.setNodeFormats(map[string]int{"a": newRelease})
		term.advanceClock(20 * time.Minute)
		term.setNodeFormats(map[string]int{"a": newRelease, "b": newRelease}) // does not restart the delay
		term.advanceClock(40*time.Minute - time.Millisecond)
		require.Equal(t, state.Format1, term.cluster.Format)
		term.advanceClock(time.Millisecond)
		require.Equal(t, state.LatestFormat, term.cluster.Format)
	})
}

func TestLeader_RestartsUpgradeDelayWhenOldNodeJoins(t *testing.T) {
	runLeader(t, 1, func(t *testing.T, term *fakeTerm) {
		term.setNodeFormats(map[string]int{"a": newRelease})
		term.advanceClock(59 * time.Minute)
		term.setNodeFormats(map[string]int{"a": newRelease, "old": oldRelease})
		require.Contains(t, term.cluster.Nodes, "old", "format 1 admits the node")
		term.setNodeFormats(map[string]int{"a": newRelease})
		term.advanceClock(time.Hour - time.Millisecond)
		require.Equal(t, state.Format1, term.cluster.Format)
		term.advanceClock(time.Millisecond)
		require.Equal(t, state.LatestFormat, term.cluster.Format)
	})
}

func TestLeader_RaisesFormatWithoutDelayIfJobRequiresIt(t *testing.T) {
	runLeader(t, 1, func(t *testing.T, term *fakeTerm) {
		term.manifest.RequiredFormat = state.Format2
		term.setNodeFormats(map[string]int{"a": newRelease, "old": oldRelease})
		require.Equal(t, state.Format1, term.cluster.Format)
		term.setNodeFormats(map[string]int{"a": newRelease})
		require.Equal(t, state.LatestFormat, term.cluster.Format)
	})
}

func TestLeader_EvictsOldNodeThatJoinedDuringUpgrade(t *testing.T) {
	runLeader(t, 1, func(t *testing.T, term *fakeTerm) {
		synctest.Wait()
		term.cluster.Format = state.LatestFormat
		term.setNodeFormats(map[string]int{"a": newRelease, "old": oldRelease})
		require.Equal(t, []string{"a"}, slices.Collect(maps.Keys(term.cluster.Nodes)))
		term.changed <- struct{}{}
		synctest.Wait()
		require.Equal(t, map[string]int{"a": 2}, term.countSlots(), "the old node must not be granted a shard")
	})
}

// An unreadable record yields a node with no Name and no MaxFormat, which may be of any release.
func TestLeader_KeepsNodeWithUnreadableRecord(t *testing.T) {
	runLeader(t, 0, func(t *testing.T, term *fakeTerm) {
		synctest.Wait()
		term.cluster.Format = state.LatestFormat
		term.cluster.Nodes["unreadable"] = &state.Node{ID: "unreadable"}
		term.changed <- struct{}{}
		synctest.Wait()
		require.Contains(t, term.cluster.Nodes, "unreadable")
	})
}
