package clock_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/util/clock"
)

func TestAdoptMedian_MajorityDecidesJump(t *testing.T) {
	const jump = 2 * time.Hour
	for name, test := range map[string]struct {
		peers    []time.Duration
		expected time.Duration
	}{
		"alone":                  {nil, jump},
		"against one":            {[]time.Duration{-jump}, 0},
		"against two":            {[]time.Duration{-jump, -jump}, 0},
		"with one against one":   {[]time.Duration{0, -jump}, jump},
		"all machines suspended": {[]time.Duration{0, 0, 0}, jump},
	} {
		synctest.Test(t, func(t *testing.T) {
			var shift time.Duration
			node := clock.New(clock.WithShift(t.Context(), func() time.Duration { return shift }), time.Second)
			shift = jump
			node.FollowWallClock()
			require.Zero(t, time.Until(node.Now()), "%s: the jump was adopted before peers were sampled", name)
			require.Equal(t, jump, node.Offset(), name)
			node.AdoptMedian(test.peers)
			require.Equal(t, test.expected, time.Until(node.Now()), name)
		})
	}
}
