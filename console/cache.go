package console

import (
	"cmp"
	"context"
	"sync"
	"time"
)

const (
	// An entry's TTL is its load duration times cacheTTLFactor, and at least minCacheTTL. This bounds the load that polling puts on etcd.
	minCacheTTL    = time.Second
	cacheTTLFactor = 4
	// An entry that took longer than slowLoadThreshold is served for up to maxStaleness past its TTL, while the next one loads.
	slowLoadThreshold = 100 * time.Millisecond
	maxStaleness      = 10 * time.Second
	cacheLoadTimeout  = 30 * time.Second
)

// cache shares one read of the whole namespace among requests.
type cache[T any] struct {
	load func(context.Context) (T, error)
	// ttlFactor replaces cacheTTLFactor if it is not zero.
	ttlFactor int64

	mu               sync.Mutex
	current, loading *cacheEntry[T]
}

// cacheEntry is the result of one call of load. Its fields are immutable once done is closed.
type cacheEntry[T any] struct {
	done         chan struct{}
	value        T
	err          error
	loadedAt     time.Time
	loadDuration time.Duration
}

// getValue returns a value whose load started after the last invalidate. The caller must not modify it.
func (c *cache[T]) getValue(ctx context.Context) (T, error) {
	entry := c.selectEntry()
	select {
	case <-entry.done:
		return entry.value, entry.err
	case <-ctx.Done():
		var zero T
		return zero, context.Cause(ctx)
	}
}

// selectEntry returns the entry to serve, and starts a load if current has expired and none is in flight.
func (c *cache[T]) selectEntry() *cacheEntry[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	staleness := maxStaleness
	if c.current != nil {
		staleness = time.Since(c.current.loadedAt) - max(minCacheTTL, time.Duration(cmp.Or(c.ttlFactor, cacheTTLFactor))*c.current.loadDuration)
	}
	if staleness >= 0 && c.loading == nil {
		c.loading = &cacheEntry[T]{done: make(chan struct{})}
		go c.loadEntry(c.loading) // shared by many requests, so cacheLoadTimeout bounds it, not a request's context
	}
	if staleness < 0 || staleness < maxStaleness && c.current.loadDuration > slowLoadThreshold {
		return c.current
	}
	return c.loading
}

func (c *cache[T]) loadEntry(entry *cacheEntry[T]) {
	defer close(entry.done)
	ctx, cancel := context.WithTimeout(context.Background(), cacheLoadTimeout)
	defer cancel()
	startTime := time.Now()
	entry.value, entry.err = c.load(ctx)
	entry.loadedAt, entry.loadDuration = time.Now(), time.Since(startTime)

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.loading != entry {
		return // invalidated during the load
	}
	c.current, c.loading = entry, nil
	if entry.err != nil {
		c.current = nil
	}
}

// invalidate drops the cached entry and the load in flight, so that the next request sees a preceding write.
func (c *cache[T]) invalidate() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current, c.loading = nil, nil
}

// isSlow reports whether there is a cached entry that took longer than slowLoadThreshold.
func (c *cache[T]) isSlow() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current != nil && c.current.loadDuration > slowLoadThreshold
}

// update replaces the cached value with modify's copy, which expires at the same time. It drops the load in flight, which may
// predate the change.
func (c *cache[T]) update(modify func(T) T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.loading = nil; c.current != nil {
		updated := *c.current
		updated.value = modify(updated.value)
		c.current = &updated
	}
}
