package retryutil

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBackoff_DoublesUpToCapWithJitter(t *testing.T) {
	b := NewBackoff(WithJitterSource(t.Context(), func() float64 { return 0.5 }))
	for _, expectedMillis := range []int{15, 30, 60, 120, 240, 480, 750, 750} {
		require.Equal(t, time.Duration(expectedMillis)*time.Millisecond, b.NextBackOff())
	}
	b.Reset()
	require.Equal(t, 15*time.Millisecond, b.NextBackOff())
}

func TestRetry_ReturnsFirstPermanentErrorUnwrapped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		callCount := 0
		_, err := Retry(t.Context(), func(err error) bool { return errors.Is(err, errors.ErrUnsupported) }, func() (int, error) {
			if callCount++; callCount < 2000 { // longer than the library's default limit on elapsed time
				return 0, errors.ErrUnsupported
			}
			return 0, assert.AnError
		})
		require.Same(t, assert.AnError, err)
	})
}
