package coalesce

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestGroup_SharesOnlyReadsThatBeganAfterTheCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group Group[int]
		readCount, actual := 0, make([]int, 4)
		for i := range actual {
			go func() {
				actual[i], _ = group.Do(t.Context(), "key", func() (int, error) {
					readCount++
					time.Sleep(time.Second)
					return readCount, nil
				})
			}()
			synctest.Wait()
		}
		time.Sleep(time.Minute)
		synctest.Wait()
		require.Equal(t, []int{1, 2, 2, 2}, actual)
		require.Empty(t, group.entries)
	})
}

func TestGroup_DoesNotShareCancelledRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group Group[int]
		expiring, cancel := context.WithTimeout(t.Context(), 1500*time.Millisecond)
		defer cancel()
		actual := make([]error, 3)
		for i, ctx := range []context.Context{t.Context(), expiring, t.Context()} {
			go func() {
				_, actual[i] = group.Do(ctx, "key", func() (int, error) {
					time.Sleep(time.Second)
					return 0, ctx.Err()
				})
			}()
			synctest.Wait()
		}
		time.Sleep(time.Minute)
		synctest.Wait()
		require.Equal(t, []error{nil, context.DeadlineExceeded, nil}, actual)
	})
}
