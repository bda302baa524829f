package state

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzShardSet_TextRoundTrips(f *testing.F) {
	for _, text := range []string{"", "after,before,0-3,7", "1023", "after-5", "3-1", "0-1023,0-1023,0"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var expected, actual ShardSet
		if expected.UnmarshalText([]byte(text)) != nil {
			return
		}
		require.Equal(t, expected, NewShardSet(expected.List()...))
		encoded, err := expected.MarshalText()
		require.NoError(t, err)
		require.NoError(t, actual.UnmarshalText(encoded))
		require.Equal(t, expected, actual)
	})
}
