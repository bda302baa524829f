package registry

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

func TestRetryIfCompacted_RepeatsOnlyAfterCompaction(t *testing.T) {
	for cause, expectedCount := range map[error]int{rpctypes.ErrCompacted: 5, assert.AnError: 1} {
		attemptCount := 0
		_, err := retryIfCompacted(func() (int, error) {
			attemptCount++
			return 0, fmt.Errorf("read: %w", cause)
		})
		require.ErrorIs(t, err, cause)
		require.Equal(t, expectedCount, attemptCount)
	}
}
