//go:build unix

package proccluster

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/retryutil"
)

// Queue describes a task queue that retries once.
type Queue struct {
	Name             string
	Shards, MaxTasks int
	AtMostOnce       bool
}

// BuildQueue returns the queue that a node registers.
func (q Queue) BuildQueue() shardcron.Queue {
	queue := shardcron.Queue{Name: q.Name, Shards: q.Shards, MaxTasks: q.MaxTasks, Retry: shardcron.Retry{Max: 1, Backoff: 100 * time.Millisecond}}
	if q.AtMostOnce {
		queue.Delivery = shardcron.AtMostOnce
	}
	return queue
}

func handleTask(ctx context.Context, _ shardcron.Run) error {
	if !retryutil.Sleep(ctx, rand.N(300*time.Millisecond)) {
		return context.Cause(ctx)
	}
	if rand.N(10) == 0 {
		return errors.New("injected failure")
	}
	return nil
}
