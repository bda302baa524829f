package console

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/shardcron/shardcron"
)

const failingRevision = 3

// newTestCache returns a cache whose loads take loadDuration and return revisions 1, 2 and so on.
// The load of failingRevision also returns an error.
func newTestCache(loadDuration time.Duration) *cache[shardcron.Overview] {
	var loadCount atomic.Int64
	return &cache[shardcron.Overview]{load: func(context.Context) (shardcron.Overview, error) {
		overview := shardcron.Overview{Revision: loadCount.Add(1)}
		time.Sleep(loadDuration)
		if overview.Revision == failingRevision {
			return overview, errors.New("etcd is unavailable")
		}
		return overview, nil
	}}
}

func assertOverview(t *testing.T, c *cache[shardcron.Overview], expectedRevision int64, expectedLatency time.Duration) {
	t.Helper()
	startTime := time.Now()
	actual, err := c.getValue(t.Context())
	assert.Equal(t, expectedRevision, actual.Revision)
	assert.Equal(t, expectedLatency, time.Since(startTime))
	assert.Equal(t, expectedRevision == failingRevision, err != nil, "error: %v", err)
}

func TestCache_SharesFastLoadUntilTTL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := newTestCache(time.Millisecond)
		var requests sync.WaitGroup
		for range 10 {
			requests.Go(func() { assertOverview(t, cache, 1, time.Millisecond) })
		}
		requests.Wait()
		assertOverview(t, cache, 1, 0)
		time.Sleep(minCacheTTL)
		assertOverview(t, cache, 2, time.Millisecond)
	})
}

func TestCache_ServesStaleEntryDuringSlowLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := newTestCache(time.Second)
		assertOverview(t, cache, 1, time.Second)
		time.Sleep(cacheTTLFactor * time.Second)
		assertOverview(t, cache, 1, 0)
		time.Sleep(2 * time.Second)
		assertOverview(t, cache, 2, 0)
		time.Sleep(time.Minute) // exceeds maxStaleness
		assertOverview(t, cache, failingRevision, time.Second)
		assertOverview(t, cache, 4, time.Second) // an error is not cached
	})
}

func TestCache_InvalidateDiscardsLoadInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := newTestCache(time.Second)
		cache.selectEntry()
		time.Sleep(time.Second / 2)
		cache.invalidate()
		time.Sleep(time.Second)
		assertOverview(t, cache, 2, time.Second)
	})
}

func TestCache_UpdateSurvivesEarlierLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := newTestCache(time.Second)
		assertOverview(t, cache, 1, time.Second)
		time.Sleep(cacheTTLFactor * time.Second)
		assertOverview(t, cache, 1, 0) // starts the load of revision 2
		cache.update(func(shardcron.Overview) shardcron.Overview { return shardcron.Overview{Revision: 100} })
		time.Sleep(2 * time.Second)
		assertOverview(t, cache, 100, 0)
		time.Sleep(2 * time.Second) // lets the next load end
	})
}
