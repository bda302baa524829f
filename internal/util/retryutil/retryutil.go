// Package retryutil provides retry with exponential backoff, a cancelable sleep and a coalescing notifier.
package retryutil

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/cenkalti/backoff/v7"
)

// Sleep waits for duration or until ctx ends, and reports whether ctx is still live.
func Sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Notifier wakes a loop. Notifications that arrive while the loop is busy coalesce into one.
type Notifier chan struct{}

// NewNotifier returns a notifier with no notification pending.
func NewNotifier() Notifier { return make(Notifier, 1) }

// Notify never blocks.
func (n Notifier) Notify() {
	select {
	case n <- struct{}{}:
	default:
	}
}

type jitterKey struct{}

// WithJitterSource returns a context whose backoffs draw their jitter from source, which returns
// values in [0, 1) and must be safe for concurrent use. The simulation passes a seeded one.
func WithJitterSource(ctx context.Context, source func() float64) context.Context {
	return context.WithValue(ctx, jitterKey{}, source)
}

// Backoff computes the delays between consecutive failures: 20 ms, doubling up to 1 s, each less a
// jitter of up to half, so that nodes that lost etcd together do not retry together. It is for
// long-running loops; a single operation uses [Retry].
type Backoff struct {
	exponential  backoff.ExponentialBackOff
	drawJitter   func() float64
	failureCount int
}

// NewBackoff returns a backoff with no failures.
func NewBackoff(ctx context.Context) *Backoff {
	b := &Backoff{
		exponential: backoff.ExponentialBackOff{InitialInterval: 20 * time.Millisecond, Multiplier: 2, MaxInterval: time.Second},
		drawJitter:  rand.Float64, // the library's own jitter cannot be seeded
	}
	if source, found := ctx.Value(jitterKey{}).(func() float64); found {
		b.drawJitter = source
	}
	return b
}

// NextBackOff counts a failure and returns the delay before the next attempt.
func (b *Backoff) NextBackOff() time.Duration {
	b.failureCount++
	return time.Duration(float64(b.exponential.NextBackOff()) * (1 - b.drawJitter()/2))
}

// Reset clears the failure count, after a success.
func (b *Backoff) Reset() {
	b.exponential.Reset()
	b.failureCount = 0
}

// FailureCount returns the number of failures since the last Reset.
func (b *Backoff) FailureCount() int { return b.failureCount }

// Wait counts a failure, sleeps for its delay, and reports whether ctx is still live.
func (b *Backoff) Wait(ctx context.Context) bool { return Sleep(ctx, b.NextBackOff()) }

// ShouldLogFailure reports whether failureCount is a power of two above 1. A single failure is
// routine, and a long outage is logged ever more rarely.
func ShouldLogFailure(failureCount int) bool {
	return failureCount >= 2 && failureCount&(failureCount-1) == 0
}

// Retry calls operation, with a [Backoff] between attempts, until it succeeds, isRetryable rejects
// its error, or ctx ends. It returns the results of the last call.
func Retry[T any](ctx context.Context, isRetryable func(error) bool, operation func() (T, error)) (T, error) {
	var lastErr error
	result, _ := backoff.Retry(ctx, func() (result T, _ error) { // lastErr is returned without the library's wrapper
		if result, lastErr = operation(); lastErr != nil && !isRetryable(lastErr) {
			return result, backoff.Permanent(lastErr)
		}
		return result, lastErr
	}, backoff.WithBackOff(NewBackoff(ctx)), backoff.WithMaxElapsedTime(0))
	return result, lastErr
}
