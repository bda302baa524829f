package shardcrontest

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/shardcron/shardcron/job"
)

// control is the job.Control of one owner's calls.
type control struct {
	shard *Shard
	owner *owner
}

func (c control) Checkpoint(ctx context.Context) ([]byte, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return c.shard.Checkpoint(), nil
}

func (c control) SaveCheckpoint(ctx context.Context, value []byte) error {
	c.shard.mu.Lock()
	defer c.shard.mu.Unlock()
	switch {
	case c.shard.owner != c.owner:
		return job.ErrShardLost
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	c.shard.checkpoint = append([]byte(nil), value...)
	return nil
}

func (c control) Wanted() <-chan struct{} { return c.owner.yieldRequested }

func (c control) SetOutput(output job.OutputTail) {
	c.shard.mu.Lock()
	defer c.shard.mu.Unlock()
	c.shard.output = output.Text
}

func (c control) AppendOutput(output job.OutputTail) {
	c.shard.mu.Lock()
	defer c.shard.mu.Unlock()
	c.shard.output = job.OutputTail{Text: c.shard.output}.Append(output).Text
}

func (c control) SetProgress(progress job.Progress) {
	c.shard.mu.Lock()
	defer c.shard.mu.Unlock()
	c.shard.progress = progress
}

func (c control) RecordActivity() {}

func (c control) SetResult(value []byte) error {
	c.shard.mu.Lock()
	defer c.shard.mu.Unlock()
	c.shard.result = bytes.Clone(value)
	return nil
}

func (c control) GetUpstreamResults(_ context.Context, name string) ([]job.Result, error) {
	c.shard.mu.Lock()
	defer c.shard.mu.Unlock()
	results, found := c.shard.upstreamResults[name]
	if !found {
		return nil, fmt.Errorf("the test gave no results of job %q to SetUpstreamResults", name)
	}
	return slices.Clone(results), nil
}

func (c control) ListResultSources() []string {
	c.shard.mu.Lock()
	defer c.shard.mu.Unlock()
	return slices.Sorted(maps.Keys(c.shard.upstreamResults))
}
