// Package coalesce lets concurrent callers share a read. Unlike with singleflight, a caller gets only the result of a
// read that began after its call, so a linearizable read stays linearizable.
package coalesce

import (
	"context"
	"sync"
)

// Group coalesces reads by key. The zero value is ready to use.
type Group[T any] struct {
	mu      sync.Mutex
	entries map[string]*entry[T]
}

type entry[T any] struct {
	// Group.mu guards callerCount and startedCount, the number of reads that have begun.
	callerCount, startedCount int
	// lock is a mutex that can be awaited with a context. It guards the remaining fields.
	lock chan struct{}
	// resultNumber is the startedCount of the read that returned value and err.
	resultNumber int
	value        T
	err          error
}

// Do returns the result of read, or of another caller's read of key. The value must not be modified.
func (g *Group[T]) Do(ctx context.Context, key string, read func() (T, error)) (value T, err error) {
	e, startedBefore := g.acquireEntry(key)
	defer g.releaseEntry(key, e)
	select {
	case e.lock <- struct{}{}:
		defer func() { <-e.lock }()
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
	if e.resultNumber > startedBefore {
		return e.value, e.err
	}
	g.mu.Lock()
	e.startedCount++
	number := e.startedCount
	g.mu.Unlock()
	// The end of this caller's ctx must not fail the others.
	if value, err = read(); ctx.Err() == nil {
		e.resultNumber, e.value, e.err = number, value, err
	}
	return value, err
}

func (g *Group[T]) acquireEntry(key string) (e *entry[T], startedCount int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.entries == nil {
		g.entries = map[string]*entry[T]{}
	}
	if e = g.entries[key]; e == nil {
		e = &entry[T]{lock: make(chan struct{}, 1)}
		g.entries[key] = e
	}
	e.callerCount++
	return e, e.startedCount
}

func (g *Group[T]) releaseEntry(key string, e *entry[T]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if e.callerCount--; e.callerCount == 0 {
		delete(g.entries, key)
	}
}
