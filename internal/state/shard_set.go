package state

import (
	"bytes"
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/shardcron/shardcron/job"
)

// ShardSet is an immutable, comparable set of shards and hooks. It is a bitmap without trailing zero
// bytes, in which bit 0 is [job.AfterHook]. Its text form is a list such as "before,0-3,7".
type ShardSet string

const firstShardBit = -job.AfterHook

// NewShardSet returns the set of shards.
func NewShardSet(shards ...int) ShardSet {
	if len(shards) == 0 {
		return ""
	}
	bitmap := make([]byte, (slices.Max(shards)+firstShardBit)/8+1)
	for _, shard := range shards {
		bitmap[(shard+firstShardBit)/8] |= 1 << ((shard + firstShardBit) % 8)
	}
	return ShardSet(bitmap)
}

// NewFullShardSet returns the shards from 0 to shardCount-1, without hooks.
func NewFullShardSet(shardCount int) ShardSet {
	shards := make([]int, shardCount)
	for i := range shards {
		shards[i] = i
	}
	return NewShardSet(shards...)
}

func (s ShardSet) combine(other ShardSet, operator func(a, b byte) byte) ShardSet {
	bitmap := make([]byte, max(len(s), len(other)))
	copy(bitmap, other)
	for i := range bitmap {
		var own byte
		if i < len(s) {
			own = s[i]
		}
		bitmap[i] = operator(own, bitmap[i])
	}
	return ShardSet(bytes.TrimRight(bitmap, "\x00"))
}

// Union returns the shards that are in either set.
func (s ShardSet) Union(other ShardSet) ShardSet {
	return s.combine(other, func(a, b byte) byte { return a | b })
}

// Intersect returns the shards that are in both sets.
func (s ShardSet) Intersect(other ShardSet) ShardSet {
	if s == other {
		return s
	}
	return s.combine(other, func(a, b byte) byte { return a & b })
}

// Subtract returns the shards that are not in other.
func (s ShardSet) Subtract(other ShardSet) ShardSet {
	if s == other {
		return ""
	}
	return s.combine(other, func(a, b byte) byte { return a &^ b })
}

// Contains reports whether shard is in the set.
func (s ShardSet) Contains(shard int) bool {
	bit := shard + firstShardBit
	return bit/8 < len(s) && s[bit/8]&(1<<(bit%8)) != 0
}

// Len returns the number of shards and hooks in the set.
func (s ShardSet) Len() (count int) {
	for i := range len(s) {
		count += bits.OnesCount8(s[i])
	}
	return count
}

// List returns the members in ascending order.
func (s ShardSet) List() []int {
	shards := make([]int, 0, s.Len())
	for shard := job.AfterHook; shard+firstShardBit < 8*len(s); shard++ {
		if s.Contains(shard) {
			shards = append(shards, shard)
		}
	}
	return shards
}

// MarshalText implements encoding.TextMarshaler.
func (s ShardSet) MarshalText() ([]byte, error) {
	var parts []string
	shards := s.List()
	for i := 0; i < len(shards); i++ {
		first := shards[i]
		for first >= 0 && i+1 < len(shards) && shards[i+1] == shards[i]+1 {
			i++
		}
		if parts = append(parts, job.FormatShard(first)); shards[i] != first {
			parts[len(parts)-1] += "-" + strconv.Itoa(shards[i])
		}
	}
	return []byte(strings.Join(parts, ",")), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *ShardSet) UnmarshalText(text []byte) error {
	var bitmap [(job.MaxShards+firstShardBit)/8 + 1]byte
	shardCount := 0
	for part := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == ',' }) {
		firstText, lastText, _ := strings.Cut(part, "-")
		first, firstOK := job.ParseShard(firstText)
		last, lastOK := job.ParseShard(cmp.Or(lastText, firstText))
		if !firstOK || !lastOK || last < first || shardCount > job.MaxShards+firstShardBit {
			return fmt.Errorf("%.40q is not a shard or a range of shards below %d", part, job.MaxShards)
		}
		shardCount += last - first + 1
		for bit := uint(first + firstShardBit); bit <= uint(last+firstShardBit); bit++ {
			bitmap[bit/8] |= 1 << (bit % 8)
		}
	}
	*s = ShardSet(bytes.TrimRight(bitmap[:], "\x00"))
	return nil
}
