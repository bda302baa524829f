package state

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/shardcron/shardcron/internal/util/jsontext"
	"github.com/shardcron/shardcron/job"
)

// Slot records the ownership of one shard or hook.
type Slot struct {
	Shard int    `json:"-"`
	Owner string `json:"owner,omitempty"`
	Fence int64  `json:"fence,omitempty"`
	// Revoked asks the owner to release the shard, for NextOwner if that is set.
	Revoked   bool   `json:"revoked,omitempty"`
	NextOwner string `json:"heir,omitempty"`
	// State is the state at grant, or the final one if there is no owner.
	State ShardState `json:"state,omitzero"`
}

// TargetOwner returns the node that has the shard or is about to get it.
func (s *Slot) TargetOwner() string {
	if s.Revoked {
		return s.NextOwner
	}
	return s.Owner
}

// Slots is encoded with one entry for all shards that have the same owner and state.
type Slots []Slot

type slotGroup struct {
	Shards []int `json:"shards"`
	Slot
}

// MarshalJSON implements json.Marshaler.
func (slots Slots) MarshalJSON() ([]byte, error) {
	var groups []slotGroup
	latest := map[string]int{} // by owner
	for _, s := range slots {
		if i, found := latest[s.Owner]; found {
			if g := &groups[i]; g.Fence == s.Fence && g.Revoked == s.Revoked && g.NextOwner == s.NextOwner && g.State.Equal(&s.State) {
				g.Shards = append(g.Shards, s.Shard)
				continue
			}
		}
		latest[s.Owner] = len(groups)
		groups = append(groups, slotGroup{[]int{s.Shard}, s})
	}
	return jsontext.Marshal(groups)
}

// UnmarshalJSON implements json.Unmarshaler. Slots of one entry share their state's memory.
func (slots *Slots) UnmarshalJSON(data []byte) error {
	var groups []slotGroup
	if err := json.Unmarshal(data, &groups); err != nil {
		return err
	}
	type member struct{ shard, group int }
	var members []member
	for i, g := range groups {
		if len(members)+len(g.Shards) > job.MaxShards+firstShardBit {
			return fmt.Errorf("the plan has slots for more shards than the limit of %d", job.MaxShards)
		}
		for _, shard := range g.Shards {
			members = append(members, member{shard, i})
		}
	}
	rank := func(m member) int { return max(m.shard, -m.shard*job.MaxShards) } // hooks come last
	slices.SortFunc(members, func(a, b member) int { return rank(a) - rank(b) })
	*slots = make(Slots, len(members))
	for i, m := range members {
		(*slots)[i] = groups[m.group].Slot
		(*slots)[i].Shard = m.shard
	}
	return nil
}
