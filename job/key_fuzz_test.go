package job

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// A key that parses must denote the same run after it is formatted again.
func FuzzParseKey(f *testing.F) {
	f.Add("a/50%", "a%2F50%25/2027-01-02T03:04:05Z/7")
	f.Add("a", "a/every+day@2027-01-02T03:04:05.678+01:00/0")
	f.Add("a", "a/after-request-1/before")
	f.Add("a", "a/request-1/-2")
	f.Fuzz(func(t *testing.T, name, key string) {
		tick, shard, ok := ParseKey(name, key)
		if !ok {
			return
		}
		actualTick, actualShard, _ := ParseKey(name, FormatKey(name, tick, shard))
		require.Equal(t, []any{tick, shard}, []any{actualTick, actualShard})
		if trigger, at, ok := ParseTickName(tick); ok {
			actualTrigger, actualTime, ok := ParseTickName(FormatTickName(trigger, at.UnixMilli()))
			require.Equal(t, []any{true, trigger, at.UnixMilli()}, []any{ok, actualTrigger, actualTime.UnixMilli()})
		}
	})
}
