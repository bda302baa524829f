package node

import (
	"context"
	"errors"
)

// ErrKilled makes [Node.Run] cancel the handlers at once instead of draining, if it is the cause of its context's cancellation.
// shardcrontest simulates a crash with it.
var ErrKilled = errors.New("the node was killed")

type fakeClockKey struct{}

// WithFakeClock returns a context for a node on the clock of testing/synctest. That clock never jumps or drifts, so the node
// does not poll it, and listeners receive each event at the instant of its emission.
func WithFakeClock(ctx context.Context) context.Context {
	return context.WithValue(ctx, fakeClockKey{}, true)
}

func hasFakeClock(ctx context.Context) bool { return ctx.Value(fakeClockKey{}) != nil }
