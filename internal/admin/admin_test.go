package admin

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/registry"
)

func TestRetryOnConflict_RetriesOnlyStaleReads(t *testing.T) {
	for _, c := range []struct {
		name                 string
		staleReadCount       int
		finalErr, expected   error
		expectedAttemptCount int
	}{
		{"success after stale reads", 3, nil, nil, 4},
		{"version conflict", 0, job.ErrConflict, job.ErrConflict, 1},
		{"attempt limit", 1000, nil, job.ErrConflict, 50},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				attemptCount := 0
				actual := retryOnConflict(t.Context(), func() error {
					if attemptCount++; attemptCount <= c.staleReadCount {
						return registry.ErrStaleRead
					}
					return c.finalErr
				})
				require.ErrorIs(t, actual, c.expected)
				require.Equal(t, c.expectedAttemptCount, attemptCount)
			})
		})
	}
}

func TestRetryOnConflict_ReturnsContextCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, retryOnConflict(ctx, func() error { return registry.ErrStaleRead }), context.DeadlineExceeded)
	})
}
