package executor

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// cachedResults lets the shards of one tick share one read. It is dropped when the job has no attempt left on this node.
type cachedResults struct {
	// lock is a mutex that can be awaited with a context. It guards results, which is nil until a read has succeeded.
	lock    chan struct{}
	results []job.Result
}

type resultCacheKey struct {
	query    state.ResultQuery
	position int64
}

func (a *attempt) ListResultSources() []string {
	definition := a.tick.spec.Definition
	sources := definition.ListUpstreams()
	if a.slot.shard == job.AfterHook || a.slot.shard >= 0 && definition.HasBefore {
		sources = append(sources, definition.Name)
	}
	return sources
}

func (a *attempt) GetUpstreamResults(ctx context.Context, name string) ([]job.Result, error) {
	w, t := a.worker, a.tick
	if !slices.Contains(a.ListResultSources(), name) {
		return nil, fmt.Errorf("run %s cannot read results of job %.200q, only of %q: the jobs in DependsOn and WaitFor, and its own "+
			"if it is the After hook or follows a Before hook", a.formatKey(), name, a.ListResultSources())
	}
	query := state.ResultQuery{
		Reader: w.name, Source: name, Tick: t.getResultTick(), Series: t.series, IsBeforeHook: name == w.name && a.slot.shard >= 0,
		IsInherited: t.series.Cause() == job.CauseDependency && name == t.spec.Definition.DependsOn,
		IsJoined:    t.cause == job.CauseDependency, IsWholeTick: !t.isPartial,
	}
	key := resultCacheKey{query, t.position}
	w.mu.Lock()
	cached := w.resultCache[key]
	if cached == nil {
		if cached = (&cachedResults{lock: make(chan struct{}, 1)}); w.resultCache == nil {
			w.resultCache = map[resultCacheKey]*cachedResults{}
		}
		const maxCachedCount = 2 * (job.MaxWaitFor + 2) // shards that never idle together would otherwise fill it
		if len(w.resultCache) >= maxCachedCount {
			clear(w.resultCache)
		}
		w.resultCache[key] = cached
	}
	w.mu.Unlock()

	results, err := cached.load(ctx, func() ([]job.Result, error) { return w.executor.store.LoadResults(ctx, query) })
	results = slices.Clone(results)
	for i := range results {
		results[i].Value = bytes.Clone(results[i].Value)
	}
	return results, err
}

func (c *cachedResults) load(ctx context.Context, read func() ([]job.Result, error)) (_ []job.Result, err error) {
	select {
	case c.lock <- struct{}{}:
		defer func() { <-c.lock }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if c.results == nil {
		c.results, err = read()
	}
	return c.results, err
}
