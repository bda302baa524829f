package simulation

import (
	"context"
	"hash/fnv"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/shardcron/shardcron/internal/util/retryutil"
)

// newRand returns a generator that depends only on seed and purpose, so that one component's
// draws do not change another's.
func newRand(seed uint64, purpose string) *rand.Rand {
	hash := fnv.New64a()
	hash.Write([]byte(purpose))
	return rand.New(rand.NewPCG(seed, hash.Sum64()))
}

// withSeededJitter returns a context in which backoff jitter depends only on seed and processName.
func withSeededJitter(ctx context.Context, seed uint64, processName string) context.Context {
	var mu sync.Mutex
	r := newRand(seed, "jitter "+processName)
	return retryutil.WithJitterSource(ctx, func() float64 {
		mu.Lock()
		defer mu.Unlock()
		return r.Float64()
	})
}

func drawBool(r *rand.Rand, probability float64) bool { return r.Float64() < probability }

func pickOne[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func pickDuration(r *rand.Rand, lower, upper time.Duration) time.Duration {
	return lower + time.Duration(r.Int64N(int64(upper-lower)+1))
}

func maxTime(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
